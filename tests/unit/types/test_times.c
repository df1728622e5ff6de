#include "pubhouse/convert.h"
#include "pubhouse/values/calendar.h"
#include "suites.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NOON "1768478400" /* 2026-01-15T12:00:00Z */
#define BERLIN "DateTime('Europe/Berlin')"

static const example examples[] = {
    {"Date", "\"2026015\"", "20468"},
    {"Date", "\"2026w034\"", "20468"},
    {"Date", "\"2026-W53-7\"", "20821"},
    {"Date", "\"2025-W53-1\"", "!no such day"},
    {"Date", "\"2026-W00-1\"", "!no such day"},
    {"Date", "\"2026-W01-8\"", "!no such day"},
    {"Date", "\"2026-366\"", "!no such day"},
    {"Date", "\"2026-000\"", "!no such day"},
    {"Date", "\"2100-02-29\"", "!no such day"},
    {"Date", "\"2026-13-01\"", "!no such day"},
    {"Date", "\"0000-00-00\"", "!no such day"},
    {"Date", "\"2026-01\"", "!YYYY-MM-DD"},
    {"Date", "\"2026-0115\"", "!"},
    {"Date", "\"202601-15\"", "!"},
    {"Date", "\"2026-01/15\"", "!"},
    {"Date", "\"2026/015\"", "!"},
    {"Date", "\"2026-W034\"", "!"},
    {"Date", "\"15.01.2026\"", "!YYYY-MM-DD"},
    {"Date", "\"15012026\"", "!"},
    {"Date", "\"20468\"", "!"},
    {"Date", "\"1768480496\"", "!"},
    {"Date", "\"\"", "!"},
    {"Date", "\"2026-01-15T00:30+01\"", "20467"},
    {"Date", "\"1970-01-01T00:30+01\"", "!outside 1970"},
    {"Date", "20468.5", "!whole number of days"},
    {"Date", "\"2026-1-5\"", "20458"},
    {"Date", "\"1768480496\"", "!YYYY-MM-DD"},
    {"DateTime", "\"2026-01-15 12:34:56 XM\"", "!may follow the time"},
    {"Date", "20260115", "!counts days"},
    {"Date", "-1", "!counts days"},
    {"Date", "true", "!"},
    {"Date32", "-25567", "-25567"},
    {"Date32", "\"1969-12-31T23:59:59Z\"", "-1"},
    {"Date32", "\"2299-12-31\"", "120529"},
    {"Date32", "\"2300-01-01\"", "!1900 to 2299"},

    {"DateTime", "\"2026-01-15t12:00:00,5z\"", NOON},
    {"DateTime", "\"2026/01/15 12:00\"", NOON},
    {"DateTime", "\"2026-015T1200\"", NOON},
    {"DateTime", "\"2026-W03-4T21:00 +09\"", NOON},
    {"DateTime", "\"2026-01-15 17:30:00 +0530\"", NOON},
    {"DateTime", "\"2026-01-15 12:00:00.123 +0000 UTC\"", NOON},
    {"DateTime", "\"2026-01-15 12:00:00utc\"", NOON},
    {"DateTime", "\"2026-01-15 12:00:00-00:00\"", NOON},
    {"DateTime", "\"20260115\"", "1768435200"},
    {"DateTime", "\"2026-01-15 21:00:00 +0900 JST\"", NOON},
    {"DateTime", "\"2026-01-15 12:00:00 CET\"", "!offset"},
    {"DateTime", "\"2026-01-15 12:00:00 PM\"", NOON},
    {"DateTime", "\"2026-01-15 12:00:00+24:00\"", "!offset"},
    {"DateTime", "\"2026-01-15 12:00:00+09:\"", "!offset"},
    {"DateTime", "\"2026-01-15 12:00:00+090\"", "!offset"},
    {"DateTime", "\"2026-01-15 12:00:00Zx\"", "!offset"},
    {"DateTime", "\"2026-01-15 12:00.5\"", "!"},
    {"DateTime", "\"2026-01-15 12:0000\"", "!"},
    {"DateTime", "\"2026-01-15 12:00:00.\"", "!time"},
    {"DateTime", "\"2026-01-15T\"", "!time"},
    {"DateTime", "\"2016-12-31T23:59:60Z\"", "!23:59:59"},
    {"DateTime", "\"2026-01-15T24:00:00Z\"", "!23:59:59"},
    {"DateTime", "\"1969-12-31T23:59:59.9Z\"", "!outside 1970"},
    {"DateTime", "\"2106-02-07T06:28:15.9Z\"", "4294967295"},
    {"DateTime", "true", "!"},

    {"DateTime", "\"Thursday, 15th of January 2026 at 12 PM\"", NOON},
    {"DateTime", "\"Thu Jan 15 2026 13:00:00 GMT+0100 (Central European Time)\"", NOON},
    {"DateTime", "\"Jan 15, 2026, 12:00:00\u202fPM\"", NOON},
    {"DateTime", "\"2026-01-15 15:00:00 +0300 +03 m=+0.5\"", NOON},
    {"DateTime", "\"2026-01-15 08:00:00 -0400 AMT\"", NOON},
    {"DateTime", "\"2026-01-15 07:00-05 America/Lima\"", NOON},
    {"DateTime", "\"2026-01-15T12:00Z[UTC]\"", NOON},
    {"DateTime", "\" 1768478400\n\"", NOON},
    {"DateTime", "\"Jan 15, 2026 12:00 AM\"", "1768435200"},
    {"DateTime", "\"Jan 15, 2026 13:00 AM\"", "!contradicts"},
    {"DateTime", "\"2026-01-15 01:00 +00 PM\"", "!offset"},
    {"DateTime", "\"Thu Jan 15 12:00:00 CST 2026\"", "!offset"},
    {"DateTime", "\"Jan 15 12:00:00\"", "!no year"},
    {"DateTime", "\"Feb 30, 2026\"", "!no such day"},
    {"DateTime", "\"2026-01-15-05:00\"", "!"},
    {"DateTime", "\"20261315120000\"", "!"},

    {"DateTime", "-0.0", "0"},
    {"DateTime", "0.5", "!1990 to 2100"},
    {"DateTime", "\"2026\"", "!1990 to 2100"},
    {"DateTime", "\"20260115120000\"", NOON},
    {"DateTime", "631151999", "!1990 to 2100"},
    {"DateTime", "631152000", "631152000"},
    {"DateTime", "4133980799999", "4133980799"},
    {"DateTime", "4133980800", "!1990 to 2100"},
    {"DateTime", "-1768478400", "!1990 to 2100"},
    {"DateTime", "1e999", "!1990 to 2100"},
    {"DateTime", "1.7684784e9", NOON},
    {"DateTime", "1768478400999999", NOON},
    {"DateTime", "\"1768478400999999999\"", NOON},
    {"DateTime64(9)", "1768478400123.456", NOON "123456000"},
    {"DateTime64(9)", "1768478400.1234567899", NOON "123456789"},
    {"DateTime64(9)", "\"2262-04-11T23:47:16.854775807Z\"", "9223372036854775807"},
    {"DateTime64(9)", "\"2262-04-11T23:47:16.854775808Z\"", "!2262"},
    {"DateTime64(9)", "\"1900-01-01\"", "-2208988800000000000"},
    {"DateTime64(8)", "\"2299-12-31 23:59:59.999999999\"", "1041379199999999999"},
    {"DateTime64(0)", "\"2300-01-01\"", "10413792000"},
    {"DateTime64(3)", "\"1899-12-31 23:59:59.999\"", "-2208988800001"},
    {"DateTime64(3)", "\"9999-12-31 23:59:59\"", "253402300799000"},
    {"DateTime64(0)", "\"0000-01-01\"", "-62167219200"},
    {"DateTime64(0)", "\"0000-01-01T00:00+01\"", "!0000 to 9999"},
    {"DateTime64(0, 'Asia/Tokyo')", "\"9999-12-31T15:00Z\"", "!0000 to 9999"},
    {"DateTime64(0, 'Asia/Tokyo')", "\"9999-12-31 23:59:59\"", "253402268399"},
    {"DateTime64(8)", "\"4892-10-07\"", "9223364160000000000"},
    {"DateTime64(8)", "\"4892-10-08\"", "!4892-10-07"},
    {"DateTime64(9)", "\"1677-09-21T00:12:43.145224192Z\"", "-9223372036854775808"},
    {"DateTime64(9)", "\"1677-09-21T00:12:43.145224191Z\"", "!1677"},

    {BERLIN, "\"2026-01-15 13:00\"", NOON},
    {BERLIN, "\"2026-01-15 12:00Z\"", NOON},
    {BERLIN, NOON, NOON},
    {BERLIN, "\"2026-03-29 01:59:59\"", "1774745999"},
    {BERLIN, "\"2026-03-29 02:30:00\"", "1774747800"}, /* skipped: 03:30 */
    {BERLIN, "\"2026-03-29 03:00:00\"", "1774746000"},
    {BERLIN, "\"2026-10-25 02:59:59\"", "1792889999"}, /* repeated: the first */
    {BERLIN, "\"2026-10-25 03:00:00\"", "1792893600"},
    {BERLIN, "\"1970-01-01\"", "!outside 1970"},
    {"DateTime('Pacific/Apia')", "\"2011-12-30 12:00\"", "1325282400"}, /* a skipped day */
    {"DateTime('Fixed/UTC-05:30:00')", "\"2026-01-15 06:30\"", NOON},

    {"Time", "\"999:59:59\"", "3599999"},
    {"Time", "\"-1:02:03.9\"", "-3723"},
    {"Time", "\"3600\"", "3600"},
    {"Time", "3600000", "!999:59:59"},
    {"Time", "\"1000:00:00\"", "!999:59:59"},
    {"Time", "\"12:60:00\"", "!"},
    {"Time", "\"12:30\"", "!"},
    {"Time", "true", "!"},
    {"Time64(3)", "\"-00:00:00.5\"", "-500"},
    {"Time64(3)", "-1.2349", "-1234"},
    {"Time64(9)", "3599999.9999999999", "3599999999999999"},
};

