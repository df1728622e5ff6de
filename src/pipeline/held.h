/* A message from its arrival to its ack, and the containers that keep track of it. */
#pragma once

#include "pubhouse/message.h"

/* Why a message is dead-lettered. Messages that fail together share one. */
typedef struct {
    size_t references;
    size_t charge;
    const char *stage;
    const char *reason;
    const char *summary;
    const char *path; /* empty if the fault has no place in the payload */
    size_t offset;
    ph_ms failed_at; /* since 1970 */
    ph_ms found_at;  /* the same moment on the monotonic clock */
} cause;

typedef struct held held;
struct held {
    ph_message message;
    ph_str ack_id;
    ph_str row; /* for the table that it is on its way to; empty until it is converted */
    cause *cause;

    held *older, *newer;               /* all held messages, by arrival */
    held *older_in_key, *newer_in_key; /* those with this ordering key */
    ph_ms received_at;
    uint64_t delivery;  /* the number of its latest, among all deliveries */
    ph_ms leased_until; /* what the service has confirmed, without a gap since the delivery */
    uint32_t charge;    /* to the budget, but for the row and the cause */
    uint32_t wire_size; /* to its stream's window */
    uint8_t stream;
    uint8_t letters_owed; /* dead-letter destinations that have yet to answer */

    bool owns_payload : 1; /* a block apart, as opposed to the tail of this one */
    bool owns_ack_id : 1;
    bool parsed : 1;        /* it has been a row of the target table */
    bool ends_batch : 1;    /* it is the last row of a closed batch */
    bool overdue : 1;       /* its batch had closed when it was sent back to be converted again */
    bool guarded : 1;       /* its lease is kept long enough to outlast an INSERT */
    bool in_doubt : 1;      /* an INSERT of it may be running */
    bool letter_stored : 1; /* by some destination */
    bool forsaken : 1;      /* another instance may have it: let go without an ack */
    bool settled : 1;       /* stored; its ack waits for older messages of its key */
    bool unplaceable : 1;   /* no destination takes its dead letter */
};

held *held_new(const ph_delivery *delivery, ph_budget *budget);
void held_free(held *message, ph_budget *budget);
void held_set_ack_id(held *message, ph_str ack_id);
/* Takes the bytes out of `row`, which is left empty. */
void held_take_row(held *message, ph_buf *row, ph_budget *budget);
void held_drop_row(held *message, ph_budget *budget);
/* Frees the payload, if it is large enough to matter. */
void held_drop_payload(held *message, ph_budget *budget);
/* Fetch into the cache what acking and freeing will touch. The second reads the message. */
void held_prefetch(const held *message);
void held_prefetch_parts(const held *message);

/* Copies the texts of `model`. It lives for as long as some message has it. */
cause *cause_new(const cause *model, ph_budget *budget);
void held_set_cause(held *message, cause *why, ph_budget *budget); /* NULL clears it */

/* A first-in, first-out list of messages, which it does not own. All zero is an empty one. */
typedef struct {
    held **items; /* the first of them */
    size_t count;
    held **block;
    size_t capacity;
} queue;

void queue_push(queue *list, held *message);
void queue_drop_front(queue *list, size_t count);
/* Moves the first `count` messages of `from` to the end of `to`. */
void queue_move(queue *to, queue *from, size_t count);
void queue_done(queue *list);
