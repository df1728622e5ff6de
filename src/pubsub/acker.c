/* Requests wait in queues, and the first few of a queue are under way. All acks share one queue.
 * Each call to ph_acker_lease() makes a queue of its own, which is reported when it is empty.
 *
 * The tag of an id is its ph_ack_kind in an ack, and its index among the results in a lease. */
#include "acker.h"

#include "id_list.h"
#include "outage.h"

#include <stdlib.h>

#define MAX_CALLS 8 /* of acks at a time, and as many of leases */
#define MAX_TIMEOUT (60 * PH_SECOND)
#define NOT_FOUND_FAILURES 4 /* then the subscription is gone, and its ack ids with it */
#define MAX_SINGLE_REFUSALS                                                                        \
    8 /* in a row; then all ids are bad, as in a re-created subscription                           \
       */
#define MIN_HALVED_IDS 32
#define WAITING_LEASE 600 /* seconds, for messages whose acks wait in a long queue */

typedef struct queue queue;

typedef struct request {
    struct request *next;
    queue *queue;
    ph_id_list ids;
    size_t charged; /* to the budget */
    ph_call *call;  /* while it is under way */
    unsigned failures;
    ph_ms retry_at;
    ph_ms queued_at;
    ph_ms extended_at;    /* when its ids last got the WAITING_LEASE; or 0 */
    ph_ms deferred_since; /* when the service first asked for these very ids again; or 0 */
} request;

struct queue {
    ph_acker *acker;
    request *first;
    request *last;
    ph_ms give_up_at;
    unsigned single_refusals; /* requests of one id that were refused since the last success */

    /* Only for leases */
    queue *next;
    unsigned seconds;
    ph_lease_result *results; /* NULL if nobody asked for them */
    size_t result_count;
    ph_leased_fn *done;
    void *context;
};

struct ph_acker {
    ph_pubsub *pubsub;
    ph_budget *budget;
    ph_acker_events events;
    ph_timer *timer;
    ph_properties properties;
    queue acks;
    queue *leases;          /* the oldest first */
    const queue *extension; /* the one of `leases` that is for waiting acks, or NULL */
    ph_outage outage;
};

static ph_ms lease_length(const ph_acker *acker)
{
    return acker->pubsub->settings.ack_deadline_seconds * PH_SECOND;
}

static bool is_acks(const queue *owner)
{
    return owner == &owner->acker->acks;
}

/* ---- Queues ---- */

static void charge(request *item)
{
    ph_budget *budget = item->queue->acker->budget;
    size_t size = item->ids.encoded.size + item->ids.tags.size;
    ph_budget_refund(budget, item->charged);
    ph_budget_charge(budget, size);
    item->charged = size;
}

/* Adds a request that takes over `ids`. `after` is NULL in an empty queue. */
static request *insert_request(queue *owner, request *after, ph_id_list ids)
{
    request *item = PH_NEW(request);
    request **link = after ? &after->next : &owner->first;
    *item = (request){.next = *link, .queue = owner, .ids = ids, .queued_at = ph_now()};
    *link = item;
    if (!item->next)
        owner->last = item;
    charge(item);
    return item;
}

static void remove_request(queue *owner, request *item)
{
    request *before = NULL;
    for (request *other = owner->first; other != item; other = other->next)
        before = other;
    *(before ? &before->next : &owner->first) = item->next;
    if (owner->last == item)
        owner->last = before;
    ph_budget_refund(owner->acker->budget, item->charged);
    ph_call_cancel(item->call);
    ph_id_list_done(&item->ids);
    free(item);
}

static void clear_queue(queue *owner)
{
    while (owner->first)
        remove_request(owner, owner->first);
}

static void split(request *item)
{
    request *later = insert_request(item->queue, item, ph_id_list_split(&item->ids));
    later->queued_at = item->queued_at;
    later->extended_at = item->extended_at;
    charge(item);
}

static bool can_take(const request *item, ph_str id)
{
    return item && !item->call && item->failures == 0 && !item->extended_at &&
           ph_id_list_fits(&item->ids, 1, id.size, item->queue->acker->properties.exactly_once);
}

static void add_id(request *item, ph_str id, uint32_t tag)
{
    ph_id_list_add(&item->ids, id, tag);
    charge(item);
}

static queue *add_lease_queue(ph_acker *acker, unsigned seconds)
{
    queue **link = &acker->leases;
    while (*link)
        link = &(*link)->next;
    *link = PH_NEW(queue);
    **link = (queue){
        .acker = acker,
        .give_up_at = ph_now() + lease_length(acker) / 3,
        .seconds = seconds,
    };
    return *link;
}

