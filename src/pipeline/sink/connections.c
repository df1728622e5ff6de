#include "connections.h"

/* A request that hangs looks like any other at first. After this time it stops counting against
 * the sinks that are not slow, until `most` connections are held. */
#define SLOW_AFTER (5 * PH_SECOND)
/* libcurl's buffers and those of TLS. The few larger buffers of INSERTs have their own bound. */
#define CONNECTION_SIZE (128 * PH_KIB)

enum {
    SHARED = 24,
    RESERVED = 8,                  /* for the first request of a sink */
    UNCHARGED = SHARED + RESERVED, /* their memory is part of what the process takes anyway */
    MOST = 128,
    BUDGET_SHARE = 4, /* the others take at most this part of the budget */
};

void connections_init(struct connections *all, unsigned concurrency, const struct clock *clock,
                      ph_budget *budget)
{
    size_t for_one_sink = concurrency + 1; /* with a reading of its schema */
    size_t affordable = UNCHARGED + budget->limit / BUDGET_SHARE / CONNECTION_SIZE;
    size_t most = PH_MIN(PH_MAX(for_one_sink + UNCHARGED, MOST), affordable);
    *all = (struct connections){
        .clock = clock,
        .budget = budget,
        .most = most,
        .shared = PH_MAX(PH_MIN(for_one_sink, most - SHARED), SHARED),
    };
}

/* ---- Counting ---- */

static size_t charge_for(size_t held)
{
    return held > UNCHARGED ? (held - UNCHARGED) * CONNECTION_SIZE : 0;
}

/* The only place where the counts change. */
static void set_use(struct connection_user *user, size_t held, bool is_slow)
{
    struct connections *all = user->all;
    ph_budget_refund(all->budget, charge_for(all->held));
    all->held = all->held - user->held + held;
    ph_budget_charge(all->budget, charge_for(all->held));
    if (user->is_slow && user->held) {
        all->held_by_slow -= user->held;
        all->slow_holders--;
    }
    if (is_slow && held) {
        all->held_by_slow += held;
        all->slow_holders++;
    }
    user->held = held;
    user->is_slow = is_slow;
}

/* A sink's first connection may overdraw the budget, which only its rows can make room in. */
static bool has_one_for(const struct connection_user *user)
{
    const struct connections *all = user->all;
    if (user->held)
        return all->held < all->shared &&
               (all->held < UNCHARGED || ph_budget_room(all->budget) >= CONNECTION_SIZE);
    if (user->is_slow && all->slow_holders >= SHARED)
        return false;
    return all->held < all->most && all->held - all->held_by_slow < all->shared + RESERVED;
}

/* ---- Turns ---- */

static const struct connection_user *next_in_turn(const struct connections *all)
{
    const struct connection_user *user = all->waiting;
    while (user && !has_one_for(user))
        user = user->next;
    return user;
}

/* The end of the list, if it is not waiting. */
static struct connection_user **place_of(struct connection_user *user)
{
    struct connection_user **link = &user->all->waiting;
    while (*link && *link != user)
        link = &(*link)->next;
    return link;
}

static void refuse(struct connection_user *user)
{
    if (user->state == USER_CONTENT) {
        *place_of(user) = user;
        user->waiting_since = user->all->clock->now;
    }
    user->state = USER_REFUSED;
}

static void stop_waiting(struct connection_user *user)
{
    if (user->state != USER_CONTENT)
        *place_of(user) = user->next;
    user->next = NULL;
    user->state = USER_CONTENT;
}

/* What a sink asks for later in a step does not pass what it has been refused. */
static bool has_turn(const struct connection_user *user)
{
    if (user->state == USER_REFUSED || !has_one_for(user))
        return false;
    const struct connection_user *next = next_in_turn(user->all);
    return !next || next == user;
}

bool connection_take(struct connection_user *user, struct connection *connection)
{
    if (connection->is_held)
        return true;
    if (!has_turn(user)) {
        refuse(user);
        return false;
    }
    stop_waiting(user);
    set_use(user, user->held + 1, user->is_slow);
    connection->is_held = true;
    connection->taken_at = user->all->clock->now;
    return true;
}

ph_ms connection_update(struct connection_user *user, struct connection *connection, bool is_needed)
{
    if (!connection->is_held)
        return PH_NEVER;
    ph_ms slow_at = connection->taken_at + SLOW_AFTER;
    connection->was_slow |= slow_at <= user->all->clock->now;
    if (is_needed)
        return connection->was_slow ? PH_NEVER : slow_at;
    connection->is_held = false;
    set_use(user, user->held - 1, user->is_slow);
    return PH_NEVER;
}

ph_ms connection_user_starved_since(const struct connection_user *user)
{
    return user->state != USER_CONTENT && !user->held ? user->waiting_since : PH_NEVER;
}

void connection_user_end_step(struct connection_user *user, bool is_slow)
{
    set_use(user, user->held, is_slow);
    if (user->state == USER_REFUSED)
        user->state = USER_WAITING;
    else
        stop_waiting(user);
}

void connection_user_done(struct connection_user *user)
{
    stop_waiting(user);
    set_use(user, 0, false);
}

ph_ms connections_step(const struct connections *all)
{
    return next_in_turn(all) ? all->clock->now : PH_NEVER;
}
