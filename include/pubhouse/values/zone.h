/* Time zones, by the system's tzdata. */
#pragma once

#include "pubhouse/base.h"

typedef struct ph_zone ph_zone;

/* The first call for a name reads the zone's rules, which are then kept for good. */
const ph_zone *ph_zone_find(const char *name, ph_error *error);

/* Turns a local clock's seconds since 1970 into UTC. Of a repeated hour the earlier is meant, and
 * a skipped one moves forward. A `zone` of NULL is UTC. */
int64_t ph_zone_to_utc(const ph_zone *zone, int64_t local);
int64_t ph_zone_to_local(const ph_zone *zone, int64_t utc);
