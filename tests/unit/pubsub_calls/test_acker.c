/* An ack id here is a letter, a number and padding. The letter says how the service answers:
 * g is good, s is stale, and t fails transiently the first time. */
#include "fake_service.h"
#include "pubhouse/base/protobuf.h"
#include "pubsub/acker.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_IDS = 3000,
    ID_SIZE = 200,
};

#define NO_KEY ((ph_str){0})

static ph_budget budget;
static struct acker *acker;
static char texts[MAX_IDS][ID_SIZE + 1];
static ph_str ids[MAX_IDS];
static unsigned times_sent[MAX_IDS];
static ph_buf reported; /* the results so far: a for accepted, r for refused, f for failed */
static ph_buf logged;

static void do_nothing(void *context)
{
    (void)context;
}

static size_t answers[2]; /* to acks, by whether they were accepted */

static void count_answer(void *context, ph_str ack_id, bool accepted)
{
    (void)context;
    (void)ack_id;
    answers[accepted]++;
}

static void capture(ph_log_level level, ph_str line)
{
    (void)level;
    ph_buf_add_str(&logged, line);
}

static void set_up(void)
{
    fake_service_set_up();
    ph_log_divert(capture);
    memset(times_sent, 0, sizeof times_sent);
    acker = acker_new(&fake_pubsub, &budget, (struct acker_events){NULL, do_nothing, count_answer});
    memset(answers, 0, sizeof answers);
}

static void tear_down(void)
{
    acker_free(acker);
    ck_assert_uint_eq(budget.used, 0);
    fake_service_tear_down();
    ph_buf_done(&reported);
    ph_buf_done(&logged);
}

static ph_str make_id(size_t index, char kind)
{
    snprintf(texts[index], ID_SIZE + 1, "%c%0*zu", kind, ID_SIZE - 1, index);
    return ids[index] = (ph_str){texts[index], ID_SIZE};
}

static void on_leased(void *context, const ph_lease_result *results, size_t count)
{
    (void)context;
    for (size_t i = 0; i < count; i++)
        ph_buf_add_byte(&reported, results[i] == PH_LEASE_ACCEPTED  ? 'a'
                                   : results[i] == PH_LEASE_REFUSED ? 'r'
                                                                    : 'f');
}

static void lease(size_t first, size_t count, unsigned seconds)
{
    acker_lease(acker, ids + first, count, seconds, on_leased, NULL);
    run_due();
}

/* The ErrorInfo that names the request's failed ids; empty if there are none. */
static ph_buf failures_in(ph_str request)
{
    ph_buf info = {0};
    ph_proto_reader reader = {.rest = request};
    for (ph_proto_field field; ph_proto_next(&reader, &field);) {
        if (field.bytes.size != ID_SIZE)
            continue;
        char *id = ph_str_copy(field.bytes);
        bool is_first = times_sent[strtoul(id + 1, NULL, 10)]++ == 0;
        if (id[0] == 's')
            ph_proto_add_entry(&info, 3, field.bytes, PH_STR("PERMANENT_FAILURE_INVALID_ACK_ID"));
        else if (id[0] == 't' && is_first)
            ph_proto_add_entry(&info, 3, field.bytes, PH_STR("TRANSIENT_FAILURE_ACK_ID"));
        free(id);
    }
    return info;
}

static void answer(struct grpc_call *call, bool names_ids)
{
    ph_buf info = failures_in(call->spec.request);
    struct grpc_status status = {.code = info.size ? GRPC_INVALID_ARGUMENT : GRPC_OK};
    ph_buf any = {0};
    ph_proto_add_bytes(&any, 1, PH_STR("type.googleapis.com/google.rpc.ErrorInfo"));
    ph_proto_add_bytes(&any, 2, ph_buf_str(&info));
    if (names_ids && info.size)
        ph_proto_add_bytes(&status.details, 3, ph_buf_str(&any));
    end_call(call, &status, (ph_str){0});
    ph_buf_done(&status.details);
    ph_buf_done(&any);
    ph_buf_done(&info);
}

/* Answers the open calls in a random order, until there is nothing left to send. */
static void answer_all(bool names_ids, uint64_t *random)
{
    while (!acker_is_idle(acker)) {
        if (!open_calls) {
            ph_loop_turn(fake_pubsub.loop);
            continue;
        }
        struct grpc_call *call = open_calls;
        for (uint64_t skipped = ph_random(random) % open_call_count(); skipped > 0; skipped--)
            call = call->next;
        answer(call, names_ids);
        ck_assert_ptr_null(acker_outage(acker));
    }
}

START_TEST(each_id_gets_its_own_result_through_splits_and_retries)
{
    uint64_t random = (uint64_t)_i;
    for (size_t i = 0; i < MAX_IDS; i++)
        make_id(i, "gggggggggggggggggsst"[ph_random(&random) % 20]);
    /* In half the runs, the first answer is what shows that requests must be smaller. */
    acker_set_properties(acker, (ph_properties){.exactly_once = _i % 2});
    lease(0, MAX_IDS / 3, 60);
    lease(MAX_IDS / 3, MAX_IDS - MAX_IDS / 3, 60);
    answer_all(true, &random);
    ck_assert_uint_eq(reported.size, MAX_IDS);
    for (size_t i = 0; i < MAX_IDS; i++) {
        ck_assert_int_eq(reported.data[i], texts[i][0] == 's' ? 'r' : 'a');
        ck_assert_uint_eq(times_sent[i], texts[i][0] == 't' ? 2 : 1);
    }
}

