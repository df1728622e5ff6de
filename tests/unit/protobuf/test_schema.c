/* Reading a schema, and the shape that it gives. */
#include "suites.h"

static void print_shape(const ph_shape *shape, ph_buf *out)
{
    static const char *const kinds[] = {
        [PH_SHAPE_NULL] = "null",       [PH_SHAPE_BOOLEAN] = "bool",
        [PH_SHAPE_INT32] = "i32",       [PH_SHAPE_INT64] = "i64",
        [PH_SHAPE_UINT32] = "u32",      [PH_SHAPE_UINT64] = "u64",
        [PH_SHAPE_FLOAT32] = "f32",     [PH_SHAPE_FLOAT64] = "f64",
        [PH_SHAPE_TEXT] = "text",       [PH_SHAPE_BYTES] = "bytes",
        [PH_SHAPE_ENUM] = "enum",       [PH_SHAPE_TIMESTAMP] = "timestamp",
        [PH_SHAPE_SECONDS] = "seconds", [PH_SHAPE_ARRAY] = "array",
        [PH_SHAPE_MAP] = "map",         [PH_SHAPE_ANY] = "any",
    };
    if (shape->name)
        ph_buf_printf(out, "%s:", shape->name);
    ph_buf_printf(out, "%s%s",
                  shape->kind == PH_SHAPE_RECORD ? shape->type_name : kinds[shape->kind],
                  shape->is_optional ? "?" : "");
    for (size_t i = 0; i < shape->symbol_count; i++)
        ph_buf_printf(out, "/%s", shape->symbols[i]);
    for (size_t i = 0; i < shape->child_count; i++) {
        ph_buf_add_byte(out, i ? ' ' : '(');
        print_shape(&shape->children[i], out);
    }
    ph_buf_add(out, ")", shape->child_count > 0);
}

/* The shape, or else the error. */
static const char *outcome(ph_str definition, const char *message)
{
    static ph_buf text;
    text.size = 0;
    ph_error error;
    ph_message_schema *schema =
        ph_message_schema_new(PH_FORMAT_PROTOBUF, definition, message, &error);
    if (schema) {
        print_shape(schema->shape, &text);
        ph_message_schema_free(schema);
    } else {
        ph_buf_printf(&text, "%s", error.text);
    }
    return ph_buf_text(&text);
}

static const struct {
    const char *definition;
    const char *wanted;
} accepted[] = {
    {PROTO3 "message M { sint32 a = 2; sfixed64 b = 1; fixed32 c = 3; uint64 d = 4; float e = 5;"
            "double f = 6; optional bool g = 7; repeated string h = 8; map<int32, bytes> i = 9; }",
     "M(a:i32 b:i64 c:u32 d:u64 e:f32 f:f64 g:bool? h:array(text) i:map(i32 bytes))"},
    {"message M { required int32 a = 1; optional int32 b = 2; optional int32 c = 3 [default = 1];"
     "oneof o { group G = 4 { required E e = 1; } } } enum E { B = 1; A = -1; }",
     "M(a:i32 b:i32? c:i32 g:M.G?(e:enum/B/A))"},
    {PROTO3
     "import 'google/protobuf/timestamp.proto'; import public 'google/protobuf/struct.proto';"
     "message M {" GOOGLE "Timestamp a = 1;" GOOGLE "Duration b = 2;" GOOGLE
     "UInt32Value c = 3;" GOOGLE "Struct d = 4;" GOOGLE "ListValue e = 5; M f = 6; }",
     "M(a:timestamp? b:seconds? c:u32? d:any? e:array?(any?) f:any?)"},
    {PROTO3 "message M { message T {} T a = 1; .p.q.T b = 2; q.T c = 3; N . U d = 4; }"
            "package p.q; message T {} message N { message U { T t = 1; } }",
     "p.q.M(a:p.q.M.T? b:p.q.T? c:p.q.T? d:p.q.N.U?(t:p.q.T?))"},
    {"\xEF\xBB\xBF// caf\xC3\xA9\r\nsyntax = \"proto3\";\r\n/* a\r\n * b */ message M {\r\n"
     "\tbool a = 0x1; // }\r\n};\r\n// end",
     "M(a:bool)"},
    {"\n\n" PROTO3 "message message { map map = 1; int32 option = 2; bool message = 3; }"
     "message map {}",
     "message(map:map? option:i32 message:bool)"},
    {PROTO2 "option (a.b).c = { x: [1, 2] y { z: '}' }; }; option d = -1.5e-3;"
            "service S { rpc F(stream M) returns (M) { option (h) = { get: '/' }; } }"
            "extend M { optional int32 x = 100; }"
            "message M { option deprecated = true; reserved 2, 5 to 9; reserved 'old';"
            "extensions 100 to max [(v) = 1]; extend M { optional group G = 101 {} }"
            "repeated int32 a = 1 [packed = true, (r).n = { in: [1, 2] }, (default) = X];"
            "enum E { option allow_alias = true; reserved -2 to -1; A = 0 [deprecated = true]; } }",
     "M(a:array(i32))"},
};

