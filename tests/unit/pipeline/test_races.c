/* Coincidences that are too rare to leave to the seeds. Each test holds one answer back. */
#include "suites.h"

static struct {
    ph_outcome_fn *done;
    ph_leased_fn *leased;
    void *caller;
} withheld;

static bool refusing_leases;
static const ph_row_layout *probed_layout;

static void discard(void *caller, const ph_outcome *outcome)
{
    (void)caller;
    (void)outcome;
}

/* Only of the first request. */
static ph_outcome_fn *withhold(ph_outcome_fn *done, void *caller)
{
    if (withheld.done)
        return done;
    withheld.done = done;
    withheld.caller = caller;
    return discard;
}

static void give_answer(ph_outcome outcome)
{
    withheld.done(withheld.caller, &outcome);
    instance_wake(&w->instances[0]);
}

static void slow_look_up(void *self, place table, const ph_lookup *lookup, ph_outcome_fn *done,
                         void *caller)
{
    server_look_up(self, table, lookup, withhold(done, caller), caller);
}

static void slow_insert(void *self, place table, const ph_insert *insert, ph_outcome_fn *done,
                        void *caller)
{
    server_insert(self, table, insert, withhold(done, caller), caller);
}

/* The first never reaches the server. */
static void lost_insert(void *self, place table, const ph_insert *insert, ph_outcome_fn *done,
                        void *caller)
{
    if (withhold(done, caller) == done)
        server_insert(self, table, insert, done, caller);
}

static void slow_probe(void *self, place table, const ph_insert *insert, ph_outcome_fn *done,
                       void *caller)
{
    if (insert->count == 0)
        probed_layout = insert->layout;
    server_insert(self, table, insert, insert->count ? done : discard, caller);
}

static void fail_lease(size_t count, ph_leased_fn *done, void *caller)
{
    ph_lease_result *results = world_alloc(w, count * sizeof *results);
    for (size_t i = 0; i < count; i++)
        results[i] = PH_LEASE_FAILED;
    done(caller, results, count);
}

/* While `refusing_leases`, the request that begins with the first message fails. */
static void choosy_lease(void *self, const ph_str *ack_ids, size_t count, unsigned seconds,
                         ph_leased_fn *done, void *caller)
{
    if (refusing_leases && message_of(w, ack_ids[0])->number == 0)
        fail_lease(count, done, caller);
    else
        subscription_lease(self, ack_ids, count, seconds, done, caller);
}

/* The first message comes again between the first lease request and its answer. */
static void overtaken_lease(void *self, const ph_str *ack_ids, size_t count, unsigned seconds,
                            ph_leased_fn *done, void *caller)
{
    if (withheld.caller) {
        subscription_lease(self, ack_ids, count, seconds, done, caller);
        return;
    }
    withheld.leased = done;
    withheld.caller = caller;
    subscription_revoke(w, &w->subscription.messages[0]);
}

static void withhold_lease(model_ports *ports)
{
    ports->lease = overtaken_lease;
}

static void withhold_lookup(model_ports *ports)
{
    ports->look_up = slow_look_up;
}

static void withhold_insert(model_ports *ports)
{
    ports->insert = slow_insert;
    ports->lease = choosy_lease;
}

static void lose_insert(model_ports *ports)
{
    ports->insert = lost_insert;
}

static void withhold_probe(model_ports *ports)
{
    ports->insert = slow_probe;
}

static void send_one_batch(unsigned count, void (*tamper)(model_ports *ports))
{
    memset(&withheld, 0, sizeof withheld);
    refusing_leases = false;
    w->tamper = tamper;
    w->promises_one_copy = w->config.deduplicate_messages = true;
    w->config.batch_row_count = count;
    w->config.window_seconds = 1;
    w->config.max_buffered_bytes = 16 * PH_KIB; /* a lease request takes only a few ids */
    start();
    publish_good(w, count);
    world_run(w, PH_SECOND);
}

static const ph_outcome view_is_busy = {PH_TRY_LATER, .maybe_stored = true, .in_view = true};

START_TEST(a_lookup_does_not_cover_a_later_delivery)
{
    send_one_batch(1, withhold_lookup);
    model_message *r = &w->subscription.messages[0];
    subscription_revoke(w, r);
    r->records[0].copies = 1; /* by another instance, which died before its ack */
    world_run(w, PH_SECOND);
    give_answer((ph_outcome){.kind = PH_DONE});
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_str_eq(writes_to(TARGET_TABLE), "");
}

