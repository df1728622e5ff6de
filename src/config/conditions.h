/* The `when` of a route. */
#pragma once

#include "entries.h"

void load_conditions(entry *when, const ph_payload_settings *payload, ph_route *route);
/* Whether `earlier` takes every record that `later` would. */
bool route_covers(const ph_route *earlier, const ph_route *later);
void conditions_done(ph_route *route);
