/* What a refusal says. */
#include "conversion.h"

#include <stdlib.h>

#define ITEMS "items Array(Tuple(price UInt8))"

static const struct {
    const char *structure;
    const char *json;
    ph_convert_result result;
    struct {
        const char *message, *summary, *path;
        size_t offset;
    } want;
} cases[] = {
    {"a UInt8",
     "{'a': [1,\n2]}",
     PH_MISMATCH,
     {"column \"a\" (UInt8) cannot take [1,\\n2]: expected a whole number",
      "column \"a\" (UInt8): expected a whole number", "$.a", 6}},
    {ITEMS,
     "{'x': ['],', {}], 'items': [{'price': 1}, {'y': [0, 1], 'price': null}]}",
     PH_MISMATCH,
     {"column \"items\" (Array(Tuple(price UInt8))) cannot take null at $.items[1].price (UInt8): "
      "the type is not Nullable",
      "column \"items\" (Array(Tuple(price UInt8))): the type is not Nullable", "$.items[1].price",
      65}},
    {ITEMS,
     "{'items': [{'Price': 1}]}",
     PH_MISMATCH,
     {"column \"items\" (Array(Tuple(price UInt8))): the field $.items[0].price is missing; "
      "there is \"Price\", but letter case counts",
      "column \"items\" (Array(Tuple(price UInt8))): the field \"price\" is missing",
      "$.items[0].price", 11}},
    {"m Map(String, JSON)",
     "\xef\xbb\xbf {'m': {'a\\n.b': 1}}",
     PH_MISMATCH,
     {"column \"m\" (Map(String, JSON)) cannot take 1 at $.m[\"a\\n.b\"] (JSON): "
      "it is not an object",
      "column \"m\" (Map(String, JSON)): it is not an object", "$.m[\"a\\n.b\"]", 20}},
    {"a UInt8",
     "{'a': '\xc3('}",
     PH_MALFORMED,
     {"invalid JSON at byte 7, near `\\xc3(\"}`: a string is not valid UTF-8",
      "invalid JSON: a string is not valid UTF-8", "$", 7}},
    {"a UInt8",
     "{'a': 01}",
     PH_MALFORMED,
     {"invalid JSON at byte 6, near `01}`: a number begins with a needless zero",
      "invalid JSON: a number begins with a needless zero", "$", 6}},
    {"a UInt8",
     "{'a': [1, ]}",
     PH_MALFORMED,
     {"invalid JSON at byte 10, near `]}`: a comma comes before the closing bracket",
      "invalid JSON: a comma comes before the closing bracket", "$", 10}},
    {"a UInt8",
     "'{}'",
     PH_MALFORMED,
     {"the message is a string, not a JSON object", "the message is a string, not a JSON object",
      "$", 0}},
    {"a UInt8", " \n", PH_MALFORMED, {"the message is empty", "the message is empty", "$", 0}},
    {"a UInt8",
     "\xff\xfe{",
     PH_MALFORMED,
     {"the message is in UTF-16, not UTF-8", "the message is in UTF-16, not UTF-8", "$", 0}},
    {"a UInt8",
     "\x1f\x8b\x08",
     PH_MALFORMED,
     {"the message is compressed with gzip", "the message is compressed with gzip", "$", 0}},
};

START_TEST(a_refusal_says_what_is_wrong_and_where)
{
    conversion given = {.structure = cases[_i].structure, .json = cases[_i].json, .want = "!"};
    ph_converter *converter = compile(&given);
    ph_refusal got;
    ck_assert_int_eq(check_with(converter, &given, &got), cases[_i].result);
    ck_assert_str_eq(got.message, cases[_i].want.message);
    ck_assert_str_eq(got.summary, cases[_i].want.summary);
    ck_assert_str_eq(got.path, cases[_i].want.path);
    ck_assert_uint_eq(got.offset, cases[_i].want.offset);
    ph_converter_free(converter);
}
END_TEST

static void check_printable(const char *text)
{
    ph_buf printable = {0};
    ph_buf_add_printable(&printable, ph_str_of(text));
    ck_assert_str_eq(ph_buf_text(&printable), text);
    ph_buf_done(&printable);
}

START_TEST(long_parts_are_cut_and_the_reason_is_kept)
{
    ph_buf name = {0};
    for (size_t i = 0; i < 500; i++)
        ph_buf_add_str(&name, ph_str_of(_i ? "\xe2\x80\xa8" : "東"));
    const char *n = ph_buf_text(&name);
    char *structure = ph_format("`%s` Map(String, Map(String, Tuple(`%s` UInt8)))", n, n);
    char *json = ph_format("{'%s': {'%s': {'%s': '%s'}}}", n, n, n, n);
    conversion given = {.structure = structure, .json = json, .want = "!not an object or an array"};
    ph_converter *converter = compile(&given);
    ph_refusal got;
    check_with(converter, &given, &got);
    ck_assert_ptr_nonnull(strstr(got.summary, given.want + 1));
    check_printable(got.message);
    check_printable(got.summary);
    check_printable(got.path);
    ph_converter_free(converter);
    free(structure);
    free(json);
    ph_buf_done(&name);
}
END_TEST

START_TEST(a_row_stops_growing_at_its_limit)
{
    static const char *const cases_of_growth[][2] = {
        {"v Array(FixedString(1000))", "''"},
        {"v Array(UInt256)", "1"},
        {"v Array(Tuple(a Tuple(FixedString(1000))))", "{}"},
        {"v Array(Map(FixedString(1000), UInt8))", "{'a':1}"},
        {"v Nested(a FixedString(1000), b UInt8)", "{}"},
        {"v Dynamic", "1"},
        {"v String", "'0123456789'"},
        {"v Array(QBit(Float64, 100000))", "null"},
    };
    const size_t limit = 10000;
    ph_converter *converter =
        compile(&(conversion){.structure = cases_of_growth[_i][0], TYPE_DEFAULT});
    ph_buf json = {0};
    for (size_t i = 0; i < limit; i++)
        ph_buf_printf(&json, "%s%s", i ? "," : "{'v':[", cases_of_growth[_i][1]);
    ph_buf_add_str(&json, PH_STR("]}"));
    for (char *quote = ph_buf_text(&json); (quote = strchr(quote, '\''));)
        *quote = '"';

    ph_buf row = {0};
    ph_refusal refusal;
    ck_assert_int_eq(
        convert_text(converter, ph_buf_str(&json), &(ph_message){0}, limit, &row, &refusal),
        PH_ROW_TOO_BIG);
    ck_assert_uint_eq(row.size, 0);
    ck_assert_uint_le(row.capacity, 2 * limit + 256);
    ph_buf_done(&row);
    ph_buf_done(&json);
    ph_converter_free(converter);
}
END_TEST

TEST_CASE(refusal_tests)
{
    TCase *tests = tcase_create("refusals");
    tcase_add_loop_test(tests, a_refusal_says_what_is_wrong_and_where, 0, PH_COUNT(cases));
    tcase_add_loop_test(tests, long_parts_are_cut_and_the_reason_is_kept, 0, 2);
    tcase_add_loop_test(tests, a_row_stops_growing_at_its_limit, 0, 8);
    return tests;
}
