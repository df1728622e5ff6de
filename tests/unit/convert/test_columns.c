/* Where a cell comes from, and what happens when its value is absent. */
#include "conversion.h"

#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define MARKED .options.defaults = PH_DEFAULTS_MARKED
#define OMITTED .options.defaults = PH_DEFAULTS_OMITTED
#define FLAGGED .options.defaults = PH_DEFAULTS_FLAGGED
#define NESTED "n Nested(a UInt8, b Nullable(String))"
#define TEXT(literal)                                                                              \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

static const ph_attribute attributes[] = {{TEXT("kind"), TEXT("a\"b")}, {TEXT("n"), TEXT("7")}};
static const ph_message delivered = {
    .data = TEXT("\xff raw"),
    .id = TEXT("42"),
    .ordering_key = TEXT("key"),
    .attributes = attributes,
    .attribute_count = PH_COUNT(attributes),
    .publish_time_ns = 1768480496123456789,
};
#define DELIVERED .message = &delivered

static const conversion conversions[] = {
    /* Names that agree in their first 16 bytes, or but for a zero byte. */
    {"sixteen_bytes_ab UInt8, sixteen_bytes_abc UInt8, sixteen_bytes_abd UInt8, s UInt8",
     "{'sixteen_bytes_abd':3,'s':4,'s\\u0000':9,'sixteen_bytes_abc':2,'sixteen_bytes_ab':1,"
     "'sixteen_bytes_a':9,'sixteen_bytes_abe':9,'':9}",
     "01 02 03 04"},
    /* Names */
    {"a UInt8, A UInt8", "{'A': 2, 'a': 1}", "01 02"},
    {"a UInt8", "{'a': 'bad', 'a' : 2}", "02"},
    {"a Nullable(UInt8)", "{'a': 1, 'a': null}", "01"},
    {"a UInt8", "{'a': 1, 'a\\u0000': 2, 'aa': 3, '': 4}", "01"},
    {"`a\"b` UInt8", "{'a\\'b': 1}", "01"},
    {"a UInt8", "{'a': 'bad', 'b': tru}", "!invalid JSON"},

    /* Absent values */
    {"a UInt8 DEFAULT 5", "{}", "!is missing", STRICT, MARKED},
    {"a Nullable(UInt8) DEFAULT 5", "{}", "01", STRICT, MARKED},
    {"a UInt8 DEFAULT 5, b UInt8", "{'b': 1}", "01 0001", COLUMN_DEFAULT, MARKED},
    {"a UInt8 DEFAULT 5", "{'a': null}", "01", COLUMN_DEFAULT, MARKED},
    {"a UInt8 DEFAULT 5", "{'a': 256}", "!range", COLUMN_DEFAULT, MARKED},
    {"a Array(UInt8) DEFAULT [5]", "{'a': null}", "01", COLUMN_DEFAULT, MARKED},
    {"a Nullable(UInt8) DEFAULT 5", "{'a': null}", "00 01", COLUMN_DEFAULT, MARKED},
    {"a Nullable(UInt8) DEFAULT 5", "{}", "01", COLUMN_DEFAULT, MARKED},
    {"a UInt8 DEFAULT 5, b UInt8", "{}", "01 0000", TYPE_DEFAULT, MARKED},
    {"a UInt8 EPHEMERAL, b UInt8 EPHEMERAL 1", "{'b': 2}", "01 0002", COLUMN_DEFAULT, MARKED},
    {"a UInt16 DEFAULT 5", "{}", "0000", COLUMN_DEFAULT},
    {"a UInt16 DEFAULT 5, b UInt8", "{'b': 2}", "010000 02", COLUMN_DEFAULT, FLAGGED},
    {"a UInt16 DEFAULT 5, b UInt8", "{'a': 1, 'b': 2}", "000100 02", COLUMN_DEFAULT, FLAGGED},
    {"a UInt8, b UInt8 DEFAULT 5, c UInt8", "{'a': 1, 'c': 3}", "02 01 03", COLUMN_DEFAULT,
     OMITTED},
    {"a Bool, b Bool, c Bool, d Bool, e Bool, f Bool, g Bool, h Bool, i Bool DEFAULT 1", "{}",
     "0001 0000000000000000", TYPE_DEFAULT, OMITTED},
    {"a UInt8", "{'a': 1}", "01", COLUMN_DEFAULT, OMITTED},
    {"a UInt8, b UInt8 MATERIALIZED a, c UInt8 ALIAS a", "{'a': 1, 'b': 'x', 'c': 3}", "01"},
    {"a UInt8, s AggregateFunction(count) DEFAULT x", "{'a': 1, 's': 2}", "01", STRICT},
    {"a Map(String, Bool), b JSON, c Variant(Bool), d Dynamic", "{}", "00 02'{}' ff 00", STRICT},
    {"a Tuple(x Nullable(UInt8))", "{}", "01", COLUMN_DEFAULT},
    {"a Tuple(Enum8('x' = 3, 'y' = 2), FixedString(2))", "{}", "02 0000", TYPE_DEFAULT},
    {"a Array(Tuple(x UInt8, y String))", "{'a': [null, {'x': 1}]}", "02 0000 0100", TYPE_DEFAULT},
    {"a QBit(BFloat16, 2)", "{}", "02 0000 0000", TYPE_DEFAULT},

    /* Added while running */
    {"a UInt8 DEFAULT 5", "{}", "01", STRICT, MARKED, .added_late = "a"},
    {"a Enum8('x' = 3)", "{'a': null}", "03", STRICT, MARKED, .added_late = "a"},
    {"a Array(UInt8)", "{'a': [null]}", "!not Nullable", .added_late = "a"},
    {"a UInt8, s AggregateFunction(count)", "{'a': 1}", "01", .added_late = "s"},
    {"n Nested(a UInt8, b UInt8)", "{'n.a': [1]}", "0101 0100", .added_late = "n.b"},
    {"n Nested(a UInt8, b UInt8)", "{'n': [{'a': 1}]}", "0101 0100", .added_late = "n.b"},

    /* Nested */
    {NESTED, "{}", "00 00"},
    {NESTED, "{'n': []}", "00 00"},
    {NESTED, "{'n': null}", "00 00"},
    {NESTED, "{'n': [{'a': 1, 'c': 0}, {'b': 'x', 'a': 2}]}", "02 01 02  02 01 0001'x'"},
    {NESTED, "{'n.a': [1, 2]}", "02 01 02  02 01 01"},
    {NESTED, "{'n.a': [5], 'n': [{'a': 1, 'b': 'x'}]}", "01 05  01 0001'x'"},
    {NESTED, "{'n.a': [5, 6], 'n': [{'b': 'x'}]}", "!another length"},
    {NESTED, "{'n.a': [1], 'n.b': []}", "!another length"},
    {NESTED, "{'n.b': ['x']}", "!\"n.a\" is missing, and the other arrays"},
    {NESTED, "{'n.b': ['x']}", "01 00  01 0001'x'", TYPE_DEFAULT},
    {NESTED, "{'n': [{'a': 1}, {'A': 2}]}", "!$.n[1].a is missing; there is \"A\""},
    {NESTED, "{'n': [{'a': 256}]}", "!256 at $.n[0].a (UInt8)"},
    {NESTED, "{'n': [null]}", "!$.n[0].a is missing"},
    {NESTED, "{'n': [{'a': 1}, 2]}", "!array of objects"},
    {NESTED, "{'n': [null]}", "01 00  01 01", TYPE_DEFAULT},
    {NESTED, "{'n': {'a': [1]}}", "01 01  01 01"},
    {"n String, `n.a` Array(UInt8)", "{'n': 'x'}", "01'x' 00"},
    {"`n.a` Array(UInt8), `m.a` Array(UInt8), `n.b` UInt8", "{'n.a': [1], 'n.b': 2}", "0101 00 02"},
    {"`n.a` Array(UInt8) DEFAULT []", "{'n': [{'a': 1}]}", "00 0101", COLUMN_DEFAULT, MARKED},
    {NESTED, "{'x': [1], 'n': [{'a': 9}]}", "01 01  01 01", SOURCE("n.a", "/x")},

    /* Pointers */
    {"id UInt8", "{'id': 9, 'user': {'id': 1}}", "01", SOURCE("id", "/user/id")},
    {"id UInt8, u String", "{'u': {'id': 1}}", "01 08'{\"id\":1}'", SOURCE("id", "/u/id")},
    {"id UInt8, u UInt8", "{'u': 1}", "01 01", SOURCE("id", "/u")},
    {"id UInt8", "{'a/b': {'~1': {'': 1}}}", "01", SOURCE("id", "/a~1b/~01/")},
    {"id UInt8", "{'a': [{'b': 1}, {'b': 2}]}", "02", SOURCE("id", "/a/1/b")},
    {"id UInt8", "{'a': {'1': 2}}", "02", SOURCE("id", "/a/1")},
    {"id Nullable(UInt8)", "{'a': [1, 2]}", "01", SOURCE("id", "/a/01")},
    {"id Nullable(UInt8)", "{'a': 5}", "01", SOURCE("id", "/a/b")},
    {"id Nullable(UInt8)", "{'a': {'b': 1}, 'a': {}}", "01", SOURCE("id", "/a/b")},
    {"id UInt8", "{'A': {'b': 1}}", "!$.a.b is missing; there is \"A\"", SOURCE("id", "/a/b")},
    {"id UInt8", "{'a': {'b': -1}}", "!-1 at $.a.b:", SOURCE("id", "/a/b")},
    {"doc String", " { 'a': 1 } ", "07'{\"a\":1}'",
     .mapping.columns = &(ph_column_settings){"doc", &(ph_source){.text = ""}, 1},
     .mapping.column_count = 1},

    /* The Pub/Sub message */
    {"_message_id String, _ordering_key String, _raw_message String", "{'_message_id': 'no'}",
     "02'42' 03'key' 05 ff' raw'", DELIVERED},
    {"_message_id UInt8", "{}", "2a", DELIVERED},
    {"_ordering_key Nullable(String), _message_id UInt8", "{}", "01 00"},
    {"_ordering_key UInt8", "{}", "!\"key\" from the ordering key", DELIVERED},
    {"_publish_time DateTime64(9)", "{}", "152da533a4e78a18", DELIVERED},
    {"_publish_time Nullable(DateTime)", "{}", "00 f0de6869", DELIVERED},
    {"_publish_time Date", "{}", "f44f", DELIVERED},
    {"_publish_time String", "{}", "1e'2026-01-15T12:34:56.123456789Z'", DELIVERED},
    {"_attributes Map(String, String)", "{}", "02 04'kind'03'a\"b' 01'n'01'7'", DELIVERED},
    {"_attributes String", "{}", "17'{\"kind\":\"a\\\"b\",\"n\":\"7\"}'", DELIVERED},
    {"_attributes JSON", "{}", "02'{}'"},
    {"_raw_message JSON", "\xef\xbb\xbf{ }", "02'{}'"},
    {"raw String", "{'raw': 'no'}", "05 ff' raw'", .options.payload_column = "raw", DELIVERED},
    {"_message_id String", "{'id': 'x'}", "01'x'", SOURCE("_message_id", "/id"), DELIVERED},
    {"a UInt8", "{'a': 1}", "07", SOURCE("a", "attribute:n"), DELIVERED},
    {"a Variant(Bool, UInt8)", "{}", "01 07", SOURCE("a", "attribute:n"), DELIVERED},
    {"a Dynamic", "{}", "15 01'7'", SOURCE("a", "attribute:n"), DELIVERED},
    {"a UInt8", "{}", "!from attribute \"kind\"", SOURCE("a", "attribute:kind"), DELIVERED},
    {"a UInt8", "{'a': 1}", "!attribute \"x\" is missing", SOURCE("a", "attribute:x"), DELIVERED},
    {"a Nullable(UInt8)", "{}", "01", SOURCE("a", "attribute:x"), DELIVERED},
    {"a UInt8 DEFAULT 1", "{}", "01", SOURCE("a", "attribute:x"), COLUMN_DEFAULT, MARKED},
    {"a UInt8, _raw_message String, _publish_time Date", "{}", "00 02'{}' 0000",
     SOURCE("a", "attribute:n"), .options.dry_run = true},
    {"a UInt8, _raw_message String", "{}", "07 02'{}'", SOURCE("a", "attribute:n"),
     .options.dry_run = true,
     .message = &(ph_message){.attributes = attributes, .attribute_count = 2}},
    {"a UInt8, _message_id String", "{}", "07 02'42'", SOURCE("a", "attribute:n"),
     .options.dry_run = true, DELIVERED},

    /* The row limit */
    {"a String", "{'a': 'abc'}", "03'abc'", .row_limit = 4},
    {"a String", "{'a': 'abcd'}", "!more than 4 bytes", .row_limit = 4},
    {"a Variant(Array(UInt64), String)", "{'a': [1]}", "!more than 6", .row_limit = 6},
    {NESTED, "{'n': [{'a': 1}, {'a': 2}]}", "020102 020101", .row_limit = 6},
    {NESTED, "{'n': [{'a': 1}, {'a': 2}]}", "!more than 5", .row_limit = 5},
    {"a Map(String, UInt8)", "{'a': {'x': 1, 'x': 2, 'x': 3}}", "01 01'x'03", .row_limit = 4},
};

