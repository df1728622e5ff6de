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
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE), _i == 2 ? 1000 : 1);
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
    tcase_add_loop_test(tests, a_row_that_a_shard_rejects_makes_few_copies, 0, 2);
    return tests;
}
