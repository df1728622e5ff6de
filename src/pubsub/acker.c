/* A job is a queue of requests, of which the first few are under way. All acks are one job that
 * never ends. Each call to lease is a job of its own, and these run one after the other. */
#include "acker.h"

#include "id_list.h"
#include "outage.h"

#include <stdlib.h>

#define MAX_CALLS 8 /* of one job at a time */
#define MAX_TIMEOUT (60 * PH_SECOND)
#define NOT_FOUND_FAILURES 4 /* then the subscription is gone, and its ack ids with it */
#define MAX_LONE_REFUSALS 8  /* in a row; then all ids are bad, as in a re-created subscription */
#define MIN_HALVED_IDS 32
#define WAITING_LEASE 600 /* seconds, for messages whose acks wait in a long queue */

typedef struct job job;

typedef struct request {
    struct request *next;
    job *job;
    ph_id_list ids;
    size_t charged;
    ph_call *call;
    unsigned failures;
    ph_ms retry_at;
    ph_ms queued_at;
    ph_ms extended_at;    /* when its ids last got the WAITING_LEASE; or 0 */
    ph_ms deferred_since; /* when the service first asked for these very ids again; or 0 */
} request;

struct job {
    job *next;
    ph_acker *acker;
    request *first;
    request *last;
    ph_ms give_up_at;
    unsigned lone_refusals; /* since the last success */
    bool confirmed;
    size_t count; /* of ids */
    ph_leased_fn *done;
    void *context;
};

struct ph_acker {
    ph_pubsub *pubsub;
    ph_budget *budget;
    void (*refunded)(void *context);
    void *context;
    ph_timer *timer;
    ph_properties properties;
    job acks;
    job *leases;
    bool extending; /* one of `leases` is for acks that wait */
    ph_outage outage;
};

static ph_ms lease_length(const ph_acker *acker)
{
    return acker->pubsub->settings.ack_deadline_seconds * PH_SECOND;
}

static bool is_acks(const job *owner)
{
    return owner == &owner->acker->acks;
}

/* ---- The queue ---- */

static void charge(request *item)
{
    ph_budget *budget = item->job->acker->budget;
    budget->used = budget->used - item->charged + item->ids.encoded.size;
    item->charged = item->ids.encoded.size;
}

/* `after` is NULL in an empty queue. */
static request *insert_request(job *owner, request *after, ph_id_list ids)
{
    request *item = PH_NEW(request);
    request **link = after ? &after->next : &owner->first;
    *item = (request){.next = *link, .job = owner, .ids = ids, .queued_at = ph_now()};
    *link = item;
    if (!item->next)
        owner->last = item;
    charge(item);
    return item;
}

static void remove_request(job *owner, request *item)
{
    request *before = NULL;
    for (request *other = owner->first; other != item; other = other->next)
        before = other;
    *(before ? &before->next : &owner->first) = item->next;
    if (owner->last == item)
        owner->last = before;
    owner->acker->budget->used -= item->charged;
    ph_call_cancel(item->call);
    ph_buf_done(&item->ids.encoded);
    free(item);
}

static void abandon(job *owner)
{
    owner->confirmed = false;
    while (owner->first)
        remove_request(owner, owner->first);
}

static void split(request *item)
{
    request *later = insert_request(item->job, item, ph_id_list_split(&item->ids));
    later->queued_at = item->queued_at;
    later->extended_at = item->extended_at;
    charge(item);
}

static bool can_take(const request *item, ph_str id)
{
    return item && !item->call && item->failures == 0 && !item->extended_at &&
           ph_id_list_fits(&item->ids, 1, id.size, item->job->acker->properties.exactly_once);
}

static void add_id(request *item, ph_str id)
{
    ph_id_list_add(&item->ids, id);
    charge(item);
}

static job *add_lease_job(ph_acker *acker, ph_leased_fn *done, void *context)
{
    job **link = &acker->leases;
    while (*link)
        link = &(*link)->next;
    *link = PH_NEW(job);
    **link = (job){
        .acker = acker,
        .give_up_at = ph_now() + lease_length(acker) / 3,
        .confirmed = true,
        .done = done,
        .context = context,
    };
    return *link;
}

/* ---- Answers ---- */

static void note_refusal(job *owner, size_t count, const ph_status *status)
{
    if (count == 0)
        return;
    owner->confirmed = false;
    if (is_acks(owner))
        ph_warn_counted("Pub/Sub refused acks, so their messages may come again",
                        PH_TEXT("subscription", owner->acker->pubsub->subscription.name),
                        PH_INT("count", count), PH_TEXT("cause", status->cause.text));
    else
        ph_debug("Pub/Sub refused leases", PH_INT("count", count),
                 PH_TEXT("cause", status->cause.text));
}