static void free_lease_queue(queue *lease)
{
    clear_queue(lease);
    free(lease->results);
    free(lease);
}

/* ---- Answers ---- */

static void set_results(queue *owner, const ph_id_list *ids, ph_lease_result result)
{
    for (size_t i = 0; owner->results && i < ids->count; i++)
        owner->results[ph_id_list_tag(ids, i)] = result;
    if (!is_acks(owner) || !owner->acker->properties.exactly_once)
        return;
    const ph_acker_events *events = &owner->acker->events;
    ph_proto_reader reader = ph_id_list_reader(ids);
    for (ph_proto_field id; ph_proto_next(&reader, &id);)
        events->ack_answered(events->context, id.bytes, result == PH_LEASE_ACCEPTED);
}

/* Logs ids that had no effect and will not be sent again. */
static void log_refusal(const queue *owner, const ph_id_list *ids, const ph_status *status)
{
    size_t current_acks = 0;
    for (size_t i = 0; is_acks(owner) && i < ids->count; i++)
        current_acks += ph_id_list_tag(ids, i) == PH_ACK_CURRENT;
    if (current_acks)
        ph_warn_counted("Pub/Sub refused acks, so their messages may come again",
                        PH_TEXT("subscription", owner->acker->pubsub->subscription.name),
                        PH_INT("count", current_acks), PH_TEXT("cause", status->cause.text));
    else if (ids->count && !is_acks(owner))
        ph_debug("Pub/Sub refused leases", PH_INT("count", ids->count),
                 PH_TEXT("cause", status->cause.text));
}

static void give_up(request *item, ph_lease_result result, const ph_status *status)
{
    set_results(item->queue, &item->ids, result);
    log_refusal(item->queue, &item->ids, status);
    remove_request(item->queue, item);
}

/* Removes all requests but those under way. Their results stay PH_LEASE_FAILED. */
static void give_up_unsent(queue *owner)
{
    for (request *item = owner->first, *next; item; item = next) {
        next = item->next;
        if (!item->call)
            remove_request(owner, item);
    }
}

static void retry_later(request *item, const ph_status *status)
{
    uint64_t *random = &item->queue->acker->pubsub->random;
    item->retry_at = ph_now() + ph_status_backoff(status, ++item->failures, random);
}

/* Ends the next request's back-off if it was deferred, since it may have been waiting for this. */
static void wake_next(const request *item)
{
    if (item->next && item->next->deferred_since)
        item->next->retry_at = 0;
}

static void on_accepted(request *item)
{
    item->queue->single_refusals = 0;
    set_results(item->queue, &item->ids, PH_LEASE_ACCEPTED);
    wake_next(item);
    remove_request(item->queue, item);
}

/* Retries the ids that the service has asked for again, for as long as that can be of use. */
static void defer(request *item, const ph_status *status)
{
    ph_ms now = ph_now();
    if (!item->deferred_since)
        item->deferred_since = now;
    bool expired = now - item->deferred_since > lease_length(item->queue->acker);
    if (item->ids.count == 0 || expired || now >= item->queue->give_up_at) {
        give_up(item, PH_LEASE_FAILED, status);
        return;
    }
    charge(item);
    retry_later(item, &(ph_status){.code = PH_GRPC_UNAVAILABLE});
}

/* Takes an exactly-once subscription's result for each id. False if the status has none. */
static bool take_results(request *item, const ph_status *status)
{
    queue *owner = item->queue;
    ph_id_list accepted;
    ph_id_list refused;
    if (!ph_id_list_apply_results(&item->ids, status, &accepted, &refused))
        return false;
    owner->acker->properties.exactly_once = true;
    set_results(owner, &accepted, PH_LEASE_ACCEPTED);
    set_results(owner, &refused, PH_LEASE_REFUSED);
    log_refusal(owner, &refused, status);
    if (accepted.count || refused.count)
        wake_next(item);
    ph_id_list_done(&accepted);
    ph_id_list_done(&refused);
    defer(item, status);
    return true;
}

/* Halves a request that has a bad id until that id is alone, since the service has not named it. */
static void on_invalid(request *item, const ph_status *status)
{
    queue *owner = item->queue;
    if (item->ids.count == 1) {
        owner->single_refusals++;
        give_up(item, PH_LEASE_REFUSED, status);
    } else if (owner->single_refusals < MAX_SINGLE_REFUSALS) {
        split(item);
    } else {
        give_up(item, PH_LEASE_FAILED, status);
    }
}

