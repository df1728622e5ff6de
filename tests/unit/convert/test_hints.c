/* A hint, pasted into the settings, mends its record and leaves earlier ones as they were. */
#include "conversion.h"

#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define ISO "{'a':'2026-01-15T12:00:00Z'}"

static const struct {
    const char *structure;
    const char *settings;
    const char *earlier; /* a record that fits, or NULL */
    const char *refused;
    const char *hint; /* the entry of `columns`; NULL if there must be none */
    const char *caveat;
} examples[] = {
    {"user_id UInt8", "", "{'user_id':1,'userId':2}", "{'userId':2}",
     "user_id: [/user_id, /userId]"},
    {"user_id UInt8", "", NULL, "{'userId':null}"},
    {"user_id UInt8", "", NULL, "{'user_id':null}"},
    {"user_id UInt8", "fieldNames: loose", NULL, "{'userId':null}"},
    {"a UInt8", "columns: {a: /user_id}", "{'user_id':1}", "{'userId':2}",
     "a: [/user_id, /userId]"},
    {"a UInt8", "columns: {a: [/x, 'attribute:y', /u/id]}", "{'x':1}", "{'u':{'ID':2}}",
     "a: [/x, \"attribute:y\", /u/id, /u/ID]"},
    {"a DateTime", "columns: {a: {epochUnit: ms, timeZone: UTC}}", "{'a':1000}", "{'A':2000}",
     "a: {from: [/a, /A], timeZone: UTC, epochUnit: ms}"},
    {"a Float64", "columns: {a: {as: base64Decimal}}", "{'a':1}", "{'A':2}",
     "a: {from: [/a, /A], as: base64Decimal}"},
    {"`u.id` UInt8", "", "{'u':{'id':1}}", "{'U.id':2}", "u.id: [/u.id, /u/id, /U.id]"},
    {"`u.id` UInt8", "", "{'u.id':1}", "{'u':{'ID':2}}", "u.id: [/u.id, /u/id, /u/ID]"},
    {"`a/b` UInt8", "", "{'a/b':1}", "{'A/b':2}", "a/b: [\"/a~1b\", \"/A~1b\"]"},
    {"a Tuple(id UInt8)", "", NULL, "{'a':{'ID':1},'A':{'id':1}}"},

    {"a Date", "", ISO, "{'a':'15/01/2026'}", "a: {timeFormat: [auto, \"%d/%m/%Y\"]}"},
    {"a DateTime", "columns: {a: /b}", "{'b':'1768478400'}", "{'b':'15.01.2026 12:00'}",
     "a: {from: /b, timeFormat: [auto, \"%d.%m.%Y %H:%M\"]}"},
    {"a Date", "columns: {a: {timeFormat: '%d/%m/%Y'}}", "{'a':'01/02/2026'}", ISO,
     "a: {timeFormat: [\"%d/%m/%Y\", auto]}"},
    {"a DateTime", "columns: {a: {timeFormat: '%F'}}", "{'a':'2026-01-15'}", "{'a':'1768478400'}",
     "a: {timeFormat: [\"%F\", auto]}"},
    {"a Date", "columns: {a: {timeFormat: [auto, '%d/%m/%Y']}}", "{'a':'01/02/2026'}",
     "{'a':'15.01.2026'}", "a: {timeFormat: [auto, \"%d/%m/%Y\", \"%d.%m.%Y\"]}"},
    {"a Date", "columns: {a: {timeFormat: '%d/%m/%Y'}}", "{'a':'01/02/2026'}", "{'a':'01/15/2026'}",
     "a: {timeFormat: [\"%d/%m/%Y\", \"%m/%d/%Y\"]}",
     ", but a date that fits both orders of day and month takes the first"},
    {"a Date", "columns: {a: {timeFormat: '%d/%m/%Y'}}", NULL, "{'a':'01/02/1960'}"},
    {"a Time", "", "{'a':'100:00:00'}", "{'a':'12:30'}", "a: {timeFormat: [auto, \"%H:%M\"]}"},
    {"a Array(Variant(DateTime, UInt64))", "", "{'a':['20260115123456','2026-01-15']}",
     "{'a':['15.01.2026']}", "a: {timeFormat: [auto, \"%d.%m.%Y\"]}"},
    /* No hint gives keys that would end start-up. */
    {"a Tuple(Date, Time)", "", NULL, "{'a':[1,'12:30']}"},
    {"a Map(Date, UInt8)", "columns: {a: {as: duration}}", NULL, "{'a':{'15.01.2026':1}}"},
    {"a Map(Date, UUID)", "columns: {a: {as: base64}}", NULL, "{'a':{'15.01.2026':''}}"},
    {"a Time", "columns: {a: {timeFormat: '%H:%M'}}", NULL, "{'a':'5s'}"},

    {"a DateTime", "", ISO, "{'a':86400}", "a: {epochUnit: s}",
     ", after which every number is read in that unit"},
    {"a DateTime", "columns: {a: {timeFormat: [auto, '%d.%m.%Y']}}", "{'a':'15.01.2026'}",
     "{'a':'86400'}", "a: {timeFormat: [auto, \"%d.%m.%Y\"], epochUnit: s}",
     ", after which every number is read in that unit"},
    {"a Float64", "", "{'a':'1.5'}", "{'a':'5s'}", "a: {as: duration}",
     ", after which every string must be a duration or a number of seconds"},
    {"a Decimal(9, 2)", "", "{'a':1.5}", "{'a':'B88='}", "a: {as: base64Decimal}",
     ", after which every string must be base64"},
    {"a IPv4", "", NULL, "{'a':'wAACAQ=='}", "a: {as: base64}",
     ", after which every string must be base64"},
    {"a Array(UInt8)", "columns: {a: [/a, /b]}", "{'a':[1]}", "{'b':'[2]'}",
     "a: {from: [/a, /b], as: json}"},
    {"a Nullable(UInt8)", "", "{'a':'1'}", "{'a':''}", "a: {emptyString: missing}"},
};

