#include "suites.h"

#define SPLIT "splitMessages: true\n"
#define ELSE "clickHouseTable: other\n"
#define WHEN(conditions) "routes: [{when: {" conditions "}, table: t}]\n"
#define DROP(conditions) "routes: [{when: {" conditions "}, drop: true}]\n"
#define NO_TABLE "failed: the record names no table: "
#define FIFTY "12345678901234567890123456789012345678901234567890"

static const example examples[] = {
    {SPLIT ELSE WHEN("/a: 1"), BYTES("{\"a\":1}{\"a\":\"\\u0031\"}{\"a\":1.0}{}"),
     "t {\"a\":1} | t {\"a\":\"\\u0031\"} | other {\"a\":1.0} | other {}"},
    {SPLIT ELSE DROP("/a: [True, '', '{\"b\":[1]}']"),
     BYTES("{\"a\":true}{\"a\":\"\"}{\"a\":{ \"b\": [ 1 ] }}{\"a\":null}"),
     "dropped | dropped | dropped | other {\"a\":null}"},
    {SPLIT ELSE DROP("/a/b: null"),
     BYTES("{\"a\":{\"b\":0}} {\"a\":{\"b\":null}} {\"a\":{\"b\":0}} 5 {}"),
     "other {\"a\":{\"b\":0}} | dropped | other {\"a\":{\"b\":0}} | dropped | dropped"},
    {SPLIT ELSE DROP("/a: 'null'"), BYTES("{\"a\":\"null\"}{\"a\":null}"),
     "dropped | other {\"a\":null}"},
    {ELSE DROP("/a: x"), BYTES("{\"a\":\"x\",\"a\":\"y\"}"), "other {\"a\":\"x\",\"a\":\"y\"}"},
    {SPLIT ELSE DROP("/a: 1, /b: 2, 'attribute:env': prod"), BYTES("{\"a\":1}{\"b\":2,\"a\":1}"),
     "other {\"a\":1} | dropped"},
    {SPLIT "routes: [{when: {/a: 1, /b: 1}, table: x}, {when: {/b: 1}, table: y}, {table: z}]",
     BYTES("{\"a\":1,\"b\":1}{\"b\":1}{\"a\":1}"),
     "x {\"a\":1,\"b\":1} | y {\"b\":1} | z {\"a\":1}"},
    {"routes: [{table: t}]", BYTES("{}"), "t {}"},

    {SPLIT ELSE DROP("record: [ping, null, '{}']"), BYTES("\"ping\" null { } 1"),
     "dropped | dropped | dropped | other 1"},
    {ELSE DROP("/1: b"), BYTES("[\"a\",\"b\"]"), "dropped"},
    {ELSE "payloadFormat: raw\n" DROP("record: ''"), BYTES(""), "dropped"},
    {ELSE SPLIT "payloadFormat: raw\n" DROP("record: ping"), BYTES("ping\r\n{"),
     "dropped | other {"},
    {ELSE SPLIT "recordsAt: /b\n" WHEN("'message:/k': x"),
     BYTES("{\"b\":[1,2],\"k\":\"x\"}{\"b\":[3]}"), "t 1 | t 2 | other 3"},
    {ELSE SPLIT "recordsAt: /b\n" WHEN("'message:/k': ['', " FIFTY "]"),
     BYTES("{\"b\":1,\"k\":\"\"}{\"b\":2,\"k\":" FIFTY "}{\"b\":3,\"k\":" FIFTY "99}"),
     "t 1 | t 2 | other 3"},

    {SPLIT ELSE DROP("/a: {matches: 'x?*'}"),
     BYTES("{\"a\":\"\\u0078y\"}{\"a\":\"x\"}{\"a\":\"Xy\"}"),
     "dropped | other {\"a\":\"x\"} | other {\"a\":\"Xy\"}"},
    {SPLIT ELSE DROP("/a: {matches: '*'}"), BYTES("{\"a\":\"\"}{\"a\":[]}{\"a\":null}{}"),
     "dropped | dropped | other {\"a\":null} | other {}"},
    {SPLIT ELSE DROP("record: [1, {matches: 5??}, {matches: '*z'}, null]"),
     BYTES("1 503 \"" FIFTY FIFTY "z\" null 50"),
     "dropped | dropped | dropped | dropped | other 50"},
    {SPLIT "routes: [{when: {record: 12}, table: x}, {when: {record: {matches: 1*}}, table: y},"
           " {when: {record: [13, 23]}, table: z}, {table: other}]",
     BYTES("12 13 23 24"), "x 12 | y 13 | z 23 | other 24"},
    {SPLIT ELSE DROP("record: {matches: 1*}, 'attribute:env': {matches: p*}"), BYTES("2 1"),
     "other 2 | dropped"},
    {ELSE SPLIT "recordsAt: /b\n" WHEN("'message:/k': {matches: x*}"),
     BYTES("{\"b\":[1,2],\"k\":\"xy\"}{\"b\":[3,4],\"k\":\"y\"}"), "t 1 | t 2 | other 3 | other 4"},
    {WHEN("/a: {matches: x*}"), BYTES("{\"a\":\"y\"}"),
     "failed: no route takes the record: /a is \"y\""},

    {SPLIT "clickHouseTable: t_{record}", BYTES("\"a`b.\\u00e9\" 1.50 true"),
     "t_a`b.\u00e9 \"a`b.\\u00e9\" | t_1.50 1.50 | t_true true"},
    {"clickHouseTable: '{attribute:env}{{{/a}}}{/b}'", BYTES("{\"a\":1,\"b\":2}"),
     "prod{1}2 {\"a\":1,\"b\":2}"},
    {SPLIT "recordsAt: /b\nclickHouseTable: t_{message:/k}",
     BYTES("{\"b\":[1,2],\"k\":\"x\"}{\"k\":\"y\",\"b\":3}"), "t_x 1 | t_x 2 | t_y 3"},
    {SPLIT ELSE "routes: [{when: {record: 1}, table: 't_{record}'}]", BYTES("1 2"),
     "t_1 1 | other 2"},
    {"payloadFormat: raw\nclickHouseTable: " FIFTY "{record}", BYTES(FIFTY), FIFTY FIFTY " " FIFTY},
    {"payloadFormat: raw\nclickHouseTable: t{record}" FIFTY, BYTES(FIFTY),
     NO_TABLE "record makes a name of more than 100 bytes: the name begins with "
              "\"t12345678901234567890123456789012345678901234567\""},
    {"payloadFormat: raw\nclickHouseTable: t_{record}", BYTES("\xff"),
     NO_TABLE "record is not valid UTF-8: the name begins with \"t_\\ufffd\""},
    {SPLIT "clickHouseTable: t_{/a}_u",
     BYTES("{}{\"a\":null}{\"a\":\"\"}{\"a\":[]}{\"a\":\"b\\u0000\"}"),
     NO_TABLE "/a is missing or null: the name begins with \"t_\" | " NO_TABLE
              "/a is missing or null: the name begins with \"t_\" | " NO_TABLE
              "/a is empty: the name begins with \"t_\" | " NO_TABLE
              "/a is an array or an object: the name begins with \"t_\" | " NO_TABLE
              "/a has a control character: the name begins with \"t_b\\u0000\""},
    {"clickHouseTable: t_{attribute:kind}", BYTES("{"),
     "failed: invalid JSON at byte 1: it ends too early"},

    {WHEN("/a: x, /b: y, 'attribute:env': test"), BYTES("{\"a\":\"\\n\"}"),
     "failed: no route takes the record: /a is \"\\n\", /b is missing or null, attribute:env is "
     "\"prod\""},
    {SPLIT "recordsAt: /b\n" WHEN("'message:/k': x"), BYTES("{\"k\":\"\\n\",\"b\":[1,2]}{\"b\":3}"),
     "failed: no route takes the record: message:/k is \"\\n\" | "
     "failed: no route takes the record: message:/k is \"\\n\" | "
     "failed: no route takes the record: message:/k is missing or null"},
    {ELSE DROP("/a: 1"), BYTES("{\"a\":1,"), "failed: invalid JSON at byte 7: it ends too early"},
    {ELSE DROP("'attribute:env': prod"), BYTES("{} x"), "dropped"},
    {ELSE
     "routes: [{when: {'attribute:a': b}, table: t}, {when: {'attribute:env': prod}, drop: true}]",
     BYTES("{} x"), "failed: invalid JSON at byte 3, near `x`: more text follows the value"},
    {WHEN("'attribute:env': test"), BYTES("{"),
     "failed: invalid JSON at byte 1: it ends too early"},
};

