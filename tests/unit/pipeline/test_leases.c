/* First leases, refused ack ids and old ones. */
#include "suites.h"

START_TEST(a_message_that_waits_gets_a_first_lease)
{
    start();
    publish_good(w, 10);
    world_run(w, 2 * PH_SECOND);
    ck_assert_uint_eq(w->subscription.lease_requests, 1);
}

START_TEST(one_that_is_stored_at_once_needs_none)
{
    w->config.batch_row_count = 10;
    start();
    publish_good(w, 100);
    world_run(w, MINUTE);
    ck_assert(all_acked(w));
    ck_assert_uint_eq(w->subscription.lease_requests, 0);
}

START_TEST(a_refused_ack_id_keeps_only_its_own_message_out)
{
    w->subscription.exactly_once = w->promises_one_copy = true;
    w->subscription.dead_ack_ids = 10;
    w->config.deduplicate_messages = _i;
    w->config.window_seconds = 1;
    start();
    publish_good(w, 200);
    world_run(w, 2 * PH_SECOND);
    unsigned dead = 0;
    for (const model_message *m = w->subscription.messages; m->number < 199; m++) {
        dead += m->is_dead_on_arrival;
        ck_assert(m->acked == !m->is_dead_on_arrival && m->records[0].copies == m->acked);
    }
    ck_assert_uint_gt(dead, 0);
    ck_assert(world_run_until(w, all_acked, 10 * MINUTE));
}

START_TEST(a_released_message_that_comes_again_makes_up_its_rows)
{
    w->subscription.exactly_once = w->promises_one_copy = true;
    w->subscription.dead_ack_ids = 100;
    w->config.batch_row_count = 2;
    w->config.window_seconds = 10;
    world_use_routes(w);
    start();
    record_plan records[] = {{GOOD, TARGET_TABLE}, {GOOD, TARGET_TABLE}, {GOOD, SECOND_TABLE}};
    model_message *m = publish_records(w, records, PH_COUNT(records), 0, 0);
    world_run(w, PH_SECOND);
    ck_assert_str_eq(writes_to(TARGET_TABLE), "");
    w->subscription.dead_ack_ids = 0;
    subscription_revoke(w, m);
    ck_assert(world_run_until(w, all_acked, 10 * PH_SECOND));
    ck_assert_uint_eq(m->deliveries, 2);
}

START_TEST(a_superseded_ack_id_is_acked_too_but_not_early)
{
    start();
    model_message *m = publish(w, GOOD, 0, 0);
    world_run(w, PH_SECOND);
    subscription_revoke(w, m);
    world_run(w, PH_SECOND);
    ck_assert_uint_eq(w->subscription.acks_sent, 0);
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_uint_eq(w->subscription.acks_sent, 2);
}

/* ---- Ordering keys ---- */

static void publish_to_key(unsigned count)
{
    while (count--)
        publish(w, GOOD, 0, 1);
}

START_TEST(a_refused_ack_id_keeps_the_later_messages_of_its_key_out)
{
    w->subscription.ordered = w->subscription.exactly_once = w->promises_one_copy = true;
    w->subscription.dead_ack_ids = 5;
    w->config.deduplicate_messages = _i % 2;
    w->config.batch_row_count = _i < 2 ? 0 : 7;
    w->config.window_seconds = 1;
    start();
    for (unsigned i = 0; i < 200; i++) {
        publish(w, GOOD, 0, 1 + i % MODEL_KEYS);
        world_run(w, i % 20 ? 0 : 10 * PH_SECOND);
    }
    ck_assert(world_run_until(w, all_acked, HOUR));
    ck_assert_uint_gt(w->subscription.redeliveries, 0);
    ck_assert_uint_eq(w->subscription.acks_out_of_order, 0);
}

START_TEST(a_key_goes_on_if_another_instance_gets_the_refused_message)
{
    w->subscription.ordered = w->subscription.exactly_once = w->promises_one_copy = true;
    w->subscription.dead_ack_ids = 100;
    instance *first = start();
    publish_to_key(1);
    world_run(w, PH_SECOND);
    w->subscription.dead_ack_ids = 0;
    subscription_set_pulling(first, false);
    instance_start(&w->instances[1]);
    subscription_revoke(w, &w->subscription.messages[0]);
    ck_assert(world_run_until(w, all_acked, MINUTE));

    instance_kill(&w->instances[1]);
    subscription_set_pulling(first, true);
    publish_to_key(10);
    ck_assert(world_run_until(w, all_acked, 3 * MINUTE));
    ck_assert_uint_eq(instance_stats(first).messages_held, 0);
}

START_TEST(a_nacked_dead_letter_repeats_no_later_message_of_its_key)
{
    w->subscription.ordered = w->promises_one_copy = true;
    w->config.clickhouse_dead_letter_table = NULL;
    w->config.dead_letter_topic = "projects/p/topics/dead";
    w->config.max_buffered_bytes = PH_MIB;
    start();
    model_message *stuck = publish(w, TOO_BIG_FOR_TOPIC, 300 * PH_KIB, 1);
    publish_to_key(10);
    world_run(w, HOUR);
    ck_assert_uint_gt(stuck->deliveries, 1);
    stuck->records[0].nature = MALFORMED;
    ck_assert(world_run_until(w, all_acked, 11 * MINUTE));
    ck_assert_uint_eq(w->subscription.acks_out_of_order, 0);
}

