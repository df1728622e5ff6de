/* The settings of payloads, and `routes`. */
#include "loading.h"

#include <stdlib.h>

#define SERVER                                                                                     \
    "clickHouseUrl: http://db:8123\nclickHouseDatabase: d\nclickHouseUsername: u\n"                \
    "clickHousePassword:\n"

START_TEST(payload_settings_are_read)
{
    allow("");
    ck_assert(config.payload.format == PH_FORMAT_JSON &&
              config.payload.compression == PH_CODEC_AUTO);
    ck_assert(config.payload.encoding == PH_PAYLOAD_ENCODING_UNSET && !config.payload.split);

    allow("payloadFormat: protobuf\npayloadCompression: snappy\nsplitMessages: yes\n"
          "recordsAt: [/batch, '']\nemptyMessage: drop\nschemaFile: /dev/null\n"
          "protobufMessage: a.B\npayloadEncoding: delimited");
    const ph_payload_settings *payload = &config.payload;
    ck_assert(payload->format == PH_FORMAT_PROTOBUF && payload->compression == PH_CODEC_SNAPPY);
    ck_assert(payload->split && payload->empty_message == PH_EMPTY_MESSAGE_DROP);
    ck_assert(payload->encoding == PH_PAYLOAD_ENCODING_DELIMITED);
    ck_assert_str_eq(payload->schema_file, "/dev/null");
    ck_assert_str_eq(payload->protobuf_message, "a.B");
    ck_assert_uint_eq(payload->records_at_count, 2);
    ck_assert_str_eq(payload->records_at[0], "/batch");
    ck_assert_str_eq(payload->records_at[1], "");
}

START_TEST(records_at_is_a_flag_too_and_may_be_empty)
{
    static const char *const unset[] = {"recordsAt:", "recordsAt: ''", "recordsAt: ['']",
                                        "recordsAt: []"};
    for (size_t i = 0; i < PH_COUNT(unset); i++) {
        allow(unset[i]);
        ck_assert_uint_eq(config.payload.records_at_count, 0);
    }
    flag("recordsAt", "/c");
    allow("recordsAt: [/a, /b]");
    ck_assert_uint_eq(config.payload.records_at_count, 1);
    ck_assert_str_eq(config.payload.records_at[0], "/c");
    flag("routes", "[]");
    refuse("", "--routes: is a list, so it can be set in the file only");
}

START_TEST(a_route_inherits_what_it_does_not_set)
{
    allow("routes:\n- when: {/type: ping}\n  drop: true\n"
          "- when: {/type: a, attribute:env: prod}\n  table: t\n  database: e\n  batchRowCount: 7\n"
          "  missingField: strict\n  columns: {x: /own}\n"
          "clickHouseDatabase: d\nclickHouseTable: rest\nwindowSeconds: 5\nfieldNames: loose\n"
          "timeZone: utc\ncolumns: {x: /x, y: /y}\nclickHouseDeadLetterTable: t");
    ck_assert(config.route_count == 3 && config.target_count == 2);
    ck_assert(config.routes[0].drop && config.routes[1].target == 0);
    ck_assert(config.routes[1].conditions[1].source.kind == PH_SOURCE_ATTRIBUTE);
    ck_assert(config.routes[2].condition_count == 0 && config.routes[2].target == 1);

    const ph_target *own = &config.targets[0];
    ck_assert_str_eq(own->database, "e");
    ck_assert_str_eq(own->mapping.time_zone, "UTC");
    ck_assert(own->window_seconds == 5 && own->batch_row_count == 7);
    ck_assert(own->mapping.missing_field == PH_MISSING_STRICT);
    ck_assert(own->mapping.field_names == PH_FIELD_NAMES_LOOSE);
    ck_assert_uint_eq(own->mapping.column_count, 2);
    ck_assert_str_eq(own->mapping.columns[0].sources[0].text, "/own");
    ck_assert(!own->mapping.columns[0].inherited && own->mapping.columns[1].inherited);

    const ph_target *rest = &config.targets[1];
    ck_assert_str_eq(rest->table, "rest");
    ck_assert(rest->batch_row_count == 0 && rest->mapping.columns[0].inherited);
}

