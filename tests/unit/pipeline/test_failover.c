/* Two servers, of which the first gets into trouble. */
#include "suites.h"

static replica_trouble trouble;

static void break_first(world *broken, void *subject)
{
    (void)subject;
    replica_break(broken, 0, trouble, 5 * MINUTE);
}

/* Each batch has ten rows, and any failure that counts is a stall. */
static void start_with_two_servers(void)
{
    replicas_add(w);
    w->config.batch_row_count = 10;
    w->config.max_retries = 0;
    w->promises_one_copy = w->promises_no_stall = true;
    start();
}

static bool has_sent_insert(const world *watched)
{
    return watched->server.attempts;
}

START_TEST(rows_go_to_the_second_and_later_to_the_first_again)
{
    w->config.deduplicate_messages = _i % 2;
    start_with_two_servers();
    replica_break(w, 0, (replica_trouble)(_i / 2), 5 * MINUTE);
    publish_good(w, 10);
    ck_assert(world_run_until(w, all_acked, 20 * PH_SECOND));
    ck_assert_ptr_eq(w->server.last_attempt->replica, &w->server.replicas[1]);
    world_run(w, 7 * MINUTE);
    publish_good(w, 10);
    ck_assert(world_run_until(w, all_acked, PH_SECOND));
    ck_assert_ptr_eq(w->server.last_attempt->replica, &w->server.replicas[0]);
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 20);
    ck_assert(!log_has_warned_of_repeats());
}

/* The lookup on the second finds nothing. Leaving out the message whose lease is lost would cost
 * the batch its token. */
START_TEST(a_batch_that_a_frozen_server_may_yet_commit_goes_again_whole)
{
    w->config.deduplicate_messages = true;
    w->server.longest_delay = 200;
    start_with_two_servers();
    publish_good(w, 10);
    ck_assert(world_run_until(w, has_sent_insert, MINUTE));
    replica_break(w, 0, FROZEN, 5 * MINUTE);
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 0);
    w->subscription.down_until = w->now + 4 * MINUTE;
    world_run(w, 20 * MINUTE);
    ck_assert(all_acked(w));
    ck_assert_uint_eq(w->server.attempts->stored, 10);
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 10);
}

START_TEST(a_token_of_another_kind_repeats_rows_with_a_warning)
{
    start_with_two_servers();
    w->server.replicas[_i].token_kind = PH_TOKEN_BEFORE_26_7;
    w->server.longest_delay = 200;
    publish_good(w, 10);
    ck_assert(world_run_until(w, has_sent_insert, MINUTE));
    replica_break(w, 0, FROZEN, MINUTE);
    world_run(w, 2 * MINUTE);
    ck_assert(all_acked(w));
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 20);
    ck_assert(log_has_warned_of_repeats());
}

/* A read-only server can still be looked at. A dead one's batch goes again, but holds up no other.
 */
START_TEST(a_server_fails_between_an_insert_and_its_look)
{
    trouble = _i ? KILLED : READ_ONLY;
    w->server.longest_delay = 200;
    w->server.trouble = break_first;
    start_with_two_servers();
    publish_good(w, 10);
    ck_assert(world_run_until(w, has_sent_insert, MINUTE));
    w->server.longest_delay = 0;
    w->server.requests_until_trouble = 1;
    world_run(w, PH_SECOND);
    publish_good(w, 10);
    world_run(w, 5 * PH_SECOND);
    ck_assert_uint_eq(w->subscription.acked, _i ? 10 : 20);
    ck_assert(world_run_until(w, all_acked, 20 * PH_SECOND));
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 20);
    ck_assert_int_eq(log_has_warned_of_repeats(), _i);
}

START_TEST(a_lookup_waits_for_the_rows_of_a_dead_server)
{
    w->config.deduplicate_messages = true;
    w->server.longest_lag = HOUR;
    start_with_two_servers();
    publish_good(w, 10);
    ck_assert(world_run_until(w, all_acked, PH_SECOND));
    replica_break(w, 0, KILLED, 5 * MINUTE);
    publish_good(w, 10);
    world_run(w, 4 * MINUTE);
    ck_assert_uint_eq(w->subscription.acked, 10);
    ck_assert(world_run_until(w, all_acked, 3 * MINUTE));
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 20);
}

static void refuse_look(void *self, place table, bool seeks_other_server, ph_outcome_fn *done,
                        void *caller)
{
    (void)self, (void)table, (void)seeks_other_server;
    done(caller, &(ph_outcome){PH_TRY_LATER, .fails_over = true});
}

static void refuse_reading(void *self, place table, ph_described_fn *done, void *caller)
{
    (void)self, (void)table;
    done(caller, NULL, &(ph_outcome){PH_TRY_LATER, .fails_over = true});
}

static void send_to_and_fro(model_ports *ports)
{
    ports->look = refuse_look;
    ports->describe = refuse_reading;
}

START_TEST(moves_that_never_let_the_schema_be_read_become_a_stall)
{
    w->tamper = send_to_and_fro;
    start_with_two_servers();
    publish_good(w, 10);
    world_run(w, 10 * PH_SECOND);
    w->promises_no_stall = false;
    world_run(w, 10 * PH_SECOND);
    ck_assert_ptr_nonnull(instance_stats(&w->instances[0]).stall);
}

TCase *failover_tests(void)
{
    TCase *tests = case_with_world("failover");
    tcase_add_loop_test(tests, rows_go_to_the_second_and_later_to_the_first_again, 0,
                        2 * (READ_ONLY + 1));
    tcase_add_test(tests, a_batch_that_a_frozen_server_may_yet_commit_goes_again_whole);
    tcase_add_loop_test(tests, a_token_of_another_kind_repeats_rows_with_a_warning, 0,
                        REPLICA_COUNT);
    tcase_add_loop_test(tests, a_server_fails_between_an_insert_and_its_look, 0, 2);
    tcase_add_test(tests, a_lookup_waits_for_the_rows_of_a_dead_server);
    tcase_add_test(tests, moves_that_never_let_the_schema_be_read_become_a_stall);
    return tests;
}