START_TEST(a_delivery_that_overtakes_the_extension_of_its_lease_is_not_given_up)
{
    send_one_batch(1, withhold_lease);
    withheld.leased(withheld.caller, &(ph_lease_result){PH_LEASE_ACCEPTED}, 1);
    instance_wake(&w->instances[0]);
    ck_assert(world_run_until(w, all_acked, 5 * PH_SECOND));
    ck_assert_uint_eq(w->subscription.messages[0].records[0].copies, 1);
}

START_TEST(rows_that_a_view_has_missed_are_sent_again_though_found)
{
    send_one_batch(3, withhold_insert);
    give_answer(view_is_busy);
    server_break(w, TARGET_TABLE, REFUSES, 2 * PH_SECOND); /* another failure in between */
    ck_assert(world_run_until(w, all_acked, MINUTE));
    const attempt *first = w->server.attempts, *last = w->server.last_attempt;
    ck_assert_ptr_ne(last, first);
    ck_assert_str_eq(last->token, first->token);
    ck_assert_uint_eq(last->stored, 3);
}

START_TEST(they_go_whole_even_if_some_leases_are_lost)
{
    send_one_batch(12, withhold_insert);
    world_run(w, MINUTE); /* the leases no longer outlast another INSERT */
    refusing_leases = true;
    give_answer(view_is_busy);
    ck_assert(world_run_until(w, all_acked, 2 * PH_SECOND));
    const attempt *first = w->server.attempts, *last = w->server.last_attempt;
    ck_assert(last != first && last->count == 12);
    ck_assert_str_eq(last->token, first->token);
    ck_assert(log_has_warned_of_repeats());
}

START_TEST(without_a_view_the_rows_that_are_found_are_not_sent_again)
{
    send_one_batch(12, withhold_insert);
    give_answer((ph_outcome){PH_TRY_LATER, .maybe_stored = true});
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_str_eq(writes_to(TARGET_TABLE), "12@0");
}

/* The batch keeps the first layout alive, so only the probe needs the second. */
START_TEST(a_probe_keeps_its_layout_through_an_alter)
{
    w->tamper = withhold_probe;
    w->config.batch_row_count = 1;
    w->config.max_retries = 0;
    w->config.schema_refresh_seconds = 1;
    w->server.lost_replies = 100;
    start();
    publish_good(w, 1);
    world_run(w, PH_SECOND);
    server_alter(w, "n", "UInt64");
    world_run(w, 10 * PH_SECOND);
    server_alter(w, "qty", "UInt64");
    world_run(w, 10 * PH_SECOND);
    ck_assert_str_eq(probed_layout->columns[0].type, "UInt64");
    ck_assert_str_eq(probed_layout->columns[1].type, "UInt32");
}

START_TEST(an_alter_does_not_end_the_wait_for_an_insert_that_has_timed_out)
{
    w->config.max_retries = 1;
    w->server.most_rows_in_time = 1;
    send_one_batch(2, lose_insert);
    give_answer((ph_outcome){PH_TIMED_OUT, .maybe_stored = true});
    world_run(w, 10 * PH_SECOND);
    server_alter(w, "qty", "UInt64");
    ck_assert(world_run_until(w, all_acked, HOUR));
    world_run(w, MINUTE);
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 2);
}

TCase *race_tests(void)
{
    TCase *tests = case_with_world("races");
    tcase_add_test(tests, a_lookup_does_not_cover_a_later_delivery);
    tcase_add_test(tests, a_delivery_that_overtakes_the_extension_of_its_lease_is_not_given_up);
    tcase_add_test(tests, rows_that_a_view_has_missed_are_sent_again_though_found);
    tcase_add_test(tests, they_go_whole_even_if_some_leases_are_lost);
    tcase_add_test(tests, without_a_view_the_rows_that_are_found_are_not_sent_again);
    tcase_add_test(tests, a_probe_keeps_its_layout_through_an_alter);
    tcase_add_test(tests, an_alter_does_not_end_the_wait_for_an_insert_that_has_timed_out);
    return tests;
}
