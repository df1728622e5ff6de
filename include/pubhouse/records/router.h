/* To be deleted: use reader.h. */
#pragma once

#include "pubhouse/records/decoder.h"

typedef struct router ph_router;
struct router *ph_router_new(const ph_route *routes, size_t count);
void ph_router_free(ph_router *router);

typedef enum {
    PH_ROUTED,
    PH_ROUTE_DROPPED,
    PH_ROUTE_UNMATCHED,
    PH_ROUTE_MALFORMED,
} ph_route_result;

ph_route_result ph_route_record(ph_router *router, const ph_record *record, size_t *target,
                                ph_refusal *refusal);
#define ph_route_next(router, d, r, target, why)                                                   \
    (ph_decoder_next(d, r, why) ? ph_route_record(router, r, target, why) : PH_ROUTE_MALFORMED)
