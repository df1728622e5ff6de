/* The in-flight table: it owns every message that has been received and not yet acknowledged,
 * recognises one that is delivered again, and acknowledges in the order that Pub/Sub needs.
 *
 * On an ordered subscription, a message that comes again brings all later ones of its key with it.
 * So the ack ids that are valid have arrived in the key's order, and acks follow the order of the
 * latest deliveries. Where the later ones may be acknowledged under ids that are no longer valid,
 * they leave receipts. Only after a refusal or a release on an exactly-once subscription are they
 * awaited: kept at the key's end, and not acknowledged, until they have come again too. */
#pragma once

#include "flow.h"
#include "leases.h"

struct inflight;

/* Hears that a message has lost its last reference. */
typedef void settle_fn(void *owner, struct message *message);

struct inflight *inflight_new(struct context *context, settle_fn *settle, void *owner);
void inflight_free(struct inflight *inflight);

struct flow *inflight_flow(const struct inflight *inflight);
struct leases *inflight_leases(const struct inflight *inflight);
const struct message *inflight_oldest(const struct inflight *inflight); /* NULL if it is empty */

void inflight_set_properties(struct inflight *inflight, ph_properties properties);
void inflight_take_ack_answer(struct inflight *inflight, ph_str ack_id, bool accepted);
/* Renews leases, and stops waiting for messages that have not come again. */
ph_ms inflight_step(struct inflight *inflight);

/* ---- A message ---- */

/* If the same message is in flight already, that one gets the ack id. If it has a receipt, it is
 * only acknowledged. Returns the message to convert, unless that has been done, is under way,
 * or has to wait. */
struct message *inflight_add(struct inflight *inflight, const ph_delivery *delivery);
const struct message *inflight_find(struct inflight *inflight, ph_str id); /* or NULL */
/* A replay may have two dead letters of one message, whose lists overlap. Under deduplicateMessages
 * the later follows when the earlier has been acknowledged, so that its lookup finds those rows.
 * This moves the ones whose wait is over to `ready`, with their references. */
void inflight_take_ready(struct inflight *inflight, struct queue *ready);
bool inflight_has_ready(const struct inflight *inflight);
/* If that was the last, the message is settled, and may be gone. */
void inflight_drop_reference(struct inflight *inflight, struct message *message);

/* Takes over the queue and the last reference of each of its messages, releases them, and has them
 * delivered again at once. Only a source with leases can do that. */
void inflight_nack(struct inflight *inflight, struct queue *messages);

/* Acknowledges and frees a message, now or when its ordering key allows. */
void inflight_ack(struct inflight *inflight, struct message *message);
/* Frees a released message, unless its ordering key has to wait for it. Pub/Sub delivers it again
 * when its lease ends. */
void inflight_forget(struct inflight *inflight, struct message *message);
/* Fetches into the cache what inflight_ack() will touch, some time after message_prefetch(). */
void inflight_prefetch(const struct inflight *inflight, const struct message *message);

/* ---- A stop ---- */

/* Marks as given up each message with a record that a view has failed on. */
void inflight_give_up_view_failures(struct inflight *inflight);
/* Whether a message that was given up is not yet in a stored dead letter. */
bool inflight_has_given_up(const struct inflight *inflight);
void inflight_nack_all(struct inflight *inflight);
