/* The binary encoding. */
#include "suites.h"

#include <stdlib.h>

#define M3(body) PROTO3 "message M {" body "}"
#define M2(body) PROTO2 "message M {" body "}"
#define POINT "message P { int32 x = 1; int32 y = 2; repeated int32 z = 3; }"
#define CHOICE M3("oneof o { P a = 1; string b = 2; } oneof p { bool c = 3; }") POINT
#define COLOURS "enum E { option allow_alias = true; RED = 0; BLUE = 2; AZURE = 2; LOW = -1; }"
#define MINUS_ONE "ffffffffffffffffff01"
#define INVALID "invalid Protobuf: "
#define VARINT "0 (varint)"
#define SIZED "2 (length-delimited)"
#define WRONG(path, found, kind, wanted)                                                           \
    INVALID "field " path ": it has wire type " found ", but the schema's " kind                   \
            " has wire type " wanted

static const struct {
    const char *definition;
    const char *hex;
    const char *wanted;
} cases[] = {
    /* Scalars */
    {M3("int32 a = 1; int64 b = 2; uint32 c = 3; uint64 d = 4;"),
     "08" MINUS_ONE "10" MINUS_ONE "18" MINUS_ONE "20" MINUS_ONE,
     "{\"a\":-1,\"b\":-1,\"c\":4294967295,\"d\":18446744073709551615}"},
    {M3("sint32 a = 1; sint64 b = 2; sint32 c = 3;"), "08ffffffff0f 10" MINUS_ONE "1804",
     "{\"a\":-2147483648,\"b\":-9223372036854775808,\"c\":2}"},
    {M3("fixed32 a = 1; sfixed32 b = 2; fixed64 c = 3; sfixed64 d = 4;"),
     "0dfeffffff 15feffffff 19feffffffffffffff 21feffffffffffffff",
     "{\"a\":4294967294,\"b\":-2,\"c\":18446744073709551614,\"d\":-2}"},
    {M3("float a = 1; double b = 2; float c = 3;"), "0dcdcccc3d 11000000000000f8bf 1d0000c07f",
     "{\"a\":0.1,\"b\":-1.5,\"c\":\"NaN\"}"},
    {M3("bool a = 1; string b = 2; bytes c = 3;"), "088002 1203c3a922 1a02ff00",
     "{\"a\":true,\"b\":\"\xC3\xA9\\\"\",\"c\":\"/wA=\"}"},
    {M3("E a = 1; E b = 2; E c = 3; E d = 4;") COLOURS, "0802 1007 18" MINUS_ONE,
     "{\"a\":\"BLUE\",\"b\":7,\"c\":\"LOW\",\"d\":\"RED\"}"},
    {M3("int32 a = 536870911;"), "f8ffffff0f01", "{\"a\":1}"},
    {M2("optional string a = 1;"), "0a01ff", "{\"a\":\"/w==\"}"},

    /* Presence */
    {M3("int32 a = 1; string b = 2; optional int32 c = 3; P d = 4; repeated P e = 5;"
        "map<int32, P> f = 6; oneof o { int32 g = 7; }") POINT,
     "", "{\"a\":0,\"b\":\"\",\"e\":[],\"f\":{}}"},
    {M3("optional int32 c = 3; P d = 4; oneof o { int32 g = 7; }") POINT, "1800 2200 3800",
     "{\"c\":0,\"d\":{\"x\":0,\"y\":0,\"z\":[]},\"g\":0}"},
    {M2("optional int32 a = 1; required int32 b = 2; oneof o { int32 c = 3 [default = 1]; }"), "",
     "{}"},
    {M2("optional sint32 a = 1 [default = -0x10]; optional double b = 2 [default = -inf];"
        "optional float c = 3 [default = 010]; optional bool d = 4 [default = true];"
        "optional string e = 5 [default = 'a\\n' \"\\u00e9\\x41\\101\"];"
        "optional bytes f = 6 [default = '\\377']; optional E g = 7 [default = LOW];") COLOURS,
     "",
     "{\"a\":-16,\"b\":\"-Infinity\",\"c\":8.0,\"d\":true,\"e\":\"a\\n\xC3\xA9"
     "AA\",\"f\":\"/w==\",\"g\":\"LOW\"}"},

    /* Order and repetition */
    {M3("int32 b = 2; int32 a = 1; int32 c = 3;"), "1803 0801 1804 0802",
     "{\"a\":2,\"b\":0,\"c\":4}"},
    {M3("P a = 1; int32 b = 2;") POINT, "0a06080110011801 1005 0a0410021802",
     "{\"a\":{\"x\":1,\"y\":2,\"z\":[1,2]},\"b\":5}"},
    {M3("repeated sint32 a = 1; int32 b = 2;"), "0802 0804 0a020608 1001 0a00 080a",
     "{\"a\":[1,2,3,4,5],\"b\":1}"},
    {M3("repeated float a = 1;"), "0a080000803f00000040 0d00004040", "{\"a\":[1.0,2.0,3.0]}"},
    {M3("oneof o { int32 a = 1; } int32 b = 2; int32 c = 3;"), "1002 0801",
     "{\"b\":2,\"a\":1,\"c\":0}"},
    {CHOICE, "0a020801 1801 120178", "{\"b\":\"x\",\"c\":true}"},
    {CHOICE, "0a020801 120178 0a021002 0a021803", "{\"a\":{\"x\":0,\"y\":2,\"z\":[3]}}"},
    {M3("map<string, int32> a = 1;"), "0a050a01781001 0a0510020a0179 0a050a01781003 0a00",
     "{\"a\":{\"x\":3,\"y\":2,\"\":0}}"},
    {M3("map<int32, P> a = 1; map<bool, bool> b = 2;") POINT,
     "0a0a08ffffffff0f12020801 0a0b08" MINUS_ONE "12020801 120408021001",
     "{\"a\":{\"-1\":{\"x\":0,\"y\":0,\"z\":[]}},\"b\":{\"true\":true}}"},
    {M2("optional group One = 1 { optional int32 a = 2; repeated group Two = 3 {} }"),
     "0b 1001 1b1c 1b1c 0c", "{\"one\":{\"a\":1,\"two\":[{},{}]}}"},

    /* Unknown fields */
    {M3("int32 b = 2;"), "0805 1a01ff 1001 0806 2501000000 2b08012c",
     "{\"b\":1,\"#1\":[5,6],\"#3\":\"/w==\",\"#4\":1,\"#5\":\"CAE=\"}"},
    {M3("M a = 1;"), "0a021001", "{\"a\":{}}"},

    /* Well-known types */
    {M3(GOOGLE "Timestamp a = 1;" GOOGLE "Timestamp b = 2;"), "0a0408011005 1200",
     "{\"a\":\"1970-01-01T00:00:01.000000005Z\",\"b\":\"1970-01-01T00:00:00Z\"}"},
    {M3(GOOGLE "Duration a = 1;"), "0a1608" MINUS_ONE "10" MINUS_ONE, "{\"a\":-1.000000001}"},
    {M3(GOOGLE "Int32Value a = 1;" GOOGLE "StringValue b = 2;" GOOGLE "BoolValue c = 3;"),
     "0a020807 1200", "{\"a\":7,\"b\":\"\"}"},
    {M3(GOOGLE "Struct a = 1;"), "0a170a150a016b1210320e0a0220010a000a021a000a022a00",
     "{\"a\":{\"k\":[true,null,\"\",{}]}}"},
    {M3(GOOGLE "Any a = 1;" GOOGLE "Empty b = 2;" GOOGLE "FieldMask c = 3;"),
     "0a060a01741201ff 1200 1a030a0170",
     "{\"a\":{\"type_url\":\"t\",\"value\":\"/w==\"},\"b\":{},\"c\":{\"paths\":[\"p\"]}}"},
    {PROTO3 "package google.protobuf; message M { Timestamp a = 1; Duration b = 2; }"
            "message Timestamp { string text = 1; }"
            "message Duration { int64 seconds = 1; int32 nanos = 2; }",
     "0a030a0178 12020803", "{\"a\":{\"text\":\"x\"},\"b\":3}"},

    /* Wrong wire types */
    {M3("int32 a = 1;"), "0a0141", WRONG("$.a", SIZED, "int32", VARINT)},
    {M3("float a = 1;"), "090000000000000000", WRONG("$.a", "1 (64-bit)", "float", "5 (32-bit)")},
    {M3("P a = 1;") POINT, "0a030a0178", WRONG("$.a.x", SIZED, "int32", VARINT)},
    {M3("P a = 1;") POINT, "0b0c", WRONG("$.a", "3 (group)", "message", SIZED)},
    {M3("repeated P a = 1;") POINT, "0a00 0a021200", WRONG("$.a[1].y", SIZED, "int32", VARINT)},
    {M3("repeated int32 a = 1;"), "0801 0a0102 0d03000000",
     WRONG("$.a", "5 (32-bit)", "int32", VARINT)},
    {M3("repeated string a = 1;"), "0a00 0801", WRONG("$.a", VARINT, "string", SIZED)},
    {M2("repeated group G = 1 { optional bool a = 2; }"), "0a00",
     WRONG("$.g", SIZED, "group", "3 (group)")},
    {M2("optional group G = 1 { optional bool a = 2; }"), "0b12000c",
     WRONG("$.g.a", SIZED, "bool", VARINT)},
    {M3("map<int32, int32> a = 1;"), "0801", WRONG("$.a", VARINT, "map", SIZED)},
    {M3("map<int32, int32> a = 1;"), "0a00 0a020a00", WRONG("$.a[1].key", SIZED, "int32", VARINT)},
    {M3("map<int32, int32> a = 1;"), "0a021200", WRONG("$.a[0].value", SIZED, "int32", VARINT)},
    {CHOICE, "1001", WRONG("$.b", VARINT, "string", SIZED)},
    {M3(GOOGLE "Timestamp a = 1;"), "0a020a00", WRONG("$.a.seconds", SIZED, "int64", VARINT)},
    {M3(GOOGLE "StringValue a = 1;"), "0a020801", WRONG("$.a.value", VARINT, "string", SIZED)},
    {M3(GOOGLE "Value a = 1;"), "0a021001",
     WRONG("$.a.number_value", VARINT, "double", "1 (64-bit)")},

    /* The same, in a value that a later one overrides */
    {M3("int32 a = 1;"), "0a00 0801", WRONG("$.a", SIZED, "int32", VARINT)},
    {CHOICE, "0a020a00 120178", WRONG("$.a.x", SIZED, "int32", VARINT)},
    {M3("map<int32, P> a = 1;") POINT, "0a020807 0a0412020a00 0a00",
     WRONG("$.a[1].value.x", SIZED, "int32", VARINT)},
    {M3(GOOGLE "Value a = 1;"), "0a06 32020801 2001",
     WRONG("$.a.list_value.values", VARINT, "message", SIZED)},
    {CHOICE, "0a0108 120178", INVALID "field $.a.x: the message ends inside a number"},

    /* Refusals */
    {M3("int32 a = 1;"), "0880", INVALID "field $.a: the message ends inside a number"},
    {M3("double a = 1;"), "090000", INVALID "field $.a: the message ends inside a number"},
    {M3(""), "80", INVALID "the message ends inside a number"},
    {M3(""), "08ffffffffffffffffffff01", INVALID "field $.#1: a varint is over 64 bits"},
    {M3(""), "0100", INVALID "a field's number is 0 or too large"},
    {M3(""), "7b7d", INVALID "field $.#15: the message ends inside a number"},
    {M3(""), "0e", INVALID "field $.#1: its wire type is not one of Protobuf's"},
    {M3(""), "0c", INVALID "field $.#1: a group ends that has not begun"},
    {M3(""), "0b0801", INVALID "field $.#1: the message ends inside a group"},
    {M3(""), "0b14", INVALID "field $.#1: a group ends with another number than it began with"},
    {M3("bytes a = 1;"), "0a" MINUS_ONE,
     INVALID "field $.a: its length reaches past the end of the message"},
    {M3("repeated M a = 1; string b = 2;"), "0a00 0a031201ff",
     INVALID "field $.a[1].b: the string is not valid UTF-8"},
    {M3("repeated fixed32 a = 1;"), "0a050100000002",
     INVALID "field $.a[1]: the message ends inside a number"},
    {M3("map<sint32, string> a = 1;"), "0a0508031201ff",
     INVALID "field $.a.-2: the string is not valid UTF-8"},
    {M2("map<string, bool> a = 1;"), "0a030a01ff",
     INVALID "field $.a.\\xff: the key is not valid UTF-8"},
    {M3(GOOGLE "Timestamp a = 1;"), "0a0708808080808020",
     INVALID "field $.a: a Timestamp of 1099511627776 seconds is outside the years 1 to 9999"},
    {M3(GOOGLE "Duration a = 1;"), "0a06108094ebdc03",
     INVALID "field $.a: its nanos, 1000000000, are a second or more"},
};

START_TEST(a_message_gives_its_record_or_error)
{
    ph_buf bytes = {0};
    for (const char *at = cases[_i].hex; *at; at += *at == ' ' ? 1 : 2)
        if (*at != ' ')
            ph_buf_add_byte(&bytes, (uint8_t)strtoul((char[]){at[0], at[1], 0}, NULL, 16));
    ph_buf_text(&bytes);
    ph_message_schema *schema = schema_of(cases[_i].definition);
    for (int round = 0; round < 2; round++) /* nothing may be left over from the first */
        ck_assert_str_eq(decoded(schema, false, ph_buf_str(&bytes), PH_MIB), cases[_i].wanted);
    ph_message_schema_free(schema);
    ph_buf_done(&bytes);
}
END_TEST

TCase *binary_tests(void)
{
    TCase *tests = tcase_create("binary");
    tcase_add_loop_test(tests, a_message_gives_its_record_or_error, 0, PH_COUNT(cases));
    return tests;
}
