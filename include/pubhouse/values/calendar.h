/* The calendar, and dates, times and durations as ISO 8601 and its close variations write them. */
#pragma once

#include "pubhouse/values/cursor.h"

#define PH_SECONDS_PER_DAY 86400
#define PH_400_YEARS ((int64_t)146097 * PH_SECONDS_PER_DAY) /* after which the calendar repeats */

/* The start of a year, in seconds since 1970. */
#define PH_YEAR_0 ((int64_t)-62167219200)
#define PH_YEAR_1900 ((int64_t)-2208988800)
#define PH_YEAR_1990 ((int64_t)631152000)
#define PH_YEAR_2101 ((int64_t)4133980800)
#define PH_YEAR_2300 ((int64_t)10413792000)
#define PH_YEAR_10000 ((int64_t)253402300800)

/* Whether a text is a date, a time or a duration, and why not. */
typedef enum {
    PH_TIME_OK,
    PH_TIME_NOT_A_DATE,
    PH_TIME_NO_SUCH_DAY,
    PH_TIME_UNKNOWN_ORDER,
    PH_TIME_SHORT_YEAR,
    PH_TIME_WRONG_WEEKDAY,
    PH_TIME_NOT_A_CLOCK,
    PH_TIME_OUTSIDE_DAY,
    PH_TIME_WRONG_HALF_DAY,
    PH_TIME_NOT_AN_OFFSET,
    PH_TIME_NO_MATCH,
    PH_TIME_ZONE_WITHOUT_OFFSET,
    PH_TIME_NOT_A_DURATION,
    PH_TIME_TOO_LONG,
    PH_TIME_NO_FIXED_LENGTH,
} ph_time_status;

/* A phrase such as "the calendar has no such day". */
const char *ph_time_status_in_words(ph_time_status status);

typedef struct {
    int64_t seconds; /* since 1970; unless `has_offset`, on a local clock */
    uint32_t nanoseconds;
    bool has_offset;
    bool is_whole_day; /* a date with an offset but no time, which is that day in any zone */
} ph_moment;

typedef struct {
    bool negative;
    uint32_t seconds;
    uint32_t nanoseconds;
} ph_duration;

/* Reads a date, with or without a time. */
ph_time_status ph_parse_iso_moment(ph_str text, ph_moment *moment);

/* Reads [-]HHH:MM:SS[.f]. */
PH_MUST_CHECK bool ph_read_duration(ph_str text, ph_duration *duration);
/* Reads Protobuf's "0.012s", Go's "1h2m3s" or ISO 8601's "PT1.5S", and adds the exact seconds as a
 * JSON number. */
ph_time_status ph_parse_duration(ph_str text, ph_buf *seconds);

/* ---- For the readers of other forms ---- */

/* `days` is since 1970. */
ph_time_status ph_read_iso_date(ph_cursor *text, int *days);
ph_time_status ph_calendar_date(int year, int month, int day, int *days);
ph_time_status ph_ordinal_date(int year, int day, int *days);
ph_time_status ph_week_date(int year, int week, int day, int *days);

ph_time_status ph_add_clock(ph_moment *moment, int hour, int minute, int second);