START_TEST(a_message_becomes_its_row_or_is_refused)
{
    check_conversion(&conversions[_i]);
}
END_TEST

START_TEST(nothing_carries_over_from_the_last_message)
{
    conversion given = {
        .structure = "thirteen_byte Nullable(UInt8), fourteen_bytes Nullable(UInt8), "
                     "a_name_of_many_more_bytes Nullable(UInt8), " NESTED ", p Nullable(UInt8)",
        SOURCE("p", "/x/y/z")};
    static const char *const steps[][2] = {
        {"{'thirteen_byte':1,'fourteen_bytes':2,'a_name_of_many_more_bytes':3}",
         "0001 0002 0003 00 00 01"},
        {"{'thirteen_bytes':1}", "01 01 01 00 00 01"},
        {"{'thirteen_byte':1,'fourteen_bytes'2}", "!expected ':'"},
        {"{'thirteen_byte':1,'fourteen_bytes' :2,'a_name_of_many_more_bytez':3}",
         "0001 0002 01 00 00 01"},
        {"{'fourteen_bytes':2,'a_name_of_many_more_bytes_':3}", "01 0002 01 00 00 01"},
        {"{'n':[{'a':1}],'x':{'y':{'z':4}}}", "01 01 01 0101 0101 0004"},
        {"{'n':[{'a':2},{'a':'bad'}]}", "!not a number"},
        {"{'n':[{'a':3}],'x':{'y':{'z':4}}}", "01 01 01 0103 0101 0004"},
        {"{}", "01 01 01 00 00 01"},
    };
    ph_converter *converter = compile(&given);
    for (size_t i = 0; i < PH_COUNT(steps); i++) {
        ph_refusal refusal;
        given.json = steps[i][0];
        given.want = steps[i][1];
        check_with(converter, &given, &refusal);
    }
    ph_converter_free(converter);
}
END_TEST

