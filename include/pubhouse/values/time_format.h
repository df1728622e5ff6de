/* Dates and times by a strptime pattern.
 *
 * libc's strptime has no fraction, takes February 30 and the year 26, and skips a zone's name, all
 * of which would store a time that was not meant. */
#pragma once

#include "pubhouse/values/calendar.h"

/* Whether the pattern's directives are known, and are enough for a date or else for a time. */
PH_MUST_CHECK bool ph_time_format_check(const char *pattern, bool needs_date, ph_error *error);

/* Returns NULL, or why the whole text does not match. Without a date, the day is 1970-01-01. */
const char *ph_time_format_read(const char *pattern, ph_str text, ph_moment *moment);
