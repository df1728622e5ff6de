/* Requests wait in queues, and the first few of a queue are under way. All acks share one queue,
 * but for those that must keep their key's order. Each key has one of a few lanes: a queue with one
 * request under way.
 *
 * Each call to acker_lease() makes a queue of its own, which is reported when it is empty.
 *
 * The tag of an id is its kind in an ack, and its index among the results in a lease. */
#include "acker.h"

#include "id_list.h"

#include <stdlib.h>

/* Of acks at a time, and as many of leases. With the lanes, that is within the 100 calls that
 * Google takes on a connection. */
#define MAX_CALLS 32
#define CALLS_WHILE_REFUSED 8 /* more would only halve more requests in vain */
#define LANES 8
#define ACK_QUEUES (1 + LANES)
#define MAX_TIMEOUT (60 * PH_SECOND)
#define NOT_FOUND_FAILURES 4 /* then the subscription is gone, and its ack ids with it */
/* After so many in a row, all ids are bad, as in a re-created subscription. */
#define MAX_SINGLE_REFUSALS 8
#define MIN_HALVED_IDS 32
#define WAITING_LEASE 600 /* seconds, for messages whose acks wait in a long queue */

struct request {
    struct request *next;
    struct queue *queue;
    struct id_list ids;
    size_t charged;         /* to the budget */
    struct grpc_call *call; /* while it is under way */
    unsigned failures;
    ph_ms retry_at;
    ph_ms queued_at;
    ph_ms extended_at;    /* when its ids last got the WAITING_LEASE; or 0 */
    ph_ms deferred_since; /* when the service first asked for these very ids again; or 0 */
};

struct queue {
    struct acker *acker;
    enum {
        OF_LEASES,
        OF_ACKS,
        OF_ORDERED_ACKS,
    } kind;
    struct request *first;
    struct request *last;
    ph_ms give_up_at;
    unsigned single_refusals; /* requests of one id that were refused since the last success */

    /* Only for leases */
    struct queue *next;
    unsigned seconds;
    ph_lease_result *results; /* NULL if nobody asked for them */
    size_t result_count;
    ph_leased_fn *done;
    void *context;
};

struct acker {
    ph_pubsub *pubsub;
    ph_budget *budget;
    struct acker_events events;
    ph_timer *timer;
    ph_properties properties;
    unsigned most_calls;
    struct queue acks[ACK_QUEUES]; /* the shared one, and then the lanes */
    struct queue *leases;          /* the oldest first */
    struct queue *extension;       /* the one of `leases` that is for waiting acks, or NULL */
    struct grpc_outage outage;
};

static bool is_acks(const struct queue *queue)
{
    return queue->kind != OF_LEASES;
}

/* ---- Queues ---- */

static void charge(struct request *request)
{
    ph_budget *budget = request->queue->acker->budget;
    size_t size = request->ids.encoded.size + request->ids.tags.size;
    ph_budget_refund(budget, request->charged);
    ph_budget_charge(budget, size);
    request->charged = size;
}

/* Adds a request that takes over `ids`. `after` is NULL in an empty queue. */
static struct request *insert_request(struct queue *queue, struct request *after,
                                      struct id_list ids)
{
    struct request *request = PH_NEW(struct request);
    struct request **link = after ? &after->next : &queue->first;
    *request = (struct request){.next = *link, .queue = queue, .ids = ids, .queued_at = ph_now()};
    *link = request;
    if (!request->next)
        queue->last = request;
    charge(request);
    return request;
}

static void remove_request(struct queue *queue, struct request *request)
{
    struct request *before = NULL;
    for (struct request *other = queue->first; other != request; other = other->next)
        before = other;
    *(before ? &before->next : &queue->first) = request->next;
    if (queue->last == request)
        queue->last = before;
    ph_budget_refund(queue->acker->budget, request->charged);
    grpc_call_cancel(request->call);
    id_list_done(&request->ids);
    free(request);
}

