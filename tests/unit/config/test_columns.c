/* `columns`, and the other settings of a mapping. */
#include "loading.h"

#include <stdlib.h>

static const ph_column_settings *column(size_t index)
{
    ck_assert_uint_eq(config.target_count, 1);
    ck_assert_uint_lt(index, config.targets[0].mapping.column_count);
    return &config.targets[0].mapping.columns[index];
}

START_TEST(without_routes_there_is_one_target)
{
    allow("columns: {a: /b}\nroutes: []");
    ck_assert(config.route_count == 0 && !column(0)->inherited);
    const ph_target *target = config.targets;
    ck_assert(!target->database && !target->table && !target->mapping.time_zone);
    ck_assert(target->mapping.missing_field == PH_MISSING_COLUMN_DEFAULT);

    flag("timeZone", "Server");
    allow("clickHouseDatabase: d\nclickHouseTable: t\nwindowSeconds: 5\nfieldNames: loose\n"
          "emptyString: missing\nunknownFields: ignore\nepochUnit: ns\ntimeZone: UTC");
    target = config.targets;
    ck_assert_str_eq(target->database, "d");
    ck_assert_str_eq(target->table, "t");
    ck_assert_str_eq(target->mapping.time_zone, "server");
    ck_assert(target->window_seconds == 5 && target->mapping.epoch_unit == PH_EPOCH_NS);
    ck_assert(target->mapping.field_names == PH_FIELD_NAMES_LOOSE);
    ck_assert(target->mapping.empty_string == PH_EMPTY_STRING_MISSING);
    ck_assert(target->mapping.unknown_fields == PH_UNKNOWN_FIELDS_IGNORE);
}

START_TEST(every_source_is_read)
{
    allow("recordsAt: /r\ncolumns:\n  a: [/a~1b, message:/m, attribute:x y, none, record]\n"
          "  b: {from: unknownFields}");
    const ph_source expected[] = {
        {PH_SOURCE_POINTER, (char[]){"/a~1b"}}, {PH_SOURCE_MESSAGE_POINTER, (char[]){"/m"}},
        {PH_SOURCE_ATTRIBUTE, (char[]){"x y"}}, {PH_SOURCE_NONE, (char[]){""}},
        {PH_SOURCE_RECORD, (char[]){""}},
    };
    ck_assert_uint_eq(column(0)->source_count, PH_COUNT(expected));
    for (size_t i = 0; i < PH_COUNT(expected); i++) {
        ck_assert_int_eq(column(0)->sources[i].kind, expected[i].kind);
        ck_assert_str_eq(column(0)->sources[i].text, expected[i].text);
    }
    ck_assert(column(1)->sources[0].kind == PH_SOURCE_UNKNOWN_FIELDS);

    allow("columns: {a: 'message:/m'}\nrecordsAt: ''");
    ck_assert(column(0)->sources[0].kind == PH_SOURCE_POINTER);
}

START_TEST(every_key_is_read)
{
    allow(
        "columns:\n  a: {as: base64Decimal, scale: 0, onError: missing}\n"
        "  b: {timeFormat: '%d.%m.%Y', timeZone: Asia/Tokyo, epochUnit: auto, emptyString: value}");
    const ph_column_settings *a = column(0);
    ck_assert(a->as == PH_AS_BASE64_DECIMAL && a->has_scale && a->scale == 0);
    ck_assert(a->on_error == PH_ON_ERROR_MISSING && a->source_count == 0 && !a->value);
    ck_assert(!a->has_epoch_unit && !a->has_empty_string && !a->time_zone);
    const ph_column_settings *b = column(1);
    ck_assert_str_eq(b->time_formats[0], "%d.%m.%Y");
    ck_assert_str_eq(b->time_zone, "Asia/Tokyo");
    ck_assert(b->has_epoch_unit && b->has_empty_string && !b->has_scale && b->as == PH_AS_IS);
}

START_TEST(a_time_format_may_be_a_list)
{
    allow("columns: {a: {timeFormat: [Auto, '%d.%m.%Y ']}}\nroutes:\n"
          "- {when: {/n: 1}, table: t, columns: {b: {timeFormat: '%F'}}}\n"
          "- {when: {/n: 2}, table: t, columns: {b: {timeFormat: ['%F']}}}\n"
          "- {when: {/n: 3}, table: t, columns: {b: {timeFormat: ['%F', auto]}}}");
    char **formats = config.targets[0].mapping.columns[1].time_formats;
    ck_assert_str_eq(formats[0], PH_USUAL_FORMS);
    ck_assert_str_eq(formats[1], "%d.%m.%Y ");
    ck_assert_ptr_null(formats[2]);
    ck_assert(config.routes[1].target == 0 && config.routes[2].target == 1);
}

static const char *const constants[][2] = {
    {"007", "007"}, {"''", ""},         {"' a '", " a "},        {"1.50", "1.50"},
    {"no", "no"},   {"'null'", "null"}, {"${REGION}-1", "eu-1"}, {"'[1, 2]'", "[1, 2]"},
};

