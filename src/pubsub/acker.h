/* Acknowledge and ModifyAckDeadline requests: gathering, splitting and retrying them. */
#pragma once

#include "service.h"

typedef struct ph_acker ph_acker;

typedef struct {
    void *context;
    void (*room_made)(void *context); /* a request may have left the budget */
    void (*ack_answered)(void *context, ph_str ack_id, bool accepted); /* see pubsub.h */
} ph_acker_events;

/* Requests are charged to `budget`. */
ph_acker *ph_acker_new(ph_pubsub *pubsub, ph_budget *budget, ph_acker_events events);
void ph_acker_free(ph_acker *acker);
/* Until this is called, the strictest rules apply. */
void ph_acker_set_properties(ph_acker *acker, ph_properties properties);

typedef enum {
    PH_ACK_CURRENT,
    PH_ACK_SUPERSEDED, /* the message has come again under another id, so a refusal is expected */
} ph_ack_kind;

/* These work as ph_subscriber_ack() and its neighbours in pubsub.h do. */
void ph_acker_ack(ph_acker *acker, ph_str ack_id, ph_ack_kind kind);
void ph_acker_lease(ph_acker *acker, const ph_str *ack_ids, size_t count, unsigned seconds,
                    ph_leased_fn *done, void *context);
bool ph_acker_is_idle(const ph_acker *acker);
const char *ph_acker_outage(const ph_acker *acker);
