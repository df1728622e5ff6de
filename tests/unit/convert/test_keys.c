/* A column's keys and the settings about values, at the level of one column's encoder. */
#include "conversion.h"
#include "convert/encode/tree.h"
#include "convert/explain.h"
#include "convert/hints.h"
#include "convert/layout.h"
#include "pubhouse/sql/type_parser.h"

#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define NOON "'2026-01-15T12:00:00Z'"
#define AS(name) .column.as = PH_AS_##name
#define FORMAT(...) .column.time_formats = ((char *[]){__VA_ARGS__, NULL})
#define ZONE(name)                                                                                 \
    .column.time_zone = (char[])                                                                   \
    {                                                                                              \
        name                                                                                       \
    }
#define UNIT(name) .column.epoch_unit = PH_EPOCH_##name, .column.has_epoch_unit = true
#define SCALE(digits) .column.scale = (digits), .column.has_scale = true
#define BLANKS .mapping.empty_string = PH_EMPTY_STRING_MISSING

typedef struct {
    const char *type;
    const char *json; /* with ' for " */
    /* JSON that gives the same bytes without the keys. Or ! and a part of the reason, which is
     * followed by " -> " and the hint, if there is one. */
    const char *want;
    ph_column_settings column;
    ph_mapping mapping;
    const char *server_zone;
    unsigned server_version;
} keyed;

