/* Date, DateTime and Time, and their wider forms. Digits beyond a type's scale are dropped. */
#pragma once

#include "pubhouse/values/calendar.h"
#include "scalar.h"

ph_scalar_encoder ph_encode_date, ph_encode_datetime, ph_encode_time;

/* For a Date or a DateTime. */
const char *ph_put_moment(const ph_type *type, const ph_scalar_rules *rules, ph_moment moment,
                          char *out);
const char *ph_put_time(const ph_type *type, ph_duration time, char *out);

/* The zone in which the server prints and reads a DateTime. NULL is UTC. */
static inline const ph_zone *ph_printing_zone(const ph_type *type, const ph_scalar_rules *rules)
{
    return type->zone ? type->zone : rules->server_zone;
}
/* A short cut for the usual number of days in a Date and of seconds in a DateTime. False for any
 * other number or type, which the encoders above must judge. */
bool ph_put_plain_count(const ph_type *type, const ph_scalar_rules *rules, uint64_t count,
                        char *out);
