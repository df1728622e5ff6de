/* One failure at a time. */
#include "suites.h"

START_TEST(retries_back_off_from_1_to_30_seconds_under_one_token)
{
    static const ph_ms seconds[] = {1, 2, 4, 8, 16, 30, 30, 30};
    w->config.batch_row_count = 3;
    w->config.max_retries = PH_COUNT(seconds);
    start();
    server_break(w, TARGET_TABLE, REFUSES, HOUR);
    publish_good(w, 3);
    world_run(w, 10 * MINUTE);

    const attempt *a = w->server.attempts;
    unsigned jittered = 0;
    for (size_t i = 0; i < PH_COUNT(seconds); i++, a = a->next) {
        ph_ms wait = a->next->sent_at - a->sent_at, nominal = seconds[i] * PH_SECOND;
        ck_assert_int_ge(wait, nominal - nominal / 5);
        ck_assert_int_le(wait, PH_MIN(nominal + nominal / 5, 30 * PH_SECOND));
        ck_assert_str_eq(a->next->token, a->token);
        jittered += wait != nominal;
    }
    ck_assert_uint_gt(jittered, 0);
    ck_assert_ptr_null(a->next);
}

START_TEST(an_hour_of_outage_is_waited_out)
{
    w->config.window_seconds = 1;
    w->config.max_buffered_bytes = 64 * PH_KIB;
    w->promises_one_copy = true;
    instance *in = start();
    server_break(w, TARGET_TABLE, (outage_kind)_i, HOUR);
    publish_good(w, 2000); /* ten times the budget */
    world_run(w, HOUR - 1);

    ck_assert_ptr_nonnull(instance_stats(in).stall);
    ck_assert_uint_eq(w->subscription.acked, 0);
    ck_assert_uint_eq(w->subscription.expiries, 0);
    ck_assert(world_run_until(w, all_acked, 10 * MINUTE));
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 2000);
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE), 0);
    ck_assert_ptr_null(instance_stats(in).stall);
}

START_TEST(spent_retries_pause_pulling_and_probe_every_5_seconds)
{
    w->config.batch_row_count = 1;
    instance *in = start();
    server_break(w, TARGET_TABLE, REFUSES, HOUR);
    publish_good(w, 10);
    world_run(w, 10 * MINUTE);
    unsigned probes = w->server.probes;
    world_run(w, 10 * MINUTE);
    ck_assert_uint_eq(w->server.probes - probes, 120);
    ck_assert(!in->pulling);

    server_break(w, TARGET_TABLE, REFUSES, 0);
    ck_assert(world_run_until(w, all_acked, 6 * PH_SECOND));
    ck_assert(in->pulling);
}

START_TEST(good_messages_pass_while_dead_letters_cannot)
{
    w->config.window_seconds = 1;
    start();
    server_break(w, DEAD_LETTER_TABLE, REFUSES, HOUR);
    const model_message *bad = publish(w, MALFORMED, 0, 0);
    world_run(w, 30 * MINUTE);
    const model_message *good = publish(w, GOOD, 0, 0);
    world_run(w, PH_SECOND);
    ck_assert(good->acked && !bad->acked);
    ck_assert(world_run_until(w, all_acked, HOUR));
}

START_TEST(one_rejected_row_in_a_thousand_goes_alone)
{
    w->promises_one_copy = true;
    start();
    publish_good(w, 617);
    const model_message *bad = publish(w, (nature)_i, 0, 0);
    publish_good(w, 382);
    for (int second = 0; second < 120; second++) { /* other INSERTs pass meanwhile */
        world_run(w, PH_SECOND);
        publish_good(w, 1);
    }
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 999 + 120);
    ck_assert_uint_eq(bad->dead_letters[DEAD_LETTER_TABLE], 1);
}

START_TEST(many_rows_that_violate_a_constraint_cost_one_more_insert)
{
    w->promises_one_copy = true;
    start();
    for (int i = 0; i < 1000; i++)
        publish(w, i % 2 ? GOOD : BREAKS_CONSTRAINT, 0, 0);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_str_eq(writes_to(TARGET_TABLE), "1000@0 500@0");
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE), 500);
}

START_TEST(a_view_that_cannot_be_tried_takes_its_batch_unsplit)
{
    w->config.batch_row_count = 10;
    w->server.cannot_try_views = true;
    server_lay_out(w, TARGET_TABLE, TABLE_WITH_VIEW);
    start();
    publish_good(w, 9);
    publish(w, BREAKS_VIEW, 0, 0);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_str_eq(writes_to(TARGET_TABLE), "10@0");
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE), 10);
}

START_TEST(a_mismatch_is_confirmed_by_a_fresh_schema)
{
    w->config.batch_row_count = 1;
    w->config.schema_refresh_seconds = 0;
    start();
    world_run(w, HOUR);
    server_alter(w, "qty", "UInt64");
    publish(w, NEEDS_WIDE_COLUMN, 0, 0);
    ck_assert(world_run_until(w, all_acked, 2 * PH_SECOND));
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 1);
}

