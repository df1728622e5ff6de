#include "id_queue.h"

#include <stdlib.h>

#define MAX_TIMEOUT (60 * PH_SECOND)
#define NOT_FOUND_FAILURES 4 /* then the subscription is gone, and its ack ids with it */
/* After so many in a row, all ids are bad, as in a re-created subscription. */
#define MAX_SINGLE_REFUSALS 8
#define MIN_HALVED_IDS 32

struct id_request {
    struct id_request *next;
    struct id_queue *queue;
    struct id_list ids;
    size_t charged;         /* to the budget */
    struct grpc_call *call; /* while it is under way */
    unsigned failures;
    ph_ms retry_at;
    ph_ms queued_at;
    ph_ms found_at;       /* when it was last found waiting; or 0 */
    ph_ms deferred_since; /* when the service first asked for these very ids again; or 0 */
};

struct id_queue {
    struct id_sender *sender;
    struct id_queue_settings settings;
    struct id_list blank;
    struct id_request *first;
    struct id_request *last;
    unsigned single_refusals; /* requests of one id that were refused since the last success */
};

/* ---- Requests ---- */

static void charge(struct id_request *request)
{
    ph_budget *budget = request->queue->sender->budget;
    size_t size = request->ids.encoded.size + request->ids.tags.size;
    ph_budget_refund(budget, request->charged);
    ph_budget_charge(budget, size);
    request->charged = size;
}

/* Adds a request that takes over `ids`. `after` is NULL in an empty queue. */
static struct id_request *insert_request(struct id_queue *queue, struct id_request *after,
                                         struct id_list ids)
{
    struct id_request *request = PH_NEW(struct id_request);
    struct id_request **link = after ? &after->next : &queue->first;
    *request =
        (struct id_request){.next = *link, .queue = queue, .ids = ids, .queued_at = ph_now()};
    *link = request;
    if (!request->next)
        queue->last = request;
    charge(request);
    return request;
}

static void remove_request(struct id_queue *queue, struct id_request *request)
{
    struct id_request *before = NULL;
    for (struct id_request *other = queue->first; other != request; other = other->next)
        before = other;
    *(before ? &before->next : &queue->first) = request->next;
    if (queue->last == request)
        queue->last = before;
    ph_budget_refund(queue->sender->budget, request->charged);
    grpc_call_cancel(request->call);
    id_list_done(&request->ids);
    free(request);
}

static void split(struct id_request *request)
{
    struct id_request *later =
        insert_request(request->queue, request, id_list_split(&request->ids));
    later->queued_at = request->queued_at;
    later->found_at = request->found_at;
    charge(request);
}

static bool is_untried(const struct id_request *request)
{
    return !request->call && request->failures == 0;
}

/* ---- Answers ---- */

static void report(const struct id_queue *queue, const struct id_list *ids, ph_lease_result result,
                   const struct grpc_status *status)
{
    queue->settings.answered(queue->settings.context, ids, result, status);
}

static void end_request(struct id_request *request, ph_lease_result result,
                        const struct grpc_status *status)
{
    report(request->queue, &request->ids, result, status);
    remove_request(request->queue, request);
}

/* Removes all requests but those under way. */
static void drop_unsent(struct id_queue *queue)
{
    for (struct id_request *request = queue->first, *next; request; request = next) {
        next = request->next;
        if (!request->call)
            remove_request(queue, request);
    }
}

static void retry_later(struct id_request *request, const struct grpc_status *status)
{
    uint64_t *random = &request->queue->sender->pubsub->random;
    request->retry_at = ph_now() + grpc_status_backoff(status, ++request->failures, random);
}

/* Ends the next request's back-off if it was deferred, since it may have been waiting for this. */
static void wake_next(const struct id_request *request)
{
    if (request->next && request->next->deferred_since)
        request->next->retry_at = 0;
}

static void on_accepted(struct id_request *request, const struct grpc_status *status)
{
    request->queue->single_refusals = 0;
    wake_next(request);
    end_request(request, PH_LEASE_ACCEPTED, status);
}

/* Retries the ids that the service has asked for again, for as long as that can be of use. */
static void defer(struct id_request *request, const struct grpc_status *status)
{
    const struct id_queue *queue = request->queue;
    ph_ms now = ph_now();
    if (!request->deferred_since)
        request->deferred_since = now;
    bool expired = now - request->deferred_since > pubsub_lease_length(queue->sender->pubsub);
    if (request->ids.count == 0 || expired || now >= queue->settings.give_up_at) {
        end_request(request, PH_LEASE_FAILED, status);
        return;
    }
    charge(request);
    retry_later(request, &(struct grpc_status){.code = GRPC_UNAVAILABLE});
}

/* Takes an exactly-once subscription's result for each id. False if the status has none. */
static bool take_results(struct id_request *request, const struct grpc_status *status)
{
    struct id_queue *queue = request->queue;
    struct id_list accepted;
    struct id_list refused;
    if (!id_list_apply_results(&request->ids, status, &accepted, &refused))
        return false;
    queue->sender->exactly_once = true;
    report(queue, &accepted, PH_LEASE_ACCEPTED, status);
    report(queue, &refused, PH_LEASE_REFUSED, status);
    if (accepted.count || refused.count)
        wake_next(request);
    id_list_done(&accepted);
    id_list_done(&refused);
    defer(request, status);
    return true;
}

