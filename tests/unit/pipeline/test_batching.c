/* When batches close. The clock starts at a whole hour, and the services answer at once. */
#include "suites.h"

static void publish_and_wait(unsigned count, ph_ms duration)
{
    publish_good(w, count);
    world_run(w, duration);
}

START_TEST(a_window_alone_closes_on_the_clock)
{
    w->config.window_seconds = 10;
    start();
    world_run(w, 7 * PH_SECOND);
    publish_and_wait(1500, 2 * PH_SECOND);
    publish_and_wait(1, 25 * PH_SECOND);
    publish_and_wait(2, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "1501@10000 2@40000");
}

START_TEST(a_count_alone_never_closes_by_time)
{
    w->config.batch_row_count = 5;
    start();
    publish_and_wait(12, HOUR);
    publish_and_wait(3, 0);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "5@0 5@0 5@3600000");
    ck_assert_uint_eq(w->subscription.expiries, 0);
}

START_TEST(with_both_whichever_comes_first_closes)
{
    w->config.window_seconds = 10;
    w->config.batch_row_count = 5;
    start();
    world_run(w, 7 * PH_SECOND);
    publish_and_wait(4, 2 * PH_SECOND);
    publish_and_wait(3, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "5@9000 2@19000");
}

START_TEST(with_neither_it_is_30_seconds_or_1000_rows)
{
    start();
    world_run(w, 7 * PH_SECOND);
    publish_and_wait(1001, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "1000@7000 1@37000");
}

START_TEST(no_insert_passes_the_block_size)
{
    w->config.window_seconds = 1;
    w->config.max_insert_block_size = 4;
    start();
    publish_and_wait(10, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "4@1000 4@1000 2@1000");
}

START_TEST(full_batches_merge_unless_the_count_was_set)
{
    static const char *const expected[] = {"1000@0 2000@1000", "1000@0 1000@0 1000@0"};
    w->config.batch_row_count = _i ? 1000 : 0;
    w->config.insert_concurrency = 1;
    start();
    publish_and_wait(3000, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), expected[_i]);
}

START_TEST(batches_that_may_not_merge_share_a_lookup)
{
    w->promises_one_copy = w->config.deduplicate_messages = true;
    w->config.batch_row_count = 10;
    start();
    publish_good(w, 40);
    w->subscription.messages[12].records[0].copies = 1;
    world_run(w, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "10@0 10@0 10@0 9@0");
    ck_assert_uint_eq(w->server.lookups, 1);
}

START_TEST(an_alter_leaves_the_open_batch_its_rows_and_its_time)
{
    w->config.schema_refresh_seconds = 1;
    start();
    publish_and_wait(2, 10 * PH_SECOND);
    server_alter(w, "qty", "UInt64");
    world_run(w, 10 * PH_SECOND);
    publish_and_wait(1, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "3@30000");
}

START_TEST(a_closed_batch_that_an_alter_thins_out_stays_closed)
{
    w->config.batch_row_count = 2;
    server_alter(w, "qty", "UInt64");
    start();
    server_alter(w, "qty", "UInt32");
    publish(w, GOOD, 0, 0);
    model_message *wide = publish(w, NEEDS_WIDE_COLUMN, 0, 0);
    world_run(w, 0);
    wide->records[0].nature = MISMATCHED;
    ck_assert(world_run_until(w, all_acked, 2 * PH_SECOND));
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 1);
}

START_TEST(a_stop_closes_the_batch)
{
    w->config.batch_row_count = 100;
    instance *in = start();
    publish_and_wait(3, PH_SECOND);
    instance_stop(in);
    world_run(w, PH_SECOND);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "3@1000");
    ck_assert(all_acked(w) && !in->pipeline);
}

START_TEST(a_count_beyond_the_budget_closes_early)
{
    w->config.batch_row_count = 1000000;
    w->config.max_buffered_bytes = 64 * PH_KIB;
    instance *in = start();
    publish_and_wait(3000, MINUTE);
    ck_assert_uint_eq(w->subscription.acked + instance_stats(in).messages_held, 3000);
    ck_assert_uint_lt(in->budget.used, in->budget.limit / 2);
}

START_TEST(a_budget_that_is_spent_on_other_things_closes_early)
{
    w->config.batch_row_count = 1000000;
    w->config.max_buffered_bytes = 64 * PH_KIB;
    instance *in = start();
    in->budget.used += 56 * PH_KIB; /* as the subscriber's buffers would */
    publish_and_wait(1000, MINUTE);
    in->budget.used -= 56 * PH_KIB;
    ck_assert_uint_eq(instance_stats(in).messages_received, 1000);
}

