/* All acks share one queue, where an id's tag is its kind. Each call to acker_lease() makes a queue
 * of its own, where the tag is the id's index among the results. */
#include "acker.h"

#include "id_queue.h"

#include <stdlib.h>

#define MAX_CALLS 8       /* of acks at a time, and as many of leases */
#define WAITING_LEASE 600 /* seconds, for messages whose acks wait in a long queue */

/* One change of some leases. It is reported when its queue is empty. */
struct lease_change {
    struct lease_change *next;
    struct id_queue *queue;
    unsigned seconds;
    ph_lease_result *results; /* NULL if nobody asked for them */
    size_t result_count;
    ph_leased_fn *done;
    void *context;
};

struct acker {
    struct id_sender sender;
    struct acker_events events;
    ph_timer *timer;
    bool ordered;
    struct id_queue *acks;
    struct lease_change *changes; /* the oldest first */
    const struct lease_change
        *extension; /* the one of `changes` that is for waiting acks, or NULL */
};

static const char *subscription_of(const struct acker *acker)
{
    return acker->sender.pubsub->subscription.name;
}

/* ---- Leases ---- */

static void on_leases_answered(void *context, const struct id_list *ids, ph_lease_result result,
                               const struct grpc_status *status)
{
    struct lease_change *change = context;
    for (size_t i = 0; change->results && i < ids->count; i++)
        change->results[id_list_tag(ids, i)] = result;
    if (result != PH_LEASE_ACCEPTED && ids->count)
        ph_debug("Pub/Sub refused leases", PH_INT("count", ids->count),
                 PH_TEXT("cause", status->cause.text));
}

static struct lease_change *add_change(struct acker *acker, unsigned seconds)
{
    struct lease_change *change = PH_NEW(struct lease_change);
    struct id_queue_settings settings = {
        .method = "Subscriber/ModifyAckDeadline",
        .failure_message = "cannot change leases",
        .give_up_at = ph_now() + pubsub_lease_length(acker->sender.pubsub) / 3,
        .answered = on_leases_answered,
        .context = change,
    };
    change->seconds = seconds;
    change->queue =
        id_queue_new(&acker->sender, id_list_for_leases(subscription_of(acker), seconds), settings);
    struct lease_change **link = &acker->changes;
    while (*link)
        link = &(*link)->next;
    *link = change;
    return change;
}

static void free_change(struct lease_change *change)
{
    id_queue_free(change->queue);
    free(change->results);
    free(change);
}

void acker_lease(struct acker *acker, const ph_str *ack_ids, size_t count, unsigned seconds,
                 ph_leased_fn *done, void *context)
{
    struct lease_change *change = add_change(acker, seconds);
    if (done) {
        change->done = done;
        change->context = context;
        change->result_count = count;
        change->results = ph_alloc_zero(count, sizeof *change->results);
    }
    for (uint32_t i = 0; i < count; i++) {
        id_queue_add(change->queue, ack_ids[i], i);
        if (done)
            change->results[i] = PH_LEASE_FAILED; /* until the service says otherwise */
    }
    ph_timer_set(acker->timer, 0);
}

/* Sends the oldest changes, up to the first with another length. That one waits, or an extension
 * could overtake a nack. */
static ph_ms send_changes(struct acker *acker)
{
    unsigned slots = MAX_CALLS;
    ph_ms due = PH_NEVER;
    for (struct lease_change *change = acker->changes;
         change && change->seconds == acker->changes->seconds; change = change->next) {
        ph_ms change_due = id_queue_send(change->queue, &slots);
        due = PH_MIN(due, change_due);
    }
    return due;
}

static void report_ended_changes(struct acker *acker)
{
    while (acker->changes && id_queue_is_empty(acker->changes->queue)) {
        struct lease_change *ended = acker->changes;
        acker->changes = ended->next;
        if (ended == acker->extension)
            acker->extension = NULL;
        if (ended->done)
            ended->done(ended->context, ended->results, ended->result_count);
        free_change(ended);
    }
}

/* ---- Acks ---- */

void acker_ack(struct acker *acker, ph_str ack_id, enum ack_kind kind)
{
    if (id_queue_add(acker->acks, ack_id, kind))
        ph_timer_set(acker->timer, 0);
}