static void clear_queue(struct queue *queue)
{
    while (queue->first)
        remove_request(queue, queue->first);
}

static void split(struct request *request)
{
    struct request *later = insert_request(request->queue, request, id_list_split(&request->ids));
    later->queued_at = request->queued_at;
    later->extended_at = request->extended_at;
    charge(request);
}

static bool can_take(const struct request *request, ph_str id)
{
    return request && !request->call && request->failures == 0 && !request->extended_at &&
           id_list_fits(&request->ids, 1, id.size, request->queue->acker->properties.exactly_once);
}

static void add_id(struct request *request, ph_str id, uint32_t tag)
{
    id_list_add(&request->ids, id, tag);
    charge(request);
}

static struct queue *add_lease_queue(struct acker *acker, unsigned seconds)
{
    struct queue **link = &acker->leases;
    while (*link)
        link = &(*link)->next;
    *link = PH_NEW(struct queue);
    **link = (struct queue){
        .acker = acker,
        .give_up_at = ph_now() + pubsub_lease_length(acker->pubsub) / 3,
        .seconds = seconds,
    };
    return *link;
}

static void free_lease_queue(struct queue *lease)
{
    clear_queue(lease);
    free(lease->results);
    free(lease);
}

/* ---- Answers ---- */

static void set_results(struct queue *queue, const struct id_list *ids, ph_lease_result result)
{
    for (size_t i = 0; queue->results && i < ids->count; i++)
        queue->results[id_list_tag(ids, i)] = result;
    if (!is_acks(queue) || !queue->acker->properties.exactly_once)
        return;
    const struct acker_events *events = &queue->acker->events;
    ph_proto_reader reader = id_list_reader(ids);
    for (ph_proto_field id; ph_proto_next(&reader, &id);)
        events->ack_answered(events->context, id.bytes, result == PH_LEASE_ACCEPTED);
}

/* Logs ids that had no effect and will not be sent again. */
static void log_refusal(const struct queue *queue, const struct id_list *ids,
                        const struct grpc_status *status)
{
    size_t current_acks = 0;
    for (size_t i = 0; is_acks(queue) && i < ids->count; i++)
        current_acks += id_list_tag(ids, i) == ACK_CURRENT;
    if (current_acks)
        ph_warn_counted("Pub/Sub refused acks, so their messages may come again",
                        PH_TEXT("subscription", queue->acker->pubsub->subscription.name),
                        PH_INT("count", current_acks), PH_TEXT("cause", status->cause.text));
    else if (ids->count && !is_acks(queue))
        ph_debug("Pub/Sub refused leases", PH_INT("count", ids->count),
                 PH_TEXT("cause", status->cause.text));
}

static void give_up(struct request *request, ph_lease_result result,
                    const struct grpc_status *status)
{
    set_results(request->queue, &request->ids, result);
    log_refusal(request->queue, &request->ids, status);
    remove_request(request->queue, request);
}

/* Removes all requests but those under way. Their results stay PH_LEASE_FAILED. */
static void give_up_unsent(struct queue *queue)
{
    for (struct request *request = queue->first, *next; request; request = next) {
        next = request->next;
        if (!request->call)
            remove_request(queue, request);
    }
}

static void retry_later(struct request *request, const struct grpc_status *status)
{
    uint64_t *random = &request->queue->acker->pubsub->random;
    request->retry_at = ph_now() + grpc_status_backoff(status, ++request->failures, random);
}

/* Ends the next request's back-off if it was deferred, since it may have been waiting for this. */
static void wake_next(const struct request *request)
{
    if (request->next && request->next->deferred_since)
        request->next->retry_at = 0;
}

static void on_accepted(struct request *request)
{
    request->queue->single_refusals = 0;
    request->queue->acker->most_calls = MAX_CALLS;
    set_results(request->queue, &request->ids, PH_LEASE_ACCEPTED);
    wake_next(request);
    remove_request(request->queue, request);
}