/* Leases end at random, also those of messages whose acks are on their way. */
START_TEST(no_redelivery_makes_a_key_wait)
{
    subscription *s = &w->subscription;
    w->random += (unsigned)_i;
    s->ordered = true;
    s->exactly_once = w->promises_one_copy = _i % 2;
    s->longest_delay = between(w, 20, 300);
    s->cap = chance(w, 30) ? 4 : 0;
    w->server.longest_delay = between(w, 20, 500);
    w->config.batch_row_count = 3 * (unsigned)between(w, 0, 2);
    w->config.window_seconds = 1;
    w->config.ack_deadline_seconds = 600;
    start();
    for (unsigned i = 0; i < 100; i++) {
        publish(w, GOOD, 0, (unsigned)between(w, 1, 2));
        world_run(w, between(w, 0, 150));
        if (chance(w, 30))
            subscription_revoke(w, &s->messages[i - between(w, 0, PH_MIN(i, 15))]);
    }
    ck_assert(world_run_until(w, all_acked, 3 * MINUTE));
    ck_assert_uint_eq(s->acks_out_of_order, 0);
}

/* ---- Refused acks ---- */

static bool has_sent_an_ack(const world *of)
{
    return of->subscription.acks_sent > 0;
}

/* It is forgotten once an ack is accepted, or after a while, so that a seek stores it again. */
START_TEST(a_stored_message_is_remembered_while_its_ack_is_in_doubt)
{
    subscription *s = &w->subscription;
    s->exactly_once = true;
    s->lost_acks = 100;
    instance *in = start();
    model_message *m = publish(w, GOOD, 0, 0);
    ck_assert(world_run_until(w, has_sent_an_ack, MINUTE));
    world_run(w, PH_SECOND);
    s->lost_acks = 0;
    subscription_set_pulling(in, false);
    world_run(w, _i ? HOUR : 0);
    subscription_set_pulling(in, true);
    ck_assert(world_run_until(w, all_acked, 5 * MINUTE));
    ck_assert_uint_eq(instance_stats(in).duplicates_skipped, !_i);

    world_run(w, PH_SECOND);
    m->acked = false;
    s->acked--;
    s->has_news = true;
    ck_assert(world_run_until(w, all_acked, MINUTE));
    ck_assert_uint_eq(instance_stats(in).duplicates_skipped, !_i);
}

/* ---- Flow control ---- */

START_TEST(what_was_sent_is_read_though_rows_fill_the_budget)
{
    w->subscription.sends_ahead = w->promises_one_copy = true;
    w->config.max_buffered_bytes = PH_MIB;
    w->config.mapping.missing_field = PH_MISSING_TYPE_DEFAULT;
    server_alter(w, "filler", "FixedString(3000)");
    start();
    server_break(w, TARGET_TABLE, NEVER_ANSWERS, 75 * PH_SECOND);
    for (int i = 0; i < 2000; i++)
        publish(w, GOOD, (size_t)_i * 1000, 0);
    ck_assert(world_run_until(w, all_acked, HOUR));
    ck_assert_uint_eq(w->subscription.redeliveries, 0);
}

START_TEST(a_table_that_is_down_stops_the_other_only_when_the_budget_is_spent)
{
    w->subscription.sends_ahead = true;
    w->subscription.cap = _i ? 1000 : 0;
    w->config.pull_streams = 1;
    w->config.max_buffered_bytes = 8 * PH_MIB;
    w->config.window_seconds = 1;
    world_use_routes(w);
    ph_schema_done(&w->server.tables[SECOND_TABLE].schema);
    server_create(w, SECOND_TABLE, "n UInt32, qty UInt32"); /* so that rows are small */
    instance *in = start();
    server_break(w, SECOND_TABLE, REFUSES, HOUR);
    for (int i = 0; i < 3000; i++)
        publish_records(w, &(record_plan){GOOD, SECOND_TABLE}, 1, 2000, 0);
    publish_good(w, 100);
    world_run(w, MINUTE);
    ck_assert_uint_gt(in->budget.used, in->budget.limit / 10 * 8);
    ck_assert_uint_eq(w->subscription.acked, 100);

    ck_assert(world_run_until(w, all_acked, 2 * HOUR));
    world_run(w, MINUTE);
    ck_assert_uint_eq(in->streams[0].window.bytes, world_window(w).bytes);
    ck_assert_uint_eq(w->subscription.redeliveries, 0);
}

TCase *lease_tests(void)
{
    TCase *tests = case_with_world("leases");
    tcase_add_test(tests, a_message_that_waits_gets_a_first_lease);
    tcase_add_test(tests, one_that_is_stored_at_once_needs_none);
    tcase_add_loop_test(tests, a_refused_ack_id_keeps_only_its_own_message_out, 0, 2);
    tcase_add_test(tests, a_released_message_that_comes_again_makes_up_its_rows);
    tcase_add_test(tests, a_superseded_ack_id_is_acked_too_but_not_early);
    tcase_add_loop_test(tests, a_refused_ack_id_keeps_the_later_messages_of_its_key_out, 0, 4);
    tcase_add_test(tests, a_key_goes_on_if_another_instance_gets_the_refused_message);
    tcase_add_test(tests, a_nacked_dead_letter_repeats_no_later_message_of_its_key);
    tcase_add_loop_test(tests, no_redelivery_makes_a_key_wait, 0, 60);
    tcase_add_loop_test(tests, a_stored_message_is_remembered_while_its_ack_is_in_doubt, 0, 2);
    tcase_add_loop_test(tests, what_was_sent_is_read_though_rows_fill_the_budget, 0, 3);
    tcase_add_loop_test(tests, a_table_that_is_down_stops_the_other_only_when_the_budget_is_spent,
                        0, 2);
    return tests;
}
