/* Fields without a column: which they are, what is said of them, and when the schema is in doubt.
 */
#include "conversion.h"
#include "pubhouse/infer/warnings.h"
#include "pubhouse/json/builder.h"
#include "pubhouse/records/splitter.h"

#include <stdio.h>

static ph_buf logged;
static ph_warnings *warnings;

static void keep_line(ph_log_level level, ph_str line)
{
    ck_assert(level == PH_LOG_WARN);
    ph_buf_add_str(&logged, line);
}

static void begin(void)
{
    ph_log_divert(keep_line);
    warnings = ph_warnings_new("d", "t", &(ph_payload_settings){0});
}

static void end(void)
{
    ph_buf_done(&logged);
    ph_warnings_free(warnings);
}

static ph_converter *compile_watched(const conversion *given)
{
    ph_converter *converter = compile(given);
    ph_schema schema = {0};
    ck_assert(ph_schema_parse(&schema, given->structure, &(ph_error){0}));
    ph_warnings_watch(warnings, converter, &schema, 0);
    ph_schema_done(&schema);
    return converter;
}

static size_t count_logged(const char *text)
{
    size_t count = 0;
    for (const char *at = ph_buf_text(&logged); (at = strstr(at, text)); at++)
        count++;
    return count;
}

/* `json` has ' for ". */
static void feed_quietly(ph_converter *converter, const char *json, ph_refusal *refusal)
{
    ph_buf text = {0};
    ph_buf row = {0};
    for (; *json; json++)
        ph_buf_add_byte(&text, *json == '\'' ? '"' : (uint8_t)*json);
    *refusal = (ph_refusal){0};
    convert_bytes(converter, ph_buf_str(&text), &row, refusal);
    ph_buf_done(&text);
    ph_buf_done(&row);
}

static const ph_row_notes *feed(ph_converter *converter, const char *json, ph_refusal *refusal)
{
    feed_quietly(converter, json, refusal);
    if (ph_warnings_take_news(warnings))
        ph_warnings_log(warnings, converter, false);
    return ph_converter_notes(converter);
}

typedef enum {
    ALL_TAKEN,
    LEAVES_OUT, /* a value, though no field is unknown */
    HAS_UNKNOWN,
} outcome;

#define ROUTED "{clickHouseTable: t, routes: [{when: {/type: x}, drop: true}]}"

static const struct {
    const char *structure;
    const char *json;
    outcome want;
    const char *settings;
} records[] = {
    {"a UInt8", "{'a': 1}", ALL_TAKEN, NULL},
    {"a UInt8", "{'a': 1, 'b': null}", HAS_UNKNOWN, NULL},
    {"a UInt8", "{'A': 1}", ALL_TAKEN, "fieldNames: loose"},
    {"a UInt8", "{'A': 1, 'a': 2}", HAS_UNKNOWN, "fieldNames: loose"},
    {"a UInt8", "{'a': 1, 'b': 2}", ALL_TAKEN, "unknownFields: ignore"},
    {"a UInt8", "{'u': {'id': 1}}", ALL_TAKEN, "columns: {a: /u/id}"},
    {"a UInt8", "{'u': {'id': 1, 'x': 2}}", LEAVES_OUT, "columns: {a: /u/id}"},
    {"a UInt8", "{'u': {'id': 1}, 'a': 2}", HAS_UNKNOWN, "columns: {a: /u/id}"},
    {"a UInt8", "{'a': 1, 'type': 'y'}", LEAVES_OUT, ROUTED},
    {"a UInt8, _raw_message String", "{'a': 1, 'b': 2}", LEAVES_OUT, NULL},
    {"a String", "{'b': 2}", LEAVES_OUT, "columns: {a: [/x, record]}"},
    {"a String", "{'x': 1, 'b': 2}", HAS_UNKNOWN, "columns: {a: [/x, record]}"},
    {"a String", "{'b': 2}", HAS_UNKNOWN, "columns: {a: unknownFields}"},
    {"a Nullable(UInt8)", "{'a': -1}", LEAVES_OUT, "columns: {a: {onError: missing}}"},
    {"`a.b` UInt8", "{'a': {'b': 1}}", ALL_TAKEN, NULL},
    {"`a.b` UInt8", "{'a': {'b': 1, 'c': 2}}", HAS_UNKNOWN, NULL},
    {"`a.b` UInt8", "{'a': null}", ALL_TAKEN, NULL},
    {"`a.b` UInt8", "{'a': [{'b': 1}]}", HAS_UNKNOWN, NULL},
    {"n Nested(a UInt8)", "{'n': [{'a': 1}]}", ALL_TAKEN, NULL},
    {"n Nested(a UInt8)", "{'n': [{'a': 1, 'b': 2}, {'a': 1}]}", HAS_UNKNOWN, NULL},
    {"n Nested(a UInt8)", "{'n': 'x'}", HAS_UNKNOWN, NULL},
};

