/* The typed values of a built document, in every family of column. */
#include "conversion.h"
#include "pubhouse/infer/schema_fields.h"
#include "pubhouse/json/builder.h"
#include "pubhouse/records/splitter.h"
#include "pubhouse/sql/type_parser.h"

#include <math.h>
#include <stdlib.h>

#define NOON 1768478400 /* 2026-01-15T12:00:00Z */
#define UUID_BYTES "\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff"
#define UUID_TEXT "00112233-4455-6677-8899-aabbccddeeff"

typedef struct {
    ph_shape_kind kind;
    int64_t number; /* also seconds, days, an enum's number and a decimal's scale */
    int32_t nanoseconds;
    double real;
    ph_str bytes;
} typed_value;

#define VALUE(name, ...)                                                                           \
    {                                                                                              \
        .kind = PH_SHAPE_##name, __VA_ARGS__                                                       \
    }
#define BOOLEAN(value) VALUE(BOOLEAN, .number = (value))
#define INT(value) VALUE(INT64, .number = (value))
#define UINT(value) VALUE(UINT64, .number = (int64_t)(value))
#define FLOAT32(value) VALUE(FLOAT32, .real = (value))
#define FLOAT64(value) VALUE(FLOAT64, .real = (value))
#define DECIMAL(unscaled, scale) VALUE(DECIMAL, .number = (scale), .bytes = LITERAL(unscaled))
#define TEXT(text) VALUE(TEXT, .bytes = LITERAL(text))
#define BYTES(text) VALUE(BYTES, .bytes = LITERAL(text))
#define UUID VALUE(UUID, .bytes = LITERAL(UUID_BYTES))
#define ENUM(name, value) VALUE(ENUM, .number = (value), .bytes = LITERAL(name))
#define DATE(days) VALUE(DATE, .number = (days))
#define TIME(name, seconds, nanos) VALUE(name, .number = (seconds), .nanoseconds = (nanos))
#define LITERAL(text)                                                                              \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

static void build(ph_builder *builder, const typed_value *value)
{
    switch (value->kind) {
    case PH_SHAPE_BOOLEAN:
        ph_build_bool(builder, value->number);
        break;
    case PH_SHAPE_INT64:
        ph_build_int(builder, value->number);
        break;
    case PH_SHAPE_UINT64:
        ph_build_uint(builder, (uint64_t)value->number);
        break;
    case PH_SHAPE_FLOAT32:
        ph_build_float32(builder, (float)value->real);
        break;
    case PH_SHAPE_FLOAT64:
        ph_build_float64(builder, value->real);
        break;
    case PH_SHAPE_DECIMAL:
        ph_build_decimal(builder, value->bytes, (int32_t)value->number);
        break;
    case PH_SHAPE_TEXT:
        ph_build_text(builder, value->bytes);
        break;
    case PH_SHAPE_BYTES:
        ph_build_bytes(builder, value->bytes);
        break;
    case PH_SHAPE_UUID:
        ph_build_uuid(builder, value->bytes.data);
        break;
    case PH_SHAPE_ENUM:
        ph_build_enum(builder, value->bytes, (int32_t)value->number);
        break;
    case PH_SHAPE_DATE:
        ph_build_date(builder, (int32_t)value->number);
        break;
    case PH_SHAPE_TIME:
        ph_build_time(builder, value->number, value->nanoseconds);
        break;
    case PH_SHAPE_TIMESTAMP:
        ph_build_timestamp(builder, value->number, value->nanoseconds);
        break;
    case PH_SHAPE_LOCAL_TIMESTAMP:
        ph_build_local_timestamp(builder, value->number, value->nanoseconds);
        break;
    default:
        ph_build_duration(builder, value->number, value->nanoseconds);
        break;
    }
}

/* Builds the member `a`, inside one array or object (with the member `b`) for each of `brackets`.
 */
static void build_inside(ph_builder *builder, const char *brackets, const typed_value *value)
{
    if (*brackets == '[') {
        ph_build_begin_array(builder);
        build_inside(builder, brackets + 1, value);
        ph_build_end_array(builder);
    } else if (*brackets == '{') {
        ph_build_begin_object(builder);
        ph_build_key(builder, builder->depth == 1 ? PH_STR("a") : PH_STR("b"));
        build_inside(builder, brackets + 1, value);
        ph_build_end_object(builder);
    } else {
        build(builder, value);
    }
}

