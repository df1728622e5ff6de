#include "loading.h"

#include <stdlib.h>
#include <unistd.h>

#define REQUIRED                                                                                   \
    "inputSubscription: projects/p/subscriptions/s\n"                                              \
    "clickHouseUrl: http://db:8123\n"                                                              \
    "clickHouseDatabase: default\n"                                                                \
    "clickHouseTable: events\n"                                                                    \
    "clickHouseUsername: writer\n"                                                                 \
    "clickHouseDeadLetterTable: dead\n"

START_TEST(defaults_are_filled_in)
{
    source.needs = PH_NEEDS_PIPELINE;
    allow(REQUIRED "clickHousePassword: x\n");
    ck_assert_str_eq(config.input_subscription, "projects/p/subscriptions/s");
    ck_assert_str_eq(config.pubsub_endpoint, "pubsub.googleapis.com:443");
    ck_assert(config.window_seconds == 0 && config.batch_row_count == 0);
    ck_assert(config.max_insert_block_size == 1000000 && config.max_retries == 5);
    ck_assert(config.insert_deduplicate && config.insert_distributed_sync);
    ck_assert(!config.insert_quorum && !config.metrics_listen && !config.deduplicate_messages);
    ck_assert(config.mapping.missing_field == PH_MISSING_COLUMN_DEFAULT);
    ck_assert(config.mapping.epoch_unit == PH_EPOCH_AUTO);
    ck_assert(config.max_buffered_bytes == 128 * PH_MIB);
    ck_assert(config.pull_streams == 4 && config.ack_deadline_seconds == 60);
    ck_assert(config.insert_concurrency == 2 && config.insert_compression == PH_COMPRESSION_ZSTD);
    ck_assert(config.insert_timeout_seconds == 120 && config.shutdown_seconds == 30);
    ck_assert(config.schema_refresh_seconds == 60 && config.metrics_interval_seconds == 30);
    ck_assert(config.log_level == PH_LOG_INFO && config.log_format == PH_LOG_TEXT);
}

static const char *const same_files[] = {
    "windowSeconds: 10\ndeduplicateMessages: true\ncolumns:\n  id: /a\n",
    "windowSeconds: 10\r\ndeduplicateMessages: true\r\ncolumns:\r\n  id: /a\r\n",
    "windowSeconds: 10\rdeduplicateMessages: true\rcolumns:\r  id: /a",
    "\xef\xbb\xbfwindowSeconds: 10\ndeduplicateMessages: true\ncolumns:\n  id: /a",
    "\xef\xbb\xbf# note\n---\nwindowSeconds: 10\ndeduplicateMessages: on\ncolumns: {id: /a}\n...\n",
    "windowSeconds:\t10\t\ndeduplicateMessages:\ttrue\ncolumns:\n  id:\t/a\t# note\n",
    "windowSeconds: \"10\"\ndeduplicateMessages: 'True'\ncolumns:\n  \"id\": '/a'\n",
    "windowSeconds: ' 010 '\ndeduplicateMessages: YES\ncolumns:\n  id: !!str /a\n  other:\n---\n",
    "  windowSeconds : +1_0\n  deduplicateMessages: 1\n  columns:\n      id: /a\n",
    "{\n\t\"windowSeconds\": 10.0,\n\t\"deduplicateMessages\":true, \"columns\": {\"id\": \"/a\"}}",
};

START_TEST(a_file_means_the_same_however_it_is_saved)
{
    allow(same_files[_i]);
    ck_assert_uint_eq(config.window_seconds, 10);
    ck_assert(config.deduplicate_messages);
    ck_assert_uint_eq(config.mapping.column_count, 1);
    ck_assert_str_eq(config.mapping.columns[0].name, "id");
    ck_assert_str_eq(config.mapping.columns[0].sources[0].text, "/a");
}

START_TEST(utf16_is_read)
{
    ck_assert_int_eq(*load_bytes(PH_STR("\xff\xfe"
                                        "e\0p\0o\0c\0h\0U\0n\0i\0t\0:\0 \0m\0s\0\r\0\n\0")),
                     '\0');
    ck_assert(config.mapping.epoch_unit == PH_EPOCH_MS);
}