START_TEST(a_field_is_unknown_if_nothing_reads_it)
{
    ph_converter *converter = compile_watched(
        &(conversion){records[_i].structure, .settings = records[_i].settings, TYPE_DEFAULT});
    ph_refusal refusal;
    for (int round = 0; round < 2; round++) { /* the second time, it knows the names */
        const ph_row_notes *notes = feed(converter, records[_i].json, &refusal);
        ck_assert_str_eq(refusal.message, "");
        ck_assert(notes->has_unknown_fields == (records[_i].want == HAS_UNKNOWN));
        ck_assert(notes->leaves_out_values == (records[_i].want != ALL_TAKEN));
    }
    ck_assert_uint_eq(count_logged("\"unknown field\""), records[_i].want == HAS_UNKNOWN);
    const ph_row_notes *notes = feed(converter, "{}", &refusal);
    ck_assert(!notes->has_unknown_fields && !notes->leaves_out_values);
    ph_converter_free(converter);
}
END_TEST

static const struct {
    const char *structure;
    const char *json;
    const char *path; /* of the one unknown field; NULL if there is none */
    const char *settings;
    const char *fix;
} members[] = {
    {"p Tuple(a UInt8)", "{'p': {'a': 1}}", NULL, NULL, NULL},
    {"p Tuple(a UInt8)", "{'p': {'a': 1, 'b': 2}}", "p.b", NULL,
     "MODIFY COLUMN `p` Tuple(`a` UInt8, `b` Nullable(Int64))"},
    {"p Tuple(a_b UInt8)", "{'p': {'aB': 1}}", "p.aB", NULL, "fieldNames: loose"},
    {"p Tuple(a_b UInt8)", "{'p': {'aB': 1}}", NULL, "fieldNames: loose", NULL},
    {"p Nullable(Tuple(q Tuple(a UInt8)))", "{'p': {'q': {'b': 2}}}", "p.q.b", NULL,
     "Nullable(Tuple(`q` Tuple(`a` UInt8, `b` "},
    {"p Tuple(UInt8, Tuple(a UInt8))", "{'p': [1, {'b': 2}]}", "p.b", NULL, "Tuple(UInt8, Tuple("},
    {"p Array(Tuple(a UInt8))", "{'p': [{'a': 1}, {'b': 2}, {'b': 3}]}", "p.b", NULL, "Array("},
    {"p Map(String, Tuple(a UInt8))", "{'p': {'k': {'b': 2}}}", "p.*.b", NULL, "Map(String, "},
    {"p Tuple(m Map(String, UInt8), j JSON)", "{'p': {'m': {'k': 1}, 'j': {'k': 1}}}", NULL, NULL,
     NULL},
    {"p Variant(Tuple(a UInt8), UInt8)", "{'p': {'a': 1, 'b': 2}}", "p.b", NULL, "add the field"},
    {"p Variant(Tuple(a UInt8), String)", "{'p': {'a': 300, 'b': 2}}", NULL, NULL, NULL},
    {"p JSON(q.r Tuple(a UInt8))", "{'p': {'x': 1, 'q': {'y': 1, 'r': {'a': 1, 'b': 2}}}}",
     "p.q.r.b", NULL, "add the field"},
    {"p Tuple(a UInt8)", "{'p': '{\\'a\\': 1, \\'b\\': 2}'}", "p.b", "columns: {p: {as: json}}",
     "MODIFY"},
    {"p Tuple(a UInt8)", "{'x': {'beside': 1, 'y': {'b': 2}}}", "x.y.b", "columns: {p: /x/y}",
     "MODIFY COLUMN `p`"},
    {"p Tuple(a UInt8), b UInt8", "{'p': {'a': 1, 'b': 2}}", NULL, "columns: {b: /p/b}", NULL},
    {"p Tuple(a UInt8), s String", "{'p': {'a': 1, 'b': 2}}", NULL, "columns: {s: /p}", NULL},
    {"p Tuple(a UInt8), q Tuple(b UInt8)", "{'p': {'a': 1, 'b': 2, 'c': 3}}", "p.c",
     "columns: {q: /p}", "MODIFY"},
    {"p Tuple(a UInt8), _raw_message String", "{'p': {'b': 2}}", NULL, NULL, NULL},
    {"p Tuple(a UInt8)", "{'p': {'b': 2}, 'p': {'a': 1}}", NULL, NULL, NULL},
    {"`a.b.c` UInt8", "{'a': {'b': {'c': 1, 'd': 2}}}", "a.b.d", NULL, "ADD COLUMN `a.b.d` Null"},
    {"`a.b.c` UInt8", "{'a': {'b': 1}}", "a.b", NULL, "ADD COLUMN `a.b` Null"},
    {"`a.b` UInt8, a String", "{'a': {'b': 1, 'c': 2}}", NULL, NULL, NULL},
    {"`a.b` UInt8, c UInt8", "{'a': {'b': 1, 'c': {'d': 2, 'e': 3}}}", NULL, "columns: {c: /a/c/d}",
     NULL},
    {"`a_b.c` UInt8, `aB.d` UInt8", "{'AB': {'c': 1, 'd': 2}}", NULL, "fieldNames: loose", NULL},
    {"n Nested(a UInt8)", "{'n': {'a': [1], 'b': [2]}}", "n.b", NULL, "ADD COLUMN `n.b`"},
    {"n Nested(a UInt8)", "{'n': [{'b': 2}]}", "n.b", NULL, "`n.b` Array(Nullable(Int64))"},
    {"n Nested(a UInt8), `n.b` UInt8", "{'n': [{'b': 2}]}", "n.b", NULL, "must be an Array"},
    {"n Nested(p Tuple(a UInt8))", "{'n': [{'p': {'b': 2}}]}", "n.p.b", NULL,
     "MODIFY COLUMN `n.p` Array(Tuple("},
    {"`n.m.a` Array(Array(UInt8))", "{'n': [{'m': [{'a': 1}, {'b': 2}]}]}", "n.m.b", NULL,
     "Array(Array(Nullable(Int64)))"},
};

