#include "pubsub/dead_letters.h"
#include "pubsub/grpc/proto.h"
#include "suites.h"

#define TOPIC "projects/p/topics/t"
#define NOON ((ph_ms)1768478400123)

static char payload[11 * PH_MIB];

/* The attributes of the request's last message, as "name=value;". The caller frees them. */
static ph_buf attributes_in(const ph_buf *request)
{
    ph_buf text = {0};
    ph_proto_reader reader = {.rest = ph_proto_find(ph_buf_str(request), 2).bytes};
    for (ph_proto_field field; ph_proto_next(&reader, &field);) {
        ck_assert_uint_le(field.number, 2); /* no id, time or ordering key */
        ph_str name, value;
        if (field.number == 2 && ph_proto_read_entry(field.bytes, &name, &value))
            ph_buf_printf(&text, "%.*s=%.*s;", (int)name.size, name.data, (int)value.size,
                          value.data);
    }
    ck_assert(!reader.broken);
    ph_buf_text(&text);
    return text;
}

START_TEST(attributes_that_the_service_would_refuse_are_left_out)
{
    const ph_attribute attributes[] = {
        {PH_STR("googclient_schemaname"), PH_STR("s")},
        {PH_STR("GOOGLE"), PH_STR("s")},
        {PH_STR("errorMessage"), PH_STR("of an earlier failure")},
        {PH_STR(""), PH_STR("nameless")},
        {PH_STR("binary"), PH_STR("\xff")},
        {{payload, 257}, PH_STR("a long name")},
        {PH_STR("long"), {payload, 1025}},
        {PH_STR("goo"), PH_STR("kept")},
    };
    ph_message message = {.data = PH_STR("\xff\0"),
                          .id = PH_STR("7"),
                          .ordering_key = PH_STR("key"),
                          .attributes = attributes,
                          .attribute_count = PH_COUNT(attributes)};
    ph_dead_letter letter = {.message = &message, .reason = "bad \xff", .failed_at = NOON};
    ph_buf request = {0};
    ck_assert(ph_encode_dead_letters(&request, TOPIC, &letter, 1));
    ph_buf got = attributes_in(&request);
    ck_assert_str_eq(got.data, "errorMessage=bad \\xff;failedAt=2026-01-15T12:00:00.123Z;"
                               "sourceMessageId=7;goo=kept;");
    ph_str published = ph_proto_find(ph_buf_str(&request), 2).bytes;
    assert_bytes_equal(ph_proto_find(published, 1).bytes, message.data);
    ph_buf_done(&got);
    ph_buf_done(&request);
}

START_TEST(every_legal_payload_keeps_its_reason_and_time)
{
    char reason[1000] = {0};
    memset(reason, 'r', sizeof reason - 1);
    ph_buf request = {0};
    for (size_t size = 9999800; size <= 10000000; size += 10) {
        ph_message message = {.data = {payload, size}, .id = PH_STR("7")};
        ph_dead_letter letter = {.message = &message, .reason = reason, .failed_at = NOON};
        request.size = 0;
        ck_assert(ph_encode_dead_letters(&request, TOPIC, &letter, 1));
        ck_assert_uint_le(request.size, size <= 9999840 ? 10000000 : 10485760);
        ph_buf got = attributes_in(&request);
        assert_contains(got.data, "errorMessage=rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrr");
        assert_contains(got.data, "failedAt=2026");
        ph_buf_done(&got);
    }
    ph_buf_done(&request);
}

static const struct {
    size_t count, size;
    bool fits;
} loads[] = {
    {1000, 10, true},    {1001, 10, false},    {2, 4999000, true},
    {2, 4999990, false}, {1, 10485760, false},
};

START_TEST(a_request_over_the_limits_is_refused)
{
    ph_message message = {.data = {payload, loads[_i].size}, .id = PH_STR("7")};
    static ph_dead_letter letters[1001];
    for (size_t i = 0; i < loads[_i].count; i++)
        letters[i] = (ph_dead_letter){.message = &message, .reason = "bad", .failed_at = NOON};
    ph_buf request = {0};
    ck_assert_int_eq(ph_encode_dead_letters(&request, TOPIC, letters, loads[_i].count),
                     loads[_i].fits);
    ph_buf_done(&request);
}

TCase *dead_letter_tests(void)
{
    TCase *tests = tcase_create("letters");
    tcase_add_test(tests, attributes_that_the_service_would_refuse_are_left_out);
    tcase_add_test(tests, every_legal_payload_keeps_its_reason_and_time);
    tcase_add_loop_test(tests, a_request_over_the_limits_is_refused, 0, PH_COUNT(loads));
    return tests;
}