/* Takes a failure of the whole call, which says nothing about its ids. */
static void on_failed(request *item, const ph_status *status)
{
    queue *owner = item->queue;
    ph_error cause = ph_status_explain(status, &owner->acker->pubsub->subscription);
    ph_outage_note(&owner->acker->outage, &cause);
    retry_later(item, status);
    bool too_late = item->retry_at >= owner->give_up_at;
    const char *message = is_acks(owner) ? "cannot acknowledge messages" : "cannot change leases";
    if (too_late || ph_status_needs_warning(status, item->failures))
        ph_warn_counted(message, PH_TEXT("cause", cause.text));
    else
        ph_debug(message, PH_TEXT("cause", cause.text));

    if (too_late)
        give_up_unsent(owner);
    else if (status->code == PH_GRPC_NOT_FOUND && item->failures >= NOT_FOUND_FAILURES)
        give_up(item, PH_LEASE_REFUSED, status);
    else if (owner->acker->properties.exactly_once && item->failures > 1 &&
             item->ids.count >= MIN_HALVED_IDS)
        split(item); /* its results may be too long for a trailer, and end every connection */
}

/* Takes an answer that is about the request's ids. False if it is a failure of the call. */
static bool take_answer(request *item, const ph_status *status)
{
    if (status->code == PH_GRPC_OK) {
        on_accepted(item);
        return true;
    }
    if (take_results(item, status))
        return true;
    if (status->code != PH_GRPC_INVALID_ARGUMENT)
        return false;
    on_invalid(item, status);
    return true;
}

static void on_call_ended(void *context, const ph_status *status, ph_str response)
{
    (void)response;
    request *item = context;
    ph_acker *acker = item->queue->acker;
    item->call = NULL;
    if (take_answer(item, status))
        ph_outage_end(&acker->outage);
    else
        on_failed(item, status);
    ph_timer_set(acker->timer, 0);
    acker->events.room_made(acker->events.context);
}

/* ---- Sending ---- */

static void send_request(request *item)
{
    ph_acker *acker = item->queue->acker;
    while (!ph_id_list_fits(&item->ids, 0, 0, acker->properties.exactly_once))
        split(item);
    /* Short enough to try again before the lease ends, and longer for a service that is slow. */
    ph_ms timeout = PH_MIN(PH_MAX(lease_length(acker) / 6, 2 * PH_SECOND), 10 * PH_SECOND);
    ph_call_spec spec = {
        .method = is_acks(item->queue) ? "Subscriber/Acknowledge" : "Subscriber/ModifyAckDeadline",
        .resource = &acker->pubsub->subscription,
        .request = ph_buf_str(&item->ids.encoded),
        .timeout = PH_MIN(timeout * (item->failures + 1), MAX_TIMEOUT),
        .context = item,
        .ended = on_call_ended,
    };
    item->call = ph_pubsub_call(acker->pubsub, PH_CHANNEL_ACK, &spec);
}

/* Sends what is due while there are `slots`, and returns when more will be. A request that failed
 * keeps its slot while it waits, which slows the whole queue down in an outage. One that was only
 * deferred does not, since the ack that it waits for may be behind it. */
static ph_ms send_due(queue *owner, unsigned *slots)
{
    ph_ms now = ph_now();
    ph_ms due = PH_NEVER;
    for (request *item = owner->first; item && *slots > 0; item = item->next) {
        if (!item->call && item->retry_at <= now)
            send_request(item);
        if (!item->call)
            due = PH_MIN(due, item->retry_at);
        if (item->call || !item->deferred_since)
            --*slots;
    }
    return due;
}

static ph_ms send_acks(ph_acker *acker)
{
    unsigned slots = acker->properties.ordered ? 1 : MAX_CALLS;
    return send_due(&acker->acks, &slots);
}

/* Sends the oldest queues of leases, up to the first with another length. That one waits, or an
 * extension could overtake a nack. */
static ph_ms send_leases(ph_acker *acker)
{
    unsigned slots = MAX_CALLS;
    ph_ms due = PH_NEVER;
    for (queue *lease = acker->leases; lease && lease->seconds == acker->leases->seconds;
         lease = lease->next) {
        ph_ms lease_due = send_due(lease, &slots);
        due = PH_MIN(due, lease_due);
    }
    return due;
}

