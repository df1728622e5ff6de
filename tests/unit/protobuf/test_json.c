/* The JSON encoding. In the cases, ' stands for ". */
#include "suites.h"

#include <stdlib.h>

#define COLOURS "enum E { RED = 0; BLUE = 2; }"
#define INVALID "invalid Protobuf: "

static const struct {
    const char *fields;
    const char *text;
    const char *wanted;
} cases[] = {
    /* Names and presence */
    {"int32 user_id = 1; int32 b_c = 2; int32 d = 3 [json_name = 'D!'];",
     "{'D!':3,'b_c':2,'user\\u0049d':1}", "{'d':3,'b_c':2,'user_id':1}"},
    {"int32 a = 1 [json_name = 'b']; int32 b = 2 [json_name = 'a'];", "{'a':1}", "{'b':1,'a':0}"},
    {"int32 a = 1; string b = 2; optional bool c = 3; M d = 4; repeated M e = 5; E f = 6;" COLOURS,
     "\xEF\xBB\xBF { }\r\n", "{'a':0,'b':'','e':[],'f':'RED'}"},
    {"int32 a = 1; optional bool c = 3; M d = 4; map<int32, M> e = 5;",
     "{'a':null,'c':null,'d':null,'e':null}", "{'a':0,'e':{}}"},
    {"int32 a = 1;", "{'new': [1, {'x': 2}], 'a': 1}", "{'new':[1,{'x':2}],'a':1}"},
    {"oneof o { int32 a = 1; int32 b = 2; }", "{'a':null,'b':0}", "{'b':0}"},

    /* Scalars */
    {"repeated int64 a = 1;", "{'a':['-9223372036854775808', 9223372036854775807, 1e3, '2.0']}",
     "{'a':[-9223372036854775808,9223372036854775807,1000,2]}"},
    {"uint64 a = 1; sint32 b = 2;", "{'a':'18446744073709551615','b':-2147483648}",
     "{'a':18446744073709551615,'b':-2147483648}"},
    {"repeated float a = 1;", "{'a':[0.1,'1.5','NaN','-Infinity']}",
     "{'a':[0.1,1.5,'NaN','-Infinity']}"},
    {"repeated bytes a = 1;", "{'a':['+/8=','-_8','QQ','']}", "{'a':['+/8=','+/8=','QQ==','']}"},
    {"bytes a = 1;", "{'a':'QUJD\\r\\nRA=='}", "{'a':'QUJDRA=='}"},
    {"repeated E a = 1;" COLOURS, "{'a':['BLUE',2,7]}", "{'a':['BLUE','BLUE',7]}"},
    {"map<sint64, bool> a = 1; map<bool, string> b = 2;", "{'a':{'-7':true},'b':{'false':'\\n'}}",
     "{'a':{'-7':true},'b':{'false':'\\n'}}"},

    /* Well-known types */
    {GOOGLE "Timestamp a = 1;", "{'a':'0001-01-01T03:00:00.000000001+03:00'}",
     "{'a':'0001-01-01T00:00:00.000000001Z'}"},
    {"repeated " GOOGLE "Duration a = 1;", "{'a':['3s','-0.000000001s','315576000000s']}",
     "{'a':[3,-0.000000001,315576000000]}"},
    {GOOGLE "Int64Value a = 1;" GOOGLE "BytesValue b = 2;", "{'a':'7','b':null}", "{'a':7}"},
    {GOOGLE "Struct a = 1;" GOOGLE "Value b = 2;", "{'a':{'k':[1.5,null,'s',true,{}]},'b':null}",
     "{'a':{'k':[1.5,null,'s',true,{}]},'b':null}"},
    {GOOGLE "FieldMask a = 1;" GOOGLE "FieldMask b = 2;", "{'a':'x.fooBar,y','b':''}",
     "{'a':{'paths':['x.foo_bar','y']},'b':{'paths':[]}}"},
    {GOOGLE "Any a = 1;" GOOGLE "Any b = 2;", "{'a':{'@type': 't'},'b':{}}",
     "{'a':{'type_url':'t','value':'eyJAdHlwZSI6InQifQ=='},'b':{'type_url':'','value':''}}"},

    /* Refusals */
    {"", "{} x", "invalid JSON at byte 3: more text follows the value"},
    {"", "", "invalid JSON at byte 0: it ends too early"},
    {"", "[]", INVALID "expected an object, not []"},
    {"int32 a = 1;", "{'a':2147483648}", INVALID "field $.a: expected int32, not 2147483648"},
    {"uint32 a = 1;", "{'a':-1}", INVALID "field $.a: expected uint32, not -1"},
    {"int64 a = 1;", "{'a':1.5}", INVALID "field $.a: expected int64, not 1.5"},
    {"float a = 1;", "{'a':1e39}", INVALID "field $.a: expected float, not 1e39"},
    {"string a = 1;", "{'a':1}", INVALID "field $.a: expected string, not 1"},
    {"bytes a = 1;", "{'a':'Q'}", INVALID "field $.a: expected bytes in base64, not 'Q'"},
    {"bytes a = 1;", "{'a':'QQ='}", INVALID "field $.a: expected bytes in base64, not 'QQ='"},
    {"E a = 1;" COLOURS, "{'a':'PINK'}", INVALID "field $.a: expected M.E, not 'PINK'"},
    {"repeated M a = 1; repeated bool b = 2;", "{'a':[{},{'b':[null]}]}",
     INVALID "field $.a[1].b[0]: expected bool, not null"},
    {"repeated bool a = 1;", "{'a':true}", INVALID "field $.a: expected an array, not true"},
    {"map<int32, bool> a = 1;", "{'a':{'k':true}}", INVALID "field $.a.k: expected int32, not 'k'"},
    {"oneof o { int32 a = 1; int32 b = 2; }", "{'a':1,'b':2}",
     INVALID "a and b are both set, but are members of one oneof"},
    {GOOGLE "Timestamp a = 1;", "{'a':'2026-01-15T12:34:56'}",
     INVALID "field $.a: expected a Timestamp such as '2026-01-15T12:34:56Z', not "
             "'2026-01-15T12:34:56'"},
    {GOOGLE "Duration a = 1;", "{'a':'3'}",
     INVALID "field $.a: expected a Duration such as '1.5s', not '3'"},
    {GOOGLE "Any a = 1;", "{'a':{'b':1}}",
     INVALID "field $.a: expected an object with '@type', not {'b':1}"},
};

static char *with_double_quotes(const char *text)
{
    char *copy = ph_strdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

START_TEST(a_message_gives_its_record_or_error)
{
    char *definition = ph_format(PROTO3 "message M {%s}", cases[_i].fields);
    char *text = with_double_quotes(cases[_i].text);
    char *wanted = with_double_quotes(cases[_i].wanted);
    ph_message_schema *schema = schema_of(definition);
    for (int round = 0; round < 2; round++) /* nothing may be left over from the first */
        ck_assert_str_eq(decoded(schema, true, ph_str_of(text), PH_MIB), wanted);
    ph_message_schema_free(schema);
    free(wanted);
    free(text);
    free(definition);
}
END_TEST

TCase *json_tests(void)
{
    TCase *tests = tcase_create("json");
    tcase_add_loop_test(tests, a_message_gives_its_record_or_error, 0, PH_COUNT(cases));
    return tests;
}