START_TEST(a_member_is_unknown_where_names_are_matched)
{
    ph_converter *converter = compile_watched(
        &(conversion){members[_i].structure, .settings = members[_i].settings, TYPE_DEFAULT});
    const char *path = members[_i].path;
    ph_refusal refusal;
    for (int round = 0; round < 3; round++) { /* it logs, learns, and then knows the name */
        const ph_row_notes *notes = feed(converter, members[_i].json, &refusal);
        ck_assert_str_eq(refusal.message, "");
        ck_assert(notes->has_unknown_fields == (path != NULL));
        ck_assert(notes->leaves_out_values || !path);
    }
    ck_assert_uint_eq(count_logged("\"unknown field\""), path != NULL);
    if (path) {
        char named[64];
        snprintf(named, sizeof named, " field=%s ", path);
        ck_assert_msg(count_logged(named) && count_logged(members[_i].fix), "%s",
                      ph_buf_text(&logged));
    }
    ck_assert(!feed(converter, "{}", &refusal)->has_unknown_fields);
    ph_converter_free(converter);
}
END_TEST

static const char *const advice[][2] = {
    {"{'id': 1, 'x': 1}", "ALTER TABLE `d`.`t` ADD COLUMN `x` Nullable(Int64)"},
    {"{'id': 1, 'x': 9223372036854775808}", "`x` Nullable(Int128)"},
    {"{'id': 1, 'x': '2026-01-15T12:34:56Z'}", "`x` Nullable(DateTime64(9))"},
    {"{'id': 1, 'x': '2026-01-15T12:34:56.123456789Z'}", "`x` Nullable(DateTime64(9))"},
    {"{'id': 1, 'x': '20260115'}", "`x` Nullable(String)"},
    {"{'id': 1, 'x': [1, null, 2.5]}", "`x` Array(Nullable(Float64))"},
    {"{'id': 1, 'x': {}}", "`x` JSON"},
    {"{'ID': 1}", "fieldNames: loose"},
    {"{'id': 1, 'ID': 1}", "ADD COLUMN `ID`"},
    {"{'id': 1, 'twice': 1}", "is not filled from the field"},
    {"{'id': 1, '': 1}", "the source unknownFields"},
    {"{'data': {'id': 1}}", "fix=\"recordsAt: /data\""},
    {"{'p': {'before': {'id': 1}, 'after': {'id': 2}}}", "fix=\"recordsAt: /p/after\""},
    {"{'batch': [ {'id': 1}]}", "recordsAt: /batch and splitMessages: true"},
    {"{'other': 1}", "no field of a record was used"},
};

