#include "suites.h"

#include <stdlib.h>

#define ORDER RECORD("Order", FIELD("id", "'long'") "," FIELD("lines", ARRAY(MAP("'boolean'"))))

static const example values[] = {
    {"'null'", "", "null"},
    {"'boolean'", "01", "true"},
    {"'int'", "ffffffff0f", "-2147483648"},
    {"'int'", "8000", "0"},
    {"'long'", "feffffffffffffffff01", "9223372036854775807"},
    {"'long'", "ffffffffffffffffff01", "-9223372036854775808"},
    {"'float'", "cdcccc3d", "0.1"},
    {"'double'", "000000000000f8bf", "-1.5"},
    {"'double'", "000000000000f87f", "'NaN'"},
    {"'bytes'", "06 00ff22", "'AP8i'"},
    {"'string'", "08 22c3a90a", "'\\'é\\n'"},
    {FIXED(2, ""), "0001", "'AAE='"},
    {FIXED(0, ""), "", "''"},
    {SUIT, "02", "'HEARTS'"},
    {"['null','string','long']", "00", "null"},
    {"['null','string','long']", "04 0e", "7"},
    {ARRAY("'int'"), "00", "[]"},
    {ARRAY("'int'"), "04 0204 02 06 00", "[1,2,3]"},
    {ARRAY("'int'"), "03 04 0204 01 02 06 00", "[1,2,3]"},
    {ARRAY("'null'"), "06 00", "[null,null,null]"},
    {MAP("'int'"), "04 0222 02 00 04 00", "{'\\'':1,'':2}"},
    {RECORD("R", ""), "", "{}"},
    {RECORD("R", FIELD("a name of over \\'16\\' bytes", "'null'")), "",
     "{'a name of over \\'16\\' bytes':null}"},
    {ORDER, "0e 02 02 0261 01 00 00", "{'id':7,'lines':[{'a':true}]}"},
    {LIST, "02 02 00", "{'next':{'next':{'next':null}}}"},

    {"{'type':'bytes'" DECIMAL(4, 2) "}", "04 fb2e", "-12.34"},
    {"{'type':'bytes'" DECIMAL(4, 4) "}", "02 05", "0.0005"},
    {"{'type':'bytes','logicalType':'decimal','precision':3}", "04 0080", "128"},
    {FIXED(17, DECIMAL(40, 0)), "ff00000000000000000000000000000000",
     "-340282366920938463463374607431768211456"},
    {LOGICAL("bytes", "big-decimal"), "08 04 04d2 06", "1.234"},
    {LOGICAL("bytes", "big-decimal"), "06 02 ff 05", "-1e3"},
    {FIXED(16, ",'logicalType':'uuid'"), "00112233445566778899aabbccddeeff",
     "'00112233-4455-6677-8899-aabbccddeeff'"},
    {FIXED(12, ",'logicalType':'duration'"), "01000000 02000000 ffffffff",
     "{'months':1,'days':2,'milliseconds':4294967295}"},
    {LOGICAL("int", "date"), "01", "'1969-12-31'"},
    {LOGICAL("int", "time-millis"), "d20f", "'00:00:01.001'"},
    {LOGICAL("long", "time-micros"), "d20f", "'00:00:00.001001'"},
    {LOGICAL("long", "timestamp-millis"), "01", "'1969-12-31T23:59:59.999Z'"},
    {LOGICAL("long", "timestamp-micros"), "02", "'1970-01-01T00:00:00.000001Z'"},
    {LOGICAL("long", "timestamp-nanos"), "ffffffffffffffffff01",
     "'1677-09-21T00:12:43.145224192Z'"},
    {LOGICAL("long", "local-timestamp-millis"), "02", "'1970-01-01T00:00:00.001'"},
    {LOGICAL("long", "local-timestamp-micros"), "02", "'1970-01-01T00:00:00.000001'"},
    {LOGICAL("long", "local-timestamp-nanos"), "02", "'1970-01-01T00:00:00.000000001'"},
};

