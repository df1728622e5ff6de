/* One URL can lead to several servers, and a request cannot say which it wants. So whoever needs a
 * certain one asks again until that answers. Servers are known by the name in their replies, as
 * `server` in ph_outcome. */
#pragma once

#include "pubhouse/base.h"

enum {
    MOST_SERVERS = 32 /* that are remembered */
};

/* All zero is an empty set. */
typedef struct {
    uint64_t servers[MOST_SERVERS];
    size_t count;
} server_set;

bool server_set_has(const server_set *set, uint64_t server);
/* Both do nothing for 0, which names no server. */
void server_set_add(server_set *set, uint64_t server);
void server_set_remove(server_set *set, uint64_t server);

/* Where a series of requests has led. All zero is its start. */
typedef struct {
    uint64_t server; /* that has sent the latest reply */
    /* A balancer may keep each connection on one server. */
    enum {
        ROUTE_VARIES,
        ROUTE_REPEATS, /* the last two have reached the same */
        ROUTE_LEAVING, /* so the next closes its connection afterwards */
    } state;
    unsigned misses;
} server_route;

void route_note_reply(server_route *route, uint64_t server);
/* The next request should reach another server than the latest. */
void route_leave_server(server_route *route);
/* The same, but false once so many requests have missed a server that it must be gone. `known` are
 * those that the URL leads to. */
bool route_try_other_server(server_route *route, const server_set *known);
