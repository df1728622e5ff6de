#include "suites.h"

#include <stdlib.h>

static const char *const kind_names[] = {
    [PH_SHAPE_NULL] = "null",         [PH_SHAPE_BOOLEAN] = "boolean",
    [PH_SHAPE_INT32] = "int32",       [PH_SHAPE_INT64] = "int64",
    [PH_SHAPE_UINT32] = "uint32",     [PH_SHAPE_FLOAT32] = "float32",
    [PH_SHAPE_FLOAT64] = "float64",   [PH_SHAPE_DECIMAL] = "decimal",
    [PH_SHAPE_TEXT] = "text",         [PH_SHAPE_BYTES] = "bytes",
    [PH_SHAPE_UUID] = "uuid",         [PH_SHAPE_ENUM] = "enum",
    [PH_SHAPE_DATE] = "date",         [PH_SHAPE_TIME] = "time",
    [PH_SHAPE_TIMESTAMP] = "instant", [PH_SHAPE_LOCAL_TIMESTAMP] = "local",
    [PH_SHAPE_ARRAY] = "array",       [PH_SHAPE_MAP] = "map",
    [PH_SHAPE_RECORD] = "record",     [PH_SHAPE_UNION] = "union",
    [PH_SHAPE_ANY] = "any",
};

/* NAME=KIND*SIZE:PRECISION.SCALE|SYMBOL(CHILDREN)? */
static void describe(const ph_shape *shape, ph_buf *out)
{
    if (shape->name)
        ph_buf_printf(out, "%s=", shape->name);
    ph_buf_printf(out, "%s", kind_names[shape->kind]);
    if (shape->size)
        ph_buf_printf(out, "*%zu", shape->size);
    if (shape->precision)
        ph_buf_printf(out, ":%u", shape->precision);
    if (shape->scale)
        ph_buf_printf(out, ".%u", shape->scale);
    for (size_t i = 0; i < shape->symbol_count; i++)
        ph_buf_printf(out, "|%s", shape->symbols[i]);
    for (size_t i = 0; i < shape->child_count; i++) {
        ph_buf_add_byte(out, i ? ' ' : '(');
        describe(&shape->children[i], out);
    }
    ph_buf_printf(out, "%s%s", shape->child_count ? ")" : "", shape->is_optional ? "?" : "");
}

#define SIZED(naming, size) "{'type':'fixed'," naming ",'size':" #size "}"

static const struct {
    const char *schema;
    const char *wanted;
} shapes[] = {
    {"['null','boolean','int','long','float','double','bytes','string']",
     "union(boolean int32 int64 float32 float64 bytes text)?"},
    {"['null']", "null?"},
    {"['int']", "int32"},
    {"['int','null']", "int32?"},
    {"{'type':{'type':['null'," SUIT "]}}", "enum|CLUBS|HEARTS?"},
    {MAP(ARRAY(FIXED(3, ""))), "map(text array(bytes*3))"},
    {LIST, "record(next=any?)"},
    {"{'type':'error','name':'E','fields':[]}", "record"},
    {"\xef\xbb\xbf/* a\r\n 'b */ // c\r\n" RECORD("R", FIELD("//\\'/*", "'int'")) "\r\n// d",
     "record(//\"/*=int32)"},

    {FIXED(4, DECIMAL(9, 2)), "decimal:9.2"},
    {LOGICAL("bytes", "big-decimal"), "decimal"},
    {LOGICAL("string", "uuid"), "uuid"},
    {LOGICAL("int", "date"), "date"},
    {LOGICAL("int", "time-millis"), "time.3"},
    {LOGICAL("long", "timestamp-nanos"), "instant.9"},
    {LOGICAL("long", "local-timestamp-micros"), "local.6"},
    {FIXED(12, ",'logicalType':'duration'"),
     "record(months=uint32 days=uint32 milliseconds=uint32)"},

    /* A logical type that is unknown or invalid is ignored. */
    {LOGICAL("long", "fortnights"), "int64"},
    {LOGICAL("int", "timestamp-millis"), "int32"},
    {LOGICAL("bytes", "decimal"), "bytes"},
    {"{'type':'bytes'" DECIMAL(2, 3) "}", "bytes"},
    {"{'type':'bytes'" DECIMAL(2, -1) "}", "bytes"},
    {FIXED(4, DECIMAL(10, 2)), "bytes*4"},
    {FIXED(15, ",'logicalType':'uuid'"), "bytes*15"},
    {FIXED(11, ",'logicalType':'duration'"), "bytes*11"},

    /* A name without a dot is in the namespace of the type around it. */
    {RECORD(
         "x.R",
         FIELD("a", SIZED("'name':'F'", 1)) "," FIELD("b", SIZED("'name':'F','namespace':'y'", 2)) "," FIELD(
             "c",
             SIZED(
                 "'name':'G','namespace':''",
                 3)) "," FIELD("d",
                               SIZED(
                                   "'name':'z.F','namespace':'y'",
                                   4)) "," FIELD("e",
                                                 "['F','y.F','G','z.F']") "," FIELD("f",
                                                                                    RECORD(
                                                                                        "y.S",
                                                                                        FIELD(
                                                                                            "g",
                                                                                            "['F',{"
                                                                                            "'type'"
                                                                                            ":'x.F'"
                                                                                            "},'.G'"
                                                                                            "]")))),
     "record(a=bytes*1 b=bytes*2 c=bytes*3 d=bytes*4 e=union(bytes*1 bytes*2 bytes*3 bytes*4) "
     "f=record(g=union(bytes*2 bytes*1 bytes*3)))"},
};

