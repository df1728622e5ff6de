/* How sources are spelt, and what they stand for in a record. */
#include "suites.h"

#include <stdlib.h>

static const char *const spellings[] = {
    "/a", "/", "/a~0~1/0", "record", "message:/a", "attribute:a b", "unknownFields", "none",
};

START_TEST(a_source_is_spelt_as_it_was_parsed)
{
    ph_source source;
    ck_assert(ph_source_parse(spellings[_i], &source));
    char *spelling = ph_source_spelling(&source);
    ck_assert_str_eq(spelling, spellings[_i]);
    free(spelling);
    free(source.text);
}

static const char *const misspellings[] = {
    "", "a", "/a~", "/~2", "records", "message:", "message:a", "attribute:", "attribute: a",
};

START_TEST(other_text_is_no_source)
{
    ph_source source;
    ck_assert(!ph_source_parse(misspellings[_i], &source));
}

static const ph_bound_source *add(ph_resolver *resolver, const char *spelling)
{
    ph_source source;
    ck_assert(ph_source_parse(spelling, &source));
    const ph_bound_source *bound = ph_resolver_add(resolver, &source);
    free(source.text);
    return bound;
}

static void read_next(ph_resolver *resolver, ph_record *record)
{
    size_t target;
    ck_assert_int_eq(ph_reader_next(reader, record, &target, &refusal), PH_READ_ROUTED);
    ck_assert(ph_resolver_read(resolver, record, &refusal));
}

#define INNER "recordsAt: [/r, '']"
#define NESTED "splitMessages: true\nrecordsAt: /g/*/r"
#define RAW "payloadFormat: raw"

static const struct {
    const char *settings;
    const char *payload;
    const char *source;
    ph_resolved_kind kind;
    const char *text;
} examples[] = {
    {"", "{\"a\":{\"b\":[1,2]}}", "/a/b/1", PH_RESOLVED_JSON, "2"},
    {"", "[1,{\"a\":2}]", "/1/a", PH_RESOLVED_JSON, "2"},
    {"", "{\"a\":null}", "/a", PH_RESOLVED_NULL, ""},
    {"", "{\"a\":null}", "/a/b", PH_RESOLVED_MISSING, ""},
    {"", " { \"a\": 1 } ", "record", PH_RESOLVED_JSON, "{\"a\":1}"},
    {"", "{}", "attribute:env", PH_RESOLVED_TEXT, "prod"},
    {"", "{}", "attribute:other", PH_RESOLVED_MISSING, ""},
    {"", "{}", "none", PH_RESOLVED_MISSING, ""},
    {INNER, "{\"k\":1,\"r\":{\"k\":2}}", "/k", PH_RESOLVED_JSON, "2"},
    {INNER, "{\"k\":1,\"r\":{\"k\":2}}", "message:/k", PH_RESOLVED_JSON, "1"},
    {INNER, "{\"k\":1}", "message:/k", PH_RESOLVED_JSON, "1"},
    {"", "{\"a\":\"{\\\"b\\\":[1,\\\"[2]\\\"]}\"}", "/a/b/1/0", PH_RESOLVED_JSON, "2"},
    {"", "{\"a\":\"{\\\"b\\\":1\"}", "/a/b", PH_RESOLVED_MISSING, ""},
    {"", "{\"a\":\"b\"}", "/a/b", PH_RESOLVED_MISSING, ""},
    {INNER, "{\"k\":1,\"r\":\"{\\\"k\\\":2}\"}", "message:/k", PH_RESOLVED_JSON, "1"},
    {INNER, "{\"k\":1,\"r\":\"{\\\"k\\\":2}\"}", "message:/r/k", PH_RESOLVED_JSON, "2"},
    {NESTED, "{\"g\":[{\"k\":1},{\"k\":2,\"r\":[{}]}]}", "message:/g/*/k", PH_RESOLVED_JSON, "2"},
    {NESTED, "{\"g\":[{\"k\":1},{\"k\":2,\"r\":[{}]}]}", "message:/g/0/k", PH_RESOLVED_JSON, "1"},
    {NESTED, "{\"g\":[{\"r\":[{\"k\":3}]}]}", "message:/g/*/r/*/k", PH_RESOLVED_JSON, "3"},
    {NESTED, "{\"h\":[{\"k\":1}],\"g\":[{\"r\":[{}]}]}", "message:/h/*/k", PH_RESOLVED_MISSING, ""},
    {NESTED, "{\"h\":{\"*\":4},\"g\":[{\"r\":[{}]}]}", "message:/h/*", PH_RESOLVED_JSON, "4"},
    {NESTED, "{\"g\":[{\"r\":[{\"a\":[1]}]}]}", "/a/*", PH_RESOLVED_MISSING, ""},
    {RAW, "{\"a\": 1}", "record", PH_RESOLVED_TEXT, "{\"a\": 1}"},
    {RAW, "{\"a\": 1}", "/a", PH_RESOLVED_MISSING, ""},
};

