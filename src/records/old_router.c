#include "pubhouse/records/router.h"
#include "router.h"

ph_router *ph_router_new(const ph_route *routes, size_t count)
{
    return count ? router_new(routes, count) : NULL;
}

void ph_router_free(ph_router *router)
{
    router_free(router);
}

ph_route_result ph_route_record(ph_router *router, const ph_record *record, size_t *target,
                                ph_refusal *refusal)
{
    *target = 0;
    if (!router)
        return PH_ROUTED;
    const ph_route *route = router_choose(router, record, refusal);
    if (!route)
        return refusal->stage == PH_FAILED_ROUTE ? PH_ROUTE_UNMATCHED : PH_ROUTE_MALFORMED;
    *target = route->target;
    return route->drop ? PH_ROUTE_DROPPED : PH_ROUTED;
}
