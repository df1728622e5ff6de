#include "pubsub/grpc/status.h"
#include "suites.h"

static const struct grpc_resource topic = {"topic", "topic", "projects/p/topics/t",
                                           "deadLetterTopic", "roles/pubsub.publisher"};

/* NULL leaves a trailer out. */
static struct grpc_status conclude(const char *http_status, const char *code, const char *message)
{
    struct grpc_headers headers = {0};
    grpc_headers_add(&headers, PH_STR(":status"), ph_str_of(http_status));
    if (code)
        grpc_headers_add(&headers, PH_STR("grpc-status"), ph_str_of(code));
    if (message)
        grpc_headers_add(&headers, PH_STR("grpc-message"), ph_str_of(message));
    struct grpc_status status;
    grpc_headers_to_status(&headers, &status);
    return status;
}

static const struct {
    const char *http_status, *code, *message;
    enum grpc_code result;
    const char *cause;
} answers[] = {
    {"200", "0", NULL, GRPC_OK, "OK"},
    {"200", "16", "caf%C3%A9 100%", GRPC_UNAUTHENTICATED, "UNAUTHENTICATED: café 100%"},
    {"200", "5", "a%0Ab%00%FF", GRPC_NOT_FOUND, "NOT_FOUND: a\\nb\\x00\\xff"},
    {"200", "17", "", GRPC_UNKNOWN, "UNKNOWN"},
    {"200", "", NULL, GRPC_UNKNOWN, "UNKNOWN"},
    {"200", "-0", NULL, GRPC_UNKNOWN, "UNKNOWN"},
    {"200", "4294967296", NULL, GRPC_UNKNOWN, "UNKNOWN"},
    {"200", NULL, NULL, GRPC_UNAVAILABLE, "the answer (HTTP 200) has no gRPC status"},
    {"401", NULL, NULL, GRPC_UNAUTHENTICATED, "the answer (HTTP 401) has no gRPC status"},
    {"403", NULL, NULL, GRPC_PERMISSION_DENIED, "the answer (HTTP 403) has no gRPC status"},
    {"403", "14", NULL, GRPC_UNAVAILABLE, "UNAVAILABLE"},
    {"404", NULL, NULL, GRPC_UNAVAILABLE, "the answer (HTTP 404) has no gRPC status"},
    {"502", NULL, NULL, GRPC_UNAVAILABLE, "the answer (HTTP 502) has no gRPC status"},
};

START_TEST(only_a_status_of_zero_is_success)
{
    struct grpc_status status =
        conclude(answers[_i].http_status, answers[_i].code, answers[_i].message);
    ck_assert_int_eq(status.code, answers[_i].result);
    ck_assert_str_eq(status.cause.text, answers[_i].cause);
}

static const struct {
    const char *encoded;
    ph_str decoded;
} details[] = {
    {"YQ==", BYTES("a")}, {"YQ", BYTES("a")},  {"YWI", BYTES("ab")}, {"YWIA", BYTES("ab\0")},
    {"", BYTES("")},      {"====", BYTES("")}, {"Y", BYTES("")},     {"Y!Jj", BYTES("")},
};

START_TEST(details_are_base64_with_or_without_padding)
{
    struct grpc_headers headers = {0};
    grpc_headers_add(&headers, PH_STR("grpc-status-details-bin"), ph_str_of(details[_i].encoded));
    assert_bytes_equal(ph_buf_str(&headers.details), details[_i].decoded);
    ph_buf_done(&headers.details);
}

static const struct {
    const char *code, *advice;
} advice[] = {
    {"5", "check deadLetterTopic"},
    {"7", "grant roles/pubsub.publisher"},
    {"9", "check deadLetterTopic"},
    {"16", "check credentialsFile"},
};

START_TEST(advice_survives_a_long_message)
{
    char message[5000] = {0};
    memset(message, 'm', sizeof message - 1);
    struct grpc_status status = conclude("200", advice[_i].code, message);
    ph_error error = grpc_status_explain(&status, &topic);
    assert_contains(error.text, advice[_i].advice);
}

static const struct {
    enum grpc_code code;
    ph_ms first, longest;
} waits[] = {
    {GRPC_OK, 100, 5000},
    {GRPC_UNAVAILABLE, 100, 5000},
    {GRPC_UNAUTHENTICATED, 100, 5000},
    {GRPC_RESOURCE_EXHAUSTED, 1000, 10000},
    {GRPC_PERMISSION_DENIED, 1000, 10000},
    {GRPC_NOT_FOUND, 1000, 10000},
};

START_TEST(the_back_off_follows_the_code)
{
    uint64_t random = 1;
    struct grpc_status status = {.code = waits[_i].code};
    ph_ms expected = waits[_i].first;
    for (unsigned failures = 1; failures < 100; failures++) {
        ph_ms wait = grpc_status_backoff(&status, failures, &random);
        ck_assert_int_ge(wait, expected * 4 / 5);
        ck_assert_int_le(wait, PH_MIN(expected * 6 / 5, waits[_i].longest));
        expected = PH_MIN(expected * 2, waits[_i].longest);
    }
}

TCase *status_tests(void)
{
    TCase *tests = tcase_create("status");
    tcase_add_loop_test(tests, only_a_status_of_zero_is_success, 0, PH_COUNT(answers));
    tcase_add_loop_test(tests, details_are_base64_with_or_without_padding, 0, PH_COUNT(details));
    tcase_add_loop_test(tests, advice_survives_a_long_message, 0, PH_COUNT(advice));
    tcase_add_loop_test(tests, the_back_off_follows_the_code, 0, PH_COUNT(waits));
    return tests;
}
