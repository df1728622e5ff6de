/* Which types, keys and notes a sample gets. In samples, ' stands for " and | ends a message. */
#include "infer/guess.h"
#include "one_config.h"
#include "pubhouse/infer.h"
#include "pubhouse/infer/schema_fields.h"
#include "pubhouse/service/clients.h"
#include "pubhouse/sql/type_parser.h"
#include "runner.h"

#include <stdlib.h>

#define MAX_MESSAGES 1000

typedef struct {
    const char *sample;
    const char *expected; /* a part of the output, in which white space is one space */
    const char *settings;
    size_t copies; /* of the sample */
} example;

static size_t split(char *text, ph_message *messages)
{
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    size_t count = 0;
    for (char *each; (each = strsep(&text, "|"));)
        messages[count++] = (ph_message){.data = ph_str_of(each)};
    return count;
}

static void squeeze(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++)
        if (*at != '`' && !(strchr(" \n", *at) && at[1] == ' '))
            *out++ = *at == '\n' ? ' ' : *at;
    *out = '\0';
}

/* Backquotes are left out. An error stands in place of the statement. */
static void expect(const example *given)
{
    static ph_message messages[MAX_MESSAGES];
    ph_config config;
    ph_buf out = {0};
    ph_error error;
    ph_config_source source = {.path = "f",
                               .text = ph_str_of(given->settings ? given->settings : "")};
    ck_assert_msg(load_one_config(&config, &source, &out), "%s", ph_buf_text(&out));
    ph_buf copies = {0};
    for (size_t i = 0; i < given->copies; i++)
        ph_buf_printf(&copies, "%s%s", i ? "|" : "", given->sample);
    char *sample = ph_buf_text(&copies);
    ph_record_rules rules = ph_record_rules_of(&config);
    ph_infer_input input = {
        .messages = messages,
        .count = split(sample, messages),
        .reader = ph_reader_new(&rules, PH_MIB, &error),
    };
    if (ph_infer(&config, &input, NULL, &out, &error) != PH_INFERRED)
        ph_buf_printf(&out, "%s", error.text);
    squeeze(ph_buf_text(&out));
    ck_assert_msg(strstr(out.data, given->expected), "%.300s\nlacks \"%s\":\n%.1500s",
                  given->sample, given->expected, out.data);
    ph_buf_done(&out);
    free(sample);
    ph_reader_free(input.reader);
    ph_config_done(&config);
}

#define COPIES(count, given, part, ...)                                                            \
    {                                                                                              \
        .sample = (given), .expected = (part), .settings = "" __VA_ARGS__, .copies = (count)       \
    }
#define EXAMPLE(...) COPIES(REAL_SAMPLE, __VA_ARGS__)
#define FEW(...) COPIES(1, __VA_ARGS__)

#define TEXT " LowCardinality(String)" /* since the copies repeat it */
#define EXACT " COMMENT '" PH_ADDED_COMMENT "'"

