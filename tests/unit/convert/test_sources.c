/* Which value fills a column: lists of sources, constants, names with dots, loose names, onError.
 */
#include "conversion.h"
#include "pubhouse/records/splitter.h"

#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define MARKED .options.defaults = PH_DEFAULTS_MARKED
#define OMITTED .options.defaults = PH_DEFAULTS_OMITTED
#define V(entry) .settings = "columns: {v: " entry "}"
#define LOOSE .settings = "fieldNames: loose"
#define NESTED "n Nested(a UInt8, b Nullable(UInt8))"
#define KEEPS_REST .settings = "columns: {rest: unknownFields}"

static const ph_attribute attributes[] = {
    {PH_STR("n"), PH_STR("7")}, {PH_STR("blank"), PH_STR("")}, {PH_STR("list"), PH_STR("[1]")}};
static const ph_message delivered = {
    .id = PH_STR("42"), .attributes = attributes, .attribute_count = PH_COUNT(attributes)};
#define DELIVERED .message = &delivered

static const conversion conversions[] = {
    /* Lists */
    {"v UInt8", "{'a': 1, 'b': 2}", "01", V("[/a, /b]")},
    {"v UInt8", "{'a': null, 'b': 2}", "02", V("[/a, /b]")},
    {"v UInt8", "{'a': 'x', 'b': 2}", "!\"x\" at $.a", V("[/a, /b]")},
    {"v UInt8", "{}", "!has a value: field at \"/a\", else field at \"/b\"", V("[/a, /b]")},
    {"v UInt8", "{}", "07", V("[/a, 'attribute:x', 'attribute:n']"), DELIVERED},
    {"v UInt8", "{'a': 1}", "01", V("['attribute:x', /a]"), .options.dry_run = true},
    {"v UInt8", "{'a': '', 'b': 2}", "02",
     V("{from: [/a, 'attribute:blank', /b], emptyString: missing}"), DELIVERED},
    {"v String", "{'b': 1}", "07'{\"b\":1}'", V("[/a, record]")},
    {"v Nullable(UInt8) DEFAULT 5", "{'a': null}", "00 01", V("[/a, /b]"), COLUMN_DEFAULT, MARKED},
    {"v Nullable(UInt8) DEFAULT 5", "{}", "01", V("[/a, /b]"), COLUMN_DEFAULT, MARKED},
    {"v UInt8 DEFAULT 5", "{'v': ''}", "01", V("{emptyString: missing}"), COLUMN_DEFAULT, MARKED},
    {"v UInt8", "{'v': ''}", "!counts as missing", V("{emptyString: missing}")},

    /* Other sources */
    {"v UInt8 DEFAULT 5", "{'v': 1}", "01", V("none"), STRICT, MARKED},
    {"v UInt8", "{'v': 1}", "09", V("{value: 9}"), .options.dry_run = true},
    {"v Array(UInt8)", "{}", "01 02", V("{value: '[2]', as: json}")},
    {"v Array(UInt8)", "{}", "01 01", V("{from: 'attribute:list', as: json}"), DELIVERED},
    {"a UInt8, rest String", "{'x': [1, 2], 'a': 1, 'y': null}", "01 14'{\"x\":[1,2],\"y\":null}'",
     KEEPS_REST},
    {"a UInt8, rest JSON", "{'a': 1}", "01 02'{}'", KEEPS_REST},
    {"rest Map(String, UInt8)", "{'x': 1, 'rest': 2, 'x': 3}", "02 01'x'03 04'rest'02", KEEPS_REST},
    {"rest Map(String, UInt8)", "{'x': 1, 'y': [2]}", "![2] at $.y", KEEPS_REST},
    {"rest String", "{'x': 'too long'}", "!more than 8", KEEPS_REST, .row_limit = 8},
    {"`a.b` Nullable(UInt8), rest String", "{'a': 1}", "01 07'{\"a\":1}'", KEEPS_REST},

    /* Dots */
    {"`a.b` UInt8", "{'a': {'b': 1}, 'a.b': 2}", "02"},
    {"`a.b.c` UInt8", "{'a': {'b': {'c': 1}}}", "01"},
    {"`a.b.c` UInt8", "{'a': {'b.c': 1}}", "01"},
    {"`a.b.c` UInt8", "{'a.b': {'c': 1}}", "01"},
    {"`a.b.c.d.e.f` UInt8", "{'a': {'b': {'c': {'d': {'e.f': 1}}}}}", "01"},
    {"`a.0` Nullable(UInt8)", "{'a': [1]}", "01"},
    {"a String, `a.b` UInt8", "{'a': {'b': 1}}", "07'{\"b\":1}' 01"},
    {"`a.b` UInt8", "{'a': {'b': 256}}", "!256 at $.a.b"},
    {"`.a` UInt8, `b.` UInt8", "{'.a': 1, 'b.': 2}", "01 02"},
    {NESTED, "{'n': {'a': [1, 2], 'b': [3, null]}}", "02 01 02  02 0003 01"},
    {NESTED, "{'n': {'a': [1, 2], 'b': [3]}}", "!another length"},
    {NESTED, "{'n': [1, 2]}", "00 00"},
    {NESTED, "{'n': [{'a': 1}, 2]}", "!array of objects"},

    /* Loose names */
    {"user_id UInt8", "{'User Id': 1}", "01", LOOSE},
    {"user_id UInt8", "{'USER-ID': 1, 'USER-ID': 2}", "02", LOOSE},
    {"user_id Nullable(UInt8)", "{'userId': 1, 'user_id': null, 'UserId': 2}", "01", LOOSE},
    {"user_id UInt8", "{'userId': 1, 'UserID': 2}", "!\"userId\" and \"UserID\" both", LOOSE},
    {"user_id UInt8, userId UInt8", "{'userId': 1}", "01 01", LOOSE},
    {"`http_request.user_agent` UInt8", "{'httpRequest': {'userAgent': 1}}", "01", LOOSE},
    {"`a.b` Nullable(UInt8)", "{'A': {'b': 1}, '_a': {}}", "!\"A\" and \"_a\" both", LOOSE},
    {NESTED, "{'N': [{'A': 1}]}", "01 01  01 01", LOOSE},
    {NESTED, "{'n': [{'A': 1, '_a': 2}]}", "!both match", LOOSE},
    {"a UInt8, v Nullable(UInt8)", "{'A': 1}", "01 01",
     .settings = "{fieldNames: loose, columns: {v: /a}}"},
    {"a UInt8, rest String", "{'A': 1, 'b': 2}", "01 07'{\"b\":2}'",
     .settings = "{fieldNames: loose, columns: {rest: unknownFields}}"},

    /* onError */
    {"a UInt8, v Array(UInt8), b UInt8", "{'a': 1, 'v': [1, 256], 'b': 2}", "01 00 02",
     V("{onError: missing}")},
    {"v UInt8 DEFAULT 5, b UInt8", "{'v': 'x', 'b': 2}", "01 0002", V("{onError: missing}"),
     COLUMN_DEFAULT, MARKED},
    {"b UInt8, v UInt8 DEFAULT 5", "{'v': 'x', 'b': 2}", "02 02", V("{onError: missing}"),
     COLUMN_DEFAULT, OMITTED},
    {"v UInt8", "{'v': 256}", "!cannot take 256", V("{onError: missing}")},
    {"v Nullable(UInt8), b UInt8", "{'v': 256}", "!\"b\" is missing", V("{onError: missing}")},
    {"v Map(String, UInt8), b UInt8", "{'x': 'y', 'b': 2}", "00 02",
     V("{from: unknownFields, onError: missing}")},
    {"c UInt8, " NESTED, "{'c': 9, 'n': [{'a': 1, 'b': 1}, {'a': 2, 'b': 'x'}]}",
     "09  02 01 02  02 01 01", .settings = "columns: {n.b: {onError: missing}}"},

    /* An error says what would mend it, with the keys that the column has */
    {"user_id UInt8", "{'userID': 1}", "!; try columns: {user_id: [/user_id, /userID]}"},
    {"v DateTime64(3)", "{'a b': 1}", "!; try columns: {v: {from: \"/a b\", epochUnit: s}}",
     V("/a b")},
    {"v Array(UInt8)", "{'v': '[256]'}", "!inside it, $[0] is 256", V("{as: json}")},
};