START_TEST(a_full_flow_control_window_closes_early)
{
    w->config.batch_row_count = 1000000;
    w->config.max_buffered_bytes = PH_MIB;
    w->config.pull_streams = 1;
    instance *in = start();
    server_break(w, DEAD_LETTER_TABLE, REFUSES, HOUR);
    publish(w, MALFORMED, world_window(w).bytes * 3 / 4, 0);
    for (int i = 0; i < 100; i++)
        publish(w, GOOD, 10 * PH_KIB, 0);
    world_run(w, MINUTE);
    ck_assert_uint_eq(instance_stats(in).messages_received, 101);
}

START_TEST(an_ordered_subscription_is_not_kept_waiting)
{
    w->config.batch_row_count = 100;
    w->subscription.ordered = true;
    start();
    publish(w, GOOD, 0, 1);
    ck_assert(world_run_until(w, all_acked, PH_SECOND));
}

START_TEST(a_quiet_ordered_subscription_makes_an_insert_a_second)
{
    w->subscription.ordered = true;
    start();
    for (int i = 0; i < 25; i++) {
        publish(w, GOOD, 0, 1);
        world_run(w, 200);
    }
    ck_assert_str_eq(writes_to(TARGET_TABLE), "1@100 5@1100 5@2100 5@3100 5@4100");
}

START_TEST(one_whose_messages_wait_for_acks_is_not_slowed)
{
    w->subscription.ordered = true;
    w->subscription.cap = w->config.pull_streams = 1;
    for (int i = 0; i < 20; i++)
        publish(w, GOOD, 0, 1);
    start();
    ck_assert(world_run_until(w, all_acked, 3 * PH_SECOND));
}

START_TEST(a_cap_below_the_window_is_found_and_remembered)
{
    w->subscription.cap = 1000;
    w->config.pull_streams = 1;
    w->config.batch_row_count = 10000;
    start();
    publish_and_wait(4000, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "1000@2001 1000@2051 1000@2101 1000@2151");
}

START_TEST(bursts_are_not_taken_for_a_cap)
{
    w->config.batch_row_count = 10000;
    start();
    publish_and_wait(1000, 3 * PH_SECOND);
    publish_and_wait(1000, 3 * PH_SECOND);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "1000@2001 1000@5001");
}

START_TEST(dead_letters_go_within_two_seconds)
{
    w->config.batch_row_count = 100;
    w->config.dead_letter_topic = "projects/p/topics/dead";
    start();
    publish(w, MALFORMED, 0, 0);
    publish(w, MISMATCHED, 0, 0);
    ck_assert(world_run_until(w, all_acked, 2 * PH_SECOND));
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE), 2);
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TOPIC), 2);
}

TCase *batching_tests(void)
{
    TCase *tests = case_with_world("batching");
    tcase_add_test(tests, a_window_alone_closes_on_the_clock);
    tcase_add_test(tests, a_count_alone_never_closes_by_time);
    tcase_add_test(tests, with_both_whichever_comes_first_closes);
    tcase_add_test(tests, with_neither_it_is_30_seconds_or_1000_rows);
    tcase_add_test(tests, no_insert_passes_the_block_size);
    tcase_add_loop_test(tests, full_batches_merge_unless_the_count_was_set, 0, 2);
    tcase_add_test(tests, batches_that_may_not_merge_share_a_lookup);
    tcase_add_test(tests, an_alter_leaves_the_open_batch_its_rows_and_its_time);
    tcase_add_test(tests, a_closed_batch_that_an_alter_thins_out_stays_closed);
    tcase_add_test(tests, a_stop_closes_the_batch);
    tcase_add_test(tests, a_count_beyond_the_budget_closes_early);
    tcase_add_test(tests, a_budget_that_is_spent_on_other_things_closes_early);
    tcase_add_test(tests, a_full_flow_control_window_closes_early);
    tcase_add_test(tests, an_ordered_subscription_is_not_kept_waiting);
    tcase_add_test(tests, a_quiet_ordered_subscription_makes_an_insert_a_second);
    tcase_add_test(tests, one_whose_messages_wait_for_acks_is_not_slowed);
    tcase_add_test(tests, a_cap_below_the_window_is_found_and_remembered);
    tcase_add_test(tests, bursts_are_not_taken_for_a_cap);
    tcase_add_test(tests, dead_letters_go_within_two_seconds);
    return tests;
}
