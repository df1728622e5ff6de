#include "suites.h"

#include <stdlib.h>

#define POINT RECORD("geo.Point", FIELD("x", "'int'") "," FIELD("y", "'int'"))
#define WITH_DEFAULT(type, value) RECORD("R", "{'name':'a','type':" type ",'default':" value "}")

static const example values[] = {
    {"'null'", "null", "null"},
    {"'boolean'", "\xef\xbb\xbf false\r\n", "false"},
    {"'long'", "-9223372036854775808", "-9223372036854775808"},
    {"'long'", "'9223372036854775807'", "9223372036854775807"},
    {"'int'", "7.00", "7"},
    {"'float'", "0.10000000149011612", "0.1"},
    {"'double'", "3", "3.0"},
    {"'double'", "'-Infinity'", "'-Infinity'"},
    {"'string'", "'\\u00e9\\n'", "'é\\n'"},
    {"'bytes'", "'\\u0000ÿ\\''", "'AP8i'"},
    {FIXED(2, ""), "'\\u0080a'", "'gGE='"},
    {SUIT, "'HEARTS'", "'HEARTS'"},
    {"{'type':'bytes'" DECIMAL(4, 2) "}", "'\\u00fb.'", "-12.34"},
    {LOGICAL("long", "timestamp-millis"), "-1", "'1969-12-31T23:59:59.999Z'"},
    {ARRAY(MAP("'int'")), "[ { } , { 'a\\u0062' : 1 , '' : 2 } ]", "[{},{'ab':1,'':2}]"},
    {POINT, "{'y':2,'\\u0078':1}", "{'y':2,'x':1}"},
    {LIST, "{'next':{ 'List' : {'next':null} }}", "{'next':{'next':null}}"},

    {"['null','string']", "{'string':'Ann'}", "'Ann'"},
    {"['null','string']", "{'null':null}", "null"},
    {"['int','double']", "{'double':1}", "1.0"},
    {"['null'," LOGICAL("int", "date") "]", "{'int':1}", "'1970-01-02'"},
    {"['string'," SUIT "]", "{'cards.Suit':'CLUBS'}", "'CLUBS'"},
    {"['string'," MAP("'string'") "]", "{'string':'a'}", "'a'"},
    {"['string'," MAP("'string'") "]", "{'map':{'string':'a'}}", "{'string':'a'}"},

    /* Not in the specification, but with only one meaning. */
    {"['null','string','long']", "'7'", "'7'"},
    {"['null','string','long']", "7", "7"},
    {"['long','double']", "1.5", "1.5"},
    {"['null'," POINT "]", "{'x':1,'y':2}", "{'x':1,'y':2}"},
    {"['null'," POINT "]", "{'Point':{'x':1,'y':2}}", "{'x':1,'y':2}"},
    {"['null'," MAP("'int'") "]", "{}", "{}"},
    {"[" SUIT "," MAP("'string'") "]", "{'Suit':'CLUBS'}", "{'Suit':'CLUBS'}"},
    {"['null'," RECORD("a.Id", FIELD("Id", "'int'")) "]", "{'Id':1}", "{'Id':1}"},
    {LIST, "{}", "{'next':null}"},
    {WITH_DEFAULT("['int','long','null']", "5"), "{}", "{'a':5}"},
    {WITH_DEFAULT("['null','bytes']", "'\\u0000\\u00ff'"), "{}", "{'a':'AP8='}"},
    {WITH_DEFAULT("[" MAP("'int'") ",'int']", "{'int':1}"), "{}", "{'a':{'int':1}}"},
    {ARRAY(WITH_DEFAULT("'float'", "0.1")), "[{},{'a':2},{}]", "[{'a':0.1},{'a':2.0},{'a':0.1}]"},
};

static const example refusals[] = {
    {"'int'", "", "!invalid JSON at byte 0"},
    {"'int'", "1 2", "!invalid JSON at byte 2: more text"},
    {ARRAY("'int'"), "[1,", "!ends too early"},
    {"'int'", "2147483648", "!does not fit"},
    {"'long'", "9223372036854775808", "!is not an integer that fits the type long"},
    {"'long'", "1.5", "!1.5 is not an integer"},
    {"'long'", "'-'", "!is not an integer"},
    {LOGICAL("int", "date"), "'20260115'", "!is not an integer that fits the type date"},
    {"'float'", "1e39", "!1e39 is too large for the type float"},
    {"'double'", "'many'", "!'many' is not of the type double"},
    {"'string'", "{'string':'a'}", "!an object is not of the type string"},
    {"'string'", "null", "!null is not of the type string"},
    {"'bytes'", "'\\u0100'", "!above U+00FF"},
    {FIXED(2, ""), "'é'", "!the fixed has 1 bytes, and not 2"},
    {SUIT, "'SPADES'", "!is not a symbol of the enum cards.Suit"},
    {POINT, "{'x':1}", "!at $.y: the field is missing"},
    {POINT, "{'x':1,'x':1}", "!at $.y: the field is missing"},
    {POINT, "{'x':1,'y':2,'z':3}", "!at $.z: the schema has no such field"},
    {MAP(ARRAY(POINT)), "{'\\u0061':[{'x':'\\u0062'}]}", "!at $.a[0].x: "},
    {"['null','int']", "{'long':1}", "!an object is no branch of the union of null, int"},
    {"['null','int']", "{'int':1,'null':null}", "!a second key"},
    {"['string','bytes']", "'a'", "!must name its branch"},
    {"['int'," LOGICAL("long", "timestamp-millis") "]", "1", "!must name its branch"},
    {WITH_DEFAULT("'string'", "null"), "{}", "!at $.a: in the schema"},
    {WITH_DEFAULT("'R'", "{}"), "{}", "!nested more than 512"},
};

START_TEST(values_are_read)
{
    check_example(&values[_i], JSON);
}

START_TEST(bad_values_are_refused)
{
    check_example(&refusals[_i], JSON);
}

START_TEST(defaults_count_against_the_limit_and_outlast_a_large_record)
{
    ph_message_schema *schema = parse_schema(ARRAY(WITH_DEFAULT("'string'", "'a default'")));
    ph_buf input = {0};
    for (int i = 0; i < 50000; i++)
        ph_buf_printf(&input, "%c{}", i ? ',' : '[');
    ph_buf_add_byte(&input, ']');
    char *large = decode(schema, JSON, ph_buf_str(&input), 2 * input.size);
    assert_contains(large, "too large");
    char *small = decode(schema, JSON, PH_STR("[{}]"), PH_MIB);
    ck_assert_str_eq(small, "[{\"a\":\"a default\"}]");
    free(small);
    free(large);
    ph_buf_done(&input);
    ph_message_schema_free(schema);
}

TCase *json_tests(void)
{
    TCase *tcase = tcase_create("json");
    ADD_EXAMPLES(tcase, values_are_read, values);
    ADD_EXAMPLES(tcase, bad_values_are_refused, refusals);
    tcase_add_test(tcase, defaults_count_against_the_limit_and_outlast_a_large_record);
    return tcase;
}
