/* Dates and times by a strptime pattern.
 *
 * libc's strptime has no fraction, takes February 30 and the year 26, and skips a zone's name, all
 * of which would store a time that was not meant. */
#pragma once

#include "pubhouse/values/calendar.h"

/* Whether the pattern's directives are known, and are enough for a date or else for a time. The
 * error lacks its subject: "has no year". */
PH_MUST_CHECK bool ph_time_format_check(const char *pattern, bool needs_date, ph_error *error);

/* The whole text must match. Without a date, the day is 1970-01-01. */
ph_time_status ph_time_format_parse(const char *pattern, ph_str text, ph_moment *moment);