START_TEST(text_gives_its_shape)
{
    ck_assert_str_eq(outcome(ph_str_of(accepted[_i].definition), NULL), accepted[_i].wanted);
}
END_TEST

static const struct {
    const char *definition;
    const char *part;
} refused[] = {
    {"", "the schema defines no message"},
    {"{\"type\": \"record\"}", "line 1, column 1: expected 'message', 'enum' or another"},
    {"\xFF\xFEs", "the text is in UTF-16; save it as UTF-8"},
    {"edition = '2026';", "line 1, column 1: the edition is \"2026\", but only editions 2023 and"},
    {EDITION "message M { optional bool a = 1; }", "an edition has no 'optional' or 'required'"},
    {EDITION "message M { group G = 1 {} }", "an edition has no groups"},
    {EDITION "option features.field_presense = IMPLICIT;", "there is no feature field_presense"},
    {EDITION "option features = { utf8_validation: OFF };",
     "features.utf8_validation must be one of VERIFY, NONE"},
    {EDITION "message M { int32 a = 1 [default = 1]; option features.field_presence = IMPLICIT; }",
     "field M.a: a field without presence has no declared default"},
    {EDITION "message M { reserved a int32 b = 1; }", "expected ';', not 'int32'"},
    {"edition = '2023'; export message M {}", "expected 'message', 'enum' or another"},
    {"syntax = 'proto4';", "the syntax must be \"proto2\" or \"proto3\""},
    {PROTO3 "import 'a/b.proto';\nmessage M { B b = 1; }",
     "line 2, column 13: field M.b: its type B is not defined; it may be in the import "
     "\"a/b.proto\", which is not read, since only a schemaFile can import files"},
    {"message M {\r\n  int32 a = 1;", "line 2, column 3: expected 'optional', 'required' or"},
    {PROTO3 "message M {\n/* \xC3\xA9 */ int32 a = 1\n}",
     "line 3, column 1: expected ';', not '}'"},
    {PROTO3 "message M { option a = 1 int32 b = 1; }", "expected ';', not 'int32'"},
    {PROTO3 "message M { reserved 2 int32 b = 1; }", "expected ';', not 'int32'"},
    {PROTO3 "message M {", "expected a field or '}', but the text ends"},
    {"service S {", "expected '}', but the text ends"},
    {"/* a", "line 1, column 1: the comment has no end"},
    {"syntax = 'proto3;\n", "the string has no closing quote"},
    {"syntax = \xE2\x80\x9Cproto3\xE2\x80\x9D;", "column 10: only printable ASCII is allowed"},
    {"option a = '\\q';", "the string has an escape that is not valid"},
    {PROTO3 "message M {\n T a = 1; }", "line 2, column 2: field M.a: its type T is not defined"},
    {PROTO3 "message M { bool a = 0; }", "field M.a: its number must be from 1 to 536870911"},
    {PROTO3 "message M { bool a = 4294967297; }", "its number must be from 1"},
    {PROTO3 "message M { bool a = 1; bool b = 1; }", "field M.b: a has the number 1 too"},
    {PROTO3 "message M { bool a = 1; bool a = 2; }", "field M.a: it is defined twice"},
    {"message M {} enum M { A = 0; }", "M is defined twice"},
    {"enum E {}", "the enum E has no values"},
    {"enum E { A = 0; A = 1; }", "the enum E has A twice"},
    {"enum E { A = 2147483648; }", "expected an integer of 32 bits"},
    {PROTO3 "message M { map<float, bool> a = 1; }", "the key of a map must be an integer"},
    {PROTO3 "message M { oneof o { repeated bool a = 1; } }", "a member of a oneof takes no label"},
    {PROTO3 "message M { int32 a = 1 [default = 1]; }", "proto3 has no declared defaults"},
    {"message M { optional uint32 a = 1 [default = -1]; }", "its default does not fit its type"},
    {"message M { optional M a = 1 [default = 1]; }", "its default does not fit its type"},
    {"\x0a\x7f\x0a\x01x", "the descriptor set is damaged: its length reaches past the end"},
    {"\x0a\x10\x0a\x01x\x62\x08"
     "editions\x70\xea\x07",
     "a file has the edition number 1002, but only editions 2023 and 2024"},
    {"\x0a\x13\x22\x11\x0a\x01M\x12\x0c\x0a\x01x\x18\x01\x28\x0b\x32\x03.T1",
     "field M.x: its type .T1 is not defined; run protoc with --include_imports"},
};

