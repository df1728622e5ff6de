/* Messages whose dead letter no destination takes. They stay leased and unacknowledged, out of the
 * way of other messages, and count as a stall. Now and then they are tried again, since the table
 * may have been fixed.
 *
 * They may take a quarter of the budget. Beyond that a large one gives up its payload, and is tried
 * again by nacking it. That spends one of its delivery attempts, so it is done rarely. */
#pragma once

#include "pipeline/inflight/inflight.h"
#include "pipeline/stall.h"

/* Set the first member, and leave the rest zero. */
struct stuck {
    struct inflight *inflight;

    size_t count; /* with those that are being tried again */
    ph_ms since;
    ph_error error; /* the latest refusal */

    struct queue kept;
    size_t kept_bytes;
    unsigned retries;
    ph_ms retry_at;

    struct queue emptied;
    ph_ms nack_at;
};

void stuck_done(struct stuck *stuck);

void stuck_add(struct stuck *stuck, struct message *message);
/* A message that was tried again has been stored or released. */
void stuck_remove(struct stuck *stuck, const struct message *message);
/* Moves the messages that are to be tried again to `due`. */
void stuck_step(struct stuck *stuck, struct queue *due);
ph_ms stuck_next_retry(const struct stuck *stuck);
void stuck_find_stall(const struct stuck *stuck, struct stall *stall);
