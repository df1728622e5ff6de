#include "balancer.h"

enum {
    /* A balancer that picks at random misses a server so often once in ten million times. */
    TRIES_FOR_EACH_SERVER = 16
};

static size_t index_of(const server_set *set, uint64_t server)
{
    size_t index = 0;
    while (index < set->count && set->servers[index] != server)
        index++;
    return index;
}

bool server_set_has(const server_set *set, uint64_t server)
{
    return index_of(set, server) < set->count;
}

void server_set_add(server_set *set, uint64_t server)
{
    if (server && !server_set_has(set, server) && set->count < MOST_SERVERS)
        set->servers[set->count++] = server;
}

void server_set_remove(server_set *set, uint64_t server)
{
    size_t index = index_of(set, server);
    if (index < set->count)
        set->servers[index] = set->servers[--set->count];
}

void route_note_reply(server_route *route, uint64_t server)
{
    bool repeats = server == route->server && route->state != ROUTE_LEAVING;
    route->state = repeats ? ROUTE_REPEATS : ROUTE_VARIES;
    route->server = server;
}

void route_leave_server(server_route *route)
{
    if (route->state == ROUTE_REPEATS)
        route->state = ROUTE_LEAVING;
}

bool route_try_other_server(server_route *route, const server_set *known)
{
    if (route->misses >= TRIES_FOR_EACH_SERVER * known->count)
        return false;
    route->misses++;
    route_leave_server(route);
    return true;
}