START_TEST(an_example_holds)
{
    setenv("TZ", "Asia/Kathmandu", true); /* the host's zone, which must not matter */
    check_example(&examples[_i], PH_EPOCH_AUTO);
}

static const struct {
    ph_epoch_unit unit;
    example given;
} epochs[] = {
    {PH_EPOCH_S, {"DateTime", "20260115", "20260115"}},
    {PH_EPOCH_S, {"DateTime", "\"20260115\"", "1768435200"}},
    {PH_EPOCH_S, {"DateTime", "1768478400000", "!outside"}},
    {PH_EPOCH_S, {"DateTime", "-0.5", "!outside"}},
    {PH_EPOCH_S, {"DateTime64(3)", "-0.5", "-500"}},
    {PH_EPOCH_S, {"DateTime64(9)", "9223372037", "!outside"}},
    {PH_EPOCH_MS, {"DateTime64(0)", "-1500", "-2"}},
    {PH_EPOCH_MS, {"DateTime64(0)", "\"20260115120000\"", NOON}},
    {PH_EPOCH_US, {"DateTime64(0)", "\"20260115120000\"", "20260115"}},
    {PH_EPOCH_US, {"DateTime64(9)", "1", "1000"}},
    {PH_EPOCH_NS, {"DateTime64(3)", "10413791999999999999", "10413791999999"}},
    {PH_EPOCH_NS, {"DateTime64(9)", "-9223372036854775808.5", "!outside"}},
};

