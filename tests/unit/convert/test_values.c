/* Strings, and the types that hold other types. */
#include "conversion.h"

#include <inttypes.h>
#include <stdlib.h>

#define FFFD "efbfbd"
#define DYNAMIC_ARRAY "1e2b20"

static const struct {
    const char *type;
    const char *value;
    const char *want;
} values[] = {
    {"String", "'\\udc00\\ud800'", "06" FFFD FFFD},
    {"String", "'\\ud800\\u0041\\ud800\\n'", "08" FFFD "41" FFFD "0a"},
    {"String", "'\\ud800\\ud800\\udc00\\uDBFF\\uDFFF'", "0b" FFFD "f0908080 f48fbfbf"},
    {"String", "'\\u007f\\u0080\\u07ff\\u0800\\uffff'", "0b 7f c280 dfbf e0a080 efbfbf"},
    {"String", "[ ' a\\' ' ,\t{ }\n]", "0c '[\" a\\\" \",{}]'"},
    {"String", "[[1],[ 2]]", "09 '[[1],[2]]'"},
    {"String", "[ 1,[2]]", "07 '[1,[2]]'"},
    {"String", "['\\u0041']", "0a '[\"\\u0041\"]'"},
    {"FixedString(4)", "[ 1 ]", "'[1]' 00"},
    {"FixedString(2)", "'\\u00e9'", "c3a9"},
    {"Array(FixedString(2))", "[[], '', 12]", "03 '[]' 0000 '12'"},
    {"UInt8", "'\\u0037'", "07"},
    {"UInt8", "-0", "00"},
    {"Float32", "-0.0", "00000080"},

    {"Array(String)", "[ { 'a' : 1 } , [ ] ]", "02 07 '{\"a\":1}' 02 '[]'"},
    {"Array(Array(UInt8))", "[null, [1]]", "02 00 0101"},
    {"Array(UInt8)", "{}", "!not an array"},
    {"QBit(BFloat16, 2)", "[1.5, 0]", "02 c03f 0000"},
    {"QBit(BFloat16, 2)", "[1.5]", "!dimension"},
    {"QBit(BFloat16, 2)", "null", "!not Nullable"},

    {"Tuple()", "[]", ""},
    {"Tuple()", "{}", ""},
    {"Tuple(UInt8, UInt8)", "[1, 2, 3]", "!too many"},
    {"Tuple(UInt8, UInt8)", "{'1': 1, '2': 2}", "!not an array"},
    {"Tuple(a UInt8, b Array(UInt8))", "[1, null]", "01 00"},
    {"Tuple(a UInt8, b UInt8)", "{'b': 'x', 'a': 1, 'b': 2}", "01 02"},
    {"Array(Tuple(a Nullable(UInt8)))", "[{'a': 1}, {}]", "02 0001 01"},
    {"Array(Tuple(a UInt8))", "[{'a': 1}, {}]", "!$.v[1].a is missing"},
    {"Array(Nested(a UInt8))", "[[{'a': 1}]]", "01 01 01"},

    {"Map(String, UInt8)", "{'a': 'x', 'b': 2, '\\u0061': 3}", "02 01'a'03 01'b'02"},
    {"Map(UInt8, UInt8)", "{'7': 1, '07': 2}", "02 0701 0702"},
    {"Map(Date, UInt8)", "{'2026-01-15T01:00': 1, '2026-01-15T02:00': 2}", "02 f44f01 f44f02"},
    {"Map(String, UInt8)", "{'é😀/': 1, 'é😀': 2, '\\u00e9\\ud83d\\ude00\\/': 3}",
     "02 07'é😀/'03 06'é😀'02"},
    {"Map(String, UInt8)", "{'\\'': 1, '': 2, '\\u0022': 3, '\\u0000': 4, '': 5}",
     "03 012203 0005 010004"},
    {"Map(String, Map(String, UInt8))", "{'a': {}, 'b': {'b': 1, 'b': 2}, 'a': {'c': 3, 'c': 4}}",
     "02 01'a' 01 01'c'04 01'b' 01 01'b'02"},
    {"Map(UInt8, UInt8)", "{'256': 1}", "!cannot take \"256\""},
    {"Map(Enum8('a' = 1), Bool)", "{'a': true}", "01 01 01"},
    {"Map(FixedString(1), UInt8)", "{'ab': 1}", "!more bytes"},
    {"Map(Array(UInt8), UInt8)", "{'a': 1}", "!not an array"},
    {"Map(String, Map(String, UInt8))", "{'a': {'a': 1, 'a': 2}, 'b': null, '': {'b': 3}}",
     "03 01'a' 01 01'a'02 01'b' 00 00 01 01'b'03"},
    {"Map(String, UInt8)", "{'a': null}", "!not Nullable"},

    {"JSON", "{ 'a' : [1, 2] }", "0b '{\"a\":[1,2]}'"},
    {"JSON", "null", "02 '{}'"},
    {"JSON", "'{}'", "!not an object"},
    {"Array(Nullable(JSON))", "[{}, null]", "02 00 02'{}' 01"},

    {"Variant(String, UInt8)", "7", "01 07"},
    {"Variant(String, UInt8)", "'7'", "00 01'7'"},
    {"Variant(String, UInt8)", "256", "00 03'256'"},
    {"Variant(String, UInt8)", "null", "ff"},
    {"Variant(Bool, UInt8)", "1", "01 01"},
    {"Variant(Bool, UInt8)", "true", "00 01"},
    {"Variant(Bool, UInt8)", "'x'", "!none of"},
    {"Variant(Date, UInt8)", "'2026-01-15'", "00 f44f"},
    {"Variant(Float64, Int64)", "9007199254740993", "01 0100000000002000"},
    {"Variant(Float64, Int64)", "2.0", "00 0000000000000040"},
    {"Variant(Float32, Float64)", "0.1", "01 9a9999999999b93f"},
    {"Variant(Array(UInt8), String)", "[1, 300]", "01 07'[1,300]'"},
    {"Variant(Array(Int8), Array(UInt8))", "[1, 200]", "01 02 01c8"},
    {"Variant(Array(String), Array(UInt8))", "[1, 2]", "01 02 0102"},
    {"Variant(Array(String), Array(UInt8))", "[1, 'x']", "00 02 01'1' 01'x'"},
    {"Variant(Array(Int8), Array(String))", "['007']", "01 01 03'007'"},
    {"Variant(Array(Float64), Array(Int64))", "[9007199254740993]", "01 01 0100000000002000"},
    {"Variant(Array(Array(Int8)), Array(Array(Nullable(String))))", "[['1']]", "01 01 01 00 01'1'"},
    {"Variant(Array(String), Array(Variant(Bool, UInt8)))", "[true, 2]", "01 02 0001 0102"},
    {"Variant(Array(UInt8), String)", "['1']", "00 01 01"},
    {"Variant(Map(String, String), Map(String, UInt8))", "{'a': 1}", "01 01 01'a'01"},
    {"Variant(Tuple(a Nullable(UInt8)), Tuple(b String))", "{'b': 'x'}", "01 01'x'"},
    {"Variant(Tuple(a UInt8), Tuple(b UInt8, a UInt8))", "{'a': 1, 'b': 2}", "01 02 01"},
    {"Variant(Tuple(String), Tuple(UInt8), Tuple(UInt8, UInt8))", "[1]", "01 01"},
    {"Variant(Tuple(UInt8), String)", "[1, 2]", "00 05'[1,2]'"},
    {"Variant(Tuple(UInt8), String)", "{'a': 1}", "00 07'{\"a\":1}'"},
    {"Variant(Map(String, UInt8), String)", "{'a': 1}", "00 01 01'a'01"},
    {"Array(Variant(Map(String, UInt8), String))", "[{'a': 'x'}, {'b': 1}]",
     "02 01 09'{\"a\":\"x\"}' 00 01 01'b'01"},

    {"Dynamic", "null", "00"},
    {"Dynamic", "false", "2d 00"},
    {"Dynamic", "-1", "0a ffffffffffffffff"},
    {"Dynamic", "9223372036854775808", "04 0000000000000080"},
    {"Dynamic", "170141183460469231731687303715884105728", "05 0000000000000000 0000000000000080"},
    {"Dynamic", "-Infinity", "0e 000000000000f0ff"},
    {"String", "[NaN, -Infinity]", "0f'[NaN,-Infinity]'"},
    {"Float64", "-NaN", "!invalid JSON"},
    {"Float64", "Infinit", "!invalid JSON"},
    {"JSON", "{'a': [1, NaN]}", "!at $.v.a[1]: JSON cannot hold"},
    {"JSON", "{'\\udc00': '\\ud83d\\ude00\\ud83d'}", "1f'{\"\\ufffd\":\"\\ud83d\\ude00\\ufffd\"}'"},
    {"DateTime", "{'seconds': 1, 'nanos': -1}", "!nanos from 0"},
    {"DateTime", "{'seconds': 1, 'zone': 'x'}", "!just a whole number of seconds"},
    {"MultiPoint", "[[0, 0]]", "01 0000000000000000 0000000000000000"},
    /* Of members of one rank, the first that takes the value in any spelling gets it. */
    {"Variant(Enum8('a' = 1), UInt8)", "'1'", "00 01"},
    {"Variant(Enum8('a' = 1), UUID)", "'1'", "00 01"},
    {"Variant(IPv4, IPv6)", "'::ffff:0.0.0.1'", "00 01000000"},
    {"Variant(Array(Tuple(Nullable(Int8))), String)", "[null]", "00 01 01"},
    /* But one that may cut what need not be a time comes last. */
    {"Variant(Date, UInt64)", "'20260115123456'", "01 000df72c6d120000"},
    {"Variant(DateTime, Float64)", "' 1768480496.5'", "01 000020bc375ada41"},
    {"Variant(Date, UUID)", "'20260115123456'", "00 f44f"},
    {"Variant(Array(Date), String)", "['15 Jan 2026 12:00']", "01 15'[\"15 Jan 2026 12:00\"]'"},
    {"Variant(Array(Variant(Bool, Date)), String)", "['15 Jan 2026']", "01 0f'[\"15 Jan 2026\"]'"},
    {"Variant(DateTime, String)", "{'seconds': 1}", "01 0d'{\"seconds\":1}'"},
    {"Dynamic", "18446744073709551616", "0b 0000000000000000 0100000000000000"},
    {"Dynamic", "2.0", "0e 0000000000000040"},
    {"Dynamic", "'7'", "15 01'7'"},
    {"Dynamic", "[null, [true], {'a': 1}]",
     DYNAMIC_ARRAY "03 00" DYNAMIC_ARRAY "01 2d01 3000800820000000 07'{\"a\":1}'"},
    {"Dynamic", "[[[[[[[[[null]]]]]]]]]",
     "1e2b2001 1e2b2001 1e2b2001 1e2b2001 1e2b2001 1e2b2001 1e2b2001 1e2b2001 1e2b20 81808000 00"},
};