static const keyed examples[] = {
    {"Float64", "'-1h 2m3.25s'", "-3723.25", AS(DURATION)},
    {"Decimal(18, 9)", "'1.5\u00b5s'", "0.0000015", AS(DURATION)},
    {"Int32", "'P1W1DT1H1M1S'", "694861", AS(DURATION)},
    {"Float32", "'PT-1M30.5S'", "-29.5", AS(DURATION)},
    {"Time64(3)", "'150ms'", "0.15", AS(DURATION), UNIT(US)},
    {"UInt16", "'01:00:30'", "3630", AS(DURATION)},
    {"Int64", "'315576000000s'", "315576000000", AS(DURATION)},
    {"Map(UInt8, Array(Nullable(Int8)))", "{'1': ['2s', 3, null]}", "{'1': [2, 3, null]}",
     AS(DURATION)},
    {"UInt8", "'150ms'", "!not a whole number", AS(DURATION)},
    {"Int64", "'P1M'", "!no fixed length", AS(DURATION)},
    {"Int64", "'1M'", "!not a duration", AS(DURATION)},
    {"Int64", "'PT'", "!not a duration", AS(DURATION)},
    {"Int64", "'1m30'", "!not a duration", AS(DURATION)},
    {"Int64", "'999999999999h'", "!10,000 years", AS(DURATION)},
    {"IntervalDay", "1", "!as: duration cannot apply", AS(DURATION)},
    {"String", "1", "!as: duration cannot apply to String", AS(DURATION)},

    {"String", "'Pz8-\\nPg'", "'?\?>>'", AS(BASE64)},
    {"String", "12", "'12'", AS(BASE64)},
    {"Map(String, FixedString(3))", "{'YQ==': 'YQ=='}", "{'YQ==': 'a'}", AS(BASE64)},
    {"IPv6", "'MjAwMTpkYjg6OjE6MjozNA=='", "'2001:db8::1:2:34'", AS(BASE64)},
    {"Nullable(IPv6)", "'wAACAQ=='", "'192.0.2.1'", AS(BASE64)},
    {"UUID", "'YQ=='", "!as many bytes", AS(BASE64)},
    {"String", "'YQ='", "!not base64", AS(BASE64)},
    {"String", "'YQ==YQ=='", "!not base64", AS(BASE64)},
    {"UInt8", "1", "!as: base64 cannot apply", AS(BASE64)},

    {"Decimal(9, 4)", "'B88='", "19.99", AS(BASE64_DECIMAL), SCALE(2)},
    {"Decimal(9, 2)", "1.5", "1.5", AS(BASE64_DECIMAL)},
    {"Int16", "'/wA='", "-256", AS(BASE64_DECIMAL)},
    {"UInt256", "'AP//////////////////////////////////////////'",
     "115792089237316195423570985008687907853269984665640564039457584007913129639935",
     AS(BASE64_DECIMAL)},
    {"Float64", "{'value': 'B88=', 'scale': -2}", "199900", AS(BASE64_DECIMAL)},
    {"Float64", "'B88='", "!needs the key scale", AS(BASE64_DECIMAL)},
    {"Decimal(3, 2)", "'B88='", "!more digits", AS(BASE64_DECIMAL)},
    {"Decimal(9, 2)", "''", "!1 to 32 bytes -> emptyString: missing", AS(BASE64_DECIMAL)},
    {"Decimal(9, 2)", "{'value': 'B88='}", "!whole scale", AS(BASE64_DECIMAL)},
    {"Decimal(9, 2)", "1", "!only with as: base64Decimal", SCALE(2)},

    {"Map(String, UInt8)", "' {\\'a\\': 1} '", "{'a': 1}", AS(JSON)},
    {"Array(String)", "['[1]']", "['[1]']", AS(JSON)},
    {"Nullable(String)", "'\\'a\\''", "'a'", AS(JSON)},
    {"Nullable(String)", "'null'", "null", AS(JSON)},
    {"Array(UInt8)", "'[1, 300]'", "!0 to 255 ($[1] is 300)", AS(JSON)},
    {"Tuple(a UInt8)", "'{}'", "!a field is missing ($.a)", AS(JSON)},
    {"Array(UInt8)", "'[1] 2'", "!not hold valid JSON (byte 4", AS(JSON)},

    {"DateTime64(3)", "'01/15/26 1:00:00.25 pm +0100'", "'2026-01-15T12:00:00.25Z'",
     FORMAT("%D %I:%M:%S.%f %p %z")},
    {"DateTime", "'20260115 07:00 EST -05:00'", NOON, FORMAT("%Y%m%d %R %Z %:z")},
    {"DateTime", "'Thursday 15.1.2026 21'", NOON, FORMAT("%A %d.%-m.%Y %H"), ZONE("Asia/Tokyo")},
    {"DateTime", "'at 1768478400'", NOON, FORMAT("at %s"), ZONE("Asia/Tokyo")},
    {"DateTime", "1768478400", NOON, FORMAT("%F")},
    {"Array(Date)", "['2026 02 4']", "['2026-01-15']", FORMAT("%Y %U %w")},
    {"Date", "'2026 03 4'", "'2026-01-15'", FORMAT("%G %V %u")},
    {"Date", "'2024 01 1'", "'2024-01-01'", FORMAT("%Y %W %u")},
    {"Date", "'15012026'", "'2026-01-15'", FORMAT("%d%m%Y"), UNIT(S)},
    {"Map(Date, UInt8)", "{'2026 015': 1}", "{'2026-01-15': 1}", FORMAT("%Y %j")},
    {"Time", "'12:30'", "'12:30:00'", FORMAT("%H:%M")},
    {"Date", "'30/02/2026'", "!no such day", FORMAT("%d/%m/%Y")},
    {"DateTime64(0)", "'15/01/26'",
     "!does not match the column's timeFormat -> timeFormat: [\"%d/%m/%Y\", \"%d/%m/%y\"]",
     FORMAT("%d/%m/%Y")},
    {"Date", "'2026-01-15'",
     "!does not match the column's timeFormat -> timeFormat: [\"%d/%m/%Y\", auto]",
     FORMAT("%d/%m/%Y")},
    {"Date", "'Fri 2026-01-15'", "!weekday", FORMAT("%a %F")},
    {"DateTime", "'2026-01-15 CST'", "!only UTC or GMT", FORMAT("%F %Z")},
    {"Date", "'01/02/2026'", "'2026-02-01'", FORMAT("auto", "%d/%m/%Y", "%m/%d/%Y")},
    {"Date", "'01/15/2026'", "'2026-01-15'", FORMAT("auto", "%d/%m/%Y", "%m/%d/%Y")},
    {"Date", "'2026-01-02'", "'2026-01-02'", FORMAT("auto", "%Y-%d-%m")},
    {"Date", "'2026-01-02'", "'2026-02-01'", FORMAT("%Y-%d-%m", "auto")},
    {"Date", "'1768478400'", "'2026-01-15'", FORMAT("%F", "auto"), UNIT(S)},
    {"DateTime", "'1768478400000'", NOON, FORMAT("%F", "auto")},
    {"DateTime", "'15 Jan 2026 12:00 GMT'", NOON, FORMAT("auto")},
    {"DateTime", "'202601151200'", NOON, FORMAT("auto", "%Y%m%d%H%M")},
    {"Time", "'12:30'", "'12:30:00'", FORMAT("auto", "%H:%M")},
    {"Time", "'90'", "90", FORMAT("%H:%M", "auto")},
    {"Variant(DateTime, UInt64)", "'20260115123456'", "'20260115123456'", FORMAT("auto", "%F")},
    {"Variant(DateTime, UInt64)", "'20260115120000'", NOON, FORMAT("%Y%m%d%H%M%S", "auto")},
    /* The first that matches counts, even if the type cannot hold what it reads. */
    {"Date", "'19011220'", "!outside 1970", FORMAT("auto", "%d%m%y%H")},
    {"Date", "'69-01-15'", "!outside 1970", FORMAT("%y-%m-%d", "%H-%m-%y")},
    {"Date", "'30/02/2026'", "!no such day", FORMAT("auto", "%d/%m/%Y", "%F")},
    {"Date", "'soon'", "!it matches no item of the column's timeFormat", FORMAT("auto", "%F")},
    {"Date", "'soon'", "!not a date", FORMAT("auto")},
    {"Date", "1", "!the timeFormat \"%H:%M\" has no year", FORMAT("auto", "%H:%M")},
    {"Date", "1", "!unknown directive %Q", FORMAT("%Y %Q")},
    {"Date", "1", "!unknown directive %", FORMAT("%Y %")},
    {"Date", "1", "!no year", FORMAT("%b %d")},
    {"Date", "1", "!no month", FORMAT("%Y-%M-%d")},
    {"DateTime", "1", "!without %p", FORMAT("%F %I")},
    {"UInt8", "1", "!timeFormat cannot apply", FORMAT("%F")},

    {"Date", "'2026-01-15T20:00Z'", "'2026-01-16'", ZONE("Asia/Tokyo")},
    {"Date", "'2026-01-15Z'", "'2026-01-15'", ZONE("America/Lima")},
    {"Date32", "-1", "'1969-12-31'", UNIT(MS)},
    {"Date", "'1768507200'", "'2026-01-16'", ZONE("Asia/Tokyo"), UNIT(AUTO)},
    {"Date", "20468", "'2026-01-15'", .mapping.epoch_unit = PH_EPOCH_MS},
    {"Time", "60", "60", .mapping.epoch_unit = PH_EPOCH_MS},
    {"Tuple(DateTime, UInt8)", "['2026-01-15 21:00', 1]", "[" NOON ", 1]", ZONE("server"),
     .server_zone = "Asia/Tokyo"},
    {"DateTime", "1", "!needs a server", ZONE("server")},
    {"DateTime", "1", "!Mars/Olympus", ZONE("Mars/Olympus")},
    {"DateTime('UTC')", "1", "!timeZone cannot apply", ZONE("Asia/Tokyo")},
    {"String", "1", "!epochUnit cannot apply", UNIT(MS)},

    {"DateTime64(3)", "'1899-12-31'", "!1900 to 2299", .server_version = 2603},
    {"DateTime64(3)", "'9999-12-31T23:00Z'", "!0000 to 9999", .server_zone = "Asia/Tokyo"},
    {"Date32", "'1899-12-31'", "!1900 to 2299", .server_version = 2607},
    {"Date32", "2932897", "!outside the type's range -> epochUnit: s", .server_version = 2608},

    {"Array(Nullable(Date))", "['', 1]", "[null, 1]", BLANKS},
    {"Array(String)", "''", "[]", BLANKS},
    {"Map(String, Nullable(String))", "{'': ''}", "{'': ''}", BLANKS},
    {"Tuple(a Nullable(UUID))", "{'a': ''}", "[null]", BLANKS},
    {"JSON(a UInt8)", "{'a': '', 'b': ''}", "{'a': null, 'b': ''}", BLANKS},
    {"Array(UInt8)", "['']", "!counts as missing", BLANKS},
    {"String", "''", "!emptyString cannot apply", .column.has_empty_string = true,
     .column.empty_string = PH_EMPTY_STRING_MISSING},

    {"Tuple(user_id UInt8)", "{'userID': 1}", "[1]", .mapping.field_names = PH_FIELD_NAMES_LOOSE},
    {"Tuple(user_id UInt8)", "{'userID': 1, 'UserId': 2}", "!both match",
     .mapping.field_names = PH_FIELD_NAMES_LOOSE},

    /* Hints. */
    {"DateTime64(3)", "315532800000000", "!1990 to 2100 -> epochUnit: us"},
    {"Array(DateTime64(3))", "[-31536000000]", "!1990 to 2100 -> epochUnit: ms"},
    {"Date", "'1768478400'", "!YYYY-MM-DD, such as 2026-01-05 -> epochUnit: s"},
    {"Time64(3)", "45296000000", "!999:59:59 -> epochUnit: us"},
    {"DateTime", "20260115", "!1990 to 2100"},
    {"DateTime", "'01/15/2026 1:34 PM'",
     "!come first -> timeFormat: [auto, \"%m/%d/%Y %I:%M %p\"]"},
    {"Variant(Date, UInt8)", "'15.01.2026'", "!takes it -> timeFormat: [auto, \"%d.%m.%Y\"]"},
    {"Nullable(Float64)", "'0.012s'", "!not a number -> as: duration"},
    {"Int64", "{'a': null, 'b': {'c': '5'}}", "5", AS(UNWRAP)},
    {"Nullable(Int64)", "{'a': {'b': null}}", "null", AS(UNWRAP)},
    {"Nullable(Int64)", "{'a': ''}", "null", AS(UNWRAP), BLANKS},
    {"Int64", "{}", "!not Nullable", AS(UNWRAP)},
    {"Int64", "{'a': 1, 'b': 2}", "!expected a whole number", AS(UNWRAP)},
    {"Date", "{'d': '15/01/2026'}", "'2026-01-15'", AS(UNWRAP), FORMAT("%d/%m/%Y")},
    {"String", "{'a': {'b': {'c': 1}, 'd': 2}}", "{'b':{'c':1},'d':2}", AS(UNWRAP)},
    {"String", "{'a': [{'b': 1}, [{}], {'b': 1, 'c': {'d': 2}}]}", "[1,[null],{'b':1,'c':{'d':2}}]",
     AS(UNWRAP)},
    {"String", "[{'key': 'a', 'value': {'b': 1}, 'more': 0}]", "{'a':1}", AS(UNWRAP)},
    {"String", "[{'key': 1, 'value': [{'value': 2, 'key': 'b'}]}, {'key': 'c'}]",
     "{'1':{'b':2},'c':null}", AS(UNWRAP)},
    {"String", "[{'key': 'a'}, {'key': 'b'}]", "['a','b']", AS(UNWRAP)},
    {"JSON", "[{'key': 'a', 'value': {'b': 1}}]", "{'a':1}", AS(UNWRAP)},
    {"JSON", "[]", "{}", AS(UNWRAP)},
    {"Tuple(a Int8)", "[{'key': 'a', 'value': {'b': 1}}]", "{'a': 1}", AS(UNWRAP)},
    {"Tuple(a Int8)", "[{'key': 'a', 'value': {'b': 300}}]", "!($.a is 300)", AS(UNWRAP)},
    {"Tuple(a String, b Int8)", "{'a': {'c': 1}, 'b': 2}", "{'a': {'c':1}, 'b': 2}", AS(UNWRAP)},
    {"Array(Nullable(Int8))", "{'a': {'b': [{'c': 1}, {}, 2]}}", "[1, null, 2]", AS(UNWRAP)},
    {"Array(String)", "[{'key': 'a', 'value': 1}]", "!not an array", AS(UNWRAP)},
    {"Map(String, Int8)", "{'a': {'b': 1}}", "{'a': 1}", AS(UNWRAP)},
    {"Map(String, String)", "{'a': [{'key': 'b', 'value': 1}]}", "{'a': {'b':1}}", AS(UNWRAP)},
    {"Map(String, Map(String, Int8))",
     "{'a': {'w': [{'key': 'b', 'value': {'c': 1}}]}, 'd': {'e': 2}}",
     "{'a': {'b': 1}, 'd': {'e': 2}}", AS(UNWRAP)},
    {"Int64", "{'$numberLong': '5'}", "! -> as: unwrap"},
    {"Date", "{'$date': '2026-01-15'}", "! -> as: unwrap"},
    {"String", "'0aFF'", "'0aFF'", AS(HEX)},
    {"Int64", "1", "!as: hex cannot apply", AS(HEX)},

    {"Map(Int8, Int8)", "[{'value': 2, 'key': 1}, {'key': '3', 'value': 4}]", "{'1': 2, '3': 4}"},
    {"Map(String, Int8)",
     "[{'key': 'a', 'value': 'x'}, {'key': 'b', 'value': 2}, "
     "{'key': '\\u0061', 'value': 3}]",
     "{'a': 3, 'b': 2}"},
    {"Map(String, Nullable(Int8))", "[{'key': 'a'}]", "{'a': null}"},
    {"Map(String, Int8)", "[]", "{}"},
    {"Map(String, Int8)", "[{'key': null, 'value': 1}]", "!objects of key and value"},
    {"Map(String, Int8)", "[{'key': 'a', 'value': 1}, ['b', 2]]", "!objects of key and value"},
    {"Variant(Map(String, Int8), String)", "[{'key':'a','value':1}]",
     "'[{\\'key\\':\\'a\\',\\'value\\':1}]'"},
    {"Date", "{'day': 15, 'month': '1', 'year': 2026}", "'2026-01-15'"},
    {"DateTime('Asia/Tokyo')", "{'year': 2024, 'month': 2, 'day': 29}", "'2024-02-29 00:00:00'"},
    {"Date", "{'year': 2026, 'month': 2, 'day': 29}", "!no such day"},
    {"Date32", "{'year': 0, 'month': 2, 'day': 1}", "!no such day"},
    {"Date", "{'year': 2026, 'month': 2}", "!just a year, month and day"},
    {"DateTime", "{'year': 2026, 'month': 2, 'day': 1, 'hours': 5}", "!just a year, month and day"},

    {"Tuple(Float64)", "['0.012s']", "!not a number"},
    {"Decimal(9, 2)", "'B88='", "!not a number -> as: base64Decimal"},
    {"Decimal(9, 2)", "{'scale': 2, 'value': 'B88='}", "! -> as: base64Decimal"},
    {"Decimal(9, 2)", "'none'", "!not a number"},
    {"IPv4", "'wAACAQ=='", "! -> as: base64"},
    {"JSON", "'{}'", "!not an object -> as: json"},
    {"Array(Array(UInt8))", "['[1]']", "!not an array"},
    {"Nullable(IPv6)", "''", "! -> emptyString: missing"},
};

