/* Sends the dead letter of a failed message to the table, the topic or both, each a sink of its
 * own. The message loses its last reference when both have answered.
 *
 * If neither takes it, the message is stuck: it stays leased and unacknowledged, out of the way of
 * other messages, and counts as a stall. Now and then it is tried again, since the table may have
 * been fixed. Stuck messages may take a quarter of the budget. Beyond that a large one gives up its
 * payload, and is tried again by nacking it. That spends a delivery attempt, so it is rare.
 *
 * In a replay the source has a dead letter for the message, and a new one is sent only to replace
 * that. A stuck message is then neither tried again nor logged, since it ends the replay. */
#pragma once

#include "targets.h"

struct dead_letter_queue;

struct dead_letter_queue *dead_letter_queue_new(struct context *context, struct inflight *inflight,
                                                const struct targets *targets, ph_error *error);
void dead_letter_queue_free(struct dead_letter_queue *queue);

/* ---- For a message that has no references left ---- */

enum dead_letter_way {
    DEAD_LETTER_IS_SENT,           /* the message has references until it has arrived */
    DEAD_LETTER_STAYS_WITH_SOURCE, /* in a replay, which has one for it already */
};

/* Some of its records have failed. */
enum dead_letter_way dead_letter_queue_add(struct dead_letter_queue *queue,
                                           struct message *message);
/* No destination has taken its dead letter. */
void dead_letter_queue_hold(struct dead_letter_queue *queue, struct message *message);
/* Its dead letter is stored, or it is released. */
void dead_letter_queue_remove(struct dead_letter_queue *queue, const struct message *message);

/* ---- The whole ---- */

/* A message that is in flight has got another ack id, of which a replay's source has to hear if the
 * dead letter is on its way. */
void dead_letter_queue_note_redelivery(const struct dead_letter_queue *queue, ph_str id);
/* With `flush`, it sends what it has without waiting for more. */
ph_ms dead_letter_queue_step(struct dead_letter_queue *queue, bool flush);
void dead_letter_queue_refresh_schema(struct dead_letter_queue *queue);

/* Nothing is on its way to a destination. */
bool dead_letter_queue_is_idle(const struct dead_letter_queue *queue);
bool dead_letter_queue_is_failing(const struct dead_letter_queue *queue);
bool dead_letter_queue_has_stuck(const struct dead_letter_queue *queue);
void dead_letter_queue_find_stall(const struct dead_letter_queue *queue, struct stall *stall);
void dead_letter_queue_add_stats(const struct dead_letter_queue *queue, ph_stats *stats);
