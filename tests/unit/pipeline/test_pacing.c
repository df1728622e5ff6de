/* Full batches that wait for the next second. A batch is full at ten rows here, and the services
 * answer at once. */
#include "suites.h"

static void shrink_batches(void)
{
    w->default_batch_rows = 10;
}

/* A batch every tenth of a second. */
static void flow_for(ph_ms duration, size_t padding, unsigned key)
{
    for (; duration > 0; duration -= 100) {
        for (int i = 0; i < 10; i++)
            publish(w, GOOD, padding, key);
        world_run(w, 100);
    }
}

START_TEST(full_batches_go_as_one_each_second)
{
    server_lay_out(w, TARGET_TABLE, (table_layout)_i);
    start();
    flow_for(2500, 0, 0);
    world_run(w, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "10@0 90@1000 100@2000 50@3000");
}

START_TEST(the_first_after_a_quiet_spell_goes_at_once)
{
    start();
    for (int i = 0; i < 3; i++) {
        publish_good(w, 10);
        world_run(w, PH_SECOND);
    }
    ck_assert_str_eq(writes_to(TARGET_TABLE), "10@0 10@1000 10@2000");
}

START_TEST(the_open_batch_stays_open)
{
    start();
    publish_good(w, 35);
    world_run(w, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "10@0 20@1000 5@30000");
}

START_TEST(a_count_that_is_set_is_not_paced)
{
    w->config.batch_row_count = 10;
    start();
    flow_for(300, 0, 0);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "10@0 10@100 10@200");
}

START_TEST(a_stop_does_not_wait_for_the_second)
{
    instance *in = start();
    flow_for(300, 0, 0);
    instance_stop(in);
    world_run(w, 100);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "10@0 20@300");
}

START_TEST(they_go_when_one_more_would_pass_the_block_size)
{
    w->config.max_insert_block_size = 35;
    start();
    flow_for(700, 0, 0);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "10@0 30@300 30@600");
}

START_TEST(or_would_be_too_large_for_the_server)
{
    start();
    flow_for(700, 256 * PH_KIB, 0);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "10@0 30@300 30@600");
}

START_TEST(batches_that_had_to_wait_keep_to_that_size_too)
{
    w->config.insert_concurrency = 1;
    start();
    server_break(w, TARGET_TABLE, REFUSES, PH_SECOND);
    flow_for(800, 256 * PH_KIB, 0);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    size_t largest = 0;
    for (const attempt *each = w->server.attempts; each; each = each->next)
        largest = PH_MAX(largest, each->count);
    ck_assert_uint_eq(largest, 30);
}

START_TEST(a_small_budget_keeps_up)
{
    w->config.max_buffered_bytes = 64 * PH_KIB;
    start();
    publish_good(w, 2000);
    world_run(w, 100);
    ck_assert_uint_ge(w->subscription.acked, 1900);
}

START_TEST(a_cap_below_the_window_costs_one_wait)
{
    static const struct {
        unsigned cap;
        const char *writes;
    } cases[] = {{1000, "1000@2000 1000@2200 1000@2200 1000@2200"},
                 {10, "10@2000 10@2200 10@2200 10@2200"}};
    w->subscription.cap = w->default_batch_rows = cases[_i].cap;
    w->config.pull_streams = 1;
    publish_good(w, 4 * cases[_i].cap);
    world_run(w, 2 * PH_SECOND);
    start();
    world_run(w, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), cases[_i].writes);
}

START_TEST(an_ordered_subscription_that_keeps_up_is_paced)
{
    w->subscription.ordered = true;
    start();
    for (int i = 0; i < 250; i++) {
        publish(w, GOOD, 0, 1);
        world_run(w, 10);
    }
    ck_assert_str_eq(writes_to(TARGET_TABLE), "10@90 90@1090 100@2090");
}

START_TEST(one_that_is_behind_is_not)
{
    w->subscription.ordered = true;
    w->subscription.cap = 10;
    w->config.pull_streams = 1;
    flow_for(400, 0, 1);
    world_run(w, 1600);
    start();
    world_run(w, MINUTE);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "10@2000 10@2000 10@2000 10@2000");
}

START_TEST(an_insert_that_is_too_big_is_not_made_again)
{
    w->server.most_rows = 60;
    start();
    flow_for(5 * PH_SECOND, 0, 0);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    unsigned too_big = 0;
    for (const attempt *each = w->server.attempts; each; each = each->next)
        too_big += each->count > 60;
    ck_assert_uint_eq(too_big, 1);
}

START_TEST(after_a_row_has_taken_its_insert_with_it_none_merge_for_a_while)
{
    w->server.cannot_try_views = true;
    server_lay_out(w, TARGET_TABLE, TABLE_WITH_VIEW);
    start();
    static const struct {
        ph_ms pause;
        unsigned dead_letters;
    } rounds[] = {{MINUTE, 30}, {20 * MINUTE, 10}, {MINUTE, 30}};
    for (size_t i = 0; i < PH_COUNT(rounds); i++) {
        unsigned before = copies_in(DEAD_LETTER_TABLE);
        publish_good(w, 39);
        publish(w, BREAKS_VIEW, 0, 0);
        world_run(w, rounds[i].pause);
        ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE) - before, rounds[i].dead_letters);
    }
}

TCase *pacing_tests(void)
{
    TCase *tests = case_with_world("pacing");
    tcase_add_checked_fixture(tests, shrink_batches, NULL);
    tcase_add_loop_test(tests, full_batches_go_as_one_each_second, PLAIN_TABLE, TWO_SHARDS + 1);
    tcase_add_test(tests, the_first_after_a_quiet_spell_goes_at_once);
    tcase_add_test(tests, the_open_batch_stays_open);
    tcase_add_test(tests, a_count_that_is_set_is_not_paced);
    tcase_add_test(tests, a_stop_does_not_wait_for_the_second);
    tcase_add_test(tests, they_go_when_one_more_would_pass_the_block_size);
    tcase_add_test(tests, or_would_be_too_large_for_the_server);
    tcase_add_test(tests, batches_that_had_to_wait_keep_to_that_size_too);
    tcase_add_test(tests, a_small_budget_keeps_up);
    tcase_add_loop_test(tests, a_cap_below_the_window_costs_one_wait, 0, 2);
    tcase_add_test(tests, an_ordered_subscription_that_keeps_up_is_paced);
    tcase_add_test(tests, one_that_is_behind_is_not);
    tcase_add_test(tests, an_insert_that_is_too_big_is_not_made_again);
    tcase_add_test(tests, after_a_row_has_taken_its_insert_with_it_none_merge_for_a_while);
    return tests;
}
