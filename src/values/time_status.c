#include "pubhouse/values/time_status.h"

const char *ph_time_status_in_words(ph_time_status status)
{
    static const char *const words[] = {
        [PH_TIME_OK] = "",
        [PH_TIME_NOT_A_DATE] = "it is not a date of the form YYYY-MM-DD, such as 2026-01-05",
        [PH_TIME_NO_SUCH_DAY] = "the calendar has no such day",
        [PH_TIME_UNKNOWN_ORDER] = "it is not a date of the form YYYY-MM-DD, and either the day or "
                                  "the month may come first",
        [PH_TIME_SHORT_YEAR] = "it has no year of four digits",
        [PH_TIME_WRONG_WEEKDAY] = "the date is not on that weekday",
        [PH_TIME_NOT_A_CLOCK] = "the date is not followed by a time such as T12:34:56",
        [PH_TIME_OUTSIDE_DAY] = "the time is outside 00:00:00 to 23:59:59",
        [PH_TIME_WRONG_HALF_DAY] = "the hour contradicts AM or PM",
        [PH_TIME_NOT_AN_OFFSET] =
            "only Z, UTC, GMT or an offset such as +09:00 may follow the time",
        [PH_TIME_NO_MATCH] = "it does not match the column's timeFormat",
        [PH_TIME_ZONE_WITHOUT_OFFSET] = "%Z takes only UTC or GMT, unless there is an offset too",
        [PH_TIME_NOT_A_DURATION] = "it is not a duration such as 0.012s, 1h2m3s or PT1.5S",
        [PH_TIME_TOO_LONG] = "it is a duration of more than 10,000 years",
        [PH_TIME_NO_FIXED_LENGTH] = "years and months have no fixed length in seconds",
    };
    return words[status];
}
