/* Messages that are deep, or large once decoded. Work that grew with the square of their size
 * would not end within the tests' timeout. */
#include "suites.h"

static ph_buf input;

static void repeat(ph_str part, size_t count)
{
    while (count--)
        ph_buf_add_str(&input, part);
}

/* Reads `input`, and empties it. */
static void assert_outcome(const char *definition, bool is_json, size_t limit, const char *part)
{
    ph_message_schema *schema = schema_of(definition);
    assert_contains(decoded(schema, is_json, ph_buf_str(&input), limit), part);
    ph_message_schema_free(schema);
    ph_buf_done(&input);
}

/* A message of `count` int32 fields, and a repeated one of its own type that has the number 1. */
static const char *wide_message(const char *label, unsigned count)
{
    static ph_buf text;
    text.size = 0;
    ph_buf_printf(&text, PROTO3 "message M { repeated M list = 1;");
    for (unsigned i = 0; i < count; i++)
        ph_buf_printf(&text, "%s int32 f%u = %u;", label, i, i + 2);
    ph_buf_add_byte(&text, '}');
    return ph_buf_text(&text);
}

/* Each length takes three bytes, whatever its value. */
static void nest(size_t depth)
{
    for (size_t size = 4 * depth; size;) {
        size -= 4;
        uint8_t head[] = {0x0a, (uint8_t)(size | 0x80), (uint8_t)(size >> 7 | 0x80),
                          (uint8_t)(size >> 14)};
        ph_buf_add(&input, head, sizeof head);
    }
}

START_TEST(deep_messages_are_refused)
{
    static const char definition[] = PROTO3 "message M { M m = 1; }";
    nest(511);
    assert_outcome(definition, false, PH_MIB, "{\"m\":{}}}");
    nest(100000);
    assert_outcome(definition, false, PH_MIB, "m...: it is nested more than 512 levels deep");
    repeat(PH_STR("{\"m\":"), 100000);
    assert_outcome(definition, true, PH_MIB, "nested more than 512 levels deep");
    repeat(PH_STR("\x13"), 100000);
    assert_outcome(definition, false, PH_MIB, "groups are nested too deeply");
}
END_TEST

START_TEST(zeros_count_against_the_limit)
{
    repeat(PH_STR("\x0a\x00"), 1000000);
    assert_outcome(wide_message("", 10000), false, PH_MIB, "it is too large once decoded");
    repeat(PH_STR("{\"list\":["), 1);
    repeat(PH_STR("{},"), 1000000);
    repeat(PH_STR("{}]}"), 1);
    assert_outcome(wide_message("", 10000), true, PH_MIB, "it is too large once decoded");
}
END_TEST

START_TEST(absent_fields_cost_nothing)
{
    repeat(PH_STR("\x0a\x00"), 1000000);
    assert_outcome(wide_message("optional", 100000), false, 16 * PH_MIB, "{\"list\":[]}]}");
}
END_TEST

START_TEST(working_memory_counts_against_the_limit)
{
    repeat(PH_STR("\x08\x01\x10\x01"), 100000);
    assert_outcome(PROTO3 "message M { int32 a = 1; int32 b = 2; }", false, PH_MIB, "too large");
    repeat(PH_STR("\x0a\x00"), 100000);
    assert_outcome(PROTO3 "message M { map<int32, int32> a = 1; }", false, PH_MIB, "too large");
}
END_TEST

START_TEST(a_long_unpacked_run_needs_no_working_memory)
{
    repeat(PH_STR("\x08\x07"), 200000);
    assert_outcome(PROTO3 "message M { repeated int32 a = 1; }", false, PH_MIB, "7,7]}");
}
END_TEST

START_TEST(a_large_map_keeps_the_last_value_of_each_key)
{
    for (unsigned i = 0; i < 400000; i++) {
        unsigned key = i % 200000;
        uint8_t entry[] = {0x0a, 7, 0x0d, key & 0xff, key >> 8 & 0xff, key >> 16 & 0xff, 0, 0x10};
        ph_buf_add(&input, entry, sizeof entry);
        ph_buf_add_byte(&input, i >= 200000);
    }
    assert_outcome(PROTO3 "message M { map<fixed32, bool> a = 1; }", false, 16 * PH_MIB,
                   "{\"a\":{\"0\":true,\"1\":true,");
}
END_TEST

TCase *limit_tests(void)
{
    TCase *tests = tcase_create("limits");
    tcase_add_test(tests, deep_messages_are_refused);
    tcase_add_test(tests, zeros_count_against_the_limit);
    tcase_add_test(tests, absent_fields_cost_nothing);
    tcase_add_test(tests, working_memory_counts_against_the_limit);
    tcase_add_test(tests, a_long_unpacked_run_needs_no_working_memory);
    tcase_add_test(tests, a_large_map_keeps_the_last_value_of_each_key);
    return tests;
}