/* Retries the ids that the service has asked for again, for as long as that can be of use. */
static void defer(struct request *request, const struct grpc_status *status)
{
    ph_ms now = ph_now();
    if (!request->deferred_since)
        request->deferred_since = now;
    bool expired =
        now - request->deferred_since > pubsub_lease_length(request->queue->acker->pubsub);
    if (request->ids.count == 0 || expired || now >= request->queue->give_up_at) {
        give_up(request, PH_LEASE_FAILED, status);
        return;
    }
    charge(request);
    retry_later(request, &(struct grpc_status){.code = GRPC_UNAVAILABLE});
}

/* Takes an exactly-once subscription's result for each id. False if the status has none. */
static bool take_results(struct request *request, const struct grpc_status *status)
{
    struct queue *queue = request->queue;
    struct id_list accepted;
    struct id_list refused;
    if (!id_list_apply_results(&request->ids, status, &accepted, &refused))
        return false;
    queue->acker->properties.exactly_once = true;
    set_results(queue, &accepted, PH_LEASE_ACCEPTED);
    set_results(queue, &refused, PH_LEASE_REFUSED);
    log_refusal(queue, &refused, status);
    if (accepted.count || refused.count)
        wake_next(request);
    id_list_done(&accepted);
    id_list_done(&refused);
    defer(request, status);
    return true;
}

/* Halves a request that has a bad id until that id is alone, since the service has not named it. */
static void on_invalid(struct request *request, const struct grpc_status *status)
{
    struct queue *queue = request->queue;
    queue->acker->most_calls = CALLS_WHILE_REFUSED;
    if (request->ids.count == 1) {
        queue->single_refusals++;
        give_up(request, PH_LEASE_REFUSED, status);
    } else if (queue->single_refusals < MAX_SINGLE_REFUSALS) {
        split(request);
    } else {
        give_up(request, PH_LEASE_FAILED, status);
    }
}

/* Takes a failure of the whole call, which says nothing about its ids. */
static void on_failed(struct request *request, const struct grpc_status *status)
{
    struct queue *queue = request->queue;
    ph_error cause = grpc_status_explain(status, &queue->acker->pubsub->subscription);
    grpc_outage_note(&queue->acker->outage, &cause);
    retry_later(request, status);
    bool too_late = request->retry_at >= queue->give_up_at;
    const char *message = is_acks(queue) ? "cannot acknowledge messages" : "cannot change leases";
    if (too_late || grpc_status_needs_warning(status, request->failures))
        ph_warn_counted(message, PH_TEXT("cause", cause.text));
    else
        ph_debug(message, PH_TEXT("cause", cause.text));

    if (too_late)
        give_up_unsent(queue);
    else if (status->code == GRPC_NOT_FOUND && request->failures >= NOT_FOUND_FAILURES)
        give_up(request, PH_LEASE_REFUSED, status);
    else if (queue->acker->properties.exactly_once && request->failures > 1 &&
             request->ids.count >= MIN_HALVED_IDS)
        split(request); /* its results may be too long for a trailer, and end every connection */
}

/* Takes an answer that is about the request's ids. False if it is a failure of the call. */
static bool take_answer(struct request *request, const struct grpc_status *status)
{
    if (status->code == GRPC_OK) {
        on_accepted(request);
        return true;
    }
    if (take_results(request, status))
        return true;
    if (status->code != GRPC_INVALID_ARGUMENT)
        return false;
    on_invalid(request, status);
    return true;
}

static void on_call_ended(void *context, const struct grpc_status *status, ph_str response)
{
    (void)response;
    struct request *request = context;
    struct acker *acker = request->queue->acker;
    request->call = NULL;
    if (take_answer(request, status))
        grpc_outage_end(&acker->outage);
    else
        on_failed(request, status);
    ph_timer_set(acker->timer, 0);
    acker->events.room_made(acker->events.context);
}