START_TEST(a_value_becomes_its_bytes_or_is_refused)
{
    char *structure = ph_format("v %s", values[_i].type);
    char *json = ph_format("{'v': %s}", values[_i].value);
    check_conversion(&(conversion){.structure = structure, .json = json, .want = values[_i].want});
    free(structure);
    free(json);
}
END_TEST

static void check_bytes(ph_converter *converter, ph_buf *json, ph_buf *want)
{
    ph_buf row = {0};
    ph_refusal refusal;
    ck_assert_int_eq(convert_bytes(converter, ph_buf_str(json), &row, &refusal), PH_CONVERTED);
    ck_assert_msg(ph_str_equal(ph_buf_str(&row), ph_buf_str(want)), "%.99s", ph_buf_text(json));
    ph_buf_done(&row);
    ph_buf_done(json);
    ph_buf_done(want);
}

START_TEST(integers_of_every_length_are_exact)
{
    ph_converter *converter = compile(&(conversion){.structure = "v UInt64"});
    uint64_t random = 3;
    for (unsigned i = 0; i < 64 * 8; i++) {
        uint64_t number = ph_random(&random) >> i % 64;
        ph_buf json = {0};
        ph_buf want = {0};
        ph_buf_printf(&json, "{\"v\":%" PRIu64 "}", number);
        ph_buf_add(&want, &number, sizeof number);
        check_bytes(converter, &json, &want);
    }
    ph_converter_free(converter);
}
END_TEST

