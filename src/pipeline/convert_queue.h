/* Turns messages into rows, one message at a time. A pass through it reads each record, converts
 * it, and adds the row to its target. A record that fails is noted in its message. A later pass, as
 * after an ALTER, takes just those records that need it.
 *
 * It pauses when there is no room, and after a slice of time, so that a huge message does not hold
 * up leases and probes.
 *
 * If the message in hand lacks room that those behind it have taken, it is deferred, and they go
 * first. If they are all large, they are given back to the source. */
#pragma once

#include "dead_letter_queue.h"
#include "targets.h"

struct convert_queue;

/* It fails if schemaFile is unusable. */
struct convert_queue *convert_queue_new(struct context *context, struct inflight *inflight,
                                        struct targets *targets,
                                        const struct dead_letter_queue *dead_letters,
                                        ph_error *error);
void convert_queue_free(struct convert_queue *queue);

/* For a message that has just been delivered. It is converted at once, if it can be. */
void convert_queue_add(struct convert_queue *queue, struct message *message);

/* Gives it a new slice of time. */
void convert_queue_begin_slice(struct convert_queue *queue);
ph_ms convert_queue_step(struct convert_queue *queue);
void convert_queue_refresh_revisions(struct convert_queue *queue);

enum convert_state {
    CONVERT_IDLE, /* it can go on at once */
    CONVERT_BUSY, /* its slice of time is used up */
    CONVERT_NEEDS_ROOM,
};

enum convert_state convert_queue_state(const struct convert_queue *queue);
/* Whether it is empty, and no rows are on their way out either. It leaves out messages whose schema
 * Pub/Sub does not find, and those that wait for the room of such or of stuck ones, so that a stop
 * does not wait. */
bool convert_queue_is_drained(const struct convert_queue *queue);
void convert_queue_find_stall(const struct convert_queue *queue, struct stall *stall);
