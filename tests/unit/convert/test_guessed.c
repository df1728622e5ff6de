/* A column whose type no person has chosen refuses what another would round or cut. */
#include "conversion.h"

#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct {
    const char *type;
    const char *kept;    /* JSON that gives the same row in either column */
    const char *changed; /* JSON that only an ordinary column takes */
    const char *keys;
} examples[] = {
    {"Int64", "'7'", "'007'"},
    {"Float64", "9007199254740992", "9007199254740993"},
    {"Float64", "0.30000000000000004", "0.1234567890123456789"},
    {"Float64", "'NaN'", "1e999"},
    {"Float64", "5e-324", "1e-400"},
    {"Float64", "'0.5'", "'-00.5'"},
    {"Float32", "0.1", "16777217"},
    {"Float32", "'0.1'", "0.123456789"},
    {"Float32", "1e-7", "1e39"},
    {"BFloat16", "1.5", "257"},
    {"Decimal(9, 2)", "1.2500", "0.00004"},
    {"Date", "'2026-01-15T00:00:00Z'", "'2026-01-15T12:00:00Z'"},
    {"Date", "'2026-01-15Z'", "'2026-01-15T00:00:00.5Z'"},
    {"Date", "'2026-01-15T15:00:00Z'", "'2026-01-15T00:00:00Z'", "timeZone: Asia/Tokyo"},
    {"DateTime", "'2026-01-15T12:00:00.000Z'", "'2026-01-15T12:00:00.5Z'"},
    {"DateTime", "1768478400000", "1768478400001"},
    {"DateTime", "{'seconds':1}", "{'seconds':1,'nanos':1}"},
    {"DateTime64(3)", "'1768478400.123'", "'1768478400.1234'"},
    {"DateTime64(9)", "'2026-01-15T12:00:00.1234567890Z'", "'2026-01-15T12:00:00.1234567891Z'"},
    {"DateTime64(9)", "'20260115T120000,123456789'", "'20260115T120000,1234567891'"},
    {"DateTime64(9)", "'1.768478400123456789e9'", "'20260115120000.1234567891'"},
    {"Time", "'12:00:00'", "'12:00:00.5'"},
    {"Time64(3)", "1.125", "1.1255"},
    {"Time64(9)", "'12:00:00.123456789'", "'12:00:00.1234567891'"},

    {"Array(Nullable(Float64))", "[1,null]", "[1,9007199254740993]"},
    {"Map(DateTime, UInt8)", "{'2026-01-15':1}", "{'2026-01-15 12:00:00.5':1}"},
    {"Map(DateTime, Date)", "{'2026-01-15':1}", "{'2026-01-15 12:00:00.5':1}"},
    {"Map(String, Decimal(9, 1))", "{'b':0.5}", "{'b':0.55}"},
    {"Tuple(b Float64, c DateTime)", "{'b':1,'c':1768478400}", "{'b':1,'c':1768478400.5}"},
    {"Variant(Float64, UUID)", "0.5", "0.1234567890123456789"},
    {"Variant(DateTime, UUID)", "'2026-01-15'", "'2026-01-15 12:00:00.5'"},
    {"JSON(b Decimal(9, 1))", "{'b':0.5}", "{'b':0.55}"},
    {"JSON(b Array(DateTime))", "{'b':[1768478400]}", "{'b':[1768478400.5]}"},

    {"Array(Float64)", "'[1]'", "'[9007199254740993]'", "as: json"},
    {"Decimal(9, 1)", "'B9A='", "'B88='", "as: base64Decimal, scale: 2"},
    {"Decimal(9, 1)", "{'scale':1,'value':'B88='}", "{'scale':2,'value':'B88='}",
     "as: base64Decimal"},
    {"Decimal(9, 3)", "'1ms'", "'1us'", "as: duration"},
    {"Time", "'1s'", "'1500ms'", "as: duration"},
    {"Time64(9)", "'0:00:01.123456789'", "'0:00:01.1234567891'", "as: duration"},
    {"Decimal(38, 18)", "'1.5ns'", "'0:00:01.1234567891'", "as: duration"},
    {"DateTime", "1000", "1001", "epochUnit: ms"},
    {"DateTime64(3)", "'20260115123000'", "'20260115123456'", "epochUnit: us"},
    {"Date", "86400", "86401", "epochUnit: s"},
    {"Time", "1000", "1001", "epochUnit: ms"},
    {"Date", "'15.01.2026 00'", "'15.01.2026 12'", "timeFormat: '%d.%m.%Y %H'"},
    {"DateTime64(9)", "'1.123456789'", "'1.1234567891'", "timeFormat: '%s.%f'"},
    {"DateTime", "'1768478400'", "'1768478400.5'", "timeFormat: [auto, '%s.5']"},
    {"Time", "'12:00.0'", "'12:00.5'", "timeFormat: [auto, '%M:%S.%f']"},
};

static bool convert(int index, const char *value, bool is_guessed, ph_buf *row, ph_refusal *refusal)
{
    char *structure = ph_format("a %s", examples[index].type);
    char *settings =
        ph_format("columns: {a: {%s}}", examples[index].keys ? examples[index].keys : "");
    char *json = ph_format("{'a':%s}", value);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    ph_converter *converter = compile(
        &(conversion){.structure = structure, .settings = settings, .is_guessed = is_guessed});
    bool fits = convert_bytes(converter, ph_str_of(json), row, refusal) == PH_CONVERTED;
    ph_converter_free(converter);
    free(json);
    free(settings);
    free(structure);
    return fits;
}

START_TEST(a_value_that_it_keeps_gives_the_usual_row)
{
    ph_buf rows[2] = {0};
    ph_refusal refusal;
    for (size_t is_guessed = 0; is_guessed < PH_COUNT(rows); is_guessed++)
        ck_assert_msg(convert(_i, examples[_i].kept, is_guessed, &rows[is_guessed], &refusal), "%s",
                      refusal.message);
    ck_assert(ph_str_equal(ph_buf_str(&rows[0]), ph_buf_str(&rows[1])));
    ph_buf_done(&rows[0]);
    ph_buf_done(&rows[1]);
}

START_TEST(a_value_that_it_would_change_is_refused)
{
    const char *value = examples[_i].changed;
    ph_buf row = {0};
    ph_refusal refusal;
    ck_assert_msg(convert(_i, value, false, &row, &refusal), "%s", refusal.message);
    ck_assert_msg(!convert(_i, value, true, &row, &refusal), "%s takes %s", examples[_i].type,
                  value);
    bool is_variant = ph_starts_with(examples[_i].type, "Variant");
    ck_assert_msg(strstr(refusal.message, is_variant ? "none of the Variant's" : "it would lose") &&
                      !strstr(refusal.message, "; try"),
                  "%s", refusal.message);
    ph_buf_done(&row);
}

START_TEST(a_variant_passes_over_a_member_that_would_round)
{
    check_conversion(&(conversion){"a Variant(Float64, String)", "{'a':0.1234567890123456789}",
                                   "01 15 '0.1234567890123456789'", .is_guessed = true});
}

TEST_CASE(guessed_tests)
{
    TCase *tests = tcase_create("guessed");
    tcase_add_loop_test(tests, a_value_that_it_keeps_gives_the_usual_row, 0, PH_COUNT(examples));
    tcase_add_loop_test(tests, a_value_that_it_would_change_is_refused, 0, PH_COUNT(examples));
    tcase_add_test(tests, a_variant_passes_over_a_member_that_would_round);
    return tests;
}