static void refuse(request *item, const ph_status *status)
{
    note_refusal(item->job, item->ids.count, status);
    remove_request(item->job, item);
}

static void retry_later(request *item, const ph_status *status)
{
    uint64_t *random = &item->job->acker->pubsub->random;
    item->retry_at = ph_now() + ph_status_backoff(status, ++item->failures, random);
}

/* The request holds only the ids that the service wants to see again. */
static void on_deferred(request *item, const ph_status *status)
{
    ph_ms now = ph_now();
    if (!item->deferred_since)
        item->deferred_since = now;
    bool expired = now - item->deferred_since > lease_length(item->job->acker);
    if (item->ids.count == 0 || expired || now >= item->job->give_up_at) {
        refuse(item, status);
        return;
    }
    charge(item);
    retry_later(item, &(ph_status){.code = PH_GRPC_UNAVAILABLE});
}

static void on_failed(request *item, const ph_status *status)
{
    job *owner = item->job;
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
        abandon(owner);
    else if (status->code == PH_GRPC_NOT_FOUND && item->failures >= NOT_FOUND_FAILURES)
        refuse(item, status);
    else if (owner->acker->properties.exactly_once && item->failures > 1 &&
             item->ids.count >= MIN_HALVED_IDS)
        split(item); /* its verdicts may be too long for a trailer, and end every connection */
}

/* The service does not say which id is bad, so the request is halved until that one is alone. */
static void on_invalid(request *item, const ph_status *status)
{
    job *owner = item->job;
    if (item->ids.count > 1 && owner->lone_refusals < MAX_LONE_REFUSALS) {
        split(item);
    } else {
        owner->lone_refusals++;
        refuse(item, status);
    }
}

/* Acks that were deferred for being out of order may have waited for just this request. */
static void hasten_next(const request *item)
{
    if (item->next && item->next->deferred_since)
        item->next->retry_at = 0;
}

static void on_answer(void *context, const ph_status *status, ph_str response)
{
    (void)response;
    request *item = context;
    ph_acker *acker = item->job->acker;
    item->call = NULL;
    size_t sent = item->ids.count;
    size_t refused;
    if (status->code == PH_GRPC_OK) {
        acker->outage.since = 0;
        item->job->lone_refusals = 0;
        hasten_next(item);
        remove_request(item->job, item);
    } else if (ph_id_list_sift(&item->ids, status, &refused)) {
        acker->outage.since = 0;
        acker->properties.exactly_once = true;
        if (item->ids.count < sent)
            hasten_next(item);
        note_refusal(item->job, refused, status);
        on_deferred(item, status);
    } else if (status->code == PH_GRPC_INVALID_ARGUMENT) {
        on_invalid(item, status);
    } else {
        on_failed(item, status);
    }
    ph_timer_set(acker->timer, 0);
    acker->refunded(acker->context);
}

/* ---- Sending ---- */

static void send_request(request *item)
{
    ph_acker *acker = item->job->acker;
    while (!ph_id_list_fits(&item->ids, 0, 0, acker->properties.exactly_once))
        split(item);
    /* Short enough to try again before the lease ends, and longer for a service that is slow. */
    ph_ms timeout = PH_MIN(PH_MAX(lease_length(acker) / 6, 2 * PH_SECOND), 10 * PH_SECOND);
    ph_call_spec spec = {
        .method = is_acks(item->job) ? "Subscriber/Acknowledge" : "Subscriber/ModifyAckDeadline",
        .resource = &acker->pubsub->subscription,
        .request = ph_buf_str(&item->ids.encoded),
        .timeout = PH_MIN(timeout * (item->failures + 1), MAX_TIMEOUT),
        .context = item,
        .ended = on_answer,
    };
    item->call = ph_pubsub_call(acker->pubsub, PH_CHANNEL_ACK, &spec);
}

/* Sends what is due, and returns when more will be. A request that failed keeps its place while it
 * waits, which slows the whole job down in an outage. One that was only deferred does not, since
 * the ack that it waits for may be behind it. */