START_TEST(the_right_value_fills_the_column)
{
    check_conversion(&conversions[_i]);
}
END_TEST

static const conversion unusable[] = {
    {"v UInt8", .want = "cannot take its `value` \"256\"", V("{value: 256}")},
    {"v UInt8", .want = "needs a DEFAULT", V("none")},
    {"v Array(String)", .want = "JSON, a Map or String", V("unknownFields")},
    {"v Array(String)", .want = "`as: json`", V("{value: x}")},
    {"a UInt8", .want = "the table lacks it", V("{onError: missing}")},
};

START_TEST(a_source_that_cannot_work_is_refused_at_once)
{
    ph_error error;
    ck_assert_ptr_null(try_to_compile(&unusable[_i], &error));
    ck_assert_msg(strstr(error.text, unusable[_i].want), "%s", error.text);
}
END_TEST

static const conversion descriptions[] = {
    {"v UInt8", .want = "field at \"/a\", else attribute \"n\"", V("[/a, 'attribute:n']")},
    {"v Array(Decimal(9, 2))",
     .want = "field \"v\" (as: base64Decimal, scale: 2, onError: missing)",
     V("{as: base64Decimal, onError: missing}")},
    {"v Date", .want = "the constant \"1.2.2026\" (timeFormat: \"%d.%m.%Y\")",
     V("{value: 1.2.2026, timeFormat: '%d.%m.%Y'}")},
    {"v String", .want = "the whole record", V("record")},
};

