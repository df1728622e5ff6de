/* Documents, the builder that fills them, and the records in them. */
#include "conversion.h"
#include "pubhouse/json/builder.h"
#include "pubhouse/records/splitter.h"
#include "rendering.h"

#include <stdlib.h>

static ph_document *document;
static ph_message message;
static ph_refusal refusal;
static ph_error error;

static void set_up(void)
{
    document = ph_document_new();
}

static void tear_down(void)
{
    ph_document_free(document);
}

static void check_rendering(ph_builder *builder, const char *want)
{
    ph_buf text = {0};
    ck_assert_msg(ph_build_finish(builder, &error), "%s", error.text);
    render_document(document, &text);
    ck_assert_str_eq(ph_buf_text(&text), want);
    ph_buf_done(&text);
}

static void check_failure(ph_builder *builder, const char *cause)
{
    ck_assert(!ph_build_finish(builder, &error));
    ck_assert_msg(strstr(error.text, cause), "%s", error.text);
}

/* `want` is empty if the record is to be refused. */
static ph_convert_result check_record(const conversion *given, const ph_record *record, ph_str want)
{
    ph_converter *converter = compile(given);
    ph_buf row = {0};
    ph_convert_result result = ph_convert(converter, record, SIZE_MAX, &row, &refusal);
    ck_assert_msg(ph_str_equal(ph_buf_str(&row), want), "%s: %s", given->structure,
                  result == PH_CONVERTED ? "another row" : refusal.message);
    ph_buf_done(&row);
    ph_converter_free(converter);
    return result;
}

#define TABLE(columns) (&(conversion){.structure = (columns), .settings = "splitMessages: true"})

/* ---- Building ---- */

START_TEST(every_kind_of_name_is_built)
{
    ph_member_name names[] = {ph_member_name_new(PH_STR("id")),
                              ph_member_name_new(PH_STR("a long name with \"quotes\""))};
    ph_builder builder = ph_build_start(document, PH_MIB);
    ph_build_begin_object(&builder);
    for (size_t i = 0; i < PH_COUNT(names); i++) {
        ph_build_name(&builder, names[i]);
        ph_build_int(&builder, ',');
        ph_member_name_free(names[i]);
    }
    ph_build_int_key(&builder, INT64_MIN);
    ph_build_null(&builder);
    ph_build_uint_key(&builder, UINT64_MAX);
    ph_build_begin_array(&builder);
    ph_build_end_array(&builder);
    ph_build_unknown_name(&builder, 17);
    ph_build_json(&builder, PH_STR(" [1, \"\xc3\xa9 \"]\n"));
    ph_build_end_object(&builder);
    check_rendering(&builder, "{\"id\":44,\"a long name with \\\"quotes\\\"\":44,"
                              "\"-9223372036854775808\":null,\"18446744073709551615\":[],"
                              "\"#17\":[1,\"\xc3\xa9 \"]}");
}

START_TEST(rewinding_takes_back_what_followed_the_mark)
{
    ph_builder builder = ph_build_start(document, PH_MIB);
    ph_build_begin_array(&builder);
    ph_build_bool(&builder, false);
    ph_build_position mark = ph_build_mark(&builder);
    ph_build_begin_array(&builder);
    for (int i = 0; i < 10000; i++) /* which moves the text */
        ph_build_int(&builder, i);
    ph_build_rewind(&builder, mark);
    ph_build_end_array(&builder);
    check_rendering(&builder, "[false]");
}

START_TEST(bytes_of_any_size_and_value_reach_a_string)
{
    char bytes[600];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i * 7);
    for (size_t size = 0; size <= sizeof bytes; size++) {
        ph_builder builder = ph_build_start(document, PH_MIB);
        ph_build_begin_object(&builder);
        ph_build_key(&builder, PH_STR("a"));
        ph_build_copy(&builder, _i ? PH_TYPED_TEXT : PH_TYPED_BYTES, bytes, size);
        ph_build_end_object(&builder);
        ph_record record;
        ck_assert(ph_build_finish(&builder, &error));
        ck_assert(ph_record_of_document(&record, document, &message, &refusal));
        ph_buf want = {0};
        ph_buf_add_byte(&want, 0);
        ph_buf_add_sized(&want, (ph_str){bytes, size});
        check_record(TABLE("a Nullable(String)"), &record, ph_buf_str(&want));
        ph_buf_done(&want);
    }
}