START_TEST(routes_with_equal_settings_share_a_target)
{
    allow("clickHouseTable: rest\ncolumns: {z: /z}\nroutes:\n"
          "- {when: {/n: 0}, table: rest, fieldNames: exact}\n"
          "- &one {when: {/n: 1}, table: t, columns: {a: /a, b: /b}}\n"
          "- {when: {/n: 2}, table: t, columns: {b: {from: /b}, a: /a}}\n"
          "- {when: {/n: 3}, table: t, columns: {a: /a, b: /c}}\n"
          "- {<<: *one, when: {/n: 4}}\n");
    static const size_t targets[] = {2, 0, 0, 1, 0, 2};
    ck_assert(config.route_count == PH_COUNT(targets) && config.target_count == 3);
    for (size_t i = 0; i < PH_COUNT(targets); i++)
        ck_assert_uint_eq(config.routes[i].target, targets[i]);
}

static const char *const condition_values[][2] = {
    {"1", "<1>"},
    {"007", "<007>"},
    {"true", "<true>"},
    {"False", "<False><false>"},
    {"'True'", "<True>"},
    {"no", "<no>"},
    {"null", "null"},
    {"~", "null"},
    {"", "null"},
    {"'null'", "<null>"},
    {"''", "<>"},
    {"${STAGE}", "<prod>"},
    {"[a, ~, a, ' b']", "<a>< b>null"},
};

START_TEST(a_condition_holds_text_or_null)
{
    setenv("STAGE", "prod", 1);
    char *text = ph_format("routes:\n- table: t\n  when:\n    /a: %s", condition_values[_i][0]);
    allow(text);
    const ph_condition *condition = config.routes[0].conditions;
    ph_buf found = {0};
    for (size_t i = 0; i < condition->value_count; i++)
        ph_buf_printf(&found, "<%s>", condition->values[i]);
    ph_buf_printf(&found, "%s", condition->matches_null ? "null" : "");
    ck_assert_str_eq(ph_buf_text(&found), condition_values[_i][1]);
    ph_buf_done(&found);
    free(text);
}

START_TEST(with_routes_the_table_may_be_left_out)
{
    source.needs = PH_NEEDS_TABLE;
    allow(SERVER "routes: [{when: {/a: 1}, table: t}]");
    ck_assert(config.route_count == 1 && config.target_count == 1);
    refuse(SERVER "routes: []", "clickHouseTable: is required");
    refuse(SERVER "routes: [{when: {/a: 1}, drop: true}]", "routes: no route has a table");

    source.needs = PH_NEEDS_MESSAGES;
    allow("routes: [{when: {/a: 1}, drop: true}]");
    ck_assert(config.route_count == 2 && config.target_count == 1 && !config.targets[0].table);
}

START_TEST(a_narrow_route_may_precede_a_wide_one)
{
    allow("routes:\n- {when: {/a: 1, /b: 1}, table: t}\n- {when: {/a: 1}, table: u}\n"
          "- {when: {/a: [1, null]}, table: v}\n- {table: w}");
    ck_assert(config.route_count == 4 && config.warnings.count == 0);
}

START_TEST(a_setting_without_effect_gets_a_warning)
{
    expect_warning("clickHouseTable: t\nroutes: [{table: u}]", "f:1: clickHouseTable", "no record");
    expect_warning("recordsAt: /", "f:1: recordsAt", "write ''");
    expect_warning("payloadFormat: raw\nemptyMessage: drop", "f:2: emptyMessage", "no effect");
    expect_warning("payloadFormat: avro\npayloadEncoding: container\nsplitMessages: true\n"
                   "schemaFile: /dev/null",
                   "f:4: schemaFile", "its own schema");
}