static const example examples[] = {
    /* Numbers */
    EXAMPLE("{'n':1}|{'n':-2}", " n Int64" EXACT ","),
    EXAMPLE("{'n':1}|{'n':'2'}", " n Int64" EXACT ","),
    EXAMPLE("{'n':1}|{'n':'02'}", " n String,"),
    EXAMPLE("{'n':1234567890123456789}", " n UInt64" EXACT ","),
    EXAMPLE("{'n':-1}|{'n':18446744073709551615}", " n Int128" EXACT ","),
    EXAMPLE("{'n':1000000000000000000000000000000000000000}", " n Int256" EXACT ","),
    EXAMPLE("{'n':1}|{'n':0.30000000000000004}|{'n':1e300}", " n Float64" EXACT ","),
    EXAMPLE("{'n':0.5}|{'n':9007199254740993}", " n Decimal(38, 5)" EXACT ","),
    EXAMPLE("{'n':1.00000000000000000001}", " n Decimal(38, 24)" EXACT ","),
    EXAMPLE("{'n':1}|{'n':NaN}", " n Float64" EXACT ","),
    EXAMPLE("{'n':1e999}", " n String,"),
    EXAMPLE("{'unitPrice':9.99}|{'unitPrice':10}", " unitPrice Float64" EXACT ","),
    EXAMPLE("{'price':0.000012}", " price Float64" EXACT ","),
    EXAMPLE("{'zip':'12345','responseSize':'120'}", " zip" TEXT ", responseSize" TEXT ","),
    /* Times */
    EXAMPLE("{'t':'2026-01-15T12:34:56Z'}", " t DateTime64(9)" EXACT ","),
    EXAMPLE("{'t':'2026-01-15 12:34:56'}|{'t':'2026-01-15T12:34:56.1234+01:00'}",
            " t DateTime64(9)" EXACT ","),
    EXAMPLE("{'t':'2280-01-15T12:34:56Z'}", " t DateTime64(6)" EXACT ","),
    EXAMPLE("{'t':'2280-01-15T12:34:56.1234567Z'}", " t" TEXT ","),
    EXAMPLE("{'t':'Thu Jan 15 12:34:56 +0000 2026'}", " t DateTime64(9)" EXACT ","),
    EXAMPLE("{'t':'1960-01-15T12:34:56Z'}", " t DateTime64(9)" EXACT ","),
    EXAMPLE("{'t':'2026-01-15T12:34:56.1234567891Z'}", " t" TEXT ","),
    EXAMPLE("{'t':'2026-01-15'}|{'t':'2026-01-15T01:00:00Z'}", " t DateTime64(9)" EXACT ","),
    EXAMPLE("{'a':'2026-01-15','b':'1985-01-15'}", " a Date" EXACT ", b Date32" EXACT ","),
    EXAMPLE("{'created_at':'2026-01-15'}", " created_at DateTime64(9)" EXACT ","),
    EXAMPLE("{'invoice':'2026-015','code':'20260115','date':'20260115'}",
            " invoice" TEXT ", code" TEXT ", date Date" EXACT ","),
    EXAMPLE("{'created_at':1768480496}",
            " created_at DateTime64(9)" EXACT ", -- a time since 1970"),
    EXAMPLE("{'ts_ms':'1768480496789'}|{'ts_ms':0}", " ts_ms DateTime64(9)" EXACT ","),
    EXAMPLE("{'timeUnixNano':1768480496789012345}", " timeUnixNano DateTime64(9)" EXACT ","),
    EXAMPLE("{'time':1768480496.25}", " time DateTime64(9)" EXACT ","),
    EXAMPLE("{'time':1768480496.1234567891}", " time Decimal(38, 14)" EXACT ","),
    EXAMPLE("{'at':1768480496}|{'at':'2280-01-15T12:34:56Z'}", " at DateTime64(6)" EXACT ","),
    EXAMPLE("{'id':1768480496,'time':12,'cpu_time':1768480496,'time_ns':1768480496,'at':0}",
            " id Int64" EXACT ", time Int64" EXACT ", cpu_time Int64" EXACT ", time_ns Int64" EXACT
            ", at Int64" EXACT ","),
    EXAMPLE("{'ts':1768480496}|{'ts':1768480496789}", " ts Int64" EXACT ","),
    EXAMPLE("{'ts':1768480496,'at':1768480496789}",
            " ts Int64" EXACT ", at DateTime64(9)" EXACT ",", "epochUnit: ms"),
    /* Text */
    EXAMPLE("{'a':'7311d8a3-c2ce-4f44-bed4-d57b1e2feb89','b':'7311d8a3c2ce4f44bed4d57b1e2feb89'}",
            " a UUID, b" TEXT ","),
    EXAMPLE("{'ip':'192.0.2.1'}", " ip" TEXT ","),
    EXAMPLE("{'ip':'192.0.2.1'}|{'ip':'2001:db8::1'}", " ip IPv6,"),
    EXAMPLE("{'build':'1.2.3.4'}", " build" TEXT ","),
    EXAMPLE("{'status':'ok'}|{}", " status LowCardinality(Nullable(String)),"),
    EXAMPLE("{'t':'2026-01-15'}|{'t':''}", " t String, -- with emptyString: missing"),
    EXAMPLE("{'s':'{\\'a\\':1}'}", "as: json"),
    EXAMPLE("{'latency':'0.012s'}", "as: duration"),
    EXAMPLE("{'zip':'01000'}", " zip" TEXT ", _message_id"),
    /* Absence and mixtures */
    EXAMPLE("{'a':1,'b':1,'c':true}|{'a':null,'c':false}",
            " a Nullable(Int64)" EXACT ", b Nullable(Int64)" EXACT ", c Bool,"),
    EXAMPLE("{'a':null}", " a Nullable(String), -- the sample has no value"),
    EXAMPLE("{'a':[1,null]}|{}", " a Array(Nullable(Int64))" EXACT ","),
    EXAMPLE("{'a':1}|{'a':true}", " a String, -- values of several kinds"),
    EXAMPLE("{'a':[1]}|{'a':{}}", " a String, -- values of several kinds"),
    EXAMPLE("{'a':[[1],null]}", " a Array(Nullable(String)),"),
    /* Few records, or few values */
    FEW("{'n':1,'ok':true,'status':'ok'}|{'n':2,'ok':true,'status':'ok'}",
        " n Nullable(Int64)" EXACT ", ok Nullable(Bool), status Nullable(String),"),
    FEW("{'id':'7311d8a3-c2ce-4f44-bed4-d57b1e2feb89','day':'2026-01-15','ip':'::1'}",
        " id Nullable(String), day Nullable(String), ip Nullable(String),"),
    FEW("{'t':'2026-01-15T12:34:56Z'}", " t Nullable(DateTime64(9))" EXACT ","),
    FEW("{'t':'2026-01-15'}", " t Nullable(DateTime64(9))", "columns: {t: {timeZone: UTC}}"),
    COPIES(10, "{'day':'2026-01-15'}|{}", " day Nullable(String),"),
    /* Objects */
    EXAMPLE("{'o':{'x':1,'y':[{'z':true}]}}", " o JSON,"),
    EXAMPLE("{'o':[{'x':1}]}", " o Array(JSON),"),
    EXAMPLE("{'labels':{'app':'a'}}", " labels JSON,"),
    EXAMPLE("{'ttl':{'seconds':5,'nanos':5}}", " ttl JSON,"),
    EXAMPLE("{'o':{'2026':1.5,'2027':2}}", " o Map(String, Float64)" EXACT ","),
    EXAMPLE("{'o':{'a':1,'b':'x'}}|{'o':{'c':[1]}}|{'o':{'d':{}}}", " o JSON,"),
    EXAMPLE("{'o':{'a':{'b':1},'a.b':'x','c':1}}", " o String,"),
    EXAMPLE("{'o':{'@type':'x','n':123456789012345678901234567890}}", " o String,"),
    EXAMPLE("{'o':{'x':1}}|{}", " o JSON,"),
    EXAMPLE("{'t':{'seconds':1768480496,'nanos':5}}", " t DateTime64(9)" EXACT ","),
    /* Names */
    EXAMPLE("{'a.b':1}", " a.b Int64" EXACT ","),
    EXAMPLE("{'a':{'b':1},'a.b':2}", "too rare: \"a.b\""),
    EXAMPLE("{'n.a':[1],'n.b':[1,2]}", " n.a String,"),
    EXAMPLE("{'a.null':[1],'b.c':[1]}", "Nested b.c Array(Int64)" EXACT ","),
    EXAMPLE("{'_message_id':1,'id':2}", "( id Int64" EXACT ", _raw_message String,"),
    EXAMPLE("{'_record_index':1}", "( _record_index Int64" EXACT ","),
    EXAMPLE("{'userId':1}|{'user_id':2}", "fieldNames: loose would join"),
    /* Keys */
    EXAMPLE("{'born':'1985-01-15','updated_at':1768480496,'at':1768480496,'type':'a'}",
            "ORDER BY (type, at)"),
    EXAMPLE("{'at':1768480496}|{}", "DateTime64(6) ) ENGINE = MergeTree PARTITION BY"
                                    " toYYYYMM(_publish_time) ORDER BY (_publish_time)"),
    /* Settings */
    EXAMPLE("{'n':1}", "CREATE TABLE d.t (", "{clickHouseDatabase: d, clickHouseTable: t}"),
    EXAMPLE("{'a':1,'o':{'x':1.5}}",
            "( o JSON, -- JSON needs ClickHouse 25.3; before that, use String b Int64" EXACT
            ", x Float64" EXACT ", _m",
            "columns: {b: /a, x: /o/x}"),
    EXAMPLE("{'n':1}", " env Nullable(String),", "columns: {env: 'attribute:env'}"),
    EXAMPLE("{'n':1}", " _message_id Int64" EXACT ", _publish_time DateTime64(6) )",
            "columns: {_message_id: /n}"),
    EXAMPLE("[{'n':1},{'n':2}]", " n Int64" EXACT ", _message_id String, _record_index UInt32,",
            "splitMessages: true"),
    EXAMPLE("{'userId':1}|{'user_id':2}", "( userId Int64" EXACT ", _m", "fieldNames: loose"),
    EXAMPLE("{'t':'2026-01-15'}|{'t':''}", " t Nullable(Date)" EXACT ",", "emptyString: missing"),
    EXAMPLE("{'a':1}|{'b':2}", "( n Int64" EXACT ", _m", "columns: {n: [/a, /b]}"),
    FEW("{'n':1}", " origin String,", "columns: {origin: {value: web}}"),
    EXAMPLE("{'n':1}", " n Nullable(Int64)" EXACT ",", "columns: {n: none}"),
    EXAMPLE("{'':1}", "( rest Map(String, String), _message_id", "columns: {rest: unknownFields}"),
    EXAMPLE("{'s':'{\\'a\\':1}'}", " s JSON,", "columns: {s: {as: json}}"),
    EXAMPLE("{'d':['1.5s']}", " d Array(Float64)" EXACT ",", "columns: {d: {as: duration}}"),
    EXAMPLE("{'d':'BNI='}", " d Decimal(38, 2)" EXACT ",",
            "columns: {d: {as: base64Decimal, scale: 2}}"),
    EXAMPLE("{'born':86400000000}", " born DateTime64(9)" EXACT ",",
            "columns: {born: {epochUnit: us}}"),
    EXAMPLE("{'t':'15/01/2026'}", " t Date32" EXACT ",", "columns: {t: {timeFormat: '%d/%m/%Y'}}"),
    FEW("{'d':'1s'}|{'d':'soon'}", "1 more would be a dead letter", "columns: {d: {as: duration}}"),
    EXAMPLE("{'m':1,'rows':[{'n':true}]}", "( n Bool, m Int64" EXACT ",",
            "{splitMessages: true, recordsAt: /rows, columns: {m: 'message:/m'}}"),
    EXAMPLE("{'d':'1s'}|{'d':[1]}", " d Float64" EXACT ",", "columns: {d: {as: duration}}"),
    EXAMPLE("{'n':1}", " t Nullable(DateTime64(9))" EXACT ",", "columns: {t: {epochUnit: ms}}"),
    EXAMPLE("{'born_at':5}", "( bornAt DateTime64(9)" EXACT ", _m",
            "{fieldNames: loose, columns: {bornAt: {epochUnit: ms}}}"),
    EXAMPLE("{'t':'2026-01-15 12:00:00'}", " t DateTime64(9)" EXACT ",", "timeZone: server"),
    EXAMPLE("{'type':'a'}", "DateTime64(6) ) ENGINE"),
    EXAMPLE("{'type':'a'}", "DateTime64(6), PROJECTION pubhouse_ids", "deduplicateMessages: true"),
    EXAMPLE("not JSON", "( _raw_message String,", "payloadFormat: raw"),
    EXAMPLE("{'batch':[{'n':1}],'sent':1}", "recordsAt: /batch and splitMessages: true"),
    EXAMPLE("{'data':{'n':1},'id':1}", "recordsAt: /data,"),
    EXAMPLE("{'op':'c','before':null,'after':{'n':1}}", "recordsAt: [/after, /before]"),
};

