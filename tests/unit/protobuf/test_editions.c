#include "suites.h"

#define IMPLICIT "features.field_presence = IMPLICIT"
#define DELIMITED "features.message_encoding = DELIMITED"
#define ANY_BYTES "features.utf8_validation = NONE"

static const struct {
    const char *definition;
    const char *message;
    const char *wanted;
} cases[] = {
    {"edition = '2023'; message M { int32 a = 1; int32 b = 2 [default = 7]; }", "", "{\"b\":7}"},
    {EDITION "message M { int32 a = 1 [" IMPLICIT "]; int32 b = 2; }", "", "{\"a\":0}"},
    {EDITION "message M { int32 a = 1; int32 b = 2 [features.field_presence = EXPLICIT]; M m = 3;"
             "oneof o { int32 c = 4; } } option " IMPLICIT ";",
     "", "{\"a\":0}"},
    {EDITION "message M { N n = 1; int32 a = 2; message N { int32 b = 1; option " IMPLICIT "; } }",
     "\x0a\x02\x10\x01", "{\"n\":{\"b\":0}}"},
    {EDITION "option features = { [pb.cpp] { string_type: VIEW }, field_presence: 2;"
             "[pb.go]: < api_level: API_OPEN > enum_type: OPEN };"
             "option features.(pb.java).large_enum = true; message M { bool a = 1; }",
     "", "{\"a\":false}"},
    {EDITION "message M { int32 a = 1 [features.field_presence = LEGACY_REQUIRED]; }", "", "{}"},
    {EDITION "message M { string s = 1; }", "\x0a\x01\xff", "the string is not valid UTF-8"},
    {EDITION "message M { string s = 1 [" ANY_BYTES "]; }", "\x0a\x01\xff", "{\"s\":\"/w==\"}"},
    {EDITION "message M { map<bool, string> s = 1 [" ANY_BYTES "]; }", "\x0a\x03\x12\x01\xff",
     "{\"s\":{\"false\":\"/w==\"}}"},
    {EDITION "message M { oneof o { string s = 1; option " ANY_BYTES "; } }", "\x0a\x01\xff",
     "{\"s\":\"/w==\"}"},
    {EDITION "message M { oneof o { string s = 1; option " ANY_BYTES "; } string t = 2; }",
     "\x12\x01\xff", "the string is not valid UTF-8"},
    {EDITION "message M { M Inner = 1 [" DELIMITED "]; int32 a = 2; }", "\x0b\x10\x05\x0c",
     "{\"Inner\":{\"a\":5}}"},
    {EDITION "option " DELIMITED "; message M { map<bool, N> m = 1; repeated N n = 2; }"
             "message N { int32 a = 1; }",
     "\x0a\x04\x12\x02\x08\x01\x13\x08\x02\x14\x13\x14",
     "{\"m\":{\"false\":{\"a\":1}},\"n\":[{\"a\":2},{}]}"},
    {EDITION "message M { repeated int32 a = 1 [features.repeated_field_encoding = EXPANDED]; }",
     "\x08\x01\x0a\x02\x02\x03", "{\"a\":[1,2,3]}"},
    {EDITION "message M { E a = 1; E b = 2 [default = TWO]; }"
             "enum E { option features.enum_type = CLOSED; ONE = 1; TWO = 2; reserved OLD; }",
     "\x08\x09", "{\"a\":9,\"b\":\"TWO\"}"},
    {EDITION
     "import option 'o.proto'; export message M { local message local {} local enum E { A = 0; }"
     "local message = 1; E export = 2; reserved x, max; reserved 5 to max; }",
     "\x0a\x02\x08\x01\x10\x01", "{\"message\":{},\"export\":1}"},
};

START_TEST(features_decide_how_a_message_is_read)
{
    ph_message_schema *schema = schema_of(cases[_i].definition);
    assert_contains(decoded(schema, false, ph_str_of(cases[_i].message), PH_MIB), cases[_i].wanted);
    ph_message_schema_free(schema);
}
END_TEST

/* message M { string s = 1; oneof o { string t = 2; } int32 i = 3; }, where M has implicit presence
 * and `o` takes any bytes. protoc allows neither there. */
START_TEST(a_descriptor_inherits_from_its_message_and_oneof)
{
    ph_str set = PH_STR("\x0a\x44\x22\x35\x0a\x01M"
                        "\x12\x07\x0a\x01s\x18\x01\x28\x09"
                        "\x12\x09\x0a\x01t\x18\x02\x28\x09\x48\x00"
                        "\x12\x0b\x0a\x01i\x18\x03\x28\x05\x42\x02\x18\x01"
                        "\x3a\x04\x62\x02\x08\x02"
                        "\x42\x09\x0a\x01o\x12\x04\x0a\x02\x20\x03"
                        "\x62\x08"
                        "editions\x70\xe8\x07");
    ph_error error;
    ph_message_schema *schema = ph_message_schema_new(PH_FORMAT_PROTOBUF, set, NULL, &error);
    ck_assert_msg(schema, "%s", error.text);
    ck_assert_str_eq(decoded(schema, false, PH_STR("\x12\x01\xff"), PH_MIB),
                     "{\"s\":\"\",\"t\":\"/w==\",\"i\":0}");
    assert_contains(decoded(schema, false, PH_STR("\x0a\x01\xff"), PH_MIB), "not valid UTF-8");
    ph_message_schema_free(schema);
}
END_TEST

TCase *edition_tests(void)
{
    TCase *tests = tcase_create("editions");
    tcase_add_loop_test(tests, features_decide_how_a_message_is_read, 0, PH_COUNT(cases));
    tcase_add_test(tests, a_descriptor_inherits_from_its_message_and_oneof);
    return tests;
}