static const conversion unusable[] = {
    {"s AggregateFunction(count)", .want = "column \"s\": "},
    {"s Array(AggregateFunction(count))", .want = "give the column a DEFAULT"},
    {"s AggregateFunction(count) DEFAULT x", .want = "`columns`", SOURCE("s", "/s")},
    {"a UInt8", .want = "column \"b\": `columns` names it", SOURCE("b", "/b")},
    {"a UInt8, b UInt8 ALIAS a", .want = "never written", SOURCE("b", "/b")},
    {"a Array(String)", .want = "takes a string", SOURCE("a", "attribute:a")},
    {"_publish_time UInt64", .want = "needs DateTime64"},
    {"_attributes Array(String)", .want = "needs Map"},
    {"_raw_message UInt8", .want = "needs String"},
    {"a UInt8 MATERIALIZED 1", .want = "no column"},
};

START_TEST(a_schema_that_cannot_work_is_refused_at_once)
{
    ph_error error;
    ck_assert_ptr_null(try_to_compile(&unusable[_i], &error));
    ck_assert_msg(strstr(error.text, unusable[_i].want), "%s", error.text);
}
END_TEST

START_TEST(the_layout_describes_the_written_columns)
{
    ph_converter *converter = compile(&(conversion){
        "a UInt8, m UInt8 ALIAS a, b Nullable(String) DEFAULT '', c Array(JSON), late Date, "
        "_message_id String",
        COLUMN_DEFAULT, OMITTED, SOURCE("b", "attribute:kind"), .added_late = "late"});
    static const struct {
        const char *name;
        const char *type;
        const char *source;
        const char *when_missing;
        bool required_at_restart;
    } want[] = {
        {"a", "UInt8", "field \"a\"", "dead letter"},
        {"b", "Nullable(String)", "attribute \"kind\"", "the column's DEFAULT"},
        {"c", "Array(JSON)", "field \"c\"", "empty"},
        {"late", "Date", "field \"late\"", "the type's zero", true},
        {"_message_id", "String", "the message id", "never missing"},
    };
    const ph_row_layout *layout = ph_converter_layout(converter);
    ck_assert_uint_eq(layout->count, PH_COUNT(want));
    for (size_t i = 0; i < PH_COUNT(want); i++) {
        ck_assert_str_eq(layout->columns[i].name, want[i].name);
        ck_assert_str_eq(layout->columns[i].type, want[i].type);
        char *source = ph_filling_in_words(&layout->columns[i]);
        ck_assert_str_eq(source, want[i].source);
        free(source);
        ck_assert_str_eq(ph_absence_in_words(layout->columns[i].absence), want[i].when_missing);
        ck_assert(layout->columns[i].required_at_restart == want[i].required_at_restart);
    }
    ck_assert(layout->defaults == PH_DEFAULTS_OMITTED && layout->bitmap_size == 1);
    ck_assert(layout->has_json);
    ph_converter_free(converter);

    converter = compile(&(conversion){"a UInt8 DEFAULT 1", STRICT, OMITTED});
    layout = ph_converter_layout(converter);
    ck_assert(layout->defaults == PH_DEFAULTS_ZEROED && !layout->bitmap_size && !layout->has_json);
    ph_converter_free(converter);
}
END_TEST

TEST_CASE(column_tests)
{
    TCase *tests = tcase_create("columns");
    tcase_add_loop_test(tests, a_message_becomes_its_row_or_is_refused, 0, PH_COUNT(conversions));
    tcase_add_test(tests, nothing_carries_over_from_the_last_message);
    tcase_add_loop_test(tests, a_schema_that_cannot_work_is_refused_at_once, 0, PH_COUNT(unusable));
    tcase_add_test(tests, the_layout_describes_the_written_columns);
    return tests;
}
