/* Dates and times as they are written for people, in the forms that have only one meaning. */
#pragma once

#include "pubhouse/values/calendar.h"

/* As ph_parse_iso_moment(), which is quicker for the forms that it knows. */
ph_time_status ph_parse_written_moment(ph_str text, ph_moment *moment);

/* As ph_read_duration(), or a time of day with AM or PM. */
PH_MUST_CHECK bool ph_read_written_clock(ph_str text, ph_duration *time);