static void log_refused_acks(const struct acker *acker, const struct id_list *ids,
                             const struct grpc_status *status)
{
    size_t count = 0;
    for (size_t i = 0; i < ids->count; i++)
        count += id_list_tag(ids, i) == ACK_CURRENT;
    if (count)
        ph_warn_counted("Pub/Sub refused acks, so their messages may come again",
                        PH_TEXT("subscription", subscription_of(acker)), PH_INT("count", count),
                        PH_TEXT("cause", status->cause.text));
}

static void on_acks_answered(void *context, const struct id_list *ids, ph_lease_result result,
                             const struct grpc_status *status)
{
    const struct acker *acker = context;
    if (acker->sender.exactly_once) {
        ph_proto_reader reader = id_list_reader(ids);
        for (ph_proto_field id; ph_proto_next(&reader, &id);)
            acker->events.ack_answered(acker->events.context, id.bytes,
                                       result == PH_LEASE_ACCEPTED);
    }
    if (result != PH_LEASE_ACCEPTED)
        log_refused_acks(acker, ids, status);
}

/* Extends the leases of acks that have waited long. Ordered acks go one request at a time, so a
 * backlog of them can outlast its leases. Its messages would come again, and their new acks would
 * run out in the same queue, for ever. */
static void extend_waiting_acks(struct acker *acker)
{
    const struct id_list *waiting[MAX_CALLS];
    size_t count = id_queue_find_waiting(acker->acks, pubsub_lease_length(acker->sender.pubsub) / 8,
                                         WAITING_LEASE * PH_SECOND / 2, waiting, PH_COUNT(waiting));
    if (count == 0)
        return;
    acker->extension = add_change(acker, WAITING_LEASE);
    for (size_t i = 0; i < count; i++)
        id_queue_add_all(acker->extension->queue, waiting[i]);
}

/* ---- The acker ---- */

static void on_timer(void *context)
{
    struct acker *acker = context;
    report_ended_changes(acker);
    if (acker_is_idle(acker))
        grpc_outage_end(&acker->sender.outage); /* or the next request would begin as a stall */
    unsigned ack_slots = acker->ordered ? 1 : MAX_CALLS;
    ph_ms acks_due = id_queue_send(acker->acks, &ack_slots);
    if (!acker->extension)
        extend_waiting_acks(acker);
    ph_ms changes_due = send_changes(acker);
    ph_timer_set(acker->timer, PH_MIN(acks_due, changes_due));
}

static void on_call_ended(void *context)
{
    const struct acker *acker = context;
    ph_timer_set(acker->timer, 0);
    acker->events.room_made(acker->events.context);
}

struct acker *acker_new(ph_pubsub *pubsub, ph_budget *budget, struct acker_events events)
{
    struct acker *acker = PH_NEW(struct acker);
    *acker = (struct acker){
        .sender =
            {
                .pubsub = pubsub,
                .budget = budget,
                .exactly_once = true,
                .call_ended = on_call_ended,
                .context = acker,
            },
        .events = events,
        .timer = ph_timer_new(pubsub->loop, on_timer, acker),
        .ordered = true,
    };
    struct id_queue_settings settings = {
        .method = "Subscriber/Acknowledge",
        .failure_message = "cannot acknowledge messages",
        .give_up_at = PH_NEVER,
        .answered = on_acks_answered,
        .context = acker,
    };
    acker->acks = id_queue_new(&acker->sender, id_list_for_acks(subscription_of(acker)), settings);
    return acker;
}

void acker_free(struct acker *acker)
{
    if (!acker)
        return;
    id_queue_free(acker->acks);
    for (struct lease_change *change = acker->changes, *next; change; change = next) {
        next = change->next;
        free_change(change);
    }
    ph_timer_free(acker->timer);
    free(acker);
}

void acker_set_properties(struct acker *acker, ph_properties properties)
{
    acker->sender.exactly_once = properties.exactly_once;
    acker->ordered = properties.ordered;
}

bool acker_is_idle(const struct acker *acker)
{
    return id_queue_is_empty(acker->acks) && !acker->changes;
}

const char *acker_outage(const struct acker *acker)
{
    return acker_is_idle(acker) ? NULL : grpc_outage_cause(&acker->sender.outage);
}