static bool is_guessed; /* the column */

/* The row, or ! and the refusal. */
static ph_buf outcome_of(const char *type, ph_document *document)
{
    char *structure = ph_format("a %s", type);
    ph_converter *converter =
        compile(&(conversion){.structure = structure, STRICT, .is_guessed = is_guessed});
    ph_message message = {0};
    ph_record record;
    ph_refusal refusal;
    ph_buf outcome = {0};
    ck_assert(ph_record_of_document(&record, document, &message, &refusal));
    if (ph_convert(converter, &record, SIZE_MAX, &outcome, &refusal) != PH_CONVERTED)
        ph_buf_printf(&outcome, "!refused: %s", refusal.message);
    ph_buf_text(&outcome);
    ph_converter_free(converter);
    ph_document_free(document);
    free(structure);
    return outcome;
}

static ph_buf typed_outcome(const char *type, const char *brackets, const typed_value *value)
{
    ph_document *document = ph_document_new();
    ph_builder builder = ph_build_start(document, PH_MIB);
    ph_error error;
    build_inside(&builder, brackets, value);
    ck_assert_msg(ph_build_finish(&builder, &error), "%s", error.text);
    return outcome_of(type, document);
}

static ph_buf json_outcome(const char *type, const char *json)
{
    ph_document *document = ph_document_new();
    ph_buf text = {0};
    ph_buf_printf(&text, "{\"a\":%s}", json);
    for (char *quote; (quote = memchr(text.data, '\'', text.size));)
        *quote = '"';
    ph_document_take(document, &text);
    return outcome_of(type, document);
}

static bool is_refused(const ph_buf *outcome)
{
    return strncmp(outcome->data, "!refused", strlen("!refused")) == 0;
}

/* ---- Every kind of value in every family ---- */

static const char *const families[] = {
    "Int32",          "UInt256",
    "Float64",        "Decimal(18, 3)",
    "Bool",           "Enum8('ON' = 1, '1' = 2)",
    "Date32",         "DateTime64(3, 'Asia/Tokyo')",
    "Time64(3)",      "UUID",
    "IPv4",           "IPv6",
    "Array(Int32)",   "Map(String, Int32)",
    "Tuple(b Int32)", "JSON",
};

/* A value fits the families that `fits` names by their start, and no others. */
static const struct {
    typed_value value;
    const char *json; /* which gives the same rows, and in a String the same text */
    const char *fits;
} kinds[] = {
    {BOOLEAN(true), "true", "Int UIn Boo"},
    {INT(1), "1", "Int UIn Flo Dec Boo Enu Date3 Tim"},
    {INT(-1), "-1", "Int Flo Dec Date3 Tim"},
    {UINT(NOON), "1768478400", "Int UIn Flo Dec DateT"},
    {UINT(UINT64_MAX), "18446744073709551615", "UIn Flo"},
    {FLOAT32(1), "1.0", "Int UIn Flo Dec Boo Enu Date3 Tim"},
    {FLOAT64(NOON + 0.123), "1768478400.123", "Flo Dec DateT"},
    {DECIMAL("\xcf\xc7", 4), "-1.2345", "Flo Dec Tim"},
    {TEXT("1"), "'1'", "Int UIn Flo Dec Boo Enu Tim"},
    {TEXT("192.0.2.1"), "'192.0.2.1'", "IPv"},
    {BYTES("192.0.2.1"), "'192.0.2.1'", "IPv"},
    {BYTES("1"), "'1'", ""},
    {UUID, "'" UUID_TEXT "'", "UUI"},
    {ENUM("OFF", -1 - INT16_MAX), NULL, "Int"},
    {ENUM("ON", 2), NULL, "Int UIn Enu"},
    {DATE(20468), "'2026-01-15'", "Dat"},
    {TIME(TIME, 45296, 789000000), "'12:34:56.789'", "Tim"},
    {TIME(TIMESTAMP, NOON, 123456000), "'2026-01-15T12:00:00.123456Z'", "Dat"},
    {TIME(LOCAL_TIMESTAMP, NOON, 1), "'2026-01-15T12:00:00.000000001'", "Dat"},
    {TIME(SECONDS, 1, 0), "1", "Int UIn Flo Dec Tim"},
    {TIME(SECONDS, -1, -500000000), "-1.500", "Flo Dec Tim"},
};