START_TEST(a_schema_has_a_shape)
{
    ph_message_schema *schema = parse_schema(shapes[_i].schema);
    ph_buf got = {0};
    describe(schema->shape, &got);
    ck_assert_str_eq(ph_buf_text(&got), shapes[_i].wanted);
    ph_buf_done(&got);
    ph_message_schema_free(schema);
}

static const struct {
    const char *schema;
    const char *cause;
} broken[] = {
    {"", "invalid Avro schema: it is empty"},
    {"/*\n*/ {\n'type' 'int'}", "not JSON at line 3"},
    {"7", "a type must be a name"},
    {"{}", "'type' is missing"},
    {"['int',null]", "the type null needs quotes"},
    {"{'type':'array'}", "'items' is missing"},
    {"{'type':'map','items':'int'}", "'values' is missing"},
    {"{'type':'record','fields':[]}", "the record needs a 'name'"},
    {"{'type':'record','name':'R'}", "record R: 'fields' must be an array"},
    {RECORD(".", ""), "ends in a dot"},
    {RECORD("int", ""), "the name of a primitive type"},
    {RECORD("R", "{'type':'int'}"), "field 1 needs a 'name'"},
    {RECORD("R", FIELD("a\\u0000", "'int'")), "field 1 needs a 'name'"},
    {RECORD("x.R", FIELD("a\\n", "'integer'")), "field 'a\\n' of record x.R: 'integer' is neither"},
    {RECORD("R", FIELD("a", "'array','items':'int'")), "the array needs an object of its own"},
    {RECORD("R", FIELD("a", "'int'") "," FIELD("a", "'int'")), "two fields are named 'a'"},
    {RECORD("R", FIELD("a", RECORD("R", ""))), "'R' is defined twice"},
    {"[" SUIT ",'Suit']", "'Suit' is neither"},
    {"{'type':'enum','name':'E'}", "'symbols' must be an array"},
    {"{'type':'enum','name':'E','symbols':['A',1]}", "symbol 2 is not a name"},
    {"{'type':'enum','name':'E','symbols':['A','A']}", "'A' is listed twice"},
    {FIXED(-1, ""), "fixed F: 'size' must be"},
    {"['int',['long']]", "cannot be a branch of a union"},
    {"['int'," LOGICAL("int", "date") "]", "a union has 'int' twice"},
};

START_TEST(a_broken_schema_is_refused)
{
    char *text = with_double_quotes(broken[_i].schema);
    char *cause = with_double_quotes(broken[_i].cause);
    ph_error error;
    ck_assert_ptr_null(ph_message_schema_new(PH_FORMAT_AVRO, ph_str_of(text), NULL, &error));
    assert_contains(error.text, cause);
    free(cause);
    free(text);
}

START_TEST(a_schema_in_utf16_is_refused)
{
    ph_error error;
    ck_assert_ptr_null(
        ph_message_schema_new(PH_FORMAT_AVRO, PH_STR("\xff\xfe[\0]\0"), NULL, &error));
    assert_contains(error.text, "UTF-16");
}

static size_t count_shapes(const ph_shape *shape)
{
    size_t count = 1;
    for (size_t i = 0; i < shape->child_count; i++)
        count += count_shapes(&shape->children[i]);
    return count;
}

START_TEST(a_vast_shape_is_cut_at_its_deepest_levels)
{
    char *text = doubling_schema("'int'", 200);
    ph_message_schema *schema = parse_schema(text);
    ck_assert_uint_le(count_shapes(schema->shape), 20001);
    const ph_shape *last = schema->shape;
    int depth = 0;
    for (; last->kind == PH_SHAPE_RECORD; depth++)
        last = &last->children[1];
    ck_assert_int_eq(depth, 13);
    ck_assert_int_eq(last->kind, PH_SHAPE_ANY);
    ck_assert_str_eq(last->type_name, "R186");
    ph_message_schema_free(schema);
    free(text);
}

TCase *schema_tests(void)
{
    TCase *tcase = tcase_create("schema");
    ADD_EXAMPLES(tcase, a_schema_has_a_shape, shapes);
    ADD_EXAMPLES(tcase, a_broken_schema_is_refused, broken);
    tcase_add_test(tcase, a_schema_in_utf16_is_refused);
    tcase_add_test(tcase, a_vast_shape_is_cut_at_its_deepest_levels);
    return tcase;
}