START_TEST(a_sample_gets_what_an_expert_would_choose)
{
    expect(&examples[_i]);
}

/* Of 1,000 records, whose values are drawn from `choices`. */
static void expect_for_choices(const char *name, uint64_t choices, const char *expected)
{
    ph_buf sample = {0};
    uint64_t state = 1;
    for (size_t i = 0; i < MAX_MESSAGES; i++)
        ph_buf_printf(&sample, "%s{'%s':'v%u'}", i ? "|" : "", name,
                      (unsigned)(ph_random(&state) % choices));
    expect(&(example){.sample = ph_buf_text(&sample), .expected = expected, .copies = 1});
    ph_buf_done(&sample);
}

START_TEST(low_cardinality_goes_by_repeats_and_by_name)
{
    expect_for_choices("x", 100, " x LowCardinality(String),");
    expect_for_choices("x", 5000, " x String,");
    expect_for_choices("sensor", 5000, " sensor LowCardinality(String),");
    expect_for_choices("sensor", 1000000, " sensor String,");
    expect_for_choices("session_id", 100, " session_id String,");
    expect_for_choices("tenant_id", 10, "ORDER BY (tenant_id, _publish_time)");
}

/* ---- A schema's fields ---- */

static const ph_shape parts[] = {
    {.kind = PH_SHAPE_TEXT, .name = "note"},
    {.kind = PH_SHAPE_TIMESTAMP, .name = "at"},
    {.kind = PH_SHAPE_BOOLEAN, .name = "ok"},
};
static const char *const symbols[] = {"ON", "OFF"};