static const example refusals[] = {
    {"'boolean'", "02", "!a boolean is 2"},
    {"'int'", "8080808010", "!2147483648 does not fit"},
    {LOGICAL("int", "date"), "8080808010", "!2147483648 does not fit"},
    {"'long'", "ffffffffffffffffff02", "!more than 64 bits"},
    {"'long'", "8080808080808080808000", "!more than 64 bits"},
    {"'string'", "01", "!a length is negative"},
    {"'string'", "feffffffffffffffff01", "!ends too early"},
    {"'string'", "02 ff", "!not UTF-8"},
    {MAP("'null'"), "02 02ff 00", "!not UTF-8"},
    {SUIT, "04", "!the enum has no index 2 among its 2 symbols"},
    {"['null','int']", "01", "!the union has no index -1"},
    {"[]", "00", "!the union has no index 0"},
    {ARRAY("'int'"), "01 04 02 00 00", "!size is not that of its items"},
    {ARRAY("'int'"), "feffffffffffffffff01", "!for a count of 9223372036854775807"},
    {ARRAY("'int'"), "ffffffffffffffffff01 00", "!for a count of 9223372036854775808"},
    {ARRAY("'null'"), "feffffffffffffffff01 00", "!values take no bytes"},
    {ARRAY(ARRAY(FIXED(0, ""))), "04 80800800 0200 00", "!at $[1]: more than 65536 values"},
    {ARRAY(RECORD("R", FIELD("a", "'null'"))), "808008 00", "!values take no bytes"},
    {RECORD("R", FIELD("a", "'R'")), "", "!...: it is nested more than 512 levels"},
    {LOGICAL("bytes", "big-decimal"), "04 02 01", "!not a number and its scale"},
    {LOGICAL("bytes", "big-decimal"), "08 02 01 00 00", "!not a number and its scale"},
    {ORDER, "0e 04 00 02 066120 62 07", "!at $.lines[1]['a b']: a boolean is 7"},
    {"'int'", "02 02", "!1 left over"},
};

START_TEST(values_are_read)
{
    check_example(&values[_i], BINARY);
}

START_TEST(bad_values_are_refused)
{
    check_example(&refusals[_i], BINARY);
}

static void check_refusal(ph_message_schema *schema, ph_str input, size_t limit, const char *cause)
{
    char *got = decode(schema, BINARY, input, limit);
    ck_assert_int_eq(got[0], '!');
    assert_contains(got, cause);
    free(got);
}

START_TEST(a_value_that_is_cut_anywhere_is_refused)
{
    ph_message_schema *schema = parse_schema(values[_i].schema);
    ph_buf bytes = from_hex(values[_i].input);
    while (bytes.size-- > 0)
        check_refusal(schema, ph_buf_str(&bytes), PH_MIB, "ends too early");
    ph_buf_done(&bytes);
    ph_message_schema_free(schema);
}

START_TEST(depth_and_size_are_limited)
{
    static char twos[100000];
    memset(twos, 2, sizeof twos);
    ph_message_schema *schema = parse_schema(LIST);
    check_refusal(schema, (ph_str){twos, sizeof twos}, PH_MIB, "nested more than 512");
    check_refusal(schema, (ph_str){twos, sizeof twos}, 100, "too large");
    ph_message_schema_free(schema);

    schema = parse_schema(ARRAY("'int'"));
    check_refusal(schema, (ph_str){twos, sizeof twos}, 1000, "too large");
    ph_message_schema_free(schema);
}

START_TEST(a_long_path_is_cut_where_protobufs_is)
{
    ph_buf wanted = {0};
    ph_buf_add_str(&wanted, PH_STR("at $"));
    while (wanted.size < strlen("at $") + 300)
        ph_buf_add_str(&wanted, PH_STR(".a"));
    ph_buf_add_str(&wanted, PH_STR("...: it is nested"));
    ph_message_schema *schema = parse_schema(RECORD("R", FIELD("a", "'R'")));
    check_refusal(schema, PH_STR(""), PH_MIB, ph_buf_text(&wanted));
    ph_message_schema_free(schema);
    ph_buf_done(&wanted);
}

START_TEST(a_vast_record_without_bytes_is_refused)
{
    char *text = doubling_schema("'null'", 60);
    ph_message_schema *schema = parse_schema(text);
    check_refusal(schema, PH_STR(""), SIZE_MAX, "values take no bytes");
    ph_message_schema_free(schema);
    free(text);
}

START_TEST(a_stray_byte_is_found_anywhere_in_a_string)
{
    ph_message_schema *schema = parse_schema("'string'");
    for (size_t size = 1; size < 40; size++)
        for (size_t at = 1; at <= size; at++) {
            char input[41] = {(char)(2 * size)};
            input[at] = '\x80';
            check_refusal(schema, (ph_str){input, size + 1}, PH_MIB, "not UTF-8");
        }
    ph_message_schema_free(schema);
}

TCase *binary_tests(void)
{
    TCase *tcase = tcase_create("binary");
    ADD_EXAMPLES(tcase, values_are_read, values);
    ADD_EXAMPLES(tcase, bad_values_are_refused, refusals);
    ADD_EXAMPLES(tcase, a_value_that_is_cut_anywhere_is_refused, values);
    tcase_add_test(tcase, depth_and_size_are_limited);
    tcase_add_test(tcase, a_long_path_is_cut_where_protobufs_is);
    tcase_add_test(tcase, a_vast_record_without_bytes_is_refused);
    tcase_add_test(tcase, a_stray_byte_is_found_anywhere_in_a_string);
    return tcase;
}
