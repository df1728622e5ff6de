/* Whether a text is a date, a time or a duration, and why not. */
#pragma once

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
