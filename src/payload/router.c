#include "pubhouse/router.h"

#include <stdlib.h>

struct ph_router {
    const ph_route *routes;
    size_t count;
};

ph_router *ph_router_new(const ph_route *routes, size_t count)
{
    ph_router *router = PH_NEW(ph_router);
    *router = (ph_router){routes, count};
    return router;
}

void ph_router_free(ph_router *router)
{
    free(router);
}

ph_route_result ph_route_record(ph_router *router, const ph_record *record, size_t *target,
                                ph_refusal *refusal)
{
    (void)router, (void)record, (void)refusal;
    *target = 0;
    return PH_ROUTED;
}