static const struct {
    ph_shape shape;
    const char *fits;
    const char *never_fits;
} shapes[] = {
    {{.kind = PH_SHAPE_TIMESTAMP}, "Nullable(Date)", "Int64"},
    {{.kind = PH_SHAPE_INT32}, "Variant(DateTime, UUID)", "Variant(IPv4, UUID)"},
    {{.kind = PH_SHAPE_BOOLEAN}, "Dynamic", "Float32"},
    {{.kind = PH_SHAPE_ANY}, "JSON", "AggregateFunction(sum, UInt8)"},
    {{.kind = PH_SHAPE_BYTES, .size = 4}, "FixedString(4)", "FixedString(3)"},
    {{.kind = PH_SHAPE_ENUM, .symbols = symbols, .symbol_count = 2},
     "Enum8('OFF' = 1)",
     "Enum8('on' = 1)"},
    {{.kind = PH_SHAPE_ARRAY, .children = parts + 1, .child_count = 1},
     "Array(Date)",
     "Array(UUID)"},
    {{.kind = PH_SHAPE_ARRAY, .children = parts + 1, .child_count = 1},
     "Tuple(Date, Date)",
     "Date"},
    {{.kind = PH_SHAPE_MAP, .children = parts, .child_count = 2},
     "Map(String, Date)",
     "Map(String, Bool)"},
    {{.kind = PH_SHAPE_RECORD, .children = parts, .child_count = 3},
     "Tuple(at Date)",
     "Tuple(ok Date)"},
    {{.kind = PH_SHAPE_RECORD, .children = parts, .child_count = 3},
     "JSON",
     "Tuple(String, Date, Bool)"},
    {{.kind = PH_SHAPE_RECORD, .children = parts, .child_count = 3},
     "Map(String, String)",
     "Map(String, Date)"},
    {{.kind = PH_SHAPE_TEXT}, "Enum8('on' = 1)", "Array(String)"},
    {{.kind = PH_SHAPE_UUID}, "FixedString(36)", "FixedString(8)"},
    {{.kind = PH_SHAPE_BYTES, .size = 16}, "UUID", "IPv4"},
    {{.kind = PH_SHAPE_TIME, .keeps_count = true}, "Int32", "Float64"},
    {{.kind = PH_SHAPE_RECORD, .children = parts, .child_count = 3},
     "Variant(UInt8, Tuple(note UUID, at Date))",
     "Map(UUID, String)"},
    {{.kind = PH_SHAPE_UNION, .children = parts + 1, .child_count = 2}, "UInt8", "Float64"},
};

