/* Tables with views and shards. */
#include "suites.h"

START_TEST(a_view_gets_the_rows_that_a_lookup_finds)
{
    w->promises_one_copy = w->config.deduplicate_messages = true;
    w->config.batch_row_count = 50;
    server_lay_out(w, TARGET_TABLE, _i ? TWO_SHARDS : TABLE_WITH_VIEW);
    w->server.partial_writes = 100;
    start();
    publish_good(w, 50);
    world_run(w, 0);
    ck_assert_uint_gt(copies_in(TARGET_TABLE), 0);
    w->server.partial_writes = 0;
    ck_assert(world_run_until(w, all_acked, MINUTE));
    for (unsigned i = 0; i < 50; i++)
        ck_assert_uint_eq(w->subscription.messages[i].records[0].view_copies, 1);
}

START_TEST(even_if_an_alter_costs_the_token)
{
    w->config.deduplicate_messages = true;
    w->config.batch_row_count = 50;
    server_lay_out(w, TARGET_TABLE, TABLE_WITH_VIEW);
    w->server.partial_writes = 100;
    start();
    publish_good(w, 50);
    world_run(w, 0);
    w->server.partial_writes = 0;
    server_alter(w, "qty", "UInt64");
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert(log_has_warned_of_repeats());
    for (unsigned i = 0; i < 50; i++)
        ck_assert_uint_eq(w->subscription.messages[i].records[0].view_copies, 1);
}

START_TEST(a_row_that_a_view_throws_on_takes_no_more_than_it_must)
{
    w->promises_one_copy = true;
    w->config.insert_concurrency = 1;
    w->server.cannot_try_views = _i == 2;
    server_lay_out(w, TARGET_TABLE, _i == 1 ? NULL_TABLE_WITH_VIEW : TABLE_WITH_VIEW);
    start();
    publish_good(w, 2500);
    publish(w, BREAKS_VIEW, 0, 0);
    publish_good(w, 1499);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE), _i == 2 ? 3000 : 1); /* its INSERT */
    ck_assert_uint_le(w->server.trials, 25);
}

static bool has_sent_insert(const world *sent_to)
{
    return sent_to->server.attempts != NULL;
}

START_TEST(a_change_during_an_insert_is_seen_before_the_ack)
{
    w->config.batch_row_count = 10;
    w->config.mapping.missing_field = PH_MISSING_TYPE_DEFAULT;
    w->server.longest_delay = 200;
    server_lay_out(w, TARGET_TABLE, _i == 1 ? NULL_TABLE_WITH_VIEW : TABLE_WITH_VIEW);
    server_rename_column(w);
    start();
    publish_good(w, 10);
    ck_assert(world_run_until(w, has_sent_insert, MINUTE));
    if (_i < 2)
        server_remake_view(w, 3 * PH_SECOND);
    else if (_i == 2)
        server_add_view_that_token_starves(w);
    else
        server_rename_column(w);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE), _i == 3 ? 10 : 0);
    ck_assert_uint_eq(copies_in(TARGET_TABLE), _i == 2 ? 20 : 10);
    ck_assert(log_has_warned_of_repeats() == (_i < 3));
}

START_TEST(a_stop_leaves_no_row_that_a_view_would_never_get)
{
    w->config.deduplicate_messages = true;
    w->config.batch_row_count = 50;
    server_lay_out(w, TARGET_TABLE, TABLE_WITH_VIEW);
    w->server.partial_writes = 100;
    instance *in = start();
    publish_good(w, 50);
    world_run(w, PH_SECOND);
    w->server.partial_writes = 0;
    server_break(w, TARGET_TABLE, _i ? NEVER_ANSWERS : REFUSES, HOUR);
    instance_stop(in);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE), 50);
}

static bool view_has_thrown(const world *in)
{
    const attempt *a = in->server.attempts;
    while (a && !a->made_view_throw)
        a = a->next;
    return a != NULL;
}

/* They decide which row meets the lost lease, and whether the failure is known by then. */
static const ph_ms outages[][TABLE_COUNT] = {
    {[SECOND_TABLE] = 5 * MINUTE},
    {[DEAD_LETTER_TABLE] = 5 * MINUTE},
    {[SECOND_TABLE] = 5 * MINUTE, [TARGET_TABLE] = 10 * MINUTE},
};

/* The next delivery would find the row, and nothing would show that the view lacks it. */
START_TEST(a_lost_lease_does_not_cost_a_view_failure_its_dead_letter)
{
    w->config.deduplicate_messages = true;
    w->config.window_seconds = 1;
    w->server.longest_delay = 200;
    world_use_routes(w);
    server_lay_out(w, TARGET_TABLE, TABLE_WITH_VIEW);
    server_break(w, SECOND_TABLE, REFUSES, outages[_i][SECOND_TABLE]);
    server_break(w, DEAD_LETTER_TABLE, REFUSES, outages[_i][DEAD_LETTER_TABLE]);
    start();
    const model_message *m = publish_records(
        w, (record_plan[]){{BREAKS_VIEW, TARGET_TABLE}, {GOOD, SECOND_TABLE}}, 2, 0, 0);
    ck_assert(world_run_until(w, view_has_thrown, MINUTE));
    server_break(w, TARGET_TABLE, REFUSES, outages[_i][TARGET_TABLE]);
    world_run(w, MINUTE);
    w->subscription.down_until = 20 * MINUTE;
    ck_assert(world_run_until(w, all_acked, HOUR));
    ck_assert(m->records[0].is_listed[DEAD_LETTER_TABLE]);
    ck_assert_uint_eq(m->records[1].copies, 1);
    ck_assert(log_has_warned_of_repeats());
}

/* The other shard's half of the first try is all that cannot be helped. */
START_TEST(a_row_that_a_shard_rejects_makes_few_copies)
{
    w->promises_one_copy = w->config.deduplicate_messages = _i;
    w->config.batch_row_count = 3200;
    server_lay_out(w, TARGET_TABLE, TWO_SHARDS);
    start();
    publish_good(w, 1234);
    publish(w, BREAKS_CONSTRAINT, 0, 0);
    publish_good(w, 3200 - 1235);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE), 1);
    ck_assert_uint_le(copies_in(TARGET_TABLE), 3200 + 1600 + 55);
}

TCase *view_tests(void)
{
    TCase *tests = case_with_world("views");
    tcase_add_loop_test(tests, a_view_gets_the_rows_that_a_lookup_finds, 0, 2);
    tcase_add_test(tests, even_if_an_alter_costs_the_token);
    tcase_add_loop_test(tests, a_row_that_a_view_throws_on_takes_no_more_than_it_must, 0, 3);
    tcase_add_loop_test(tests, a_change_during_an_insert_is_seen_before_the_ack, 0, 4);
    tcase_add_loop_test(tests, a_stop_leaves_no_row_that_a_view_would_never_get, 0, 2);
    tcase_add_loop_test(tests, a_lost_lease_does_not_cost_a_view_failure_its_dead_letter, 0,
                        PH_COUNT(outages));
    tcase_add_loop_test(tests, a_row_that_a_shard_rejects_makes_few_copies, 0, 2);
    return tests;
}