START_TEST(a_constant_is_text_as_written)
{
    setenv("REGION", "eu", 1);
    char *text = ph_format("columns:\n  a:\n    value: %s", constants[_i][0]);
    allow(text);
    ck_assert_pstr_eq(column(0)->value, constants[_i][1]);
    free(text);
}

START_TEST(an_empty_source_is_unset_with_a_warning)
{
    expect_warning("columns:\n  a: ''", "f:2: columns.a", "`record`");
    ck_assert_uint_eq(config.mapping.column_count, 0);
    expect_warning("columns:\n  a:\n    from:\n    as: json", "f:3: columns.a.from", "`record`");
}

START_TEST(aliases_and_merges_are_resolved)
{
    allow("columns:\n  a: &t {from: &p /x, epochUnit: us}\n  b: *t\n  c: *p\n"
          "  d: {epochUnit: ms, <<: [*t, {from: /y, onError: missing}]}\n  <<: /z");
    for (size_t i = 0; i < 4; i++)
        ck_assert_str_eq(column(i)->sources[0].text, "/x");
    ck_assert(column(1)->epoch_unit == PH_EPOCH_US && column(3)->epoch_unit == PH_EPOCH_MS);
    ck_assert(column(3)->on_error == PH_ON_ERROR_MISSING);
    ck_assert_str_eq(column(4)->name, "<<");
}

static const char *const wrong_columns[][2] = {
    {"{form: /a}", "f:2: columns.a.form: unknown key; did you mean from?"},
    {"{time_zone: UTC}", "did you mean timeZone?"},
    {"{xyzzy: 1}", "unknown key; the keys here are from, value, as,"},
    {"{fieldNames: loose}", "is a setting of the top level only"},
    {"{as: json, as: base64}", "columns.a.as: is repeated"},
    {"{as: octal}", "not one of json, base64, base64Decimal, duration"},
    {"{value: 1, from: /a}", "columns.a.value: `from` is set too"},
    {"{value: null}", "columns.a.value: is null"},
    {"\n    value: #fff", "f:3: columns.a.value: a value that begins with # needs"},
    {"{value: [1]}", "needs 'single quotes'"},
    {"{scale: 2}", "has no effect without `as: base64Decimal`"},
    {"{as: base64Decimal, scale: 77}", "from 0 to 76"},
    {"{as: duration, timeFormat: '%H'}", "keep only one"},
    {"{timeFormat: yyyy-MM-dd}", "is not a strptime pattern"},
    {"\n    timeFormat:\n    - auto\n    - iso\n    - '%F'",
     "f:5: columns.a.timeFormat: \"iso\" is not"},
    {"\n    timeFormat:\n    - '%F'\n    - '%Y %Q'",
     "f:5: columns.a.timeFormat: the pattern has the unknown directive %Q"},
    {"\n    timeFormat:\n    - auto\n    -", "f:5: columns.a.timeFormat: has an item that is null"},
    {"\n    timeFormat:\n    - auto\n    - ''",
     "f:5: columns.a.timeFormat: has an item that is empty"},
    {"{timeFormat: [auto, ['%F']]}", "takes one value"},
    {"{timeFormat: []}", "f:2: columns.a.timeFormat: is an empty list"},
    {"{timeFormat: [auto, %F]}", "'single quotes'"},
    {"{timeZone: +02:00}", "is not the name of a zone"},
    {"[]", "is an empty list"},
    {"\n  - /a\n  - b", "f:4: columns.a: \"b\" is not a JSON Pointer"},
    {"[/a, '']", "\"\" is not a JSON Pointer"},
    {"[record, /a]", "no source can follow"},
    {"message:a", "is not a JSON Pointer"},
    {"*nowhere", "needs 'single quotes'"},
    {"&self {from: *self}", "needs 'single quotes'"},
    {"/a\npayloadFormat: raw", "f:2: columns.a: a record has no fields under payloadFormat: raw"},
};

START_TEST(a_wrong_column_is_explained)
{
    char *text = ph_format("columns:\n  a: %s", wrong_columns[_i][0]);
    refuse(text, wrong_columns[_i][1]);
    free(text);
}

TCase *column_cases(void)
{
    TCase *cases = tcase_create("columns");
    tcase_add_checked_fixture(cases, NULL, reset);
    tcase_add_test(cases, without_routes_there_is_one_target);
    tcase_add_test(cases, every_source_is_read);
    tcase_add_test(cases, every_key_is_read);
    tcase_add_test(cases, a_time_format_may_be_a_list);
    tcase_add_loop_test(cases, a_constant_is_text_as_written, 0, PH_COUNT(constants));
    tcase_add_test(cases, an_empty_source_is_unset_with_a_warning);
    tcase_add_test(cases, aliases_and_merges_are_resolved);
    tcase_add_loop_test(cases, a_wrong_column_is_explained, 0, PH_COUNT(wrong_columns));
    return cases;
}
