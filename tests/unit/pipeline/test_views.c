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
    server_lay_out(w, TARGET_TABLE, _i ? NULL_TABLE_WITH_VIEW : TABLE_WITH_VIEW);
    start();
    publish_good(w, 2500);
    publish(w, BREAKS_VIEW, 0, 0);
    publish_good(w, 1499);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE), _i ? 1 : 1000);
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
    tcase_add_loop_test(tests, a_row_that_a_view_throws_on_takes_no_more_than_it_must, 0, 2);
    tcase_add_loop_test(tests, a_row_that_a_shard_rejects_makes_few_copies, 0, 2);
    return tests;
}
