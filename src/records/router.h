/* Chooses the target for a record, by the `routes` setting. */
#pragma once

#include "pubhouse/records/settings.h"

struct router;

/* There is at least one route. `routes` must outlive the router. */
struct router *router_new(const ph_route *routes, size_t count);
void router_free(struct router *self);

/* Whether one of the first routes, which drop by attributes alone, takes the whole message. */
bool router_drops_unread(const struct router *self, const ph_message *message);
/* The first route that takes the record. It fails if there is none, the record is malformed, or it
 * gives no name for the route's table. Else that name is put in the record. */
const ph_route *router_choose(struct router *self, ph_record *record, ph_refusal *refusal);