START_TEST(a_record_takes_the_first_route_that_holds)
{
    configure(examples[_i].settings);
    set_attribute("env", "prod");
    ck_assert_str_eq(outcome_of(examples[_i].payload), examples[_i].outcome);
}

START_TEST(each_message_has_its_own_envelope)
{
    configure(ELSE "recordsAt: /b\n" WHEN("'message:/k': 1"));
    ck_assert_str_eq(outcome_of(PH_STR("{\"k\":1,\"b\":0}")), "t 0");
    ck_assert_str_eq(outcome_of(PH_STR("{\"j\":1,\"b\":0}")), "other 0");
}

START_TEST(a_refused_name_is_no_part_of_the_log)
{
    configure("clickHouseTable: t_{/a}");
    outcome_of(PH_STR("{\"a\":\"secret\\n\"}"));
    ck_assert_int_eq(refusal.stage, PH_FAILED_ROUTE);
    ck_assert_ptr_nonnull(strstr(refusal.message, "secret"));
    ck_assert(!strstr(refusal.summary, "secret") && !strstr(refusal.detail, "secret"));
}

START_TEST(there_may_be_more_routes_than_a_word_has_bits)
{
    ph_buf text = {0};
    ph_buf_printf(&text, "routes:\n");
    for (int i = 0; i < 130; i++)
        ph_buf_printf(&text, "- {when: {record: %d}, table: t%d}\n", i, i);
    configure(ph_buf_text(&text));
    for (int i = 0; i < 130; i++) {
        text.size = 0;
        ph_buf_printf(&text, "t%d %d", i, i);
        ck_assert_str_eq(outcome_of(ph_str_of(strchr(ph_buf_text(&text), ' ') + 1)), text.data);
    }
    ph_buf_done(&text);
}

TCase *router_cases(void)
{
    TCase *cases = new_cases("router");
    tcase_add_loop_test(cases, a_record_takes_the_first_route_that_holds, 0, PH_COUNT(examples));
    tcase_add_test(cases, each_message_has_its_own_envelope);
    tcase_add_test(cases, a_refused_name_is_no_part_of_the_log);
    tcase_add_test(cases, there_may_be_more_routes_than_a_word_has_bits);
    return cases;
}