START_TEST(a_warning_has_its_fix)
{
    ph_converter *converter =
        compile_watched(&(conversion){"id UInt8, twice UInt8 ALIAS id", TYPE_DEFAULT});
    ph_refusal refusal;
    feed(converter, advice[_i][0], &refusal);
    feed(converter, advice[_i][0], &refusal);
    ck_assert_msg(count_logged(advice[_i][1]) == 1, "%s", ph_buf_text(&logged));
    ph_converter_free(converter);
}
END_TEST

START_TEST(names_are_logged_once_and_then_slowly_whatever_the_converter)
{
    ph_refusal refusal;
    for (int first = 0; first < 120; first += 60) {
        ph_converter *converter = compile_watched(&(conversion){.structure = "id UInt8"});
        for (int i = 0; i < 90 + 2 * first; i++) {
            char json[64];
            snprintf(json, sizeof json, "{'id': 1, 'name%d': 1}", first + i);
            ck_assert(feed(converter, json, &refusal)->has_unknown_fields);
        }
        ph_converter_free(converter);
    }
    ck_assert_uint_eq(count_logged("\"unknown field\""), PH_NAMES_LOGGED_AT_ONCE + 10);
    ck_assert_uint_eq(count_logged("field=name70 "), 1);
    ck_assert_uint_eq(count_logged("further names"), 1);
}
END_TEST

START_TEST(past_the_limit_the_commonest_name_is_logged_when_one_is_due)
{
    ph_converter *converter =
        compile_watched(&(conversion){"p Array(Tuple(a UInt8))", TYPE_DEFAULT});
    ph_refusal refusal;
    for (int i = 0; i < PH_NAMES_LOGGED_AT_ONCE + 9; i++) { /* one short of the burst */
        char json[64];
        snprintf(json, sizeof json, "{'name%d': 1}", i);
        feed(converter, json, &refusal);
    }
    logged.size = 0;
    feed(converter, "{'p': [{'k1': 1, 'real': 1}, {'real': 1, 'k2': 1}]}", &refusal);
    ck_assert(feed(converter, "{'p': [{'k3': 1}]}", &refusal)->has_unknown_fields);
    ck_assert_uint_eq(count_logged("\"unknown field\""), 1);
    ck_assert_uint_eq(count_logged("field=p.real "), 1);
    ph_converter_free(converter);
}
END_TEST

START_TEST(a_name_that_was_unknown_can_still_match_loosely)
{
    ph_converter *converter =
        compile_watched(&(conversion){"a UInt8", .settings = "fieldNames: loose"});
    ph_refusal refusal;
    ck_assert(feed(converter, "{'a': 1, 'A': 2}", &refusal)->has_unknown_fields);
    ck_assert(!feed(converter, "{'A': 2}", &refusal)->has_unknown_fields);
    ck_assert_str_eq(refusal.message, "");
    ph_converter_free(converter);
}
END_TEST

START_TEST(a_dead_letter_names_the_fields)
{
    ph_converter *converter = compile_watched(
        &(conversion){"a_b Nullable(UInt8)", .settings = "unknownFields: deadLetter"});
    ph_refusal refusal;
    feed(converter, "{'x\\n': 1, 'aB': 2}", &refusal);
    ck_assert_str_eq(refusal.message,
                     "the record has unknown fields: \"x\\n\", \"aB\" (the column is spelled "
                     "\"a_b\"); no column takes them, and unknownFields is deadLetter");
    ck_assert_str_eq(refusal.column, "");
    ck_assert_uint_eq(count_logged("\"unknown field\""), 0);
    ph_converter_free(converter);
}
END_TEST

