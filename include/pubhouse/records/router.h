/* Chooses the table for a record, by the `routes` setting. No I/O. */
#pragma once

#include "pubhouse/records/decoder.h"
#include "pubhouse/records/settings.h"

typedef struct ph_router ph_router;

/* Without routes, every record goes to target 0. `routes` must outlive the router. */
ph_router *ph_router_new(const ph_route *routes, size_t count);
void ph_router_free(ph_router *router); /* takes NULL */

typedef enum {
    PH_ROUTED,
    PH_ROUTE_DROPPED,
    PH_ROUTE_UNMATCHED, /* this and the next fill `refusal` */
    PH_ROUTE_MALFORMED,
} ph_route_result;

ph_route_result ph_route_record(ph_router *router, const ph_record *record, size_t *target,
                                ph_refusal *refusal);
/* Reads the decoder's next record, and routes it. One that cannot be read is PH_ROUTE_MALFORMED. */
ph_route_result ph_route_next(ph_router *router, ph_decoder *decoder, ph_record *record,
                              size_t *target, ph_refusal *refusal);
