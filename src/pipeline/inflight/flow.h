/* Pub/Sub's flow control, as far as it can be seen from here.
 *
 * The service stops delivering while too much is unacknowledged. A batch that then waited for more
 * rows would wait for its own acks, so it has to close early. This tells when. */
#pragma once

#include "windows.h"

/* An open batch: which messages it has, and its times. */
struct flow_share {
    uint64_t streams; /* a bit for each that has delivered one */
    bool has_ordering_key;
    ph_ms since;
    ph_ms closes_at; /* unless it closes early */
};

/* The latest time that a batch was closed because deliveries had stopped. */
struct early_close {
    enum {
        CLOSE_RELEASED_NOTHING, /* no message was waiting for its acks */
        CLOSE_WATCHED,          /* the next delivery will tell */
        CLOSE_RELEASED_MESSAGES,
    } effect;
    ph_ms at;
    size_t held; /* messages */
};

/* Set the first three members, and leave the rest zero. */
struct flow {
    const struct clock *clock;
    const ph_budget *budget;
    struct windows windows;

    ph_properties properties;
    size_t held; /* messages */
    ph_ms last_delivery, last_removal;
    struct early_close early_close;
    size_t cap; /* on held messages, if the service has shown one below the windows; else 0 */
};

void flow_add(struct flow *flow, const struct message *message);
void flow_remove(struct flow *flow, const struct message *message);

/* When a batch has to close even if others are being stored: one key can wait while others flow. */
ph_ms flow_ordering_deadline(const struct flow *flow, const struct flow_share *share);
/* When it has to close if nothing else will be acknowledged, and nothing is delivered till then. */
ph_ms flow_silence_deadline(const struct flow *flow, const struct flow_share *share);
/* A batch has closed for either reason. */
void flow_note_early_close(struct flow *flow);
/* A batch has closed at its time, which can show a cap just as well. */
void flow_note_timed_close(struct flow *flow);
