#include "pubhouse/base/protobuf.h"
#include "pubsub/publish_request.h"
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
    ck_assert(!reader.problem);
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
    ph_dead_letter dead_letter = {.message = &message, .reason = "bad \xff", .failed_at = NOON};
    ph_buf request = {0};
    ck_assert(publish_request_encode(&request, TOPIC, &dead_letter, 1));
    ph_buf got = attributes_in(&request);
    ck_assert_str_eq(got.data, "errorMessage=bad \\xff;failedAt=2026-01-15T12:00:00.123Z;"
                               "schemaName=s;sourceMessageId=7;goo=kept;");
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
        ph_dead_letter dead_letter = {.message = &message, .reason = reason, .failed_at = NOON};
        request.size = 0;
        ck_assert(publish_request_encode(&request, TOPIC, &dead_letter, 1));
        ck_assert_uint_le(request.size, size <= 9999840 ? 10000000 : 10485760);
        ph_buf got = attributes_in(&request);
        assert_contains(got.data, "errorMessage=rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrr");
        assert_contains(got.data, "failedAt=2026");
        ph_buf_done(&got);
    }
    ph_buf_done(&request);
}

/* The attributes of `dead_letter`, published alone. The caller frees them. */
static ph_buf attributes_of(const ph_dead_letter *dead_letter)
{
    ph_buf request = {0};
    ck_assert(publish_request_encode(&request, TOPIC, dead_letter, 1));
    ph_buf got = attributes_in(&request);
    ph_buf_done(&request);
    return got;
}

static const size_t payload_sizes[] = {1, 9999700, 9999850, 10000000};

START_TEST(the_failed_records_and_the_schema_are_kept_whatever_else_is_not)
{
    ph_attribute attributes[103] = {
        [100] = {PH_STR("googclient_schemaencoding"), PH_STR("BINARY")},
        {PH_STR("googclient_schemarevisionid"), PH_STR("r1")},
        {PH_STR("googclient_schemaname"), PH_STR("projects/p/schemas/s")},
    };
    char text[1000] = {0};
    memset(text, 'x', sizeof text - 1);
    for (size_t i = 0; i < 100; i++)
        attributes[i] = (ph_attribute){{text, i + 1}, PH_STR("")};
    ph_message message = {.data = {payload, payload_sizes[_i]},
                          .attributes = attributes,
                          .attribute_count = PH_COUNT(attributes)};
    ph_buf got = attributes_of(&(ph_dead_letter){
        .message = &message, .reason = text, .failed_count = 4, .failed_records = "3,7-9"});
    assert_contains(got.data, "errorMessage=xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx");
    assert_contains(got.data, ";failedCount=4;failedRecords=3,7-9;schemaName=projects/p/schemas/s;"
                              "schemaRevision=r1;schemaEncoding=BINARY;");
    ph_buf_done(&got);
}

START_TEST(a_long_list_of_records_is_cut_at_a_comma)
{
    ph_buf list = {0};
    ph_buf_printf(&list, "%.*s", _i + 1, "11111111");
    while (list.size < 1024)
        ph_buf_add_str(&list, PH_STR(",100-200"));
    ph_buf got = attributes_of(&(ph_dead_letter){.message = &(ph_message){.id = PH_STR("7")},
                                                 .reason = "bad",
                                                 .failed_records = ph_buf_text(&list)});
    const char *value = strstr(got.data, "failedRecords=") + strlen("failedRecords=");
    ck_assert(strcspn(value, ";") > 1024 - 8 && strcspn(value, ";") <= 1024);
    assert_contains(value, list.size == 1024 ? ",100-200;" : ",100-200,...;");
    ph_buf_done(&got);
    ph_buf_done(&list);
}

START_TEST(the_records_of_an_earlier_dead_letter_are_not_passed_on)
{
    const ph_attribute attributes[] = {
        {PH_STR("failedRecords"), PH_STR("3")},
        {PH_STR("sourceMessageId"), PH_STR("6")},
    };
    ph_message message = {.attributes = attributes, .attribute_count = 1 + (size_t)_i};
    ph_buf got = attributes_of(&(ph_dead_letter){.message = &message, .reason = "bad"});
    ck_assert_int_eq(strstr(got.data, "failedRecords") == NULL, _i);
    ph_buf_done(&got);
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
    static ph_dead_letter dead_letters[1001];
    for (size_t i = 0; i < loads[_i].count; i++)
        dead_letters[i] = (ph_dead_letter){.message = &message, .reason = "bad", .failed_at = NOON};
    ph_buf request = {0};
    ck_assert_int_eq(publish_request_encode(&request, TOPIC, dead_letters, loads[_i].count),
                     loads[_i].fits);
    ph_buf_done(&request);
}

TCase *dead_letter_tests(void)
{
    TCase *tests = tcase_create("dead_letters");
    tcase_add_test(tests, attributes_that_the_service_would_refuse_are_left_out);
    tcase_add_test(tests, every_legal_payload_keeps_its_reason_and_time);
    tcase_add_loop_test(tests, a_request_over_the_limits_is_refused, 0, PH_COUNT(loads));
    tcase_add_loop_test(tests, the_failed_records_and_the_schema_are_kept_whatever_else_is_not, 0,
                        PH_COUNT(payload_sizes));
    tcase_add_loop_test(tests, a_long_list_of_records_is_cut_at_a_comma, 0, 8);
    tcase_add_loop_test(tests, the_records_of_an_earlier_dead_letter_are_not_passed_on, 0, 2);
    return tests;
}
