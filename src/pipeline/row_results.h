/* What it means for a message that one of its rows has left a target's sink:
 *
 *     stored, found   the record is done
 *     rejected        the record has failed
 *     released        the message will get no ack
 *     outdated        the record goes back to the convert queue */
#pragma once

#include "convert_queue.h"
#include "inflight/inflight.h"

struct row_results {
    struct inflight *inflight;
    struct convert_queue *convert_queue;
    ph_stats *stats;
    /* The message has lost its last reference. */
    void (*message_done)(void *context, struct message *message);
    void *context;
    ph_ms last_insert_at;
};

/* A sink's listener. Its context is a target whose owner is a `struct row_results`. */
rows_left_fn row_results_take;
