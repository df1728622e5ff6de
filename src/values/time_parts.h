/* The parts of a date and time, gathered in whatever order a text has them. */
#pragma once

#include "pubhouse/values/calendar.h"

typedef enum {
    PH_24_HOURS,
    PH_AM,
    PH_PM,
} ph_half_day;

/* All zero is a midnight without a weekday or an offset. */
typedef struct {
    int weekday; /* Monday is 1, and Sunday 7 */
    int hour;
    int minute;
    int second;
    uint32_t nanoseconds;
    ph_half_day half_day;
    int offset; /* in seconds east of UTC */
    bool has_offset;
} ph_time_parts;

/* English names, short or full, in any letter case. January is 1. */
bool ph_take_month(ph_cursor *text, int *month);
bool ph_take_weekday(ph_cursor *text, ph_time_parts *parts);
bool ph_take_half_day(ph_cursor *text, ph_time_parts *parts);
/* Z, UT, UTC or GMT. */
bool ph_take_utc(ph_cursor *text, ph_time_parts *parts);
/* +9, +09, +930, +0930, +9:30, +09:30 or +09:30:15. */
bool ph_take_offset(ph_cursor *text, ph_time_parts *parts);
/* CET, Europe/Paris, Etc/GMT+1 or +03. It is not looked up. */
bool ph_take_zone_name(ph_cursor *text);

/* The moment on a day since 1970. Returns NULL, or why the parts contradict each other. */
const char *ph_join_time_parts(int days, const ph_time_parts *parts, ph_moment *moment);