START_TEST(a_built_record_fills_pointers_nested_columns_and_json)
{
    ph_builder builder = ph_build_start(document, PH_MIB);
    ph_build_begin_object(&builder);
    ph_build_key(&builder, PH_STR("n"));
    ph_build_begin_array(&builder);
    for (int i = 1; i <= 2; i++) {
        ph_build_begin_object(&builder);
        ph_build_int_key(&builder, 7);
        ph_build_int(&builder, 9);
        ph_build_int_key(&builder, 7);
        ph_build_int(&builder, i);
        ph_build_end_object(&builder);
    }
    ph_build_end_array(&builder);
    ph_build_end_object(&builder);
    ph_record record;
    ck_assert(ph_build_finish(&builder, &error));
    ck_assert(ph_record_of_document(&record, document, &message, &refusal));

    check_record(TABLE("`n.7` Array(UInt8)"), &record, PH_STR("\2\1\2"));
    check_record(TABLE("n Array(Map(UInt8, UInt8))"), &record, PH_STR("\2\1\7\1\1\7\2"));
    check_record(&(conversion){"a UInt8", SOURCE("a", "/n/1/7")}, &record, PH_STR("\2"));
    check_record(TABLE("_raw_message JSON"), &record,
                 PH_STR("\x23{\"n\":[{\"7\":9,\"7\":1},{\"7\":9,\"7\":2}]}"));
    check_record(TABLE("n Array(Tuple(x UInt8))"), &record, PH_STR(""));
    ck_assert_str_eq(refusal.path, "$.n[0].x");
}

START_TEST(the_size_limit_bounds_memory)
{
    size_t limit = _i ? 100 * PH_KIB : 0;
    ph_builder builder = ph_build_start(document, limit);
    ph_build_begin_array(&builder);
    for (int i = 0; i < 100000; i++)
        ph_build_int(&builder, i);
    ph_build_end_array(&builder);
    check_failure(&builder, "too large");
    ck_assert_uint_le(ph_document_memory(document), limit + PH_DOCUMENT_PADDING);
}

START_TEST(the_depth_limit_counts_json_text_too)
{
    ph_builder builder = ph_build_start(document, PH_MIB);
    for (int i = 0; i < PH_JSON_MAX_DEPTH; i++)
        ck_assert(ph_build_begin_array(&builder));
    if (_i)
        ck_assert(!ph_build_begin_object(&builder));
    else
        ph_build_json(&builder, PH_STR("{}"));
    check_failure(&builder, "512 levels");
}

START_TEST(a_huge_decimal_is_refused)
{
    char bytes[129];
    memset(bytes, 0x80, sizeof bytes);
    ph_builder builder = ph_build_start(document, PH_MIB);
    ph_build_decimal(&builder, (ph_str){bytes, sizeof bytes - 1}, 319);
    ck_assert_ptr_null(builder.failure);
    ph_build_decimal(&builder, (ph_str){bytes, sizeof bytes}, 0);
    check_failure(&builder, "300 digits");
}

START_TEST(json_text_cannot_hold_a_typed_value)
{
    const ph_str forged = PH_STR("{\"a\":\x82\x01\x07}");
    const ph_str texts[] = {forged, PH_STR("1,\"b\":2"), PH_STR("")};
    for (size_t i = 0; i < PH_COUNT(texts); i++) {
        ph_builder builder = ph_build_start(document, PH_MIB);
        ph_build_json(&builder, texts[i]);
        ck_assert(!ph_build_finish(&builder, &error));
    }

    ph_builder builder = ph_build_start(document, PH_MIB);
    ph_build_begin_object(&builder);
    ph_build_key(&builder, PH_STR("a"));
    ph_build_int(&builder, 7);
    ph_build_end_object(&builder);
    ck_assert(ph_build_finish(&builder, &error));
    ck_assert(ph_str_equal(ph_document_text(document), forged));
    ph_record record;
    ck_assert(ph_record_load(&record, document, &message, forged, &refusal));
    ck_assert_int_eq(check_record(TABLE("a UInt8"), &record, PH_STR("")), PH_MALFORMED);
}

