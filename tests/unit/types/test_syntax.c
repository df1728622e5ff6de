#include "suites.h"

static const struct {
    const char *typed, *spelled;
    size_t size;
} spellings[] = {
    {" uint64 ", "UInt64", 8},
    {"INT(11) unsigned", "UInt32", 4},
    {"double  precision", "Float64", 8},
    {"national character varying(20)", "String", 0},
    {"VARCHAR2(9)", "String", 0},
    {"binary(3)", "FixedString(3)", 3},
    {"Decimal", "Decimal(10, 0)", 8},
    {"numeric(9)", "Decimal(9, 0)", 4},
    {"Decimal(19,19)", "Decimal(19, 19)", 16},
    {"Decimal256(4)", "Decimal(76, 4)", 32},
    {"timestamp", "DateTime", 4},
    {"DateTime('')", "DateTime", 4},
    {"DateTime(3,'UTC')", "DateTime64(3, 'UTC')", 8},
    {"DateTime64", "DateTime64(3)", 8},
    {"DateTime64(0)", "DateTime64(0)", 8},
    {"Time(6)", "Time64(6)", 8},
    {"Enum('b', 'a')", "Enum8('b' = 1, 'a' = 2)", 1},
    {"Enum('a' = 127, 'b')", "Enum16('a' = 127, 'b' = 128)", 2},
    {"Enum8('a''\\n\\x41\\\\\\q)'=2,'\\0'=-1)", "Enum8('\\0' = -1, 'a\\'\\nA\\\\\\\\q)' = 2)", 1},
    {"lowcardinality(uuid)", "LowCardinality(UUID)", 16},
    {"SimpleAggregateFunction(sum,int)", "SimpleAggregateFunction(sum, Int32)", 4},
    {"Tuple(\n  Date Date,\n  \"a`b\" text,\n)", "Tuple(Date Date, `a\\`b` String)", 0},
    {"Tuple()", "Tuple()", 0},
    {"Array(Nested(a int))", "Array(Nested(a Int32))", 0},
    {"Variant(UInt8, text, Array(int), String, Nothing)", "Variant(Array(Int32), String, UInt8)",
     0},
    {"json(a UInt8, SKIP REGEXP ')')", "JSON(a UInt8, SKIP REGEXP ')')", 0},
    {"Map(text,Dynamic(max_types=3))", "Map(String, Dynamic(max_types=3))", 0},
    {"QBit(float,8)", "QBit(Float32, 8)", 0},
};

START_TEST(a_type_gets_the_spelling_of_the_server)
{
    ph_type *type = parse_type(spellings[_i].typed);
    ck_assert_str_eq(type->name, spellings[_i].spelled);
    ck_assert_uint_eq(type->size, spellings[_i].size);
    ck_assert_ptr_null(type->unfillable);
    ph_type_free(type);
}

static const char *const bad_types[][2] = {
    {"", "expected a type at the end"},
    {"Array(UInt8", "expected \")\" at the end"},
    {"UInt8(3)", "the end of the type at \"(3)\""},
    {"Map(String)", "expected \",\""},
    {"FixedString(0)", "a size from 1 to"},
    {"Decimal(77, 2)", "a precision from 1 to 76"},
    {"Decimal(4, 5)", "a scale from 0 to 4"},
    {"DateTime64(10)", "a precision from 0 to 9"},
    {"DateTime('Europe/Atlantis')", "'Europe/Atlantis' is not in"},
    {"DateTime('Europe')", "time zone"},
    {"DateTime('localtime')", "time zone"},
    {"DateTime('Europe/../localtime')", "time zone"},
    {"Enum8('a' = 128)", "a value from -128 to 127"},
    {"Enum8('a' = 1, 'b' = 1)", "same value"},
    {"Enum8('a' = 1, 'a' = 2)", "same name"},
    {"Enum8('a\\' = 1)", "closing quote"},
    {"Tuple(a UInt8, String)", "all of its fields"},
    {"Tuple(a UInt8, a String)", "named `a`"},
    {"Nested(UInt8)", "names"},
    {"Nullable(Array(UInt8))", "cannot be Nullable"},
    {"Variant(Nullable(UInt8))", "cannot hold"},
    {"JSON(a Array(UInt8)", "closing bracket"},
};

