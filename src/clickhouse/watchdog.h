/* Tells a server that hangs from one that is only slow with some request. When it has owed an
 * answer for a while, and has given none, it is sent a trivial query.
 *
 * A request's timeout would not do: a slow INSERT would be as slow on the next server. */
#pragma once

#include "request.h"

#define WATCHDOG_TICK PH_SECOND

typedef void watchdog_hang_fn(void *context, const ph_outcome *problem);

struct watchdog {
    struct server *server;
    watchdog_hang_fn *on_hang;
    void *context;

    ph_ms silent_since; /* PH_NEVER if it owed nothing at the latest tick */
    bool is_pinging;
    bool hangs; /* it has not answered such a query, nor anything since */
};

/* It must stay in place until the server's requests are cancelled. */
void watchdog_init(struct watchdog *self, struct server *server, watchdog_hang_fn *on_hang,
                   void *context);
/* Takes every reply of the server. */
void watchdog_hear(struct watchdog *self, const struct reply *reply);
/* Call it at least once in each WATCHDOG_TICK. */
void watchdog_tick(struct watchdog *self);
/* If the server hangs, has all that wait for it time out now. */
void watchdog_give_up_requests(struct watchdog *self);
