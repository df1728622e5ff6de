#include "suites.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 100000
#define ZEROS_15 "000000000000000000000000000000"
#define ONES_15 "ffffffffffffffffffffffffffffff"
#define NINES_38 "99999999999999999999999999999999999999"
#define TWO_TO_255_TENS                                                                            \
    "5789604461865809771178549250434395392663499233282028201972879200395656481996"

static const example examples[] = {
    {"UInt8", "-0", "0"},
    {"UInt8", "-0.0e5", "0"},
    {"UInt8", "0e999999999999999999999", "0"},
    {"UInt8", "25.50e1", "255"},
    {"UInt8", "2560e-1", "!0 to 255"},
    {"UInt8", "-1.0", "!0 to 255"},
    {"UInt8", "1e-999999999999999999999", "!whole"},
    {"UInt8", "1.000000000000000000000000001", "!whole"},
    {"UInt8", "\"0000000000000000000000000007\"", "7"},
    {"UInt8", "\"+7\"", "7"},
    {"UInt8", "\"7.\"", "7"},
    {"UInt8", "false", "0"},
    {"Int8", "-1.28e2", "-128"},
    {"Int8", "-1.29e2", "!-128 to 127"},
    {"Int8", "1.28e2", "!-128 to 127"},
    {"Int8", "\"\"", "!not a number"},
    {"Int8", "\"-\"", "!not a number"},
    {"Int8", "\".\"", "!not a number"},
    {"Int8", "\"e1\"", "!not a number"},
    {"Int8", "\"1e\"", "!not a number"},
    {"Int8", "\"1e+\"", "!not a number"},
    {"Int8", "\"1e1x\"", "!not a number"},
    {"Int8", "\"--1\"", "!not a number"},
    {"Int8", "\" 1\"", "!not a number"},
    {"Int8", "\"0x1\"", "!not a number"},
    {"Int64", "-9223372036854775809", "!range"},
    {"Int64", "9007199254740993.0", "9007199254740993"},
    {"UInt64", "1.8446744073709551615e19", "xffffffffffffffff"},
    {"UInt64", "2e19", "!range"},
    {"UInt128", "true", "x01" ZEROS_15},
    {"Int128", "-1", "xff" ONES_15},
    {"Int256", TWO_TO_255_TENS "7", "xffff" ONES_15 "ffffffffffffffffffffffffffff7f"},
    {"Int256", TWO_TO_255_TENS "8", "!range"},
    {"Int256", "-" TWO_TO_255_TENS "8", "x00" ZEROS_15 ZEROS_15 "80"},
    {"Int256", "-" TWO_TO_255_TENS "9", "!range"},
    {"UInt256", "-1", "!range"},
    {"UInt256", "1.2e77", "!range"},

    {"Decimal(4, 2)", "99.994999999999999999999999", "9999"},
    {"Decimal(4, 2)", "-99.995", "!digits before the point"},
    {"Decimal(4, 2)", "0.005", "1"},
    {"Decimal(4, 2)", "-0.005000000000000000000000", "-1"},
    {"Decimal(4, 2)", "-0.0049", "0"},
    {"Decimal(4, 2)", "9e-400", "0"},
    {"Decimal(4, 2)", "\".5\"", "50"},
    {"Decimal(4, 2)", "true", "!not a number"},
    {"Decimal(4, 2)", "\"NaN\"", "!not a number"},
    {"Decimal(9, 9)", "0.999999999", "999999999"},
    {"Decimal(9, 9)", "1", "!digits"},
    {"Decimal(19, 0)", "9999999999999999999.5", "!digits"},
    {"Decimal(20, 0)", "18446744073709551615.5", "x00000000000000000100000000000000"},
    {"Decimal(38, 0)", NINES_38, "xffffffff3f228a097ac4865aa84c3b4b"},
    {"Decimal(38, 0)", "1e38", "!digits"},
    {"Decimal(76, 38)", NINES_38 "." NINES_38 "5", "!digits"},

    {"Float64", "-0", "x0000000000000080"},
    {"Float64", "1e400", "x000000000000f07f"},
    {"Float64", "-1e-400", "x0000000000000080"},
    {"Float64", "\"-NaN\"", "x000000000000f87f"},
    {"Float64", "\"\t+Infinity\n\"", "x000000000000f07f"},
    {"Float64", "\"1.D\"", "x000000000000f03f"},
    {"Float64", "\"-0X.8P1f\"", "x000000000000f0bf"},
    {"Float64", "\"0x1f\"", "!not a number"},
    {"Float64", "\"0xp1\"", "!"},
    {"Float64", "\"0x1pf\"", "!"},
    {"Float64", "\"-nan\"", "x000000000000f87f"},
    {"Float64", "\"+INF\"", "x000000000000f07f"},
    {"Float32", "\"-infinity\"", "x000080ff"},
    {"Float64", "\"infinit\"", "!"},
    {"Int8", "\"true\"", "1"},
    {"UInt256", "\"False\"", "0"},
    {"Decimal(9, 2)", "\"true\"", "!"},
    {"Float64", "\"Infinityf\"", "!"},
    {"Float64", "\"1ff\"", "!"},
    {"Float64", "\"1 f\"", "!"},
    {"Float64", "\"1ef\"", "!"},
    {"Float64", "\"- 1\"", "!"},
    {"Float64", "\"+-1\"", "!"},
    {"Float64", "\".f\"", "!"},
    {"Float64", "\"-\"", "!"},
    {"Float64", "\" \"", "!"},
    {"Float64", "\"\"", "!"},
    {"Float64", "9007199254740993", "x0000000000004043"},
    {"Float64", "9007199254740993.001", "x0100000000004043"},
    {"Float64", "9007199254740995.000", "x0200000000004043"},
    {"Float32", "16777217", "x0000804b"},
    {"Float32", "16777217.0000001", "x0100804b"},
    {"Float32", "false", "!"},
    {"BFloat16", "1.999", "xff3f"},
    {"BFloat16", "\"NaN\"", "xc07f"},
};