static bool needs_extending(const request *item, ph_ms now)
{
    ph_ms due = item->extended_at ? item->extended_at + WAITING_LEASE * PH_SECOND / 2
                                  : item->queued_at + lease_length(item->queue->acker) / 8;
    return !item->call && item->failures == 0 && now >= due;
}

/* Extends the leases of acks that have waited long. Ordered acks go one request at a time, so a
 * backlog of them can outlast its leases. Its messages would come again, and their new acks would
 * run out in the same queue, for ever. */
static void extend_waiting_acks(ph_acker *acker)
{
    const char *subscription = acker->pubsub->subscription.name;
    ph_ms now = ph_now();
    queue *lease = NULL;
    unsigned slots = MAX_CALLS;
    for (request *item = acker->acks.first; item && slots > 0; item = item->next) {
        if (!needs_extending(item, now))
            continue;
        if (!lease)
            lease = add_lease_queue(acker, WAITING_LEASE);
        ph_id_list ids = ph_id_list_for_leases(subscription, WAITING_LEASE);
        ph_id_list_add_all(&ids, &item->ids);
        insert_request(lease, lease->last, ids);
        item->extended_at = now;
        slots--;
    }
    acker->extension = lease;
}

static void report_ended_leases(ph_acker *acker)
{
    while (acker->leases && !acker->leases->first) {
        queue *ended = acker->leases;
        acker->leases = ended->next;
        if (ended == acker->extension)
            acker->extension = NULL;
        if (ended->done)
            ended->done(ended->context, ended->results, ended->result_count);
        free_lease_queue(ended);
    }
}

static void on_timer(void *context)
{
    ph_acker *acker = context;
    report_ended_leases(acker);
    if (ph_acker_is_idle(acker))
        ph_outage_end(&acker->outage); /* or the next request would begin as a stall */
    ph_ms acks_due = send_acks(acker);
    if (!acker->extension)
        extend_waiting_acks(acker);
    ph_ms leases_due = send_leases(acker);
    ph_timer_set(acker->timer, PH_MIN(acks_due, leases_due));
}

/* ---- Interface ---- */

ph_acker *ph_acker_new(ph_pubsub *pubsub, ph_budget *budget, ph_acker_events events)
{
    ph_acker *acker = PH_NEW(ph_acker);
    *acker = (ph_acker){
        .pubsub = pubsub,
        .budget = budget,
        .events = events,
        .timer = ph_timer_new(pubsub->loop, on_timer, acker),
        .properties = {.exactly_once = true, .ordered = true},
        .acks = {.acker = acker, .give_up_at = PH_NEVER},
    };
    return acker;
}

void ph_acker_free(ph_acker *acker)
{
    clear_queue(&acker->acks);
    for (queue *lease = acker->leases, *next; lease; lease = next) {
        next = lease->next;
        free_lease_queue(lease);
    }
    ph_timer_free(acker->timer);
    free(acker);
}

void ph_acker_set_properties(ph_acker *acker, ph_properties properties)
{
    acker->properties = properties;
}

void ph_acker_ack(ph_acker *acker, ph_str ack_id, ph_ack_kind kind)
{
    queue *acks = &acker->acks;
    if (!can_take(acks->last, ack_id)) {
        insert_request(acks, acks->last, ph_id_list_for_acks(acker->pubsub->subscription.name));
        ph_timer_set(acker->timer, 0);
    }
    add_id(acks->last, ack_id, kind);
}

void ph_acker_lease(ph_acker *acker, const ph_str *ack_ids, size_t count, unsigned seconds,
                    ph_leased_fn *done, void *context)
{
    const char *subscription = acker->pubsub->subscription.name;
    queue *lease = add_lease_queue(acker, seconds);
    if (done) {
        lease->done = done;
        lease->context = context;
        lease->result_count = count;
        lease->results = ph_alloc_zero(count, sizeof *lease->results);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!can_take(lease->last, ack_ids[i]))
            insert_request(lease, lease->last, ph_id_list_for_leases(subscription, seconds));
        add_id(lease->last, ack_ids[i], i);
        if (done)
            lease->results[i] = PH_LEASE_FAILED; /* until the service says otherwise */
    }
    ph_timer_set(acker->timer, 0);
}

bool ph_acker_is_idle(const ph_acker *acker)
{
    return !acker->acks.first && !acker->leases;
}

const char *ph_acker_outage(const ph_acker *acker)
{
    return ph_acker_is_idle(acker) ? NULL : ph_outage_cause(&acker->outage);
}