START_TEST(a_held_message_that_comes_again_is_one_row)
{
    instance *in = start();
    model_message *r = publish(w, GOOD, 0, 0);
    world_run(w, PH_SECOND);
    subscription_revoke(w, r);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_uint_eq(r->deliveries, 2);
    ck_assert_uint_eq(r->records[0].copies, 1);
    ck_assert_uint_eq(instance_stats(in).duplicates_skipped, 1);
}

START_TEST(a_stop_in_an_outage_nacks_messages)
{
    instance *in = start();
    server_break(w, TARGET_TABLE, REFUSES, HOUR);
    const model_message *r = publish(w, GOOD, 0, 0);
    world_run(w, PH_SECOND);
    instance_stop(in);
    world_run(w, 29 * PH_SECOND);
    ck_assert_ptr_eq(r->holder, in);
    world_run(w, 2 * PH_SECOND);
    ck_assert(!r->holder && !r->acked && !in->pipeline);
}

START_TEST(dead_letters_that_nothing_takes_hold_up_no_other_message)
{
    w->config.window_seconds = 1;
    w->config.pull_streams = 1;
    w->config.max_buffered_bytes = PH_MIB;
    w->config.clickhouse_dead_letter_table = NULL;
    w->config.dead_letter_topic = "projects/p/topics/dead";
    instance *in = start();
    for (int i = 0; i < 20; i++)
        publish(w, TOO_BIG_FOR_TOPIC, 100 * PH_KIB, 0);
    publish(w, MALFORMED, 0, 0);
    publish_good(w, 10);
    world_run(w, HOUR + MINUTE);
    ck_assert_uint_eq(w->subscription.acked, 11);
    ck_assert_uint_eq(instance_stats(in).messages_unplaceable, 20);
    ck_assert_uint_eq(w->subscription.expiries, 0);
}

START_TEST(they_are_a_stall_until_a_retry_stores_them)
{
    w->config.clickhouse_dead_letter_table = NULL;
    w->config.dead_letter_topic = "projects/p/topics/dead";
    w->config.max_buffered_bytes = PH_MIB;
    instance *in = start();
    model_message *m = publish(w, TOO_BIG_FOR_TOPIC, _i ? 300 * PH_KIB : 0, 0);
    world_run(w, HOUR + MINUTE);
    ck_assert_ptr_nonnull(strstr(instance_stats(in).stall, "no destination takes 1 dead letter"));
    ck_assert_uint_eq(m->deliveries, _i ? 7 : 1); /* a large one gives up its payload */

    m->records[0].nature = MALFORMED;
    ck_assert(world_run_until(w, all_acked, 11 * MINUTE));
    ck_assert_ptr_null(instance_stats(in).stall);
    ck_assert_uint_eq(instance_stats(in).messages_unplaceable, 0);
}

START_TEST(a_batch_that_always_times_out_is_split_and_later_ones_are_smaller)
{
    w->server.tables[TARGET_TABLE].deduplicates = w->config.deduplicate_messages = _i;
    server_lay_out(w, TARGET_TABLE, _i ? TABLE_WITH_VIEW : PLAIN_TABLE);
    w->config.batch_row_count = 40;
    w->config.max_retries = 2;
    w->config.insert_timeout_seconds = 10;
    w->server.most_rows_in_time = 10;
    start();
    publish_good(w, 40);
    ck_assert(world_run_until(w, all_acked, 5 * MINUTE));
    ck_assert(log_has_warned_of_repeats());

    unsigned before = copies_in(TARGET_TABLE);
    publish_good(w, 40);
    ck_assert(world_run_until(w, all_acked, PH_SECOND));
    ck_assert_uint_eq(copies_in(TARGET_TABLE) - before, 40);
}

START_TEST(a_backlog_finds_out_only_once_that_its_batches_are_too_slow)
{
    w->server.tables[TARGET_TABLE].deduplicates = w->config.deduplicate_messages = _i;
    server_lay_out(w, TARGET_TABLE, _i ? TABLE_WITH_VIEW : PLAIN_TABLE);
    w->config.batch_row_count = 20;
    w->config.insert_concurrency = 1;
    w->config.max_retries = 1;
    w->config.insert_timeout_seconds = 500;
    w->server.most_rows_in_time = 10;
    start();
    publish_good(w, 200);
    ck_assert(world_run_until(w, all_acked, HOUR));

    world_run(w, HOUR);
    publish_good(w, 20);
    ck_assert(world_run_until(w, all_acked, PH_SECOND));
}

