/* Publishes dead letters, and checks their topic at start-up. */
#include "dead_letters.h"
#include "service.h"

#include <stdlib.h>

#define PUBLISH_TIMEOUT (20 * PH_SECOND)
#define SLOWEST_UPLOAD 250 /* bytes a millisecond */
#define CHECK_TRIES 3      /* with a refused token, which is replaced meanwhile */

/* A Publish call, or a check of the topic. */
typedef struct task {
    struct task *next;
    ph_publisher *publisher;
    ph_buf request;
    ph_call *call;
    ph_timer *timer;
    unsigned tries;
    ph_published_fn *published;
    ph_outcome_fn *done;
    ph_checked_fn *checked;
    void *context;
} task;

struct ph_publisher {
    ph_pubsub *pubsub;
    task *tasks;
};

static task *new_task(ph_publisher *publisher, ph_timer_fn *on_timer, void *context)
{
    task *item = PH_NEW(task);
    *item = (task){
        .next = publisher->tasks,
        .publisher = publisher,
        .timer = ph_timer_new(publisher->pubsub->loop, on_timer, item),
        .context = context,
    };
    return publisher->tasks = item;
}

static void free_task(task *item)
{
    task **link = &item->publisher->tasks;
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    ph_call_cancel(item->call);
    ph_timer_free(item->timer);
    ph_buf_done(&item->request);
    free(item);
}

static void start_call(task *item, const char *method, ph_ms timeout, ph_call_ended_fn *ended)
{
    ph_pubsub *pubsub = item->publisher->pubsub;
    ph_call_spec spec = {
        .method = method,
        .resource = &pubsub->topic,
        .request = ph_buf_str(&item->request),
        .timeout = timeout,
        .context = item,
        .ended = ended,
    };
    item->call = ph_pubsub_call(pubsub, PH_CHANNEL_PUBLISH, &spec);
}

ph_publisher *ph_publisher_new(ph_pubsub *pubsub)
{
    ph_publisher *publisher = PH_NEW(ph_publisher);
    publisher->pubsub = pubsub;
    return publisher;
}

void ph_publisher_free(ph_publisher *publisher)
{
    if (!publisher)
        return;
    for (task *item = publisher->tasks, *next; item; item = next) {
        next = item->next;
        free_task(item);
    }
    free(publisher);
}

/* ---- Checking the topic ---- */

/* `failure` is NULL if the topic seems usable. */
static void end_check(task *item, const ph_status *failure)
{
    ph_checked_fn *checked = item->checked;
    void *context = item->context;
    ph_error error;
    if (failure)
        error = ph_status_explain(failure, &item->publisher->pubsub->topic);
    free_task(item);
    checked(context, failure ? &error : NULL);
}

/* Takes the answer to a Publish without messages. A usable topic objects only to the empty list. */
static void on_published_nothing(void *context, const ph_status *status, ph_str response)
{
    (void)response;
    task *item = context;
    item->call = NULL;
    ph_grpc_code code = status->code;
    if (code == PH_GRPC_UNAUTHENTICATED && ++item->tries < CHECK_TRIES)
        ph_timer_set(item->timer, ph_now() + PH_SECOND);
    else if (status->unreachable || code == PH_GRPC_NOT_FOUND ||
             code == PH_GRPC_PERMISSION_DENIED || code == PH_GRPC_UNAUTHENTICATED ||
             code == PH_GRPC_FAILED_PRECONDITION)
        end_check(item, status);
    else
        end_check(item, NULL);
}

static void on_described(void *context, const ph_status *status, ph_str response)
{
    (void)response;
    task *item = context;
    item->call = NULL;
    if (status->unreachable || status->code == PH_GRPC_NOT_FOUND ||
        status->code == PH_GRPC_INVALID_ARGUMENT)
        end_check(item, status);
    else /* the publisher role may not read a topic, and a role that may need not publish */
        start_call(item, "Publisher/Publish", PH_CHECK_TIMEOUT, on_published_nothing);
}

static void describe_topic(void *item)
{
    start_call(item, "Publisher/GetTopic", PH_CHECK_TIMEOUT, on_described);
}

void ph_publisher_check(ph_publisher *publisher, ph_checked_fn *done, void *context)
{
    task *item = new_task(publisher, describe_topic, context);
    item->checked = done;
    /* A PublishRequest with no message is a GetTopicRequest as well. */
    if (ph_encode_dead_letters(&item->request, publisher->pubsub->topic.name, NULL, 0))
        describe_topic(item);
}

/* ---- Publishing ---- */

static void end_publication(task *item, ph_publish_result result, const ph_error *error)
{
    ph_published_fn *published = item->published;
    ph_outcome_fn *done = item->done;
    void *context = item->context;
    free_task(item);
    ph_outcome outcome = {.kind = PH_DONE};
    if (result != PH_PUBLISHED) {
        outcome.kind = result == PH_PUBLISH_REFUSED ? PH_ROWS_REJECTED : PH_TRY_LATER;
        outcome.error = *error;
    }
    if (done)
        done(context, &outcome);
    else
        published(context, result, error);
}

static void on_published(void *context, const ph_status *status, ph_str response)
{
    (void)response;
    task *item = context;
    item->call = NULL;
    /* gRPC itself reports a request over its size limit with the code of a spent quota. */
    bool too_large = status->code == PH_GRPC_RESOURCE_EXHAUSTED &&
                     (strstr(status->cause.text, "larger than max") ||
                      strstr(status->cause.text, "exceeds maximum size"));
    if (status->code == PH_GRPC_OK) {
        end_publication(item, PH_PUBLISHED, NULL);
        return;
    }
    bool is_refused = status->code == PH_GRPC_INVALID_ARGUMENT || too_large;
    ph_error error =
        is_refused ? status->cause : ph_status_explain(status, &item->publisher->pubsub->topic);
    ph_status_summarize(status, &error);
    end_publication(item, is_refused ? PH_PUBLISH_REFUSED : PH_PUBLISH_FAILED, &error);
}

static void refuse_oversized(void *item)
{
    static const ph_error error = {.text = "it is larger than the 10 MB that Pub/Sub takes"};
    end_publication(item, PH_PUBLISH_REFUSED, &error);
}

void ph_publisher_publish(ph_publisher *publisher, const ph_dead_letter *letters, size_t count,
                          ph_published_fn *done, void *context)
{
    task *item = new_task(publisher, refuse_oversized, context);
    item->published = done;
    if (ph_encode_dead_letters(&item->request, publisher->pubsub->topic.name, letters, count))
        start_call(item, "Publisher/Publish",
                   PUBLISH_TIMEOUT + (ph_ms)(item->request.size / SLOWEST_UPLOAD), on_published);
    else
        ph_timer_set(item->timer, 0);
}

static void publish(void *context, const ph_dead_letter *letters, size_t count, ph_outcome_fn *done,
                    void *caller)
{
    ph_publisher *publisher = context;
    ph_publisher_publish(publisher, letters, count, NULL, caller);
    publisher->tasks->done = done;
}

ph_topic_port ph_publisher_port(ph_publisher *publisher)
{
    return (ph_topic_port){.context = publisher, .publish = publish};
}
