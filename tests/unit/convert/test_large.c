/* Values of deep types, and of types with wide padding. */
#include "conversion.h"

#include <stdlib.h>

#define DEPTH 40
#define MEMBERS 300

static void add_repeated(ph_buf *out, const char *text, size_t count)
{
    while (count--)
        ph_buf_add_str(out, ph_str_of(text));
}

static const struct {
    const char *type;
    const char *json;
    const char *row;
} levels[] = {
    {"Map(String, ", "{'k': ", "01 01'k'"},
    {"Map(String, ", "{'k': {'wrong': [[], {}]}, 'k': ", "01 01'k'"},
    {"Tuple(k ", "{'other': [{'k': 1}], 'k': ", ""},
};

START_TEST(a_deep_value_is_written_whole)
{
    ph_buf structure = {0};
    ph_buf json = {0};
    ph_buf want = {0};
    ph_buf_add_str(&structure, PH_STR("v "));
    add_repeated(&structure, levels[_i].type, DEPTH);
    ph_buf_add_str(&structure, PH_STR("Array(String)"));
    add_repeated(&structure, ")", DEPTH);
    ph_buf_add_str(&json, PH_STR("{'v': "));
    add_repeated(&json, levels[_i].json, DEPTH);
    ph_buf_add_byte(&json, '[');
    add_repeated(&json, "[1, {'a': 2}], ", MEMBERS - 1);
    ph_buf_add_str(&json, PH_STR("[1, {'a': 2}]]"));
    add_repeated(&json, "}", DEPTH + 1);
    add_repeated(&want, levels[_i].row, DEPTH);
    ph_buf_add_str(&want, PH_STR("ac02"));
    add_repeated(&want, "0b'[1,{\"a\":2}]'", MEMBERS);

    check_conversion(&(conversion){.structure = ph_buf_text(&structure),
                                   .json = ph_buf_text(&json),
                                   .want = ph_buf_text(&want)});
    ph_buf_done(&structure);
    ph_buf_done(&json);
    ph_buf_done(&want);
}
END_TEST

static const char *const padded[] = {"v Array(FixedString(100000))",
                                     "v Array(Nullable(FixedString(100000)))",
                                     "v Array(Variant(UInt8, FixedString(100000)))"};

static ph_convert_result convert_strings(const char *structure, size_t count, ph_buf *row)
{
    ph_converter *converter = compile(&(conversion){.structure = structure});
    ph_buf json = {0};
    ph_buf_add_str(&json, PH_STR("{\"v\": ["));
    add_repeated(&json, "\"\",", count - 1);
    ph_buf_add_str(&json, PH_STR("\"z\"]}"));
    ph_convert_result result = convert_text(converter, ph_buf_str(&json), &(ph_message){0},
                                            64 * PH_MIB, row, &(ph_refusal){0});
    ph_buf_done(&json);
    ph_converter_free(converter);
    return result;
}

START_TEST(padding_that_will_not_fit_is_never_written)
{
    ph_buf row = {0};
    ck_assert_int_eq(convert_strings(padded[_i], 1000, &row), PH_ROW_TOO_BIG);
    ck_assert_uint_lt(row.capacity, 100000);
    ck_assert_int_eq(convert_strings(padded[_i], 3, &row), PH_CONVERTED);
    ck_assert_uint_eq(row.size, 1 + 3 * (size_t)(100000 + (_i > 0)));
    ck_assert_mem_eq(row.data + row.size - 100001, "\0z\0", 3);
    ph_buf_done(&row);
}
END_TEST

TEST_CASE(large_tests)
{
    TCase *tests = tcase_create("large");
    tcase_add_loop_test(tests, a_deep_value_is_written_whole, 0, (int)PH_COUNT(levels));
    tcase_add_loop_test(tests, padding_that_will_not_fit_is_never_written, 0,
                        (int)PH_COUNT(padded));
    return tests;
}