START_TEST(rows_that_all_fail_alike_are_rejected_only_after_a_later_one_is_stored)
{
    w->config.window_seconds = 1;
    instance *in = start();
    for (int i = 0; i < 100; i++)
        publish(w, BREAKS_OBSCURELY, 0, 0);
    world_run(w, HOUR);
    ck_assert(w->subscription.acked == 0 && instance_stats(in).stall && in->pulling);

    publish_good(w, 1);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_uint_eq(copies_in(DEAD_LETTER_TABLE), 100);
    ck_assert_ptr_null(instance_stats(in).stall);
}

START_TEST(an_outage_that_no_message_met_is_no_stall_afterwards)
{
    w->config.batch_row_count = 1;
    w->server.longest_delay = 200;
    w->promises_no_stall = true;
    start();
    server_break(w, TARGET_TABLE, REFUSES, 10 * MINUTE + 10 * PH_SECOND);
    world_run(w, 10 * MINUTE + 20 * PH_SECOND);
    publish_good(w, 1);
    ck_assert(world_run_until(w, all_acked, PH_SECOND));
}

START_TEST(a_message_counts_as_acked_once_all_of_it_is_stored)
{
    w->config.window_seconds = 1;
    world_use_routes(w);
    instance *in = start();
    server_break(w, SECOND_TABLE, REFUSES, MINUTE);
    publish_records(w, (record_plan[]){{GOOD, TARGET_TABLE}, {GOOD, SECOND_TABLE}}, 2, 0, 0);
    publish_records(w, &(record_plan){GOOD, PLACE_COUNT}, 1, 0, 0);
    publish(w, MALFORMED, 0, 0);
    world_run(w, 30 * PH_SECOND);
    ck_assert_uint_eq(copies_in(TARGET_TABLE), 1);
    ck_assert_uint_eq(instance_stats(in).messages_acked, 2);
    ck_assert(world_run_until(w, all_acked, 2 * MINUTE));
    ck_assert_uint_eq(instance_stats(in).messages_acked, 3);
}

START_TEST(the_lag_counts_from_publication_and_is_at_least_the_time_held)
{
    static const ph_ms clock_errors[] = {0, HOUR}; /* of the publisher's, which is ahead */
    model_message *m = publish(w, GOOD, 0, 0);
    m->content.publish_time_ns += clock_errors[_i] * 1000000;
    world_run(w, 5 * MINUTE);
    w->config.window_seconds = 1;
    instance *in = start();
    server_break(w, TARGET_TABLE, REFUSES, MINUTE);
    world_run(w, 10 * PH_SECOND);
    publish_good(w, 1);
    world_run(w, 10 * PH_SECOND);
    ck_assert_int_eq(instance_stats(in).lag, (_i ? 0 : 5 * MINUTE) + 20 * PH_SECOND);
    ck_assert(world_run_until(w, all_acked, 2 * MINUTE));
    ck_assert_int_eq(instance_stats(in).lag, 0);
}

TCase *failure_tests(void)
{
    TCase *tests = case_with_world("failures");
    tcase_add_test(tests, retries_back_off_from_1_to_30_seconds_under_one_token);
    tcase_add_loop_test(tests, an_hour_of_outage_is_waited_out, REFUSES, HAS_NO_MEMORY + 1);
    tcase_add_test(tests, spent_retries_pause_pulling_and_probe_every_5_seconds);
    tcase_add_test(tests, good_messages_pass_while_dead_letters_cannot);
    tcase_add_loop_test(tests, one_rejected_row_in_a_thousand_goes_alone, BREAKS_CONSTRAINT,
                        BREAKS_MEMORY_LIMIT + 1);
    tcase_add_test(tests, many_rows_that_violate_a_constraint_cost_one_more_insert);
    tcase_add_test(tests, a_view_that_cannot_be_tried_takes_its_batch_unsplit);
    tcase_add_test(tests, a_mismatch_is_confirmed_by_a_fresh_schema);
    tcase_add_test(tests, a_held_message_that_comes_again_is_one_row);
    tcase_add_test(tests, a_stop_in_an_outage_nacks_messages);
    tcase_add_test(tests, dead_letters_that_nothing_takes_hold_up_no_other_message);
    tcase_add_loop_test(tests, they_are_a_stall_until_a_retry_stores_them, 0, 2);
    tcase_add_loop_test(tests, a_batch_that_always_times_out_is_split_and_later_ones_are_smaller, 0,
                        2);
    tcase_add_loop_test(tests, a_backlog_finds_out_only_once_that_its_batches_are_too_slow, 0, 2);
    tcase_add_test(tests, rows_that_all_fail_alike_are_rejected_only_after_a_later_one_is_stored);
    tcase_add_test(tests, an_outage_that_no_message_met_is_no_stall_afterwards);
    tcase_add_test(tests, a_message_counts_as_acked_once_all_of_it_is_stored);
    tcase_add_loop_test(tests, the_lag_counts_from_publication_and_is_at_least_the_time_held, 0, 2);
    return tests;
}