static void add_fault(ph_buf *out, struct writer *writer, const ph_type *type,
                      const ph_column_settings *entry)
{
    ph_buf_printf(out, "!%s", writer->fault.reason ? writer->fault.reason : "");
    ph_buf inside = {0};
    explain_inner_fault(writer, &inside);
    if (inside.size)
        ph_buf_printf(out, " (%s)", ph_buf_text(&inside));
    ph_buf_done(&inside);
    struct hint hint;
    if (hint_find(writer, type, entry, &hint)) {
        ph_buf_add_text(out, " -> ");
        layout_add_key(out, &hint.settings, hint.key);
        ph_column_settings_done(&hint.settings);
    }
}

/* The bytes in hexadecimal, or ! and why there are none. A string may go as an attribute would. */
static char *outcome_of(const keyed *given, bool as_text)
{
    ph_error error;
    ph_type *type = ph_must(ph_type_parse(given->type, &error));
    char *text = ph_strdup(given->json);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    ph_json json = {0};
    const char *start = ph_json_load(&json, ph_str_of(text));
    struct writer writer = {.json = &json, .limit = PH_MIB};
    struct encoder_options options = {&given->mapping, &given->column, given->server_zone,
                                      given->server_version};
    struct encoder encoder;
    ph_buf got = {0};
    if (!encoder_tree_init(&encoder, type, &options, &error))
        ph_buf_printf(&got, "!%s", error.text);
    else if (as_text ? !encoder_write_text(&writer, &encoder,
                                           ph_json_text(&json, ph_json_whole(&json, start)))
                     : !encoder_write_at(&writer, &encoder, start))
        add_fault(&got, &writer, type, &given->column);
    else
        for (size_t i = 0; i < writer.out.size; i++)
            ph_buf_printf(&got, "%02x", (uint8_t)writer.out.data[i]);

    encoder_tree_done(&encoder);
    ph_buf_done(&writer.out);
    writer_release(&writer);
    ph_json_done(&json);
    ph_type_free(type);
    free(text);
    return ph_buf_text(&got);
}