START_TEST(values_are_normalised)
{
    allow("clickHouseUrl: HTTPS://db:8443/a/b//\npubsubEndpoint: https://eu.example/\n"
          "maxBufferedBytes: 1.5 gib\ninsertQuorum: AUTO\nmetricsListen: :9464\nlogLevel: WARN\n"
          "deadLetterTopic: projects/example.com:p/topics/t.1~/\n"
          "clickHouseSettings: {a: Yes, b: 'yes', c: 007, d: off, async_insert: no}");
    ck_assert_str_eq(config.clickhouse_urls.urls[0], "https://db:8443/a/b");
    ck_assert_str_eq(config.pubsub_endpoint, "eu.example:443");
    ck_assert_uint_eq(config.max_buffered_bytes, 1536 * PH_MIB);
    ck_assert_str_eq(config.insert_quorum, "auto");
    ck_assert_str_eq(config.metrics_listen, "0.0.0.0:9464");
    ck_assert(config.log_level == PH_LOG_WARN);
    ck_assert_str_eq(config.dead_letter_topic, "projects/example.com:p/topics/t.1~");
    const char *const values[] = {"true", "yes", "007", "false"};
    ck_assert_uint_eq(config.clickhouse_settings.count, PH_COUNT(values));
    for (size_t i = 0; i < PH_COUNT(values); i++)
        ck_assert_str_eq(config.clickhouse_settings.pairs[i].value, values[i]);
}

START_TEST(an_empty_value_is_unset)
{
    setenv("BLANK", "", 1);
    allow("maxRetries:\npullStreams: ''\nwindowSeconds: null\ninsertQuorum: ~\n"
          "deadLetterTopic: ${BLANK}\ncolumns:\nclickHouseSettings: {}\nclickHouseTable: 'null'");
    ck_assert(config.max_retries == 5 && config.pull_streams == 4 && config.window_seconds == 0);
    ck_assert(!config.insert_quorum && !config.dead_letter_topic && !config.mapping.column_count);
    ck_assert_str_eq(config.clickhouse_table, "null");
    allow("");
    allow("# only a comment");
}

START_TEST(variables_are_expanded_once)
{
    setenv("HOST", "db", 1);
    setenv("TRICKY", "${HOST}: #x\ny", 1);
    allow("clickHouseUrl: http://${HOST}:8123\nclickHouseDatabase: $${HOST}$HOST$$\n"
          "clickHousePassword: ${TRICKY}\ncolumns:\n  a: /${HOST}");
    ck_assert_str_eq(config.clickhouse_urls.urls[0], "http://db:8123");
    ck_assert_str_eq(config.clickhouse_database, "${HOST}$HOST$$");
    ck_assert_str_eq(config.clickhouse_password, "${HOST}: #x\ny");
    ck_assert_str_eq(config.mapping.columns[0].sources[0].text, "/db");
}

static const char *const passwords[][2] = {
    {"007", "007"},       {"true", "true"},
    {"null", "null"},     {"~", "~"},
    {"1e3", "1e3"},       {"a#b", "a#b"},
    {"'#a #b'", "#a #b"}, {"' a '", " a "},
    {"''", ""},           {"", ""},
    {"# none", ""},       {"a:b$c\\d", "a:b$c\\d"},
    {"a\tb", "a\tb"},     {"pässwörd", "pässwörd"},
};

START_TEST(a_password_is_text_as_written)
{
    source.needs = PH_NEEDS_PIPELINE;
    char *text = ph_format(REQUIRED "clickHousePassword: %s\r\n", passwords[_i][0]);
    allow(text);
    ck_assert_str_eq(config.clickhouse_password, passwords[_i][1]);
    free(text);
}

static const char *const leaky_files[] = {
    "clickHousePassword: #hunter2",
    "\357\273\277clickHousePassword: #hunter2",
    "logLevel: info\rclickHousePassword: #hunter2",
    "clickHousePassword: !hunter2",
    "clickHousePassword: ! hunter2",
    "clickHousePassword: &hunter2",
    "clickHousePassword: &hunter2 x",
    "clickHousePassword: *hunter2",
    "clickHousePassword: @hunter2",
    "clickHousePassword: {hunter2}",
    "clickHousePassword: [hunter2]",
    "clickHousePassword: hunter2: x",
    "clickHousePassword: 'hunter2",
    "clickHousePassword: \"hunter2\\q\"",
    "clickHousePassword: \"hunter2\\0\"",
    "clickHousePassword: a${hunter2}",
    "clickHousePassword: ${hunter2",
    "clickHousePassword:hunter2",
    "clickHousePassword=hunter2: x",
    "{clickHousePassword:hunter2}",
    "clickHousePasword: hunter2",
    "clickHousePassword: hunter2\nclickHousePassword: hunter2",
    "pullStreams: 4\n  clickHousePassword:hunter2",
    "clickHouseUrl: http://user:hunter2@db:8123",
    "clickHouseUrl: http://db:8123/?password=hunter2",
    "clickHouseUrl: jdbc:clickhouse://user:hunter2@db",
    "clickHouseSettings: {password: hunter2}",
};