/* ---- Sending ---- */

static void send_request(struct request *request)
{
    struct acker *acker = request->queue->acker;
    while (!id_list_fits(&request->ids, 0, 0, acker->properties.exactly_once))
        split(request);
    /* Short enough to try again before the lease ends, and longer for a service that is slow. */
    ph_ms timeout =
        PH_MIN(PH_MAX(pubsub_lease_length(acker->pubsub) / 6, 2 * PH_SECOND), 10 * PH_SECOND);
    struct grpc_call_spec spec = {
        .method =
            is_acks(request->queue) ? "Subscriber/Acknowledge" : "Subscriber/ModifyAckDeadline",
        .resource = &acker->pubsub->subscription,
        .request = ph_buf_str(&request->ids.encoded),
        .timeout = PH_MIN(timeout * (request->failures + 1), MAX_TIMEOUT),
        .context = request,
        .ended = on_call_ended,
    };
    request->call = pubsub_call(acker->pubsub, CHANNEL_ACK, &spec);
}

/* Sends what is due while there are `slots`, and returns when more will be. A request that failed
 * keeps its slot while it waits, which slows the whole queue down in an outage. One that was only
 * deferred does not, since the ack that it waits for may be behind it. */
static ph_ms send_due(struct queue *queue, unsigned *slots)
{
    ph_ms now = ph_now();
    ph_ms due = PH_NEVER;
    for (struct request *request = queue->first; request && *slots > 0; request = request->next) {
        if (!request->call && request->retry_at <= now)
            send_request(request);
        if (!request->call)
            due = PH_MIN(due, request->retry_at);
        if (request->call || !request->deferred_since)
            --*slots;
    }
    return due;
}

static ph_ms send_acks(struct acker *acker)
{
    ph_ms due = PH_NEVER;
    for (struct queue *acks = acker->acks; acks < acker->acks + ACK_QUEUES; acks++) {
        unsigned slots = acks->kind == OF_ORDERED_ACKS ? 1 : acker->most_calls;
        ph_ms queue_due = send_due(acks, &slots);
        due = PH_MIN(due, queue_due);
    }
    return due;
}

/* Sends the oldest queues of leases, up to the first with another length. That one waits, or an
 * extension could overtake a nack. */
static ph_ms send_leases(struct acker *acker)
{
    unsigned slots = acker->most_calls;
    ph_ms due = PH_NEVER;
    for (struct queue *lease = acker->leases; lease && lease->seconds == acker->leases->seconds;
         lease = lease->next) {
        ph_ms lease_due = send_due(lease, &slots);
        due = PH_MIN(due, lease_due);
    }
    return due;
}

static bool needs_extending(const struct request *request, ph_ms now)
{
    ph_ms due = request->extended_at
                    ? request->extended_at + WAITING_LEASE * PH_SECOND / 2
                    : request->queued_at + pubsub_lease_length(request->queue->acker->pubsub) / 8;
    return !request->call && request->failures == 0 && now >= due;
}

/* Adds the ids of a few such requests to the extension. */
static void extend_waiting_acks_of(const struct queue *acks)
{
    struct acker *acker = acks->acker;
    ph_ms now = ph_now();
    unsigned slots = acks->kind == OF_ORDERED_ACKS ? MAX_CALLS / LANES : MAX_CALLS;
    for (struct request *request = acks->first; request && slots > 0; request = request->next) {
        if (!needs_extending(request, now))
            continue;
        if (!acker->extension)
            acker->extension = add_lease_queue(acker, WAITING_LEASE);
        struct id_list ids = id_list_for_leases(acker->pubsub->subscription.name, WAITING_LEASE);
        id_list_add_all(&ids, &request->ids);
        insert_request(acker->extension, acker->extension->last, ids);
        request->extended_at = now;
        slots--;
    }
}