START_TEST(the_layout_shows_sources_and_keys)
{
    ph_converter *converter = compile(&descriptions[_i]);
    const ph_written_column *column = ph_converter_layout(converter)->columns;
    char *words = ph_filling_in_words(column);
    ck_assert_str_eq(words, descriptions[_i].want);
    free(words);
    const char *attribute = NULL;
    for (size_t i = 0; !attribute && i < column->settings->source_count; i++)
        if (column->settings->sources[i].kind == PH_SOURCE_ATTRIBUTE)
            attribute = column->settings->sources[i].text;
    ck_assert_pstr_eq(attribute, _i == 0 ? "n" : NULL);
    ph_converter_free(converter);
}
END_TEST

static ph_convert_result convert_record(ph_converter *converter, const ph_record *given,
                                        ph_str want, ph_refusal *refusal)
{
    ph_record record = *given;
    ph_json *json = record.document ? &record.document->json : NULL;
    record.parents = &(ph_parent){.json = json, .start = json ? json->text.data : NULL};
    ph_buf row = {0};
    ph_convert_result result = ph_convert(converter, &record, SIZE_MAX, &row, refusal);
    ck_assert(ph_str_equal(ph_buf_str(&row), want));
    ph_buf_done(&row);
    return result;
}

START_TEST(each_envelope_is_read_for_its_own_records)
{
    ph_converter *converter = compile(&(conversion){
        "a UInt8, v UInt8",
        .settings = "{recordsAt: /r, unknownFields: deadLetter, columns: {v: 'message:/m/v'}}"});
    ph_document *document = ph_document_new();
    ph_record record = {&delivered, document, .offset = 5, .parent_count = 1};
    ph_refusal refusal;
    ph_document_load(document, PH_STR("{\"r\":{\"a\":1},\"m\":{\"v\":2}}"));
    convert_record(converter, &record, PH_STR("\1\2"), &refusal);
    ph_document_load(document, PH_STR("{\"r\":{\"a\":1},\"m\": {\"v\":-3}}"));
    convert_record(converter, &record, PH_STR(""), &refusal);
    ck_assert_str_eq(refusal.path, "message:$.m.v");
    ph_document_load(document, PH_STR("{\"r\":{\"a\":1}}"));
    convert_record(converter, &record, PH_STR(""), &refusal);
    ck_assert_msg(strstr(refusal.message, "message:$.m.v is missing"), "%s", refusal.message);

    /* A record that is its own parent has no unknown field in what is read from that. */
    record.offset = record.parent_count = 0;
    ph_document_load(document, PH_STR("{\"r\":null,\"a\":4,\"m\":{\"v\":5}}"));
    convert_record(converter, &record, PH_STR("\4\5"), &refusal);
    ph_document_free(document);
    ph_converter_free(converter);
}
END_TEST

