/* The settings of payloads, and `routes`. */
#include "loading.h"

#include <stdlib.h>

#define SERVER                                                                                     \
    "clickHouseUrl: http://db:8123\nclickHouseDatabase: d\nclickHouseUsername: u\n"                \
    "clickHousePassword:\n"
#define TWO_SERVERS "clickHouseUrl: http://a:8123,http://b:8123\n"
#define NEEDS_QUOTES "a table's name with a placeholder needs 'single quotes'"
#define FIFTY "12345678901234567890123456789012345678901234567890"

START_TEST(payload_settings_are_read)
{
    allow("");
    ck_assert(config.payload.format == PH_FORMAT_UNSET &&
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
    {"{matches: a*}", "(a*)"},
    {"[{matches: '*${STAGE}'}, b, {matches: 'null'}, ~]", "<b>(*prod)(null)null"},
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
    for (size_t i = 0; i < condition->pattern_count; i++)
        ph_buf_printf(&found, "(%s)", condition->patterns[i]);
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

START_TEST(a_pattern_leaves_what_it_does_not_match_to_later_routes)
{
    allow("routes:\n- {when: {/a: ab}, table: t}\n- {when: {/a: {matches: ab*}}, table: u}\n"
          "- {when: {/a: {matches: a*}}, table: v}\n- {when: {/a: [ac, b]}, table: w}");
}

/* The placeholders are in angle brackets. */
static const char *const table_names[][3] = {
    {"events", "events", "events"},
    {"a{{b}}*", "a{b}*", "a{b}\\*"},
    {"events_{/type}", "events_</type>", "events_?*"},
    {"{attribute:a b}.{{{record}}}", "<attribute:a b>.{<record>}", "?*.{?*}"},
    {"?{message:/a/b}{/c}", "?</a/b></c>", "\\??*?*"},
};

START_TEST(a_table_name_may_hold_placeholders)
{
    flag("clickHouseTable", table_names[_i][0]);
    allow("");
    const ph_table_name *name = &config.targets->name;
    ph_buf parts = {0};
    ph_buf_add_text(&parts, name->texts[0]);
    for (size_t i = 0; i < name->placeholder_count; i++) {
        char *spelling = ph_source_spelling(&name->placeholders[i]);
        ph_buf_printf(&parts, "<%s>%s", spelling, name->texts[i + 1]);
        free(spelling);
    }
    ck_assert_str_eq(ph_buf_text(&parts), table_names[_i][1]);
    ck_assert_str_eq(name->pattern, table_names[_i][2]);
    ck_assert_str_eq(config.targets->table, table_names[_i][!name->placeholder_count]);
    ck_assert_uint_eq(config.route_count, name->placeholder_count > 0);

    char *example = ph_table_name_example(name);
    ck_assert(ph_str_matches(ph_str_of(example), name->pattern));
    free(example);
    ph_buf_done(&parts);
}

START_TEST(a_name_is_not_the_placeholder_that_it_spells)
{
    allow("clickHouseTable: t{/a}\nroutes:\n- {when: {/n: 1}, table: 't{{/a}}'}\n"
          "- {when: {/n: 2}, table: 't{/a}'}");
    ck_assert_uint_eq(config.target_count, 2);
    ck_assert_ptr_null(config.routes[0].table);
    ck_assert_ptr_eq(config.routes[1].table, &config.targets[1].name);
    ck_assert_ptr_eq(config.routes[2].table, &config.targets[1].name);
}

static const struct {
    const char *settings;
    const char *create_table; /* of the first target */
    ph_unknown_fields unknown_fields;
} creations[] = {
    {"", NULL, PH_UNKNOWN_FIELDS_WARN},
    {"createTable: false", NULL, PH_UNKNOWN_FIELDS_WARN},
    {"unknownFields: addColumn", NULL, PH_UNKNOWN_FIELDS_ADD_COLUMN},
    {"createTable: True", PH_STANDARD_TABLE, PH_UNKNOWN_FIELDS_ADD_COLUMN},
    {"createTable: true\nunknownFields:", PH_STANDARD_TABLE, PH_UNKNOWN_FIELDS_ADD_COLUMN},
    {"createTable: AS t\nunknownFields: warn", "AS t", PH_UNKNOWN_FIELDS_WARN},
    {"createTable: |\n  (a Int8)\n  ENGINE = Log\n", "(a Int8)\nENGINE = Log",
     PH_UNKNOWN_FIELDS_ADD_COLUMN},
    {"createTable: AS t\nroutes: [{table: u}]", "AS t", PH_UNKNOWN_FIELDS_ADD_COLUMN},
    {"createTable: AS t\nroutes: [{table: u, createTable: false}]", NULL, PH_UNKNOWN_FIELDS_WARN},
    {"createTable: AS t\nroutes: [{table: u, unknownFields: warn}]", "AS t",
     PH_UNKNOWN_FIELDS_WARN},
    {"routes: [{table: u, createTable: true}]", PH_STANDARD_TABLE, PH_UNKNOWN_FIELDS_ADD_COLUMN},
    {"unknownFields: ignore\nroutes: [{table: u, createTable: AS t}]", "AS t",
     PH_UNKNOWN_FIELDS_IGNORE},
    {TWO_SERVERS "createTable: ON CLUSTER c AS t", "ON CLUSTER c AS t",
     PH_UNKNOWN_FIELDS_ADD_COLUMN},
};

START_TEST(a_table_that_is_created_adds_columns_unless_told_otherwise)
{
    allow(creations[_i].settings);
    ck_assert_pstr_eq(config.targets->create_table, creations[_i].create_table);
    ck_assert_int_eq(config.targets->mapping.unknown_fields, creations[_i].unknown_fields);
    ck_assert(config.max_tables == 100 && config.targets->mapping.max_columns == 500);
}

START_TEST(the_flags_for_new_tables_reach_the_routes)
{
    ck_assert_int_eq(ph_config_flag_kind(PH_STR("createTable")), PH_FLAG_SWITCH_OR_VALUE);
    flag("createTable", "AS t");
    flag("maxTables", "3");
    flag("maxColumns", "7");
    allow("createTable: true\nmaxTables: 9\nroutes: [{table: u}]");
    ck_assert_str_eq(config.targets->create_table, "AS t");
    ck_assert(config.max_tables == 3 && config.targets->mapping.max_columns == 7);
    ck_assert(!ph_config_creates_standard_tables(&config));

    reset();
    flag("createTable", "false");
    allow("createTable: true");
    ck_assert_ptr_null(config.targets->create_table);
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
    {"routes: [{table: t, when: {/a: {match: b}}}]", "did you mean matches?"},
    {"routes: [{table: t, when: {/a: {}}}]", "routes.when./a: needs a pattern"},
    {"routes: [{table: t, when: {/a: [b, {matches: }]}}]", "needs a pattern"},
    {"routes: [{table: t, when: {/a: {matches: *b}}}]", "needs 'single quotes'"},
    {"routes:\n- {when: {/a: {matches: a*}}, drop: on}\n- {when: {/a: [a, ab]}, table: u}",
     "f:3: routes: no record"},
    {"routes:\n- {when: {/a: {matches: a*}}, drop: on}\n- {when: {/a: {matches: a*}}, table: u}",
     "f:3: routes: no record"},
    {"clickHouseTable: '{/type}'", "f:1: clickHouseTable: needs fixed text"},
    {"clickHouseTable: t_{/type", "has a { without its partner"},
    {"clickHouseTable: t_/type}", "has a } without its partner"},
    {"clickHouseTable: t_{type}", "{type} is not a placeholder"},
    {"clickHouseTable: t_{}", "{} is not a placeholder"},
    {"clickHouseTable: t_{none}", "{none} is not a placeholder"},
    {"clickHouseTable: t_{/a_{/b}", "has a { without its partner"},
    {"clickHouseTable: " FIFTY FIFTY "{/a}", "leaves no room"},
    {"payloadFormat: raw\nclickHouseTable: t_{/a}", "f:2: clickHouseTable: a record has no fields"},
    {"routes:\n- when: {/a: 1}\n  table: t_{unknownFields}", "f:3: routes.table: {unknownFields}"},
    {"clickHouseTable: {/type}_events", NEEDS_QUOTES},
    {"routes:\n- table: {attribute:kind}_events", NEEDS_QUOTES},
    {"routes:\n- {when: {/a: 'b'}, table: events_{/type}}", NEEDS_QUOTES},
    {"routes: [{table: cdc_{message:/source/table}}]", NEEDS_QUOTES},
    {"routes: [{table: 't_{/a}', when: {/a: 1}]", "check the indentation"},
    {"clickHouseTable: {/type}", "needs 'single quotes'"},
    {"createTable: ture", "f:1: createTable: \"ture\" is not true, false"},
    {"routes: [{drop: true, createTable: true}]", "routes.createTable: has no effect"},
    {"routes: [{table: t, maxColumns: 5}]", "is a setting of the top level only"},
    {"maxTables: 0", "from 1 to 10000"},
    {"maxColumns: 0", "from 1 to 10000"},
    {TWO_SERVERS "createTable: true", "f:2: createTable: true makes a table that only one"},
    {TWO_SERVERS "routes:\n- {table: t, createTable: true}", "f:3: routes.createTable: true makes"},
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
    tcase_add_test(cases, a_pattern_leaves_what_it_does_not_match_to_later_routes);
    tcase_add_loop_test(cases, a_table_name_may_hold_placeholders, 0, PH_COUNT(table_names));
    tcase_add_test(cases, a_name_is_not_the_placeholder_that_it_spells);
    tcase_add_loop_test(cases, a_table_that_is_created_adds_columns_unless_told_otherwise, 0,
                        PH_COUNT(creations));
    tcase_add_test(cases, the_flags_for_new_tables_reach_the_routes);
    tcase_add_test(cases, a_setting_without_effect_gets_a_warning);
    tcase_add_loop_test(cases, a_wrong_payload_setting_or_route_is_explained, 0,
                        PH_COUNT(wrong_files));
    return cases;
}