/* Extends the leases of acks that have waited long. A lane sends one request at a time, so a
 * backlog in it can outlast its leases. Its messages would come again, and their new acks would
 * run out in the same queue, for ever. */
static void extend_waiting_acks(struct acker *acker)
{
    for (size_t i = 0; i < ACK_QUEUES; i++)
        extend_waiting_acks_of(&acker->acks[i]);
}

static void report_ended_leases(struct acker *acker)
{
    while (acker->leases && !acker->leases->first) {
        struct queue *ended = acker->leases;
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
    struct acker *acker = context;
    report_ended_leases(acker);
    if (acker_is_idle(acker))
        grpc_outage_end(&acker->outage); /* or the next request would begin as a stall */
    ph_ms acks_due = send_acks(acker);
    if (!acker->extension)
        extend_waiting_acks(acker);
    ph_ms leases_due = send_leases(acker);
    ph_timer_set(acker->timer, PH_MIN(acks_due, leases_due));
}

/* ---- Interface ---- */

struct acker *acker_new(ph_pubsub *pubsub, ph_budget *budget, struct acker_events events)
{
    struct acker *acker = PH_NEW(struct acker);
    *acker = (struct acker){
        .pubsub = pubsub,
        .budget = budget,
        .events = events,
        .timer = ph_timer_new(pubsub->loop, on_timer, acker),
        .properties = {.exactly_once = true, .ordered = true},
        .most_calls = MAX_CALLS,
    };
    for (size_t i = 0; i < ACK_QUEUES; i++)
        acker->acks[i] = (struct queue){
            .acker = acker, .kind = i ? OF_ORDERED_ACKS : OF_ACKS, .give_up_at = PH_NEVER};
    return acker;
}

void acker_free(struct acker *acker)
{
    if (!acker)
        return;
    for (size_t i = 0; i < ACK_QUEUES; i++)
        clear_queue(&acker->acks[i]);
    for (struct queue *lease = acker->leases, *next; lease; lease = next) {
        next = lease->next;
        free_lease_queue(lease);
    }
    ph_timer_free(acker->timer);
    free(acker);
}

void acker_set_properties(struct acker *acker, ph_properties properties)
{
    acker->properties = properties;
}

void acker_ack(struct acker *acker, ph_str ack_id, ph_str ordering_key, enum ack_kind kind)
{
    bool keeps_order = acker->properties.ordered && ordering_key.size;
    struct queue *acks = &acker->acks[keeps_order ? 1 + ph_hash(ordering_key, 0) % LANES : 0];
    if (!can_take(acks->last, ack_id)) {
        insert_request(acks, acks->last, id_list_for_acks(acker->pubsub->subscription.name));
        ph_timer_set(acker->timer, 0);
    }
    add_id(acks->last, ack_id, kind);
}

void acker_lease(struct acker *acker, const ph_str *ack_ids, size_t count, unsigned seconds,
                 ph_leased_fn *done, void *context)
{
    const char *subscription = acker->pubsub->subscription.name;
    struct queue *lease = add_lease_queue(acker, seconds);
    if (done) {
        lease->done = done;
        lease->context = context;
        lease->result_count = count;
        lease->results = ph_alloc_zero(count, sizeof *lease->results);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!can_take(lease->last, ack_ids[i]))
            insert_request(lease, lease->last, id_list_for_leases(subscription, seconds));
        add_id(lease->last, ack_ids[i], i);
        if (done)
            lease->results[i] = PH_LEASE_FAILED; /* until the service says otherwise */
    }
    ph_timer_set(acker->timer, 0);
}

bool acker_is_idle(const struct acker *acker)
{
    for (size_t i = 0; i < ACK_QUEUES; i++)
        if (acker->acks[i].first)
            return false;
    return !acker->leases;
}

const char *acker_outage(const struct acker *acker)
{
    return acker_is_idle(acker) ? NULL : grpc_outage_cause(&acker->outage);
}