START_TEST(a_stated_epoch_unit_is_obeyed)
{
    check_example(&epochs[_i].given, epochs[_i].unit);
}

static const char *const date_forms[] = {"\"%Y-%m-%d\"", "\"%Y%m%d\"", "\"%Y-%j\"",
                                         "\"%G-W%V-%u\""};

START_TEST(every_day_is_the_one_that_libc_means)
{
    ph_type *type = parse_type("Date32");
    for (time_t instant = PH_YEAR_1900; instant < PH_YEAR_2300; instant += PH_SECONDS_PER_DAY) {
        struct tm parts;
        char json[32];
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        strftime(json, sizeof json, date_forms[_i], gmtime_r(&instant, &parts));
        outcome got = encode(type, json, PH_EPOCH_AUTO);
        require(!got.refusal && got.integer * PH_SECONDS_PER_DAY == timegm(&parts), "%s", json);
    }
    ph_type_free(type);
}

static const char *const zones[] = {"America/New_York",  "Australia/Lord_Howe", "Europe/Dublin",
                                    "Africa/Casablanca", "Asia/Gaza",           "Etc/GMT+12"};

static void format_local(time_t instant, char json[static 32])
{
    struct tm parts;
    strftime(json, 32, "\"%Y-%m-%d %H:%M:%S\"", localtime_r(&instant, &parts));
}

START_TEST(a_local_time_gives_the_first_instant_that_shows_it)
{
    char *name = ph_format("DateTime64(0, '%s')", zones[_i]);
    ph_type *type = parse_type(name);
    setenv("TZ", zones[_i], true);
    tzset();

    uint64_t seed = 3;
    for (int round = 0; round < 50000; round++) {
        time_t instant = PH_YEAR_1900 + (time_t)(ph_random(&seed) % (PH_YEAR_2300 - PH_YEAR_1900));
        char json[32];
        char shown[32];
        format_local(instant, json);
        outcome got = encode(type, json, PH_EPOCH_AUTO);
        format_local(got.integer, shown);
        require(!got.refusal && got.integer <= instant && strcmp(json, shown) == 0, "%s", json);
    }
    ph_type_free(type);
    free(name);
}

START_TEST(a_command_reads_times_as_a_column_does)
{
    ph_ms wall;
    ph_error error;
    ck_assert(ph_parse_time("2026-01-15 13:00:00.25+01", &wall, &error));
    ck_assert_int_eq(wall, 1768478400250);
    ck_assert(ph_parse_time(NOON, &wall, &error));
    ck_assert_int_eq(wall, 1768478400000);
    ck_assert(!ph_parse_time("yesterday", &wall, &error));
    assert_contains(error.text, "yesterday");
}

TCase *time_tests(void)
{
    TCase *tests = tcase_create("times");
    ADD_EXAMPLES(tests, an_example_holds, examples);
    ADD_EXAMPLES(tests, a_stated_epoch_unit_is_obeyed, epochs);
    ADD_EXAMPLES(tests, every_day_is_the_one_that_libc_means, date_forms);
    ADD_EXAMPLES(tests, a_local_time_gives_the_first_instant_that_shows_it, zones);
    tcase_add_test(tests, a_command_reads_times_as_a_column_does);
    return tests;
}