START_TEST(an_error_names_its_cause)
{
    assert_contains(outcome(ph_str_of(refused[_i].definition), NULL), refused[_i].part);
}
END_TEST

START_TEST(a_message_is_chosen_by_its_full_name)
{
    ph_str text = PH_STR("package p; enum E { X = 0; } message A { message C {} } message B {}");
    ck_assert_str_eq(outcome(text, NULL), "p.A");
    ck_assert_str_eq(outcome(text, "p.B"), "p.B");
    ck_assert_str_eq(outcome(text, ".p.A.C"), "p.A.C");
    ck_assert_str_eq(outcome(text, "B"),
                     "the schema has no message with the full name B; it has p.A, p.B, p.A.C");
    assert_contains(outcome(text, "p.E"), "has no message with the full name p.E");
}
END_TEST

START_TEST(deep_declarations_are_refused)
{
    ph_buf text = {0};
    for (int i = 0; i < 100000; i++)
        ph_buf_add_str(&text, PH_STR("message M {"));
    assert_contains(outcome(ph_buf_str(&text), NULL), "messages are nested too deeply");
    ph_buf_done(&text);
}
END_TEST

START_TEST(a_shape_that_doubles_at_each_level_is_cut)
{
    ph_buf text = {0};
    ph_buf_add_str(&text, PH_STR(PROTO3));
    for (int i = 0; i < 60; i++)
        ph_buf_printf(&text, "message M%d { M%d a = 1; M%d b = 2; }", i, i + 1, i + 1);
    ph_buf_add_str(&text, PH_STR("message M60 {}"));
    const char *shape = outcome(ph_buf_str(&text), NULL);
    ck_assert_uint_lt(strlen(shape), 200000);
    assert_contains(shape, "b:M1?(a:M2?(");
    assert_contains(shape, "(a:any? b:any?)");
    ph_buf_done(&text);
}
END_TEST

TCase *schema_tests(void)
{
    TCase *tests = tcase_create("schema");
    tcase_add_loop_test(tests, text_gives_its_shape, 0, PH_COUNT(accepted));
    tcase_add_loop_test(tests, an_error_names_its_cause, 0, PH_COUNT(refused));
    tcase_add_test(tests, a_message_is_chosen_by_its_full_name);
    tcase_add_test(tests, deep_declarations_are_refused);
    tcase_add_test(tests, a_shape_that_doubles_at_each_level_is_cut);
    return tests;
}
