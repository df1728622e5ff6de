/* The messages that are to be converted, and their order. One at a time gets its pass.
 *
 * If the message in hand lacks room that those behind it have taken, it is deferred, and they go
 * first. If they are all large, they are given back to the source. */
#pragma once

#include "dead_letter_queue.h"
#include "targets.h"

struct convert_queue;

/* It fails if schemaFile is unusable. */
struct convert_queue *convert_queue_new(const ph_pipeline_settings *settings,
                                        struct context *context, struct inflight *inflight,
                                        struct targets *targets,
                                        const struct dead_letter_queue *dead_letters,
                                        ph_error *error);
void convert_queue_free(struct convert_queue *queue);

/* For a message that has just been delivered. It is converted at once, if it can be. */
void convert_queue_add(struct convert_queue *queue, struct message *message);
/* Has it converted in a later step. */
void convert_queue_add_again(struct convert_queue *queue, struct message *message);

/* Gives it a new slice of time. */
void convert_queue_begin_slice(struct convert_queue *queue);
ph_ms convert_queue_step(struct convert_queue *queue);
void convert_queue_refresh_revisions(struct convert_queue *queue);

enum convert_state {
    CONVERT_IDLE,
    CONVERT_BUSY, /* its slice of time is used up */
    CONVERT_NEEDS_ROOM,
};

enum convert_state convert_queue_state(const struct convert_queue *queue);
/* Whether it is empty, and no rows are on their way out either. It leaves out messages whose schema
 * Pub/Sub does not find, and those that wait for the room of such or of stuck ones, so that a stop
 * does not wait. */
bool convert_queue_is_drained(const struct convert_queue *queue);
void convert_queue_find_stall(const struct convert_queue *queue, struct stall *stall);