START_TEST(short_decimals_round_as_strtod_and_strtof_do)
{
    static const char *const endings[] = {"", "", "", "", "e1", "E-1"};
    ph_converter *converter = compile(&(conversion){.structure = "d Float64, f Float32"});
    uint64_t random = 4;
    for (unsigned i = 0; i < 6000; i++) {
        int decimals = (int)(ph_random(&random) % 8);
        double size = (double)(ph_random(&random) % 100000000) / (double)(1U << i % 32);
        char *text = ph_format("%s%.*f%s", i / 32 % 2 ? "-" : "", decimals, size,
                               endings[ph_random(&random) % PH_COUNT(endings)]);
        ph_buf json = {0};
        ph_buf want = {0};
        ph_buf_printf(&json, "{\"d\":%s,\"f\":%s}", text, text);
        ph_buf_add(&want, &(double){strtod(text, NULL)}, sizeof(double));
        ph_buf_add(&want, &(float){strtof(text, NULL)}, sizeof(float));
        check_bytes(converter, &json, &want);
        free(text);
    }
    ph_converter_free(converter);
}
END_TEST

START_TEST(sizes_around_each_boundary_are_written_rightly)
{
    static const size_t sizes[] = {0, 1, 23, 24, 25, 63, 64, 65, 96, 97, 127, 128, 16383, 16384};
    ph_converter *converter = compile(
        &(conversion){.structure = "s String, a Array(Array(UInt8)), m Map(UInt16, UInt8)"});
    for (const size_t *size = sizes; size < sizes + PH_COUNT(sizes); size++) {
        ph_buf json = {0};
        ph_buf want = {0};
        ph_buf_printf(&json, "{\"s\":\"%*s\",\"a\":[[", (int)*size, "");
        ph_buf_add_varint(&want, *size);
        ph_buf_printf(&want, "%*s\2", (int)*size, "");
        ph_buf_add_varint(&want, *size);
        for (size_t i = 0; i < *size; i++) {
            ph_buf_printf(&json, "%s%zu", i ? "," : "", i % 251);
            ph_buf_add_byte(&want, (uint8_t)(i % 251));
        }
        ph_buf_add_str(&json, PH_STR("],[9]],\"m\":{"));
        ph_buf_add_str(&want, PH_STR("\1\x09"));
        ph_buf_add_varint(&want, *size);
        for (size_t i = 0; i < 2 * *size; i++)
            ph_buf_printf(&json, "%s\"%zu\":%zu", i ? "," : "", i % *size, i / *size);
        for (size_t i = 0; i < *size; i++)
            ph_buf_add(&want, (uint8_t[]){(uint8_t)i, (uint8_t)(i >> 8), 1}, 3);
        ph_buf_add_str(&json, PH_STR("}}"));
        check_bytes(converter, &json, &want);
    }
    ph_converter_free(converter);
}
END_TEST

TEST_CASE(value_tests)
{
    TCase *tests = tcase_create("values");
    tcase_add_loop_test(tests, a_value_becomes_its_bytes_or_is_refused, 0, PH_COUNT(values));
    tcase_add_test(tests, integers_of_every_length_are_exact);
    tcase_add_test(tests, short_decimals_round_as_strtod_and_strtof_do);
    tcase_add_test(tests, sizes_around_each_boundary_are_written_rightly);
    return tests;
}