START_TEST(a_value_is_read_as_the_keys_say)
{
    const keyed *given = &examples[_i];
    char *got = outcome_of(given, false);
    bool is_refused = given->want[0] == '!';
    char *want =
        is_refused ? NULL : outcome_of(&(keyed){.type = given->type, .json = given->want}, false);
    bool matches = is_refused ? got[0] == '!' && strstr(got, given->want + 1) &&
                                    !strstr(got, " -> ") == !strstr(given->want, " -> ")
                              : got[0] != '!' && strcmp(got, want) == 0;
    ck_assert_msg(matches, "%s in %s: %s, not %s", given->json, given->type, got,
                  want ? want : given->want);
    if (given->json[0] == '\'') {
        char *from_text = outcome_of(given, true);
        ck_assert_msg(is_refused ? from_text[0] == '!' : strcmp(from_text, got) == 0, "%s",
                      from_text);
        free(from_text);
    }
    free(got);
    free(want);
}
END_TEST

START_TEST(a_newer_server_has_all_years_in_date32)
{
    char *got = outcome_of(
        &(keyed){.type = "Date32", .json = "'0001-01-01'", .server_version = 2608}, false);
    ck_assert_str_eq(got, "c606f5ff");
    free(got);
}
END_TEST

TEST_CASE(key_tests)
{
    TCase *tests = tcase_create("keys");
    tcase_add_loop_test(tests, a_value_is_read_as_the_keys_say, 0, (int)PH_COUNT(examples));
    tcase_add_test(tests, a_newer_server_has_all_years_in_date32);
    return tests;
}