START_TEST(no_problem_shows_a_password)
{
    const char *found = load(leaky_files[_i]);
    ck_assert_msg(*found && !strstr(found, "hunter2"), "%s gives \"%s\"", leaky_files[_i], found);
}

static const char *const wrong_files[][2] = {
    {"windowSeconds: 0", "f:1: windowSeconds: \"0\" is not a whole number from 1 to"},
    {"windowSeconds: -1", "not a whole number"},
    {"windowSeconds: 1.5", "not a whole number"},
    {"windowSeconds: 30s", "not a whole number"},
    {"batchRowCount: 1.000", "not a whole number"},
    {"batchRowCount: 4294967297", "not a whole number"},
    {"batchRowCount: 18446744073709551617", "not a whole number"},
    {"batchRowCount: [1]", "takes one value"},
    {"pullStreams: 65", "from 1 to 64"},
    {"ackDeadlineSeconds: 9", "from 10 to 600"},
    {"maxBufferedBytes: 31MiB", "the least is 32MiB"},
    {"maxBufferedBytes: 128MB", "KiB, MiB or GiB"},
    {"maxBufferedBytes: nan", "KiB, MiB or GiB"},
    {"maxBufferedBytes: 99999999999999GiB", "a size that memory can have"},
    {"insertDeduplicate: maybe", "true or false"},
    {"insertQuorum: most", "a number of replicas, or auto"},
    {"logLevel: \"a\\e\"", "\"a\\x1b\" is not one of debug, info, warn, error"},
    {"inputSubscription: events", "projects/P/subscriptions/S"},
    {"deadLetterTopic: projects/p/subscriptions/s", "projects/P/topics/T"},
    {"clickHouseUrl: db:8123", "http://HOST:8123"},
    {"clickHouseUrl: http://", "not a valid URL"},
    {"clickHouseUrl: http://db:99999", "not a valid URL"},
    {"clickHouseUrl: http://db:9000", "native protocol"},
    {"clickHouseUrl: https://db:9440/", "native protocol"},
    {"pubsubEndpoint: http://localhost:8085", "PUBSUB_EMULATOR_HOST"},
    {"metricsListen: 9464", "HOST:PORT"},
    {"metricsListen: localhost:65536", "HOST:PORT"},
    {"clickHouseTable: ${NO_SUCH}", "the environment variable NO_SUCH is not set"},
    {"clickHousePassword: ${NO_SUCH}", "the environment variable NO_SUCH is not set"},
    {"clickHouseTable: ${A:-b}", "must begin a ${NAME}"},
    {"batch_row_count: 1", "batch_row_count: unknown setting; did you mean batchRowCount?"},
    {"clickhouseURL: x", "did you mean clickHouseUrl?"},
    {"windowSecs: 1", "did you mean windowSeconds?"},
    {"table: x", "did you mean clickHouseTable?"},
    {"zebra: 1", "zebra: unknown setting; `pubhouse help settings` lists them"},
    {"maxRetries: 1\n\nmaxRetries: 1", "f:3: maxRetries: is repeated; it is first set on line 1"},
    {"columns: /a", "takes a mapping"},
    {"columns:\n  a: user.id", "f:2: columns.a: \"user.id\" is not a JSON Pointer"},
    {"columns:\n  a: /x~y", "not a JSON Pointer"},
    {"columns:\n  a: 'attribute:'", "not a JSON Pointer"},
    {"columns:\n  a: /x\n  a: /y", "f:3: columns.a: is repeated"},
    {"clickHouseSettings: {'a&b': 1}", "only letters, digits and _"},
    {"clickHouseSettings: {insert_quorum: 2}", "use the setting insertQuorum"},
    {"clickHouseTable: t\nclickHouseDeadLetterTable: t", "f:2: clickHouseDeadLetterTable: must be"},
    {"deduplicateMessages: true\ninsertTimeoutSeconds: 501", "f:2: insertTimeoutSeconds: is at"},
    {"deduplicateMessages: true\nclickHouseSettings: {max_execution_time: 9}", "f:2: clickHouseSe"},
    {"clickHousePassword: a\nclickHousePasswordFile: b", "keep only one"},
    {"clickHouseCertFile: a", "needs clickHouseKeyFile"},
    {"clickHouseKeyFile: a", "needs clickHouseCertFile"},
    {"maxRetries:\u00a01\npullStreams: 1", "no-break space"},
    {"maxRetries: 1\npullStreams:\u00a01\nlogLevel: info", "no-break space"},
    {"- a", "f:1: this is not a mapping"},
    {"maxRetries: 1\n---\npullStreams: 1", "f:3: a second document"},
    {"maxRetries: 1\nclickHouseTable: 'a\n\n\n", "f:2: clickHouseTable: found unexpected end"},
    {"maxRetries: 1\n# caf\xe9\n", "f:2: incomplete UTF-8 octet sequence; save the file as UTF-8"},
    {"a: [[[[[[[[[[[[[[[[[[[[", "nested too deeply"},
};