/* Halves a request that has a bad id until that id is alone, since the service has not named it. */
static void on_invalid(struct id_request *request, const struct grpc_status *status)
{
    struct id_queue *queue = request->queue;
    if (request->ids.count == 1) {
        queue->single_refusals++;
        end_request(request, PH_LEASE_REFUSED, status);
    } else if (queue->single_refusals < MAX_SINGLE_REFUSALS) {
        split(request);
    } else {
        end_request(request, PH_LEASE_FAILED, status);
    }
}

/* Takes a failure of the whole call, which says nothing about its ids. */
static void on_failed(struct id_request *request, const struct grpc_status *status)
{
    struct id_queue *queue = request->queue;
    struct id_sender *sender = queue->sender;
    ph_error cause = grpc_status_explain(status, &sender->pubsub->subscription);
    grpc_outage_note(&sender->outage, &cause);
    retry_later(request, status);
    bool too_late = request->retry_at >= queue->settings.give_up_at;
    if (too_late || grpc_status_needs_warning(status, request->failures))
        ph_warn_counted(queue->settings.failure_message, PH_TEXT("cause", cause.text));
    else
        ph_debug(queue->settings.failure_message, PH_TEXT("cause", cause.text));

    if (too_late)
        drop_unsent(queue);
    else if (status->code == GRPC_NOT_FOUND && request->failures >= NOT_FOUND_FAILURES)
        end_request(request, PH_LEASE_REFUSED, status);
    else if (sender->exactly_once && request->failures > 1 && request->ids.count >= MIN_HALVED_IDS)
        split(request); /* its results may be too long for a trailer, and end every connection */
}

/* Takes an answer that is about the request's ids. False if it is a failure of the call. */
static bool take_answer(struct id_request *request, const struct grpc_status *status)
{
    if (status->code == GRPC_OK) {
        on_accepted(request, status);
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
    struct id_request *request = context;
    struct id_sender *sender = request->queue->sender;
    request->call = NULL;
    if (take_answer(request, status))
        grpc_outage_end(&sender->outage);
    else
        on_failed(request, status);
    sender->call_ended(sender->context);
}

/* ---- Sending ---- */

static void send_request(struct id_request *request)
{
    const struct id_queue *queue = request->queue;
    ph_pubsub *pubsub = queue->sender->pubsub;
    while (!id_list_fits(&request->ids, 0, 0, queue->sender->exactly_once))
        split(request);
    /* Short enough to try again before the lease ends, and longer for a service that is slow. */
    ph_ms timeout = PH_MIN(PH_MAX(pubsub_lease_length(pubsub) / 6, 2 * PH_SECOND), 10 * PH_SECOND);
    struct grpc_call_spec spec = {
        .method = queue->settings.method,
        .resource = &pubsub->subscription,
        .request = ph_buf_str(&request->ids.encoded),
        .timeout = PH_MIN(timeout * (request->failures + 1), MAX_TIMEOUT),
        .context = request,
        .ended = on_call_ended,
    };
    request->call = pubsub_call(pubsub, CHANNEL_ACK, &spec);
}

/* A request that failed keeps its slot while it waits, which slows the whole queue down in an
 * outage. One that was only deferred does not, since the ack that it waits for may be behind it. */
ph_ms id_queue_send(struct id_queue *queue, unsigned *slots)
{
    ph_ms now = ph_now();
    ph_ms due = PH_NEVER;
    for (struct id_request *request = queue->first; request && *slots > 0;
         request = request->next) {
        if (!request->call && request->retry_at <= now)
            send_request(request);
        if (!request->call)
            due = PH_MIN(due, request->retry_at);
        if (request->call || !request->deferred_since)
            --*slots;
    }
    return due;
}

/* ---- The queue ---- */

struct id_queue *id_queue_new(struct id_sender *sender, struct id_list blank,
                              struct id_queue_settings settings)
{
    struct id_queue *queue = PH_NEW(struct id_queue);
    *queue = (struct id_queue){.sender = sender, .settings = settings, .blank = blank};
    return queue;
}

void id_queue_free(struct id_queue *queue)
{
    if (!queue)
        return;
    while (queue->first)
        remove_request(queue, queue->first);
    id_list_done(&queue->blank);
    free(queue);
}

bool id_queue_is_empty(const struct id_queue *queue)
{
    return !queue->first;
}

bool id_queue_add(struct id_queue *queue, ph_str id, uint32_t tag)
{
    struct id_request *last = queue->last;
    bool joins = last && is_untried(last) && !last->found_at &&
                 id_list_fits(&last->ids, 1, id.size, queue->sender->exactly_once);
    if (!joins)
        last = insert_request(queue, last, id_list_empty_like(&queue->blank));
    id_list_add(&last->ids, id, tag);
    charge(last);
    return !joins;
}

void id_queue_add_all(struct id_queue *queue, const struct id_list *ids)
{
    struct id_list copy = id_list_empty_like(&queue->blank);
    id_list_add_all(&copy, ids);
    insert_request(queue, queue->last, copy);
}

size_t id_queue_find_waiting(struct id_queue *queue, ph_ms first, ph_ms again,
                             const struct id_list **found, size_t most)
{
    ph_ms now = ph_now();
    size_t count = 0;
    for (struct id_request *request = queue->first; request && count < most;
         request = request->next) {
        ph_ms due = request->found_at ? request->found_at + again : request->queued_at + first;
        if (is_untried(request) && now >= due) {
            request->found_at = now;
            found[count++] = &request->ids;
        }
    }
    return count;
}
