/* Bounds the requests that a group of sinks has under way, each of which takes a connection and its
 * buffers. A batch gets its connection before its checks, so that waiting for one uses up neither
 * its timeout nor the leases that were confirmed for it.
 *
 * Sinks get connections in the order in which they asked. Some are kept for sinks that have none,
 * and a sink whose requests are slow makes way for the others. */
#pragma once

#include "pipeline/common/context.h"

/* The right to make requests, one after another. All zero is one that is not held. */
struct connection {
    bool is_held;
    bool was_slow; /* it has been held for long, now or earlier */
    ph_ms taken_at;
};

struct connections {
    const struct clock *clock;
    ph_budget *budget;
    size_t most;
    size_t shared; /* while fewer are held, a sink may have several */

    size_t held;
    size_t held_by_slow, slow_holders;
    struct connection_user *waiting; /* in the order of their turns */
};

/* A sink's part in them. Set the first member, and leave the rest zero. */
struct connection_user {
    struct connections *all;
    size_t held;
    bool is_slow;

    enum {
        USER_CONTENT,
        USER_WAITING,
        USER_REFUSED, /* it waits, and has asked again in this step */
    } state;
    ph_ms waiting_since;
    struct connection_user *next;
};

/* `concurrency` is the most batches that one sink has under way. */
void connections_init(struct connections *all, unsigned concurrency, const struct clock *clock,
                      ph_budget *budget);
/* Call it after the sinks' steps. */
ph_ms connections_step(const struct connections *all);

/* True if it is held now. If not, the sink has to ask again in each step to keep its turn. */
bool connection_take(struct connection_user *user, struct connection *connection);
/* Gives it back unless it `is_needed`. Returns when it will count as slow. */
ph_ms connection_update(struct connection_user *user, struct connection *connection,
                        bool is_needed);

/* Since when it has waited for a connection, if it holds none; else PH_NEVER. */
ph_ms connection_user_starved_since(const struct connection_user *user);
/* `is_slow`: the sink has work left whose connection was. */
void connection_user_end_step(struct connection_user *user, bool is_slow);
/* Gives back all that it holds. */
void connection_user_done(struct connection_user *user);