START_TEST(a_wrong_file_is_explained)
{
    refuse(wrong_files[_i][0], wrong_files[_i][1]);
}

static const char *const refused_server_settings[] = {
    "async_insert: 1",
    "async_insert: True",
    "wait_for_async_insert: 0",
    "insert_deduplication_token: a",
    "deduplicate_insert: disable",
    "deduplicate_blocks_in_dependent_materialized_views: 0",
    "distributed_foreground_insert: 0",
    "materialized_views_ignore_errors: 1",
    "send_progress_in_http_headers: 1",
    "wait_end_of_query: 0",
    "input_format_with_types_use_header: 0",
    "input_format_defaults_for_omitted_fields: 0",
    "input_format_allow_errors_ratio: 0.1",
    "input_format_binary_read_json_as_string: 0",
    "input_format_binary_decode_types_in_binary_format: 1",
    "skip_unavailable_shards: 1",
    "timeout_overflow_mode: break",
    "max_insert_block_size: 1",
    "min_insert_block_size_bytes: 1",
    "replace_running_query: 1",
    "query: SELECT 1",
    "param_t: a",
    "session_id: a",
};

START_TEST(a_server_setting_that_voids_a_promise_is_refused)
{
    char *text = ph_format("clickHouseSettings:\n  %s", refused_server_settings[_i]);
    refuse(text, ": is refused: ");
    free(text);
}

static const char *const parser_settings[][2] = {
    {"date_time_input_format", "timeFormat"},
    {"session_timezone", "timeZone"},
    {"input_format_skip_unknown_fields", "unknownFields"},
    {"input_format_null_as_default", "missingField"},
    {"input_format_json_empty_as_default", "emptyString"},
    {"input_format_json_case_insensitive_column_matching", "fieldNames"},
    {"input_format_ipv4_default_on_conversion_error", "onError"},
    {"format_schema", "schemaFile"},
};

START_TEST(a_server_setting_for_parsing_is_sent_with_a_warning)
{
    char *text =
        ph_format("clickHouseSettings:\n  log_comment: a\n  %s: 1", parser_settings[_i][0]);
    expect_warning(text, "f:3: clickHouseSettings.", parser_settings[_i][1]);
    ck_assert_uint_eq(config.clickhouse_settings.count, 2);
    free(text);
}

START_TEST(all_problems_come_at_once)
{
    source.needs = PH_NEEDS_TABLE;
    flag("maxRetries", "x");
    const char *found = load("clickHouseUrl: db\nclickHouseTabel: t\nclickHouseDatabase: d\n"
                             "clickHouseUsername: u\nclickHousePasswordFile: /no/such/file");
    ck_assert_str_eq(
        found, "--maxRetries: \"x\" is not a whole number from 0 to 2147483647\n"
               "f:1: clickHouseUrl: must have the form http://HOST:8123 or https://HOST:8443\n"
               "f:2: clickHouseTabel: unknown setting; did you mean clickHouseTable?\n"
               "f:5: clickHousePasswordFile: cannot read /no/such/file: No such file or directory\n"
               "f: clickHouseTable: is required: the table to fill\n");
}

START_TEST(problems_before_a_syntax_error_come_too)
{
    source.needs = PH_NEEDS_PIPELINE;
    refuse("pullStreams: 0\nclickHouseTable: @x\n" REQUIRED, "f:1: pullStreams: ");
    ck_assert_ptr_nonnull(strstr(problems.data, "f:2: clickHouseTable: "));
    ck_assert_ptr_null(strstr(problems.data, "required"));
}