START_TEST(an_example_holds)
{
    check_example(&examples[_i], PH_EPOCH_AUTO);
}

static const struct {
    const char *type, *before;
    char repeated;
    const char *after, *wanted;
} million_digits[] = {
    {"Int32", "1", '0', "e-1000000", "1"},
    {"Int32", "0.", '0', "7e1000001", "7"},
    {"Int32", "1.", '0', "1", "!whole"},
    {"Int32", "1e", '0', "2", "100"},
    {"UInt256", "", '9', "", "!range"},
    {"Decimal(4, 2)", "0.", '9', "", "100"},
    {"Float64", "0.", '9', "", "x000000000000f03f"},
    {"Float64", "", '9', "e-1000000", "x000000000000f03f"},
    {"Float32", "16777217.", '0', "1", "x0100804b"},
    {"DateTime", "1768480496.", '9', "", "1768480496"},
    {"DateTime64(3)", "\"1970-01-01T00:00:00.", '9', "Z\"", "999"},
};

START_TEST(a_million_digits_are_read_exactly)
{
    const size_t count = 1000000;
    ph_buf json = {0};
    ph_buf_add_str(&json, ph_str_of(million_digits[_i].before));
    memset(ph_buf_reserve(&json, count), million_digits[_i].repeated, count);
    json.size += count;
    ph_buf_add_str(&json, ph_str_of(million_digits[_i].after));
    example given = {million_digits[_i].type, ph_buf_text(&json), million_digits[_i].wanted};
    check_example(&given, PH_EPOCH_AUTO);
    ph_buf_done(&json);
}

START_TEST(an_integer_fits_exactly_when_it_is_in_range)
{
    static const char *const endings[] = {"", ".0", "e0", ".000000000000000000000E+0"};
    int bits = 8 << (_i / 2);
    bool is_signed = _i % 2;
    __int128 span = (__int128)1 << bits;
    __int128 least = is_signed ? -span / 2 : 0;
    char text[64];
    snprintf(text, sizeof text, "%sInt%d", is_signed ? "" : "U", bits);
    ph_type *type = parse_type(text);

    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS / 10; round++) {
        uint64_t base = round % 2 ? ph_random(&seed) >> ph_random(&seed) % 64
                                  : (uint64_t)1 << ph_random(&seed) % 64;
        uint64_t magnitude = base + ph_random(&seed) % 3 - 1;
        bool negative = ph_random(&seed) % 2;
        __int128 value = negative ? -(__int128)magnitude : magnitude;
        snprintf(text, sizeof text, "%s%" PRIu64 "%s", negative ? "-" : "", magnitude,
                 endings[ph_random(&seed) % PH_COUNT(endings)]);

        outcome got = encode(type, text, PH_EPOCH_AUTO);
        require(!got.refusal == (value >= least && value < least + span), "%s", text);
        require(got.refusal || memcmp(got.bytes, &value, type->size) == 0, "%s", text);
    }
    ph_type_free(type);
}

/* Short decimals, any double, and numbers at or next to the middle between two floats. */
static void draw_float(uint64_t *seed, char *text, size_t size)
{
    uint64_t bits = ph_random(seed);
    int digits = (int)(ph_random(seed) % 20);
    int exponent = (int)(ph_random(seed) % 61) - 30;
    switch (ph_random(seed) % 4) {
    case 0:
        snprintf(text, size, "%" PRIu64 "e%d", bits >> ph_random(seed) % 64, exponent);
        break;
    case 1:
        snprintf(text, size, "%.*f", digits, ldexp((double)(int32_t)bits, exponent - 20));
        break;
    case 2:
        snprintf(text, size, "%.*e", digits, ldexp((double)(int64_t)bits, exponent * 38 - 190));
        break;
    default:
        snprintf(text, size, "%.*e", 13 + digits % 6,
                 ldexp((double)(bits >> 39 | 1U << 24 | 1), exponent - 24));
    }
}

START_TEST(floats_are_those_of_strtod_and_strtof)
{
    ph_type *float32 = parse_type("Float32");
    ph_type *float64 = parse_type("Float64");
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS * 3; round++) {
        char text[64];
        draw_float(&seed, text, sizeof text);
        union {
            double value;
            int64_t bits;
        } wide = {strtod(text, NULL)};
        union {
            float value;
            int32_t bits;
        } narrow = {strtof(text, NULL)};

        outcome got = encode(float64, text, PH_EPOCH_AUTO);
        require(!got.refusal && got.integer == wide.bits, "%s as Float64", text);
        got = encode(float32, text, PH_EPOCH_AUTO);
        require(!got.refusal && got.integer == narrow.bits, "%s as Float32", text);
    }
    ph_type_free(float32);
    ph_type_free(float64);
}

TCase *number_tests(void)
{
    TCase *tests = tcase_create("numbers");
    ADD_EXAMPLES(tests, an_example_holds, examples);
    ADD_EXAMPLES(tests, a_million_digits_are_read_exactly, million_digits);
    tcase_add_loop_test(tests, an_integer_fits_exactly_when_it_is_in_range, 0, 8);
    tcase_add_test(tests, floats_are_those_of_strtod_and_strtof);
    return tests;
}
