/* Sends the dead letter of a failed message to the table, the topic or both, each a sink of its
 * own. The message is acknowledged when both have answered and at least one has stored it. */
#pragma once

#include "letter_row.h"
#include "pipeline/room.h"
#include "pipeline/sink/sink.h"
#include "pubhouse/pipeline.h"
#include "rate.h"
#include "stuck.h"

struct dead_letters {
    struct inflight *inflight;
    ph_stats *stats;
    const char *target_name; /* for the warning about the rate */

    struct sink *table, *topic;  /* NULL if it is not configured */
    struct sink_group groups[2]; /* one each, so that neither waits for any other sink */
    struct queue waiting;        /* messages that wait for room for their row of the table */
    struct room room;
    struct letter_encoder encoder;
    ph_buf scratch;

    struct stuck stuck;
    struct dead_letter_rate rate;
};

/* Set the first three members and `encoder.trace` first. `pool` has the limits of an open batch.
 * Call dead_letters_done() in either case. */
PH_MUST_CHECK bool dead_letters_init(struct dead_letters *letters,
                                     const ph_subscription_settings *settings,
                                     const ph_write_settings *writes,
                                     const struct sink_surroundings *around,
                                     const struct batch_pool *pool, ph_error *error);
void dead_letters_done(struct dead_letters *letters); /* takes one that is all zero */

/* For a message whose failures have been concluded, and which has no references left. */
void dead_letters_add(struct dead_letters *letters, struct message *message);
/* With `flush`, it sends what it has without waiting for more. */
ph_ms dead_letters_step(struct dead_letters *letters, bool flush);

/* Nothing is on its way to a destination. */
bool dead_letters_are_idle(const struct dead_letters *letters);
void dead_letters_find_stall(const struct dead_letters *letters, struct stall *stall);
uint64_t dead_letters_retries(const struct dead_letters *letters);