/* ---- Records ---- */

START_TEST(a_record_can_be_one_value_among_several)
{
    ph_document_load(document, PH_STR("[{\"a\":1},{\"a\":300},7]"));
    ph_record record = {&message, document, .offset = 1, .bytes = PH_STR("own"), .number = 256};
    check_record(TABLE("a UInt8, _raw_message String, _record_index UInt16"), &record,
                 PH_STR("\1\3own\0\1"));
    check_record(TABLE("_record_index Nullable(String)"), &record, PH_STR("\0\003256"));
    check_record(TABLE("_record_index UInt8"), &record, PH_STR(""));
    ck_assert_ptr_nonnull(
        strstr(refusal.message, "cannot take the record's number: it is outside"));
    check_record(&(conversion){.structure = "_record_index Nullable(UInt8)"}, &record,
                 PH_STR("\1"));

    record.offset = 9;
    ck_assert_int_eq(check_record(TABLE("a UInt8"), &record, PH_STR("")), PH_MISMATCH);
    ck_assert_str_eq(refusal.path, "$.a");
    record.offset = 19;
    ck_assert_int_eq(check_record(TABLE("a UInt8"), &record, PH_STR("")), PH_MALFORMED);
    ck_assert_str_eq(refusal.message, "the record is a number, not a JSON object");
}

START_TEST(a_large_buffer_is_taken_over_and_given_back)
{
    size_t size = 2 * PH_MAX_MESSAGE_SIZE;
    ph_buf text = {ph_alloc(size + PH_DOCUMENT_PADDING), size, size + PH_DOCUMENT_PADDING};
    ph_str last = PH_STR("\"}{\"m\":{\"1\":2}}");
    char *bytes = memset(text.data, 'x', size);
    memcpy(bytes, "{\"m\":\"", strlen("{\"m\":\""));
    memcpy(bytes + size - last.size, last.data, last.size);
    ph_document_take(document, &text);
    ck_assert_ptr_null(text.data);
    ck_assert_ptr_eq(ph_document_text(document).data, bytes);

    ph_record record;
    ck_assert(!ph_record_of_document(&record, document, &message, &refusal));
    record = (ph_record){&message, document, .offset = 0};
    check_record(TABLE("m String"), &record, PH_STR(""));
    ck_assert_str_eq(refusal.message, "the record is larger than 16 MiB");
    record.offset = (uint32_t)(size - last.size + 2);
    check_record(TABLE("m Map(UInt8, UInt8)"), &record, PH_STR("\1\1\2"));

    ck_assert_uint_gt(ph_document_memory(document), size);
    ph_document_trim(document);
    ck_assert_uint_eq(ph_document_memory(document), 0);
}

TEST_CASE(document_tests)
{
    TCase *tests = tcase_create("documents");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, every_kind_of_name_is_built);
    tcase_add_test(tests, rewinding_takes_back_what_followed_the_mark);
    tcase_add_loop_test(tests, bytes_of_any_size_and_value_reach_a_string, 0, 2);
    tcase_add_test(tests, a_built_record_fills_pointers_nested_columns_and_json);
    tcase_add_loop_test(tests, the_size_limit_bounds_memory, 0, 2);
    tcase_add_loop_test(tests, the_depth_limit_counts_json_text_too, 0, 2);
    tcase_add_test(tests, a_huge_decimal_is_refused);
    tcase_add_test(tests, json_text_cannot_hold_a_typed_value);
    tcase_add_test(tests, a_record_can_be_one_value_among_several);
    tcase_add_test(tests, a_large_buffer_is_taken_over_and_given_back);
    return tests;
}
