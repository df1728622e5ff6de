/* What a subscriber tells the receiver of its messages. */
#pragma once

#include "pubhouse/ports/delivery.h"
#include "pubhouse/ports/storage.h"

typedef struct {
    void *context;
    /* Called once, before any delivery: PH_DONE if the subscription can be pulled from, and else
     * PH_TRY_LATER, with the cause and the setting to look at. From a good start on, the subscriber
     * recovers from every failure by itself. */
    ph_outcome_fn *started;
    /* One message, borrowed. The receiver charges what it keeps to the budget. */
    void (*delivered)(void *context, const ph_delivery *delivery);
    /* What kind of subscription it is; on learning it, and on a change. */
    void (*properties)(void *context, ph_properties properties);
    /* The flow-control window for a stream that is about to open; zero keeps it closed for now.
     * `buffer_room` is what the streams' buffers may still take of the budget. */
    ph_window (*opening)(void *context, unsigned stream, size_t buffer_room);
    /* It will deliver nothing more. May be NULL. */
    void (*closed)(void *context, unsigned stream);
    /* With exactly-once delivery: an ack is accepted, or will not be sent again. May be NULL. */
    void (*ack_answered)(void *context, ph_str ack_id, bool accepted);
} ph_subscriber_events;
