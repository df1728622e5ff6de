/* A row can be far larger than its message, and so can an unpacked payload. A message that is in
 * flight may therefore have to wait for room in the budget before it is converted. */
#pragma once

#include "pubhouse/base/budget.h"

/* ---- For one kind of work ---- */

struct room {
    size_t overdraft;  /* how far this work may take the budget past its limit */
    size_t most;       /* that it may ever take at once */
    size_t too_little; /* the last offer, if the work did not fit in it; else 0 */
};

struct room room_for_dead_letters(const ph_budget *budget);
/* The bytes that the next piece of work may take; 0 if it has to wait. It gets all that it may
 * ever take if no rows are on their way out, since waiting would then not help. */
size_t room_offer(const struct room *room, const ph_budget *budget, bool has_rows_in_progress);
/* Notes whether the work was too big for `offer`. True if it should wait for a better one. */
bool room_must_wait(struct room *room, size_t offer, bool was_too_big);

/* ---- For converting a message: its payload, and then beside that one row after another ----
 * A message can need most of the budget. While there are such, room is kept from new messages. */

/* Whether any rows are on their way out, which will make room in the budget. */
typedef bool rows_in_progress_fn(const void *owner);

struct workspace;

struct workspace *workspace_new(ph_budget *budget, rows_in_progress_fn *has_rows_in_progress,
                                const void *owner);
void workspace_free(struct workspace *space);

/* As room_offer() and room_must_wait(): for a row while a payload is open, else for a payload. */
size_t workspace_offer(const struct workspace *space);
bool workspace_must_wait(struct workspace *space, size_t offer, bool was_too_big);
/* The same offer, but not 0 before the payload has shown that it needs any room. */
size_t workspace_offer_to_open(const struct workspace *space);
/* How much of `offer` a row may really take. */
size_t workspace_row_limit(const struct workspace *space, size_t offer);
void workspace_note_row(struct workspace *space, size_t size);

/* Charges the budget for the unpacked payload, until it is closed. */
void workspace_open(struct workspace *space, size_t payload_size);
void workspace_close(struct workspace *space);
size_t workspace_payload_size(const struct workspace *space); /* 0 if none is open */

/* No wait can make more room for the piece of work in hand, until that has ended. */
void workspace_give_last_chance(struct workspace *space);
void workspace_end_piece(struct workspace *space);
/* Until it is idle, the work is only for tables that are not down, and gets more room. */
void workspace_go_beside_outage(struct workspace *space);
bool workspace_is_beside_outage(const struct workspace *space);
/* The piece of work in hand is put off. */
void workspace_forget_offers(struct workspace *space);
/* A message is queued that may need all the room. */
void workspace_expect_large(struct workspace *space);

/* Between two spells of work, it charges the room that the queued messages are likely to need.
 * `is_idle`: none is left to work on. */
void workspace_keep_room(struct workspace *space, bool is_idle);
void workspace_release_room(struct workspace *space);