static ph_ms advance(job *owner, bool in_order)
{
    ph_ms now = ph_now();
    ph_ms due = PH_NEVER;
    unsigned places = in_order ? 1 : MAX_CALLS;
    for (request *item = owner->first; item && places > 0; item = item->next) {
        if (!item->call && item->retry_at <= now)
            send_request(item);
        if (!item->call)
            due = PH_MIN(due, item->retry_at);
        if (item->call || !item->deferred_since)
            places--;
    }
    return due;
}

static void on_extended(void *context, const ph_lease_result *results, size_t count)
{
    (void)results, (void)count;
    ph_acker *acker = context;
    acker->extending = false;
}

static bool needs_extending(const request *item, ph_ms now)
{
    ph_ms due = item->extended_at ? item->extended_at + WAITING_LEASE * PH_SECOND / 2
                                  : item->queued_at + lease_length(item->job->acker) / 8;
    return !item->call && item->failures == 0 && now >= due;
}

/* Ordered acks go one request at a time, so a backlog of them can outlast its leases. Its messages
 * would come again, and their new acks would run out in the same queue, for ever. */
static void extend_waiting_acks(ph_acker *acker)
{
    const char *subscription = acker->pubsub->subscription.name;
    ph_ms now = ph_now();
    job *lease = NULL;
    unsigned places = MAX_CALLS;
    for (request *item = acker->acks.first; item && places > 0; item = item->next) {
        if (!needs_extending(item, now))
            continue;
        if (!lease)
            lease = add_lease_job(acker, on_extended, acker);
        ph_id_list ids = ph_id_list_for_leases(subscription, WAITING_LEASE);
        ph_id_list_add_all(&ids, &item->ids);
        insert_request(lease, lease->last, ids);
        item->extended_at = now;
        places--;
    }
    acker->extending = lease != NULL;
}

static void report(const job *ended)
{
    ph_lease_result *results = ph_alloc_zero(ended->count, sizeof *results);
    for (size_t i = 0; i < ended->count; i++)
        results[i] = ended->confirmed ? PH_LEASE_ACCEPTED : PH_LEASE_FAILED;
    ended->done(ended->context, results, ended->count);
    free(results);
}

static void on_timer(void *context)
{
    ph_acker *acker = context;
    while (acker->leases && !acker->leases->first) {
        job *ended = acker->leases;
        acker->leases = ended->next;
        if (ended->done)
            report(ended);
        free(ended);
    }
    ph_ms acks_due = advance(&acker->acks, acker->properties.ordered);
    if (!acker->extending)
        extend_waiting_acks(acker);
    ph_ms leases_due = acker->leases ? advance(acker->leases, false) : PH_NEVER;
    ph_timer_set(acker->timer, PH_MIN(acks_due, leases_due));
}

/* ---- Interface ---- */

ph_acker *ph_acker_new(ph_pubsub *pubsub, ph_budget *budget, void (*refunded)(void *context),
                       void *context)
{
    ph_acker *acker = PH_NEW(ph_acker);
    *acker = (ph_acker){
        .pubsub = pubsub,
        .budget = budget,
        .refunded = refunded,
        .context = context,
        .timer = ph_timer_new(pubsub->loop, on_timer, acker),
        .properties = {.exactly_once = true, .ordered = true},
        .acks = {.acker = acker, .give_up_at = PH_NEVER},
    };
    return acker;
}

void ph_acker_free(ph_acker *acker)
{
    abandon(&acker->acks);
    for (job *lease = acker->leases, *next; lease; lease = next) {
        next = lease->next;
        abandon(lease);
        free(lease);
    }
    ph_timer_free(acker->timer);
    free(acker);
}

void ph_acker_set_properties(ph_acker *acker, ph_properties properties)
{
    acker->properties = properties;
}

void ph_acker_ack(ph_acker *acker, ph_str ack_id)
{
    job *acks = &acker->acks;
    if (!can_take(acks->last, ack_id)) {
        insert_request(acks, acks->last, ph_id_list_for_acks(acker->pubsub->subscription.name));
        ph_timer_set(acker->timer, 0);
    }
    add_id(acks->last, ack_id);
}

void ph_acker_lease(ph_acker *acker, const ph_str *ack_ids, size_t count, unsigned seconds,
                    ph_leased_fn *done, void *context)
{
    job *lease = add_lease_job(acker, done, context);
    lease->count = count;
    const char *subscription = acker->pubsub->subscription.name;
    for (size_t i = 0; i < count; i++) {
        if (!can_take(lease->last, ack_ids[i]))
            insert_request(lease, lease->last, ph_id_list_for_leases(subscription, seconds));
        add_id(lease->last, ack_ids[i]);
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