static bool convert(const char *structure, const char *settings, const char *record, ph_buf *row,
                    ph_refusal *refusal)
{
    char *json = ph_strdup(record);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    ph_converter *converter = compile(&(conversion){.structure = structure, .settings = settings});
    bool fits = convert_bytes(converter, ph_str_of(json), row, refusal) == PH_CONVERTED;
    ph_converter_free(converter);
    free(json);
    return fits;
}

static void check_same_row(const char *structure, const char *before, const char *after,
                           const char *record)
{
    ph_buf rows[2] = {0};
    ph_refusal refusal;
    ck_assert_msg(convert(structure, before, record, &rows[0], &refusal) &&
                      convert(structure, after, record, &rows[1], &refusal),
                  "%s", refusal.message);
    ck_assert(ph_str_equal(ph_buf_str(&rows[0]), ph_buf_str(&rows[1])));
    ph_buf_done(&rows[0]);
    ph_buf_done(&rows[1]);
}

START_TEST(a_hint_adds_to_the_entry)
{
    const char *structure = examples[_i].structure;
    ph_buf row = {0};
    ph_refusal refusal;
    ck_assert(!convert(structure, examples[_i].settings, examples[_i].refused, &row, &refusal));
    const char *hint = strstr(refusal.message, "; try ");
    ck_assert_msg(!hint == !examples[_i].hint, "%s", refusal.message);
    if (hint) {
        const char *caveat = examples[_i].caveat ? examples[_i].caveat : "";
        char *pasted = ph_format("columns: {%s}", examples[_i].hint);
        char *words = ph_format("; try %s%s", pasted, caveat);
        ck_assert_str_eq(hint, words);
        ck_assert_ptr_nonnull(strstr(refusal.detail, caveat));
        ck_assert_msg(convert(structure, pasted, examples[_i].refused, &row, &refusal), "%s",
                      refusal.message);
        if (examples[_i].earlier)
            check_same_row(structure, examples[_i].settings, pasted, examples[_i].earlier);
        free(words);
        free(pasted);
    }
    ph_buf_done(&row);
}

TEST_CASE(hint_tests)
{
    TCase *tests = tcase_create("hints");
    tcase_add_loop_test(tests, a_hint_adds_to_the_entry, 0, (int)PH_COUNT(examples));
    return tests;
}
