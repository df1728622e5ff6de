/* Chooses the target for a record, by the `routes` setting. */
#pragma once

#include "pubhouse/records/settings.h"

struct router;

/* There is at least one route. `routes` must outlive the router. */
struct router *router_new(const ph_route *routes, size_t count);
void router_free(struct router *self);

/* The first route that takes the record. It fails if there is none, or the record is malformed. */
const ph_route *router_choose(struct router *self, const ph_record *record, ph_refusal *refusal);
