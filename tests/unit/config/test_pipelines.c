#include "loading.h"

#include <stdlib.h>

#define SHARED                                                                                     \
    "clickHouseUrl: http://a\nclickHouseDatabase: d\nclickHouseUsername: u\n"                      \
    "clickHousePassword: top\nclickHouseDeadLetterTable: bad\nclickHouseTable: t\n"                \
    "inputSubscription: projects/p/subscriptions/s\n" /* seven lines */

static ph_configs configs;

static const char *load_all(const char *text)
{
    ph_configs_done(&configs);
    problems.size = 0;
    source.path = "f";
    source.text = ph_str_of(text);
    source.needs = PH_NEEDS_PIPELINE;
    bool is_good = ph_configs_load(&configs, &source, &problems);
    ck_assert(is_good == (problems.size == 0));
    return ph_buf_text(&problems);
}

static void tear_down(void)
{
    ph_configs_done(&configs);
    reset();
}

START_TEST(a_pipelines_value_replaces_the_top_levels_whole)
{
    ck_assert_str_eq(
        load_all(SHARED "columns: {a: /x, b: /y}\nwindowSeconds: 3\npipelines:\n  plain: {}\n"
                        "  own: {columns: {c: /z}, windowSeconds: , clickHouseUrl: [http://b],\n"
                        "        clickHousePasswordFile: /dev/null}\n"),
        "");
    const ph_config *plain = configs.items[0], *own = configs.items[1];
    ck_assert_str_eq(plain->name, "plain");
    ck_assert(plain->mapping.column_count == 2 && plain->window_seconds == 3);
    ck_assert(own->mapping.column_count == 1 && own->window_seconds == 0);
    ck_assert(own->clickhouse_urls.count == 1 && own->clickhouse_password == NULL);
    ck_assert_str_eq(own->clickhouse_urls.urls[0], "http://b");
}

START_TEST(a_flag_wins_in_each)
{
    flag("maxRetries", "9");
    ck_assert_str_eq(load_all(SHARED "pipelines: {a: {maxRetries: 1}, b: {}}"), "");
    ck_assert(configs.items[0]->max_retries == 9 && configs.items[1]->max_retries == 9);
}

START_TEST(pipelines_can_be_merged_and_nest_as_deeply_as_a_file)
{
    ck_assert_str_eq(load_all(SHARED "pipelines:\n  a: &a\n    routes:\n    - when: {/k: [1, 2]}\n"
                                     "      table: x\n      columns: {c: {from: [/p, /q]}}\n"
                                     "  b: {<<: *a, maxRetries: 1}\n"),
                     "");
    ck_assert_uint_eq(configs.items[1]->route_count, 2);
}

static const char *const wrong_files[][2] = {
    {"pipelines:\n  a: {}\n  b:\n    maxRetries: x\n",
     "f:11: pipelines.b.maxRetries: \"x\" is not a whole number from 0 to 2147483647\n"},
    {"maxRetry: 1\npipelines: {a: {}, b: {}}",
     "f:8: maxRetry: unknown setting; did you mean maxRetries?\n"},
    {"protobufMessage: M\npipelines: {a: {payloadFormat: protobuf}, b: {}, c: {}}",
     "f:8: protobufMessage: has no effect unless payloadFormat is protobuf (for the pipelines b, "
     "c)\n"},
    {"pipelines:\n  a: {clickHouseTable: }",
     "f:9: pipelines.a.clickHouseTable: is required: the table to fill\n"},
    {"pipelines:\n  a: {shutdownSeconds: 1}", "f:9: pipelines.a.shutdownSeconds: holds for the "
                                              "whole process, so it goes at the top level\n"},
    {"pipelines:\n  a: {pipelines: {b: {}}}",
     "f:9: pipelines.a.pipelines: holds for the whole process, so it goes at the top level\n"},
    {"pipelines:\n  a: {}\n  a: {}", "f:10: pipelines.a: is repeated; it is first set on line 9\n"},
    {"pipelines:\n  \"a\\\"\\n\": {}",
     "f:9: pipelines.a\"\\n: a pipeline's name is up to 64 letters, digits, _ and -\n"},
    {"pipelines:\n  a:\n  maxRetries: 1", "f:9: pipelines.a: takes a mapping"},
    {"pipelines:\n- a: {}", "f:8: pipelines: takes a mapping of at least one pipeline"},
    {"pipelines:\n  a: {clickHousePassword: abc,secret}",
     "f:9: pipelines.a: has an unknown setting beside clickHousePassword; a password with a comma "
     "needs 'single quotes'\n"},
    {"pipelines:", "f:8: pipelines: takes a mapping of at least one pipeline"},
};

