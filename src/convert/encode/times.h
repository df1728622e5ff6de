/* Date, DateTime and Time, and their wider forms. Digits beyond a type's scale are dropped. See
 * family.h. */
#pragma once

#include "family.h"
#include "pubhouse/values/calendar.h"

/* The last server whose times have only the years 1900 to 2299. */
#define LAST_VERSION_WITH_FEW_YEARS 2606

/* These take the usual forms, and do not look at timeFormat. */
scalar_encode_fn times_encode_date, times_encode_datetime, times_encode_time;
/* For any of the three types, with or without a timeFormat. */
scalar_encode_fn times_encode_any;
/* For a string that the type takes: whether no pattern of a timeFormat reads it. */
bool times_is_read_as_usual(const ph_type *type, const struct scalar *value);

/* For a Date or a DateTime. */
bool times_put_moment(const ph_type *type, const struct scalar_rules *rules, ph_moment moment,
                      struct scalar_out *out);
bool times_put_time(const ph_type *type, const struct scalar_rules *rules, ph_duration time,
                    struct scalar_out *out);

/* The zone in which the server prints and reads a DateTime. NULL is UTC. */
static inline const ph_zone *times_printing_zone(const ph_type *type,
                                                 const struct scalar_rules *rules)
{
    return type->zone ? type->zone : rules->server_zone;
}

/* A short cut for the usual number of days in a Date and of seconds in a DateTime. False for any
 * other number or type, which the encoders above must judge. */
bool times_put_plain_count(const ph_type *type, const struct scalar_rules *rules, uint64_t count,
                           struct scalar_out *out);
