/* The parts of a date and time, gathered in whatever order a text has them. */
#pragma once

#include "pubhouse/values/calendar.h"

enum half_day {
    HALF_DAY_NONE,
    HALF_DAY_AM,
    HALF_DAY_PM,
};

/* All zero is a midnight without a weekday or an offset. */
struct time_parts {
    int weekday; /* Monday is 1, and Sunday 7 */
    int hour;
    int minute;
    int second;
    uint32_t nanoseconds;
    enum half_day half_day;
    int offset; /* in seconds east of UTC */
    bool has_offset;
};

/* English names, short or full, in any letter case. January is 1. */
bool time_take_month(ph_cursor *text, int *month);
bool time_take_weekday(ph_cursor *text, struct time_parts *parts);
bool time_take_half_day(ph_cursor *text, struct time_parts *parts);
/* Z, UT, UTC or GMT. */
bool time_take_utc(ph_cursor *text, struct time_parts *parts);
/* +9, +09, +930, +0930, +9:30, +09:30 or +09:30:15. */
bool time_take_offset(ph_cursor *text, struct time_parts *parts);
/* CET, Europe/Paris, Etc/GMT+1 or +03. It is not looked up. */
bool time_take_zone_name(ph_cursor *text);

/* The moment on a day since 1970, unless the parts contradict each other. */
ph_time_status time_parts_join(int days, const struct time_parts *parts, ph_moment *moment);