static bool is_named(const char *starts, const char *type)
{
    for (size_t size; (size = strcspn(starts, " ")); starts += size + (starts[size] == ' '))
        if (strncmp(starts, type, size) == 0)
            return true;
    return false;
}

static void check_same(const char *type, const char *brackets, const typed_value *value,
                       const char *json)
{
    ph_buf got = typed_outcome(type, brackets, value);
    ph_buf want = json_outcome(type, json);
    ck_assert_msg(!is_refused(&want), "%s", want.data);
    ck_assert_msg(ph_str_equal(ph_buf_str(&got), ph_buf_str(&want)), "%s as %s: %s", json, type,
                  got.data);
    ph_buf_done(&got);
    ph_buf_done(&want);
}

START_TEST(a_value_fits_its_families_as_its_json_does)
{
    const typed_value *value = &kinds[_i].value;
    ph_shape shape = {value->kind, .symbols = &value->bytes.data, .symbol_count = 1};
    for (size_t i = 0; i < PH_COUNT(families); i++) {
        bool fits = is_named(kinds[_i].fits, families[i]);
        ph_buf got = typed_outcome(families[i], "{", value);
        ck_assert_msg(fits != is_refused(&got), "%s: %s", families[i], got.data);
        ph_type *family = ph_type_parse(families[i], &(ph_error){0});
        ck_assert(!fits || ph_shape_fits(&shape, family));
        ph_type_free(family);
        if (fits && kinds[_i].json)
            check_same(families[i], "{", value, kinds[_i].json);
        ph_buf_done(&got);
    }
    const char *const texts[] = {"String", "Nullable(String)", "FixedString(40)",
                                 "Variant(String)"};
    for (size_t i = 0; kinds[_i].json && i < PH_COUNT(texts); i++)
        check_same(texts[i], "{", value, kinds[_i].json);
}

/* ---- Particular values ---- */

