/* Acks and leases: gathered into requests, which are retried and split until each id has a result
 * or its time is over. */
#pragma once

#include "pubhouse/ports/delivery.h"
#include "service.h"

struct acker;

struct acker_events {
    void *context;
    void (*room_made)(void *context); /* a request may have left the budget */
    void (*ack_answered)(void *context, ph_str ack_id, bool accepted); /* see subscriber.h */
};

/* Requests are charged to `budget`. */
struct acker *acker_new(ph_pubsub *pubsub, ph_budget *budget, struct acker_events events);
void acker_free(struct acker *acker);
/* Until this is called, the strictest rules apply. */
void acker_set_properties(struct acker *acker, ph_properties properties);

enum ack_kind {
    ACK_CURRENT,
    ACK_SUPERSEDED, /* the message has come again under another id, so a refusal is expected */
};

/* These work as the subscriber's do. */
void acker_ack(struct acker *acker, ph_str ack_id, ph_str ordering_key, enum ack_kind kind);
void acker_lease(struct acker *acker, const ph_str *ack_ids, size_t count, unsigned seconds,
                 ph_leased_fn *done, void *context);
bool acker_is_idle(const struct acker *acker);
const char *acker_outage(const struct acker *acker);