START_TEST(a_pipeline_needs_a_password_and_a_place_for_dead_letters)
{
    source.needs = PH_NEEDS_PIPELINE;
    refuse(REQUIRED, "clickHousePassword: is required");
    refuse(REQUIRED "clickHouseCaFile: /dev/null", "has no effect unless clickHouseUrl");
    flag("clickHousePassword", "");
    flag("clickHouseDeadLetterTable", "");
    refuse(REQUIRED, "clickHouseDeadLetterTable: is required, unless deadLetterTopic is set");
    allow(REQUIRED "deadLetterTopic: projects/p/topics/t");
}

START_TEST(a_flag_wins)
{
    flag("maxRetries", "1");
    flag("maxRetries", "2");
    flag("windowSeconds", "");
    flag("pullStreams", "");
    allow("maxRetries: ${NO_SUCH}\nwindowSeconds: 5\npullStreams: 9");
    ck_assert(config.max_retries == 2 && config.window_seconds == 0 && config.pull_streams == 4);
}

START_TEST(either_password_flag_wins_over_either_setting)
{
    flag("clickHousePassword", "");
    allow("clickHousePasswordFile: ${NO_SUCH}/file");
    ck_assert(config.clickhouse_password && !config.clickhouse_password_file);
    reset();
    flag("clickHousePasswordFile", "file");
    allow("clickHousePassword: x");
    ck_assert(!config.clickhouse_password && config.clickhouse_password_file);
}

static const char *const password_files[][2] = {
    {"a b", "a b"},
    {"a \n", "a "},
    {"a\r\n", "a"},
    {"a\n\n", "a\n"},
    {"${A}", "${A}"},
    {"", ""},
    {"\xef\xbb\xbfz\r\n", "z"},
};

START_TEST(a_password_file_loses_its_final_line_end)
{
    char path[] = "/tmp/pubhouse-password-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    ck_assert_ptr_nonnull(file);
    fputs(password_files[_i][0], file);
    fclose(file);
    const ph_config with_file = {.clickhouse_password_file = path};
    ph_error error;
    char *password = ph_config_password(&with_file, &error);
    unlink(path);
    ck_assert_pstr_eq(password, password_files[_i][1]);
    free(password);

    ck_assert_ptr_null(ph_config_password(&with_file, &error));
    ck_assert_ptr_nonnull(strstr(error.text, "clickHousePasswordFile: cannot read"));
}

void test_suites(SRunner *runner)
{
    TCase *cases = tcase_create("load");
    tcase_add_checked_fixture(cases, NULL, reset);
    tcase_add_test(cases, defaults_are_filled_in);
    tcase_add_loop_test(cases, a_file_means_the_same_however_it_is_saved, 0, PH_COUNT(same_files));
    tcase_add_test(cases, utf16_is_read);
    tcase_add_test(cases, values_are_normalised);
    tcase_add_test(cases, an_empty_value_is_unset);
    tcase_add_test(cases, variables_are_expanded_once);
    tcase_add_loop_test(cases, a_password_is_text_as_written, 0, PH_COUNT(passwords));
    tcase_add_loop_test(cases, no_problem_shows_a_password, 0, PH_COUNT(leaky_files));
    tcase_add_loop_test(cases, a_wrong_file_is_explained, 0, PH_COUNT(wrong_files));
    tcase_add_loop_test(cases, a_server_setting_that_voids_a_promise_is_refused, 0,
                        PH_COUNT(refused_server_settings));
    tcase_add_loop_test(cases, a_server_setting_for_parsing_is_sent_with_a_warning, 0,
                        PH_COUNT(parser_settings));
    tcase_add_test(cases, all_problems_come_at_once);
    tcase_add_test(cases, problems_before_a_syntax_error_come_too);
    tcase_add_test(cases, a_pipeline_needs_a_password_and_a_place_for_dead_letters);
    tcase_add_test(cases, a_flag_wins);
    tcase_add_test(cases, either_password_flag_wins_over_either_setting);
    tcase_add_loop_test(cases, a_password_file_loses_its_final_line_end, 0,
                        PH_COUNT(password_files));
    Suite *suite = suite_create("config");
    suite_add_tcase(suite, cases);
    suite_add_tcase(suite, column_cases());
    suite_add_tcase(suite, record_cases());
    suite_add_tcase(suite, pipeline_cases());
    srunner_add_suite(runner, suite);
}
