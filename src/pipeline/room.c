#include "room.h"

#include "pubhouse/records/settings.h"

#include <stdlib.h>

/* How far a payload and one of its rows may together take the budget past its limit. */
#define MOST_OVERDRAFT (16 * PH_MIB)
/* Beside an outage: all that the source may overdraw, and a row of Pub/Sub's largest message. */
#define MOST_OVERDRAFT_BESIDE_OUTAGE (18 * PH_MIB)

/* Dead letters get twice the overdraft of other rows, so that they can always drain a budget that
 * those have filled. */
static size_t overdraft_for_rows(const ph_budget *budget)
{
    return ph_budget_overdraft(budget) / 2;
}

struct room room_for_dead_letters(const ph_budget *budget)
{
    return (struct room){.overdraft = 2 * overdraft_for_rows(budget), .most = SIZE_MAX / 2};
}

size_t room_offer(const struct room *room, const ph_budget *budget, bool has_rows_in_progress)
{
    size_t limit = budget->limit + room->overdraft;
    size_t offer = limit - PH_MIN(budget->used + budget->reserved, limit);
    if (!has_rows_in_progress || offer >= room->most)
        return room->most;
    return offer > 2 * room->too_little ? offer : 0;
}

bool room_must_wait(struct room *room, size_t offer, bool was_too_big)
{
    room->too_little = was_too_big && offer < room->most ? offer : 0;
    return room->too_little != 0;
}

/* ---- The workspace ---- */

struct workspace {
    ph_budget *budget;
    rows_in_progress_fn *has_rows_in_progress;
    const void *owner;

    struct room for_payloads, for_rows;
    struct room *room;    /* the one for the next piece of work */
    size_t payload_size;  /* 0 if none is open */
    bool has_last_chance; /* no wait can make more room for that piece */
    bool is_beside_outage;

    size_t largest_need; /* for a payload and a row, since it was last idle */
    size_t kept;         /* for that */
};

struct workspace *workspace_new(ph_budget *budget, rows_in_progress_fn *has_rows_in_progress,
                                const void *owner)
{
    struct workspace *space = PH_NEW(struct workspace);
    *space = (struct workspace){
        .budget = budget,
        .has_rows_in_progress = has_rows_in_progress,
        .owner = owner,
        .for_payloads = {.overdraft = overdraft_for_rows(budget),
                         .most = ph_max_unpacked(budget->limit)},
        .for_rows = {.most = ph_max_row_size(budget->limit)},
        .room = &space->for_payloads,
    };
    return space;
}

void workspace_free(struct workspace *space)
{
    workspace_close(space);
    workspace_release_room(space);
    free(space);
}

/* What the work can take beside all that is held, if the process is to keep its bound. */
static size_t room_within_bound(const ph_budget *budget)
{
    size_t bound = budget->limit + MOST_OVERDRAFT;
    return PH_MAX(bound - PH_MIN(budget->used, bound), PH_MIB);
}

/* The work gets an overdraft that the rows of a table that is down cannot have used. */
static size_t offer_beside_outage(const struct workspace *space)
{
    const ph_budget *budget = space->budget;
    struct room room = *space->room;
    room.overdraft += overdraft_for_rows(budget);
    size_t bound = budget->limit + MOST_OVERDRAFT_BESIDE_OUTAGE;
    size_t offer = room_offer(&room, budget, space->has_rows_in_progress(space->owner));
    offer = PH_MIN(offer, bound - PH_MIN(budget->used, bound));
    return offer > room.too_little ? offer : 0;
}

size_t workspace_offer(const struct workspace *space)
{
    if (space->is_beside_outage)
        return offer_beside_outage(space);
    const struct room *room = space->room;
    size_t offer = room_offer(room, space->budget, true);
    /* Asking takes time, and makes no difference while there is plenty. */
    if (offer != room->most && (offer < PH_MIB || room->too_little))
        offer = room_offer(room, space->budget, space->has_rows_in_progress(space->owner));
    if (space->has_last_chance)
        return offer;
    offer = PH_MIN(offer, room_within_bound(space->budget));
    return offer > room->too_little ? offer : 0;
}

bool workspace_must_wait(struct workspace *space, size_t offer, bool was_too_big)
{
    return room_must_wait(space->room, offer, was_too_big);
}

/* A payload that is not compressed needs none. */
size_t workspace_offer_to_open(const struct workspace *space)
{
    size_t offer = workspace_offer(space);
    return space->for_payloads.too_little ? offer : PH_MAX(offer, 1);
}

/* A row may take half of the budget, and so may its unpacked or decoded payload. With the messages
 * that cannot go first, that could be more than the process may take. */
size_t workspace_row_limit(const struct workspace *space, size_t offer)
{
    if (!space->has_last_chance || space->payload_size <= MOST_OVERDRAFT)
        return offer;
    return PH_MIN(offer, PH_MAX(room_within_bound(space->budget), MOST_OVERDRAFT));
}

void workspace_note_row(struct workspace *space, size_t size)
{
    space->largest_need = PH_MAX(space->largest_need, space->payload_size + size);
}

/* The rows keep their overdraft, however far the payload has taken the budget. */
void workspace_open(struct workspace *space, size_t payload_size)
{
    size_t excess = payload_size - PH_MIN(payload_size, ph_budget_room(space->budget));
    space->for_rows.overdraft = overdraft_for_rows(space->budget) + excess;
    space->room = &space->for_rows;
    space->payload_size = payload_size;
    space->largest_need = PH_MAX(space->largest_need, payload_size);
    ph_budget_charge(space->budget, payload_size);
}

void workspace_close(struct workspace *space)
{
    ph_budget_refund(space->budget, space->payload_size);
    space->payload_size = 0;
    space->room = &space->for_payloads;
}

size_t workspace_payload_size(const struct workspace *space)
{
    return space->payload_size;
}

void workspace_give_last_chance(struct workspace *space)
{
    space->has_last_chance = true;
}

void workspace_end_piece(struct workspace *space)
{
    space->has_last_chance = false;
}

void workspace_go_beside_outage(struct workspace *space)
{
    space->is_beside_outage = true;
}

bool workspace_is_beside_outage(const struct workspace *space)
{
    return space->is_beside_outage;
}

void workspace_forget_offers(struct workspace *space)
{
    space->for_payloads.too_little = space->for_rows.too_little = 0;
}

void workspace_expect_large(struct workspace *space)
{
    space->largest_need = space->budget->limit;
}

void workspace_keep_room(struct workspace *space, bool is_idle)
{
    if (is_idle) {
        space->largest_need = 0;
        space->is_beside_outage = false;
    }
    size_t too_little = PH_MAX(space->for_payloads.too_little, space->for_rows.too_little);
    size_t need = too_little > MOST_OVERDRAFT ? space->budget->limit : space->largest_need;
    space->kept = need - PH_MIN(space->payload_size + MOST_OVERDRAFT / 2, need);
    ph_budget_charge(space->budget, space->kept);
}

void workspace_release_room(struct workspace *space)
{
    ph_budget_refund(space->budget, space->kept);
    space->kept = 0;
}