static const char *const wrong_files[][2] = {
    {"payloadFormat: avro\npayloadEncoding: container", "f:2: payloadEncoding: puts several"},
    {"payloadFormat: protobuf\npayloadEncoding: container", "needs payloadFormat: avro"},
    {"payloadFormat: avro\npayloadEncoding: delimited", "needs payloadFormat: protobuf"},
    {"payloadEncoding: json", "has no effect unless payloadFormat is avro or protobuf"},
    {"schemaFile: /dev/null", "has no effect unless payloadFormat is avro or protobuf"},
    {"payloadFormat: avro\nschemaFile: /no/such", "f:2: schemaFile: cannot read /no/such"},
    {"payloadFormat: avro\nprotobufMessage: A", "has no effect unless payloadFormat is protobuf"},
    {"payloadFormat: raw\nrecordsAt: /a", "f:2: recordsAt: has no effect"},
    {"payloadCompression: brotli", "not one of auto, none, gzip, zlib, zstd, lz4, snappy"},
    {"recordsAt: batch", "\"batch\" is not a JSON Pointer"},
    {"recordsAt:\n- ''\n- /a", "f:3: recordsAt: '' is the value itself"},
    {"recordsAt: [/a, ~]", "has an item that is null"},
    {"recordsAt: '[/a, /b]'", "a list goes in the file"},
    {"routes:\n  when: {/a: 1}\n  table: t", "f:1: routes: takes a list"},
    {"routes:\n  - when: {/a: 1}\n\tdrop: true", "f:3: a tab cannot indent"},
    {"routes: [t]", "a route is a mapping"},
    {"routes:\n- when: {/a: 1}", "f:2: routes: a route needs `table: NAME` or `drop: true`"},
    {"routes:\n- drop: false", "a route needs"},
    {"routes:\n- drop: true\n  table: t", "f:3: routes.table: has no effect with `drop: true`"},
    {"routes: [{tabel: t}]", "routes.tabel: unknown key; did you mean table?"},
    {"routes: [{table: t, epochUnit: s}]", "is a setting of the top level only"},
    {"routes: [{table: t, windowSeconds: 0}]", "routes.windowSeconds: \"0\" is not"},
    {"routes: [{table: t, columns: {a: b}}]", "routes.columns.a: \"b\" is not"},
    {"routes: [{table: t, when: /a}]", "routes.when: takes a mapping"},
    {"routes: [{table: t, when: {type: a}}]", "routes.when.type: \"type\" is not a JSON Pointer"},
    {"routes: [{table: t, when: {none: a}}]", "is a source for columns only"},
    {"routes: [{table: t, when: {/a: []}}]", "is an empty list"},
    {"routes: [{table: t, when: {/a: {not: b}}}]", "unknown key; the keys here are matches"},
    {"routes: [{table: t, when: {/a: 1, /a: 2}}]", "routes.when./a: is repeated"},
    {"routes:\n- table: t\n  when:\n    attribute:room: #a", "when.attribute:room: a value that"},
    {"payloadFormat: raw\nroutes: [{table: t, when: {/a: 1}}]", "a record has no fields"},
    {"routes:\n- table: t\n- table: u", "f:3: routes: no record can reach this route"},
    {"routes:\n- {when: {/a: [1, 2]}, drop: on}\n- {when: {/b: 1, /a: 2}, table: u}",
     "f:3: routes: no record"},
    {"clickHouseDeadLetterTable: t\nroutes:\n- table: t", "f:3: routes.table: must be another"},
    {"clickHouseDeadLetterTable: t\nclickHouseDatabase: d\nroutes: [{table: t, database: d}]",
     "must be another"},
};

START_TEST(a_wrong_payload_setting_or_route_is_explained)
{
    refuse(wrong_files[_i][0], wrong_files[_i][1]);
}

TCase *record_cases(void)
{
    TCase *cases = tcase_create("records");
    tcase_add_checked_fixture(cases, NULL, reset);
    tcase_add_test(cases, payload_settings_are_read);
    tcase_add_test(cases, records_at_is_a_flag_too_and_may_be_empty);
    tcase_add_test(cases, a_route_inherits_what_it_does_not_set);
    tcase_add_test(cases, routes_with_equal_settings_share_a_target);
    tcase_add_loop_test(cases, a_condition_holds_text_or_null, 0, PH_COUNT(condition_values));
    tcase_add_test(cases, with_routes_the_table_may_be_left_out);
    tcase_add_test(cases, a_narrow_route_may_precede_a_wide_one);
    tcase_add_test(cases, a_setting_without_effect_gets_a_warning);
    tcase_add_loop_test(cases, a_wrong_payload_setting_or_route_is_explained, 0,
                        PH_COUNT(wrong_files));
    return cases;
}