START_TEST(a_decoded_record_has_unknown_fields_too)
{
    ph_converter *converter = compile_watched(
        &(conversion){"user_id UInt8, rest String",
                      .settings = "{fieldNames: loose, columns: {rest: unknownFields}}"});
    ph_document *document = ph_document_new();
    ph_builder builder = ph_build_start(document, PH_KIB);
    ph_build_begin_object(&builder);
    ph_build_key(&builder, PH_STR("userId"));
    ph_build_uint(&builder, 7);
    ph_build_key(&builder, PH_STR("day"));
    ph_build_date(&builder, 1);
    ph_build_unknown_name(&builder, 9);
    ph_build_bytes(&builder, PH_STR("\"}"));
    ph_build_end_object(&builder);
    ck_assert(ph_build_finish(&builder, &(ph_error){0}));

    ph_record record;
    ph_refusal refusal;
    ph_buf row = {0};
    ck_assert(ph_record_of_document(&record, document, &(ph_message){0}, &refusal));
    ck_assert(ph_convert(converter, &record, SIZE_MAX, &row, &refusal) == PH_CONVERTED);
    ck_assert_str_eq(ph_buf_text(&row), "\7\40{\"day\":\"1970-01-02\",\"#9\":\"In0=\"}");
    ph_warnings_log(warnings, converter, false);
    ck_assert(count_logged("`day` Nullable(Date32)") && count_logged("has this field number"));
    ph_buf_done(&row);
    ph_document_free(document);
    ph_converter_free(converter);
}
END_TEST

START_TEST(a_source_that_never_occurs_is_reported)
{
    ph_converter *converter = compile_watched(
        &(conversion){"v UInt8", .settings = "columns: {v: [/typo, /rare, 'attribute:x', /v]}"});
    ph_refusal refusal;
    for (int i = 0; i < 1001; i++) {
        ck_assert_uint_eq(count_logged("source="), i < 1000 ? 0 : 2);
        feed(converter, i == 999 ? "{'rare': 1}" : "{'v': 1}", &refusal);
    }
    ck_assert(count_logged("source=/typo ") && count_logged("source=attribute:x "));
    ph_converter_free(converter);
}
END_TEST

START_TEST(a_survey_has_the_unknown_names_and_the_columns_that_were_filled)
{
    ph_converter *converter = compile_watched(
        &(conversion){"a UInt8, b Nullable(UInt8), c UInt8", .settings = "unknownFields: ignore"});
    ph_converter_begin_survey(converter);
    ph_refusal refusal;
    feed_quietly(converter, "{'a': 1, 'b': null, 'x': 1}", &refusal);
    feed_quietly(converter, "{'a': 1, 'c': 1, 'x': 1, 'y': 1}", &refusal);
    const ph_str *names;
    ck_assert_uint_eq(ph_warnings_unknown_names(converter, &names), 2);
    ck_assert(ph_str_equal(names[0], PH_STR("x")) && ph_str_equal(names[1], PH_STR("y")));
    ck_assert(ph_converter_has_filled(converter, 0) && !ph_converter_has_filled(converter, 1) &&
              ph_converter_has_filled(converter, 2));
    ck_assert_uint_eq(logged.size, 0);
    ph_converter_free(converter);
}
END_TEST

TEST_CASE(unknown_field_tests)
{
    TCase *tests = tcase_create("unknown fields");
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_loop_test(tests, a_field_is_unknown_if_nothing_reads_it, 0, PH_COUNT(records));
    tcase_add_loop_test(tests, a_member_is_unknown_where_names_are_matched, 0, PH_COUNT(members));
    tcase_add_test(tests, past_the_limit_the_commonest_name_is_logged_when_one_is_due);
    tcase_add_loop_test(tests, a_warning_has_its_fix, 0, PH_COUNT(advice));
    tcase_add_test(tests, names_are_logged_once_and_then_slowly_whatever_the_converter);
    tcase_add_test(tests, a_name_that_was_unknown_can_still_match_loosely);
    tcase_add_test(tests, a_dead_letter_names_the_fields);
    tcase_add_test(tests, a_decoded_record_has_unknown_fields_too);
    tcase_add_test(tests, a_source_that_never_occurs_is_reported);
    tcase_add_test(tests, a_survey_has_the_unknown_names_and_the_columns_that_were_filled);
    return tests;
}