START_TEST(a_bad_id_that_the_service_does_not_name_is_found)
{
    uint64_t random = 1;
    for (size_t i = 0; i < MAX_IDS; i++)
        make_id(i, i % 700 == 17 ? 's' : 'g');
    acker_set_properties(acker, (ph_properties){0});
    lease(0, MAX_IDS, 60);
    answer_all(false, &random);
    for (size_t i = 0; i < MAX_IDS; i++)
        ck_assert_int_eq(reported.data[i], texts[i][0] == 's' ? 'r' : 'a');
}

START_TEST(a_request_that_fails_for_good_leaves_the_others_their_results)
{
    for (size_t i = 0; i < 2000; i++)
        make_id(i, 'g');
    fake_pubsub.settings.ack_deadline_seconds = 1; /* no time for a second try */
    acker_set_properties(acker, (ph_properties){0});
    lease(0, 2000, 60);
    end_call(open_calls, &(struct grpc_status){.code = GRPC_RESOURCE_EXHAUSTED}, (ph_str){0});
    answer(open_calls, true);
    ck_assert_uint_eq(strspn(ph_buf_text(&reported), "f"), 1000);
    ck_assert_uint_eq(strspn(reported.data + 1000, "a"), 1000);
}

START_TEST(leases_of_one_length_go_together_and_a_nack_waits_for_them)
{
    make_id(0, 'g');
    make_id(1, 's');
    lease(0, 1, 60);
    lease(1, 1, 60);
    lease(0, 1, 0);
    ck_assert_uint_eq(open_call_count(), 2);
    answer(open_calls->next, true);
    ck_assert(open_call_count() == 1 && reported.size == 0);
    answer(open_calls, true);
    ck_assert_str_eq(ph_buf_text(&reported), "ar");
    answer(open_calls, true);
    ck_assert_str_eq(ph_buf_text(&reported), "ara");
}

START_TEST(superseded_ids_cost_no_retry_no_wait_and_no_warning)
{
    for (size_t i = 0; i < MAX_IDS; i++)
        acker_ack(acker, make_id(i, i % 2 ? 'g' : 's'), PH_STR("key"),
                  i % 2 ? ACK_CURRENT : ACK_SUPERSEDED);
    run_due();
    while (open_calls) { /* a back-off would leave none open */
        ck_assert_uint_eq(open_call_count(), 1);
        answer(open_calls, true);
    }
    ck_assert(acker_is_idle(acker));
    for (size_t i = 0; i < MAX_IDS; i++)
        ck_assert_uint_eq(times_sent[i], 1);
    ck_assert(answers[false] == MAX_IDS / 2 && answers[true] == MAX_IDS / 2);
    ck_assert_str_eq(ph_buf_text(&logged), "");
}

START_TEST(the_warning_counts_only_current_ids)
{
    acker_ack(acker, make_id(0, 's'), NO_KEY, ACK_SUPERSEDED);
    acker_ack(acker, make_id(1, 's'), NO_KEY, ACK_CURRENT);
    run_due();
    answer(open_calls, true);
    ck_assert_ptr_nonnull(strstr(ph_buf_text(&logged), " count=1 "));
}

enum {
    KEYS = 50
};

/* Checks that the call has the next ids of their keys, and accepts it. */
static void accept_in_order(struct grpc_call *call, size_t *acked_of_key)
{
    ph_proto_reader reader = {.rest = call->spec.request};
    for (ph_proto_field field; ph_proto_next(&reader, &field);) {
        if (field.bytes.size != ID_SIZE)
            continue;
        char *id = ph_str_copy(field.bytes);
        size_t number = strtoul(id + 1, NULL, 10);
        ck_assert_uint_eq(number / KEYS, acked_of_key[number % KEYS]++);
        free(id);
    }
    answer(call, true);
}

START_TEST(keys_are_acked_side_by_side_and_each_in_its_order)
{
    acker_set_properties(acker, (ph_properties){.ordered = true, .exactly_once = _i});
    for (size_t i = 0; i < MAX_IDS; i++) {
        char key = (char)('A' + i % KEYS);
        acker_ack(acker, make_id(i, 'g'), (ph_str){&key, 1}, ACK_CURRENT);
        if (i % 70 == 0)
            run_due();
    }
    ck_assert_uint_eq(open_call_count(), 8);
    size_t acked_of_key[KEYS] = {0};
    while (open_calls) { /* the newest first, which overtakes all that it can */
        struct grpc_call *call = open_calls;
        while (call->next)
            call = call->next;
        accept_in_order(call, acked_of_key);
    }
    for (size_t key = 0; key < KEYS; key++)
        ck_assert_uint_eq(acked_of_key[key], MAX_IDS / KEYS);
}

START_TEST(acks_that_need_no_order_go_many_at_a_time)
{
    acker_set_properties(acker, (ph_properties){.ordered = _i});
    for (size_t i = 0; i < 100; i++) {
        acker_ack(acker, make_id(i, 'g'), _i ? NO_KEY : PH_STR("key"), ACK_CURRENT);
        run_due();
    }
    ck_assert_uint_eq(open_call_count(), 32);
}

TCase *acker_tests(void)
{
    TCase *tests = tcase_create("acker");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, each_id_gets_its_own_result_through_splits_and_retries, 0, 4);
    tcase_add_test(tests, a_bad_id_that_the_service_does_not_name_is_found);
    tcase_add_test(tests, a_request_that_fails_for_good_leaves_the_others_their_results);
    tcase_add_test(tests, leases_of_one_length_go_together_and_a_nack_waits_for_them);
    tcase_add_test(tests, superseded_ids_cost_no_retry_no_wait_and_no_warning);
    tcase_add_test(tests, the_warning_counts_only_current_ids);
    tcase_add_loop_test(tests, keys_are_acked_side_by_side_and_each_in_its_order, 0, 2);
    tcase_add_loop_test(tests, acks_that_need_no_order_go_many_at_a_time, 0, 2);
    return tests;
}