START_TEST(a_record_that_is_not_parsed_has_only_its_bytes)
{
    ph_converter *converter = compile(&(conversion){
        "line String, a Nullable(UInt8), doc JSON",
        .settings = "{payloadFormat: raw, unknownFields: deadLetter, "
                    "columns: {line: record, doc: {from: record, onError: missing}}}"});
    ph_refusal refusal;
    ph_record record = {&delivered, .bytes = PH_STR("{\"a\":1}")};
    convert_record(converter, &record, PH_STR("\7{\"a\":1}\1\7{\"a\":1}"), &refusal);
    record.bytes = PH_STR("\xff");
    convert_record(converter, &record, PH_STR("\1\xff\1\2{}"), &refusal);
    ck_assert_uint_eq(ph_converter_notes(converter)->dropped_count, 1);
    ph_converter_free(converter);
}
END_TEST

START_TEST(every_failing_column_can_be_found)
{
    ph_converter *converter = compile(
        &(conversion){"x UInt8, ok UInt8, v Nullable(UInt8), " NESTED ", z UInt8",
                      .settings = "{unknownFields: deadLetter, columns: {v: {onError: missing}}}"});
    ph_document *document = ph_document_new();
    ph_record record;
    ph_str json = PH_STR("{\"x\":-1,\"ok\":1,\"v\":-1,\"n\":[{\"a\":1,\"b\":-1},{}],\"more\":1}");
    ck_assert(ph_record_load(&record, document, &delivered, json, &(ph_refusal){0}));
    static const char *const want[] = {"x", "n.a", "n.b", "z", ""};
    const ph_refusal *failures;
    ck_assert_uint_eq(ph_converter_find_failures(converter, &record, SIZE_MAX, &failures),
                      PH_COUNT(want));
    for (size_t i = 0; i < PH_COUNT(want); i++)
        ck_assert_str_eq(failures[i].column, want[i]);
    check_with(converter,
               &(conversion){"", "{'x':1,'ok':2,'v':3,'z':4}", .want = "01 02 0003 00 00 04"},
               &(ph_refusal){0});
    ph_document_free(document);
    ph_converter_free(converter);
}
END_TEST

TEST_CASE(source_tests)
{
    TCase *tests = tcase_create("sources");
    tcase_add_loop_test(tests, the_right_value_fills_the_column, 0, PH_COUNT(conversions));
    tcase_add_loop_test(tests, a_source_that_cannot_work_is_refused_at_once, 0, PH_COUNT(unusable));
    tcase_add_loop_test(tests, the_layout_shows_sources_and_keys, 0, PH_COUNT(descriptions));
    tcase_add_test(tests, each_envelope_is_read_for_its_own_records);
    tcase_add_test(tests, a_record_that_is_not_parsed_has_only_its_bytes);
    tcase_add_test(tests, every_failing_column_can_be_found);
    return tests;
}