START_TEST(a_bad_type_is_explained)
{
    ph_error error;
    ck_assert_ptr_null(ph_type_parse(bad_types[_i][0], &error));
    assert_contains(error.text, bad_types[_i][1]);
}

static const char *const unfillable[][2] = {
    {"Map(String, AggregateFunction(quantiles(0.5), UInt8))", "AggregateFunction cannot be"},
    {"Array(Strng)", "Strng is not a known type"},
};

START_TEST(what_cannot_be_filled_marks_all_that_holds_it)
{
    ph_type *type = parse_type(unfillable[_i][0]);
    ck_assert_str_eq(type->name, unfillable[_i][0]);
    assert_contains(type->unfillable, unfillable[_i][1]);
    ph_type_free(type);
}

START_TEST(depth_is_bounded)
{
    ph_buf text = {0};
    for (int i = 0; i < 100000; i++)
        ph_buf_add_str(&text, PH_STR("Array("));
    ph_error error;
    ck_assert_ptr_null(ph_type_parse(ph_buf_text(&text), &error));
    assert_contains(error.text, "nested more than");
    ph_buf_done(&text);
}

/* Each column as name|type|kind|expression; or "!" and part of the error. */
static const char *const structures[][2] = {
    {"\uFEFFa int,`b c`text NULL,\r\n", "a|Int32|0|;b c|Nullable(String)|0|;"},
    {"a String not null default concat('x,', ')') CODEC(ZSTD(1)) -- why, not\n, b Date TTL b",
     "a|String|1|concat('x,', ')');b|Date|0|;"},
    {"a Array(Int8) DEFAULT [1, 2] /* , */ COMMENT 'c'", "a|Array(Int8)|1|[1, 2];"},
    {"a Int8 EPHEMERAL, b Int8 MATERIALIZED ttl, c Int8 ALIAS a, d ALIAS b",
     "a|Int8|2|;b|Int8|3|ttl;c|Int8|4|a;"},
    {"n Nested(a Int8, b String)", "n.a|Array(Int8)|0|;n.b|Array(String)|0|;"},
    {"index Int8, INDEX i index TYPE minmax, CONSTRAINT c CHECK index > 0, PRIMARY KEY (index)",
     "index|Int8|0|;"},
    {"index Int8 DEFAULT type, projection Array(Int8), PROJECTION p (SELECT 1, 2)",
     "index|Int8|1|type;projection|Array(Int8)|0|;"},
    {"", "!expected a name at the end"},
    {"a", "!column `a`: expected a type"},
    {"a Int8 b Int8", "!column `a`: expected a comma at \"b Int8\""},
    {"a Int8,, b Int8", "!expected a name"},
    {"a Int8, a Int8", "!listed twice"},
    {"a Array(Strng) DEFAULT []", "!column `a`: Strng is not a known type"},
    {"a DEFAULT 1", "!expected a type"},
    {"a Int8 DEFAULT", "!expected an expression"},
    {"a Int8 DEFAULT (1", "!closing bracket"},
};

START_TEST(a_column_list_is_read)
{
    ph_schema schema = {0};
    ph_error error;
    const char *wanted = structures[_i][1];
    if (!ph_schema_parse(&schema, structures[_i][0], &error)) {
        ck_assert_msg(wanted[0] == '!' && strstr(error.text, wanted + 1), "%s", error.text);
        return;
    }
    ph_buf got = {0};
    for (const ph_column *column = schema.columns; column < schema.columns + schema.count; column++)
        ph_buf_printf(&got, "%s|%s|%d|%s;", column->name, column->type, column->kind,
                      column->expression);
    ck_assert_str_eq(ph_buf_text(&got), wanted);
    ph_buf_done(&got);
    ph_schema_done(&schema);
}

TCase *syntax_tests(void)
{
    TCase *tests = tcase_create("syntax");
    ADD_EXAMPLES(tests, a_type_gets_the_spelling_of_the_server, spellings);
    ADD_EXAMPLES(tests, a_bad_type_is_explained, bad_types);
    ADD_EXAMPLES(tests, what_cannot_be_filled_marks_all_that_holds_it, unfillable);
    tcase_add_test(tests, depth_is_bounded);
    ADD_EXAMPLES(tests, a_column_list_is_read, structures);
    return tests;
}
