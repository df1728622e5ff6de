/* Acknowledge and ModifyAckDeadline requests: gathering, splitting and retrying them. */
#pragma once

#include "pull_parser.h"
#include "service.h"

typedef struct ph_acker ph_acker;

/* `refunded` is called when a request has left the budget. */
ph_acker *ph_acker_new(ph_pubsub *pubsub, ph_budget *budget, void (*refunded)(void *context),
                       void *context);
void ph_acker_free(ph_acker *acker);
/* Until this is called, the strictest rules apply. */
void ph_acker_set_properties(ph_acker *acker, ph_properties properties);

/* As their namesakes in pubsub.h. */
void ph_acker_ack(ph_acker *acker, ph_str ack_id);
void ph_acker_lease(ph_acker *acker, const ph_str *ack_ids, size_t count, unsigned seconds,
                    ph_leased_fn *done, void *context);
bool ph_acker_is_idle(const ph_acker *acker);
const char *ph_acker_outage(const ph_acker *acker);