static bool can_fit(const ph_shape *shape, const char *column_type)
{
    ph_type *type = ph_type_parse(column_type, &(ph_error){0});
    ck_assert(type);
    bool fits = ph_shape_fits(shape, type);
    ph_type_free(type);
    return fits;
}

START_TEST(a_shape_says_which_types_it_can_fit)
{
    ck_assert(can_fit(&shapes[_i].shape, shapes[_i].fits));
    ck_assert(!can_fit(&shapes[_i].shape, shapes[_i].never_fits));
}

static const struct {
    const char *value;
    unsigned server_version;
    const char *type;
} single_values[] = {
    {"\"9999-12-31T23:59:59Z\"", 2607, "Nullable(DateTime64(6))"},
    {"\"9999-12-31T23:59:59Z\"", 2508, "Nullable(String)"},
    {"[\"1899-01-01T00:00:00Z\"]", 2508, "Array(Nullable(String))"},
    {"[[1,null],[]]", 0, "Array(Array(Nullable(Int64)))"},
    {"[[1,2],null]", 0, "Array(Nullable(String))"},
    {"[[{\"a\":1},null]]", 0, "Array(Array(Nullable(String)))"},
};

START_TEST(the_type_for_one_value_keeps_it_on_that_server)
{
    ph_json json = {0};
    const char *start = ph_json_load(&json, ph_str_of(single_values[_i].value));
    struct proposal type = guess_for_one_value(&json, ph_json_whole(&json, start), NULL,
                                               single_values[_i].server_version);
    char *sql = proposal_sql(&type);
    ck_assert_str_eq(sql, single_values[_i].type);
    free(sql);
    proposal_done(&type);
    ph_json_done(&json);
}