static const struct {
    typed_value value;
    const char *type;
    const char *want; /* JSON that gives the same row, or ! and a part of the refusal */
    const char *brackets;
} examples[] = {
    {INT(300), "UInt8", "!cannot take 300: it is outside the range 0 to 255", ""},
    {INT(INT64_MIN), "Int256", "-9223372036854775808", ""},
    {INT(INT64_MIN), "String", "-9223372036854775808", ""},
    {INT(-1), "UInt128", "!outside the range", ""},
    {INT(16777217), "Float32", "16777217", ""},
    {UINT(UINT64_MAX), "Int64", "!outside the range", ""},
    {UINT(UINT64_MAX), "Dynamic", "18446744073709551615", ""},
    {INT(-5), "Dynamic", "[[-5]]", "[["},
    {INT(631151999), "DateTime", "!outside the years 1990 to 2100", ""},
    {INT(631152000), "DateTime", "'1990-01-01T00:00:00Z'", ""},
    {INT(4133980799), "DateTime64(9)", "'2100-12-31T23:59:59Z'", ""},
    {INT(4133980800), "DateTime64(3)", "!outside the years 1990 to 2100", ""},
    {INT(NOON * INT64_C(1000) + 7), "DateTime64(3)", "'2026-01-15T12:00:00.007Z'", ""},
    {INT(65535), "Date", "'2149-06-06'", ""},
    {INT(65536), "Date", "!a number counts days", ""},
    {UINT(UINT64_MAX), "Date32", "!days since 1970", ""},

    {FLOAT64(0x1p63), "UInt64", "9223372036854775808", ""},
    {FLOAT64(1.5), "Int8", "!not a whole number", ""},
    {FLOAT64(0.1), "Float32", "0.1", ""},
    {FLOAT64(3.14), "BFloat16", "3.14", ""},
    {FLOAT32(0.1), "Float64", "0.10000000149011612", ""},
    {FLOAT32(0.1), "Decimal(18, 12)", "0.1", ""},
    {FLOAT64(0.1 + 0.2), "String", "0.30000000000000004", ""},
    {FLOAT64(-0.0), "String", "-0.0", ""},
    {FLOAT64(1e300), "String", "1e+300", ""},
    {FLOAT64(2.5), "Dynamic", "2.5", ""},
    {FLOAT64(NAN), "Float64", "'NaN'", ""},
    {FLOAT64(INFINITY), "Int64", "!only a float type", ""},
    {FLOAT64(-INFINITY), "String", "['-Infinity']", "["},
    {FLOAT64(NAN), "JSON", "!cannot take \"NaN\" at $.a.b[0]: JSON cannot hold", "{["},
    {FLOAT64(NAN), "Dynamic", "!at $.a.b: JSON cannot hold", "{"},

    {DECIMAL("\x07\xcf", 2), "Variant(Decimal(9, 1), Float64)", "19.99", ""},
    {DECIMAL("\x07\xcf", 2), "Variant(Decimal(9, 1), String)", "'19.99'", ""},
    {DECIMAL("\x11\x22\x10\xf4\x7d\xe9\x81\x15", 2), "Variant(Float64, UUID)", "!none of", ""},
    {DECIMAL("\x11\x22\x10\xf4\x7d\xe9\x81\x15", 2), "JSON", "{'b':'12345678901234567.89'}", "{"},
    {DECIMAL("\x07\xcf", 2), "JSON", "{'b':19.99}", "{"},
    {DECIMAL("\x07", 77), "Dynamic",
     "'0.00000000000000000000000000000000000000000000000000000000000000000000000000007'", ""},
    {DECIMAL("", 2), "String", "0.00", ""},
    {DECIMAL("\xff\xff", 3), "String", "-0.001", ""},
    {DECIMAL("\xff\x00", 0), "String", "-256", ""},
    {DECIMAL("\x00\x80", -2), "Int32", "12800", ""},
    {DECIMAL("\x07", INT32_MAX), "Decimal(9, 2)", "0", ""},
    {DECIMAL("\x07", INT32_MIN), "Decimal(9, 2)", "!more digits before the point", ""},
    {DECIMAL("\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 2), "Decimal(50, 4)",
     "-1701411834604692317316873037158841057.28", ""},

    {TEXT("a\"\n,]}"), "String", "'a\\'\\n,]}'", ""},
    {TEXT("a\"\n,]}"), "JSON", "{'b':['a\\'\\n,]}']}", "{["},
    {TEXT("a\"{[,"), "Array(Tuple(b UInt8))", "!take \"a\\\"{[,\" at $.a[0].b (UInt8)", "[{"},
    {TEXT(""), "Dynamic", "''", ""},
    {BYTES("\0\"a"), "String", "'\\u0000\\'a'", ""},
    {BYTES("\0\"a"), "Dynamic", "'\\u0000\\'a'", ""},
    {BYTES("\xff\xfe\xfd\xfc"), "JSON", "{'b':'//79/A=='}", "{"},
    {BYTES("\xff\xfe"), "String", "['//4=']", "["},
    {BYTES("abc"), "FixedString(2)", "!cannot take \"YWJj\": it has more bytes", ""},
    {BYTES(UUID_BYTES), "UUID", "'" UUID_TEXT "'", ""},
    {BYTES(UUID_BYTES), "IPv6", "'11:2233:4455:6677:8899:aabb:ccdd:eeff'", ""},
    {BYTES("\xc0\0\2\1"), "IPv4", "'192.0.2.1'", ""},
    {BYTES("2001:db8::1:2:34"), "IPv6", "'2001:db8::1:2:34'", ""},
    {BYTES("::ffff:10.1.2.34"), "IPv6", "'10.1.2.34'", ""},
    {BYTES("2001:db8::1:2:3x"), "IPv6", "'3230:3031:3a64:6238:3a3a:313a:323a:3378'", ""},
    {BYTES("\xc0\0\2\1"), "IPv6", "'192.0.2.1'", ""},
    {VALUE(UUID, .bytes = LITERAL("0123456789abcdef")), "FixedString(16)", "'0123456789abcdef'",
     ""},

    {ENUM("ON", 2), "Enum8('ON' = 1, 'OFF' = 2)", "'ON'", ""},
    {ENUM("ON", 2), "Map(String, Int8)", "{'b':2}", "{"},
    {ENUM("ON", 2), "Variant(Int8, String)", "'ON'", ""},
    {ENUM("ON", 2), "Dynamic", "'ON'", ""},
    {ENUM("ON", 2), "JSON", "{'b':'ON'}", "{"},
    {ENUM("", 2), "Variant(Int8, String)", "2", ""},
    {ENUM("", -2), "JSON", "{'b':-2}", "{"},
    {ENUM("", 2), "Enum8('OFF' = 2)", "!cannot take 2: the schema has no name", ""},
    {ENUM("", 2), "String", "!no name", ""},
    {ENUM("", 2), "FixedString(1)", "!no name", ""},
    {ENUM("", 2), "Dynamic", "!no name", ""},

    {DATE(-5), "Date", "!cannot take \"1969-12-27\": it is outside", ""},
    {DATE(INT32_MAX), "String", "'+5881580-07-11'", ""},
    {TIME(TIMESTAMP, 5, 0), "DateTime", "'1970-01-01T00:00:05Z'", ""},
    {TIME(TIMESTAMP, 0, -1), "DateTime64(3)", "'1969-12-31T23:59:59.999Z'", ""},
    {TIME(TIMESTAMP, -62135596800, 0), "String", "'0001-01-01T00:00:00Z'", ""},
    {TIME(TIMESTAMP, NOON, 0), "Int64", "!it is a timestamp", ""},
    {TIME(TIMESTAMP, NOON, 0), "Dynamic", "'2026-01-15T12:00:00Z'", ""},
    {TIME(TIMESTAMP, NOON, 0), "Variant(Date, String)", "'2026-01-15T12:00:00Z'", ""},
    {TIME(TIMESTAMP, INT64_MAX, 0), "DateTime64(9)", "!it is outside", ""},
    {TIME(LOCAL_TIMESTAMP, INT64_MIN, 0), "DateTime('Asia/Tokyo')", "!it is outside", ""},
    {TIME(LOCAL_TIMESTAMP, INT64_MAX, 0), "DateTime('America/Lima')", "!it is outside", ""},
    {TIME(SECONDS, 0, -1500), "Time64(6)", "-0.000001", ""},
    {TIME(SECONDS, (int64_t)1 << 32, 0), "Time", "!it is outside", ""},
    {TIME(SECONDS, INT64_MIN, 0), "String", "-9223372036854775808", ""},
    {TIME(SECONDS, 3, 0), "Dynamic", "3.0", ""},
};

START_TEST(an_example_holds)
{
    char *brackets = ph_format("{%s", examples[_i].brackets);
    const char *want = examples[_i].want;
    ph_buf got = typed_outcome(examples[_i].type, brackets, &examples[_i].value);
    if (*want == '!')
        ck_assert_msg(is_refused(&got) && strstr(got.data, want + 1), "%s: %s", want, got.data);
    else
        check_same(examples[_i].type, brackets, &examples[_i].value, want);
    ph_buf_done(&got);
    free(brackets);
}

static const struct {
    typed_value value;
    const char *type;
    char member; /* its index, in the order of the members' names */
} variants[] = {
    {FLOAT32(0.5), "Variant(Decimal(9, 2), Float32)", 1},
    {INT(1), "Variant(Bool, Float64, Int64, String)", 2},
    {UUID, "Variant(String, UUID)", 1},
    {ENUM("ON", 1), "Variant(Enum8('ON' = 1), String)", 0},
    {DATE(1), "Variant(Date, DateTime, String)", 0},
    {TIME(TIME, 1, 0), "Variant(String, Time)", 1},
    {TIME(TIMESTAMP, NOON, 0), "Variant(Date, DateTime, String)", 1},
    {TIME(TIMESTAMP, NOON, 1000), "Variant(DateTime, DateTime64(6))", 1},
};

START_TEST(a_variant_takes_a_value_in_its_own_family)
{
    ph_buf got = typed_outcome(variants[_i].type, "{", &variants[_i].value);
    ck_assert_int_eq(got.data[0], variants[_i].member);
    ph_buf_done(&got);
}

START_TEST(the_text_of_a_float_reads_back_the_same)
{
    uint64_t seed = 5;
    ph_buf text = {0};
    for (int round = 0; round < 20000; round++) {
        uint64_t bits = ph_random(&seed);
        double real = (double)(bits % 100000000) / pow(10, round % 9);
        if (round % 4 < 2)
            memcpy(&real, &bits, sizeof real);
        bool is_float32 = round % 2;
        real = is_float32 ? (float)real : real;
        text.size = 0;
        ph_typed_add_text((ph_typed){is_float32 ? PH_TYPED_FLOAT32 : PH_TYPED_FLOAT64,
                                     {(const char *)&real, sizeof real}},
                          &text);
        double back =
            is_float32 ? strtof(ph_buf_text(&text), NULL) : strtod(ph_buf_text(&text), NULL);
        if (back != real && !(isnan(back) && isnan(real)))
            ck_abort_msg("%a is not %s", real, text.data);
    }
    ph_buf_done(&text);
}

/* ---- A column whose type was guessed ---- */

static const struct {
    const char *type;
    typed_value kept;
    typed_value changed;
} roundings[] = {
    {"Array(Float64)", INT(INT64_C(1) << 53), INT((INT64_C(1) << 53) + 1)},
    {"Array(Float64)", FLOAT32(0.1), INT(-(INT64_C(1) << 53) - 1)},
    {"Array(Float64)", DECIMAL("\x07\xcf", 2), DECIMAL("\x11\x22\x10\xf4\x7d\xe9\x81\x15", 2)},
    {"Array(Float64)", TIME(SECONDS, 1, 1), TIME(SECONDS, NOON, 123456789)},
    {"Array(Float32)", FLOAT32(0.1), FLOAT64(0.1 + 0.2)},
    {"Array(Float32)", FLOAT64(NAN), FLOAT64(1e300)},
    {"Array(BFloat16)", FLOAT32(1.5), FLOAT32(257)},
    {"Array(Decimal(9, 1))", FLOAT64(0.1), FLOAT64(0.25)},
    {"Array(Decimal(9, 1))", DECIMAL("\x07\xd0", 2), DECIMAL("\x07\xcf", 2)},
    {"Array(Date32)", DATE(20468), TIME(TIMESTAMP, NOON, 0)},
    {"Array(DateTime)", UINT(NOON), UINT(NOON *INT64_C(1000) + 1)},
    {"Array(DateTime64(3))", TIME(TIMESTAMP, NOON, 1000000), TIME(LOCAL_TIMESTAMP, NOON, 1000)},
    {"Array(Time64(3))", TIME(TIME, 1, 1000000), TIME(TIME, 1, 1000)},
    {"Array(Time)", TIME(SECONDS, -1, 0), TIME(SECONDS, -1, -1)},
    {"Array(Variant(DateTime, UUID))", TIME(TIMESTAMP, NOON, 0), TIME(TIMESTAMP, NOON, 1)},
};

static bool takes_element(const char *type, const typed_value *value)
{
    ph_buf outcome = typed_outcome(type, "{[", value);
    bool takes = !is_refused(&outcome);
    ph_buf_done(&outcome);
    return takes;
}

START_TEST(only_a_guessed_column_refuses_what_it_would_round)
{
    const char *type = roundings[_i].type;
    ck_assert(takes_element(type, &roundings[_i].changed));
    is_guessed = true;
    ck_assert(takes_element(type, &roundings[_i].kept));
    ck_assert(!takes_element(type, &roundings[_i].changed));
    is_guessed = false;
}

TEST_CASE(typed_tests)
{
    TCase *tests = tcase_create("typed values");
    tcase_add_loop_test(tests, a_value_fits_its_families_as_its_json_does, 0, PH_COUNT(kinds));
    tcase_add_loop_test(tests, an_example_holds, 0, PH_COUNT(examples));
    tcase_add_loop_test(tests, a_variant_takes_a_value_in_its_own_family, 0, PH_COUNT(variants));
    tcase_add_test(tests, the_text_of_a_float_reads_back_the_same);
    tcase_add_loop_test(tests, only_a_guessed_column_refuses_what_it_would_round, 0,
                        PH_COUNT(roundings));
    return tests;
}
