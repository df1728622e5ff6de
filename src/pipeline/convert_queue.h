/* Turns messages into rows: it decodes a message, routes each record, converts it, and adds the row
 * to its target's sink. A record that fails is noted in its message.
 *
 * One message is worked on at a time. The work pauses when the budget is full, and after a slice
 * of time, so that a huge message does not hold up leases and probes. After an ALTER a message
 * goes through again, for just those records that need it.
 *
 * A message can need most of the budget once it is unpacked and converted. While there are such,
 * room is kept from new messages. If those that wait have taken it already, they go first. If
 * they are all large, they are given back to the source. */
#pragma once

#include "pubhouse/records/router.h"
#include "revisions.h"
#include "room.h"
#include "target.h"

struct convert_listener {
    void *context;
    /* The message has lost its last reference. */
    void (*message_done)(void *context, struct message *message);
    /* Whether any rows are on their way out, which will make room in the budget. */
    bool (*has_rows_in_progress)(void *context);
    /* Whether any wait for a destination to take their dead letter, which will make room too. */
    bool (*has_stuck_messages)(void *context);
    /* Has the message delivered again later, and frees it. NULL if the source cannot. */
    void (*give_back)(void *context, struct message *message);
};

struct convert_queue {
    const struct clock *clock;
    ph_budget *budget;
    ph_stats *stats;
    struct convert_listener listener;
    struct target *targets;
    size_t target_count;

    ph_decoder *decoder;
    ph_router *router;
    struct revisions revisions;
    struct queue waiting; /* messages, to each of which it holds a reference */

    enum {
        CONVERT_IDLE,
        CONVERT_BUSY, /* its slice of time is used up */
        CONVERT_NEEDS_ROOM,
    } state;
    size_t work; /* in this slice, counted in bytes */
    struct room room_for_payloads, room_for_rows;
    ph_buf scratch;

    size_t largest_need;  /* for a payload and a row, since the queue was last empty */
    size_t kept;          /* for that; charged to the budget except during the work */
    struct queue aside;   /* messages that let the others go first; each holds a reference */
    ph_ms aside_until;    /* if those others wait for a schema, or are stuck */
    bool has_last_chance; /* no wait can make more room for the message in hand */

    /* The pass through the message that is open. */
    struct {
        struct message *message; /* NULL: none is */
        bool takes_all;          /* else only the records that are new or outdated */
        uint32_t number;         /* of the record that is next */
        size_t charge;           /* to the budget, for the unpacked payload */
        struct target *target;   /* NULL until that record has been read and routed */
        ph_record record;
    } pass;
};

/* Set the members down to `target_count` first. Call convert_queue_done() in either case. */
PH_MUST_CHECK bool convert_queue_init(struct convert_queue *queue,
                                      const ph_pipeline_settings *settings, ph_ms schema_patience,
                                      uint64_t *random, ph_error *error);
void convert_queue_done(struct convert_queue *queue);

/* For a message that has just been delivered. It is converted at once, if it can be. */
void convert_queue_add(struct convert_queue *queue, struct message *message);
/* Has a record converted again in a later step. `state` says why. */
void convert_queue_add_again(struct convert_queue *queue, struct message *message, uint32_t record,
                             enum record_state state);

/* Gives it a new slice of time. */
void convert_queue_begin_slice(struct convert_queue *queue);
ph_ms convert_queue_step(struct convert_queue *queue);
/* It leaves out messages whose schema Pub/Sub does not find, and those that wait for the room of
 * such or of stuck ones, so that a stop does not wait. */
bool convert_queue_is_empty(const struct convert_queue *queue);