START_TEST(a_union_is_a_variant_where_the_server_has_that)
{
    static const char *const types[] = {"Nullable(String)", "Variant(Bool, String)"};
    const ph_shape *branches[] = {&parts[0], &parts[2]};
    ph_json json = {0};
    const char *start = ph_json_load(&json, PH_STR("true"));
    struct proposal type = guess_for_one_value(
        &json, ph_json_whole(&json, start), &(struct values){.shapes = branches, .shape_count = 2},
        _i ? 2503 : 2408);
    char *sql = proposal_sql(&type);
    ck_assert_str_eq(sql, types[_i]);
    free(sql);
    proposal_done(&type);
    ph_json_done(&json);
}

void test_suites(SRunner *runner)
{
    Suite *suite = suite_create("infer");
    TCase *types = tcase_create("types");
    tcase_add_loop_test(types, a_sample_gets_what_an_expert_would_choose, 0, PH_COUNT(examples));
    tcase_add_test(types, low_cardinality_goes_by_repeats_and_by_name);
    tcase_add_loop_test(types, a_shape_says_which_types_it_can_fit, 0, PH_COUNT(shapes));
    tcase_add_loop_test(types, the_type_for_one_value_keeps_it_on_that_server, 0,
                        PH_COUNT(single_values));
    tcase_add_loop_test(types, a_union_is_a_variant_where_the_server_has_that, 0, 2);
    suite_add_tcase(suite, types);
    srunner_add_suite(runner, suite);
}
