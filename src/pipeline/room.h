/* A row can be far larger than its message, and so can an unpacked payload. A message that is in
 * flight may therefore have to wait for room in the budget before it is converted. */
#pragma once

#include "pubhouse/base.h"
#include "pubhouse/base/budget.h"

/* Set the first two members, and leave the other zero. */
struct room {
    size_t overdraft;  /* how far this work may take the budget past its limit */
    size_t most;       /* that it may ever take at once */
    size_t too_little; /* the last offer, if the work did not fit in it; else 0 */
};

/* The bytes that the next piece of work may take; 0 if it has to wait. It gets all that it may
 * ever take if no rows are on their way out, since waiting would then not help. */
static inline size_t room_offer(const struct room *room, const ph_budget *budget,
                                bool has_rows_in_progress)
{
    size_t limit = budget->limit + room->overdraft;
    size_t offer = limit - PH_MIN(budget->used + budget->reserved, limit);
    if (!has_rows_in_progress || offer >= room->most)
        return room->most;
    return offer > 2 * room->too_little ? offer : 0;
}

/* Notes whether the work was too big for `offer`. True if it should wait for a better one. */
static inline bool room_must_wait(struct room *room, size_t offer, bool was_too_big)
{
    room->too_little = was_too_big && offer < room->most ? offer : 0;
    return room->too_little != 0;
}

/* How far a payload and one of its rows may together take the budget past its limit. */
#define ROOM_MOST_OVERDRAFT (16 * PH_MIB)

/* What the work can take beside all that is held, if the process is to keep its bound. */
static inline size_t room_within_bound(const ph_budget *budget)
{
    size_t bound = budget->limit + ROOM_MOST_OVERDRAFT;
    return PH_MAX(bound - PH_MIN(budget->used, bound), PH_MIB);
}

/* Dead letters get twice the overdraft of other rows, so that they can always drain a budget that
 * those have filled. */
static inline size_t room_overdraft_for_rows(const ph_budget *budget)
{
    return ph_budget_overdraft(budget) / 2;
}