START_TEST(a_wrong_pipeline_is_told_once_with_its_name_and_line)
{
    char *text = ph_format(SHARED "%s", wrong_files[_i][0]);
    const char *told = load_all(text);
    const char *expected = wrong_files[_i][1];
    bool is_whole = ph_str_ends_with(ph_str_of(expected), PH_STR("\n"));
    ck_assert_msg(is_whole ? strcmp(told, expected) == 0 : ph_starts_with(told, expected), "%s",
                  told);
    free(text);
}

START_TEST(there_may_be_200)
{
    ph_buf text = {0};
    ph_buf_add_text(&text, SHARED "pipelines:\n");
    for (int i = 0; i < 200; i++)
        ph_buf_printf(&text, "  p%d: {}\n", i);
    ck_assert_str_eq(load_all(ph_buf_text(&text)), "");
    ck_assert_uint_eq(configs.count, 200);
    ph_buf_add_text(&text, "  more: {}\n");
    ck_assert_str_eq(load_all(ph_buf_text(&text)),
                     "f:8: pipelines: has 201 pipelines, and there may be 200\n");
    ph_buf_done(&text);
}

static const char *const comparisons[][3] = {
    {"{maxRetries: 5}", "{}", ""},
    {"{clickHouseTable: 't'}", "{}", ""},
    {"{maxRetries: 4, timeZone: UTC}", "{}", "maxRetries, timeZone"},
    {"{clickHouseUrl: [http://a, http://b]}", "{clickHouseUrl: [http://b, http://a]}",
     "clickHouseUrl"},
    {"{recordsAt: [/a/b]}", "{recordsAt: [/a, /b]}", "recordsAt"},
    {"{columns: {a: /x, b: /y}}", "{columns: {a: /y, b: /x}}", "columns"},
    {"{routes: [{when: {/k: null}, drop: true}]}", "{routes: [{when: {/k: 'null'}, drop: true}]}",
     "routes"},
};

START_TEST(settings_differ_by_their_values)
{
    char *text =
        ph_format(SHARED "pipelines: {a: %s, b: %s}", comparisons[_i][0], comparisons[_i][1]);
    ck_assert_str_eq(load_all(text), "");
    ph_buf names = {0};
    ck_assert(ph_config_differs(configs.items[0], configs.items[1], &names) == (names.size > 0));
    ck_assert_str_eq(ph_buf_text(&names), comparisons[_i][2]);
    ph_buf_done(&names);
    free(text);
}

static const char *const url_lists[] = {
    "[http://a:1/, 'HTTPS://b']",  "http://a:1,https://b",      "http://a:1/ , https://b/,",
    "\n- http://a:1\n- https://b", "['http://a:1, https://b']",
};

START_TEST(urls_come_as_a_list_or_with_commas)
{
    char *text = ph_format("clickHouseUrl: %s", url_lists[_i]);
    allow(text);
    ck_assert_uint_eq(config.clickhouse_urls.count, 2);
    ck_assert_str_eq(config.clickhouse_urls.urls[0], "http://a:1");
    ck_assert_str_eq(config.clickhouse_urls.urls[1], "https://b");
    free(text);
}

START_TEST(a_wrong_list_of_urls_is_refused)
{
    refuse("clickHouseUrl: http://a:8123,b:8123", "must have the form");
    refuse("clickHouseUrl: http://a http://b", "is not a valid URL");
    refuse("clickHouseUrl: [http://a, http://b, http://a/]", "the same URL in places 1 and 3");
    refuse("clickHouseUrl: [${A}, http://b]", "a value with ${NAME} needs 'single quotes'");
    refuse("clickHouseUrl: [http://a, ~]", "has an item that is null");
    refuse("clickHouseUrl: [http://a, http://b:9000]", "native protocol");
}

TCase *pipeline_cases(void)
{
    TCase *cases = tcase_create("pipelines");
    tcase_add_checked_fixture(cases, reset, tear_down);
    tcase_add_test(cases, a_pipelines_value_replaces_the_top_levels_whole);
    tcase_add_test(cases, a_flag_wins_in_each);
    tcase_add_test(cases, pipelines_can_be_merged_and_nest_as_deeply_as_a_file);
    tcase_add_loop_test(cases, a_wrong_pipeline_is_told_once_with_its_name_and_line, 0,
                        PH_COUNT(wrong_files));
    tcase_add_test(cases, there_may_be_200);
    tcase_add_loop_test(cases, settings_differ_by_their_values, 0, PH_COUNT(comparisons));
    tcase_add_loop_test(cases, urls_come_as_a_list_or_with_commas, 0, PH_COUNT(url_lists));
    tcase_add_test(cases, a_wrong_list_of_urls_is_refused);
    return cases;
}
