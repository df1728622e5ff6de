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
#include "index.h"
#include "leases.h"
#include "receipts.h"

struct ack_port {
    void *context;
    void (*newest)(void *context, ph_str ack_id);
    void (*superseded)(void *context, ph_str ack_id);
};

struct inflight_settings {
    struct lease_settings leases;
    ph_window window; /* of each stream */
    unsigned streams;
    struct ack_port acks;
    uint64_t seed;
};

struct inflight {
    const struct clock *clock;
    ph_budget *budget;
    struct ack_port acks;

    struct message *oldest, *newest;
    struct index by_id;
    struct index newest_by_key;
    struct message *last_found; /* where the next search within a key may begin; or NULL */
    struct flow flow;
    struct leases leases;
    struct receipts receipts;
    ph_ms waits_checked_at;
};

struct admission {
    bool is_new;
    struct message *to_convert; /* NULL if that has been done, or is under way */
};

void inflight_init(struct inflight *inflight, const struct inflight_settings *settings,
                   const struct clock *clock, ph_budget *budget);
void inflight_done(struct inflight *inflight);
void inflight_set_properties(struct inflight *inflight, ph_properties properties);

/* Takes over `arrival`. If the same message is in flight already, that one gets its ack id,
 * and `arrival` is freed. If it has a receipt, it is only acknowledged. */
struct admission inflight_add(struct inflight *inflight, struct message *arrival);
/* Acknowledges and frees a message, now or when its ordering key allows. */
void inflight_ack(struct inflight *inflight, struct message *message);
/* Frees a released message, unless its ordering key has to wait for it. Pub/Sub delivers it again
 * when its lease ends. */
void inflight_forget(struct inflight *inflight, struct message *message);
/* Releases it, and has it delivered again at once. */
void inflight_nack(struct inflight *inflight, struct message *message);
/* Renews leases, and stops waiting for messages that have not come again. */
ph_ms inflight_step(struct inflight *inflight);
/* Fetches into the cache what inflight_ack() will touch, some time after message_prefetch(). */
void inflight_prefetch(const struct inflight *inflight, const struct message *message);

/* Marks as given up each message with a record that a view has failed on. */
void inflight_give_up_view_failures(struct inflight *inflight);
/* Whether a message that was given up is not yet in a stored dead letter. */
bool inflight_has_given_up(const struct inflight *inflight);