START_TEST(a_source_stands_for_its_value)
{
    configure(examples[_i].settings);
    set_attribute("env", "prod");
    ph_resolver *resolver = ph_resolver_new();
    const ph_bound_source *bound = add(resolver, examples[_i].source);
    ck_assert_ptr_eq(add(resolver, examples[_i].source), bound);
    ck_assert_int_eq(open_payload(ph_str_of(examples[_i].payload), 1), PH_READER_OPEN);
    ph_record record;
    read_next(resolver, &record);
    ph_resolved found = ph_resolve(bound, &record);
    ck_assert_int_eq(found.kind, examples[_i].kind);
    if (found.kind == PH_RESOLVED_JSON)
        ck_assert(ph_str_is(ph_json_text(found.in, found.json), examples[_i].text));
    if (found.kind == PH_RESOLVED_TEXT)
        ck_assert(ph_str_is(found.text, examples[_i].text));
    ph_resolver_free(resolver);
}

START_TEST(a_pointer_stays_exact_where_a_name_matches_loosely)
{
    configure("");
    ph_resolver *resolver = ph_resolver_new();
    const ph_bound_source *bound = add(resolver, "/user/id");
    ph_json_field *name = ph_fields_add(ph_resolver_record_fields(resolver), PH_STR("user"));
    ph_field_match_loosely(name);
    ck_assert_int_eq(open_payload(PH_STR("{\"User\":{\"id\":1}}"), 1), PH_READER_OPEN);
    ph_record record;
    read_next(resolver, &record);
    ck_assert_int_eq(name->value.kind, PH_JSON_OBJECT);
    ck_assert_int_eq(ph_resolve(bound, &record).kind, PH_RESOLVED_MISSING);
    ph_resolver_free(resolver);
}

START_TEST(a_parent_is_read_once_for_its_records)
{
    configure("splitMessages: true\nrecordsAt: /r");
    ph_resolver *resolver = ph_resolver_new();
    add(resolver, "message:/k");
    ck_assert_int_eq(open_payload(PH_STR("{\"r\":[1,2]} {\"r\":[3]}"), 1), PH_READER_OPEN);
    static const uint64_t readings[] = {1, 1, 2};
    for (size_t i = 0; i < PH_COUNT(readings); i++) {
        ph_record record;
        read_next(resolver, &record);
        ck_assert_uint_eq(record.parent_count, 1);
        ck_assert_uint_eq(ph_resolver_parent_fields(resolver)->read_count, readings[i]);
    }
    ph_resolver_free(resolver);
}

TCase *source_cases(void)
{
    TCase *cases = new_cases("sources");
    tcase_add_loop_test(cases, a_source_is_spelt_as_it_was_parsed, 0, PH_COUNT(spellings));
    tcase_add_loop_test(cases, other_text_is_no_source, 0, PH_COUNT(misspellings));
    tcase_add_loop_test(cases, a_source_stands_for_its_value, 0, PH_COUNT(examples));
    tcase_add_test(cases, a_pointer_stays_exact_where_a_name_matches_loosely);
    tcase_add_test(cases, a_parent_is_read_once_for_its_records);
    return cases;
}
