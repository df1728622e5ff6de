#include "pubhouse/pubsub/publisher.h"

#include "publish_request.h"
#include "task.h"

#include <stdlib.h>

#define PUBLISH_TIMEOUT (20 * PH_SECOND)
#define SLOWEST_UPLOAD 250 /* bytes a millisecond */
#define CHECK_TRIES 3      /* with a refused token, which is replaced meanwhile */

struct ph_publisher {
    struct task_list tasks;
};

ph_publisher *ph_publisher_new(ph_pubsub *pubsub)
{
    ph_publisher *publisher = PH_NEW(ph_publisher);
    publisher->tasks = (struct task_list){.pubsub = pubsub, .channel = CHANNEL_PUBLISH};
    return publisher;
}

void ph_publisher_free(ph_publisher *publisher)
{
    if (!publisher)
        return;
    task_list_done(&publisher->tasks);
    free(publisher);
}

/* ---- Checking the topic ---- */

struct topic_check {
    struct task task;
    unsigned tries;
    ph_checked_fn *done;
    void *context;
};

static void describe_topic(void *context);

static void end_check(struct task *task, const struct grpc_status *status, bool seems_usable)
{
    struct topic_check check = *(struct topic_check *)task;
    ph_error error = grpc_status_explain(status, &task->resource);
    task_free(task);
    check.done(check.context, seems_usable ? NULL : &error);
}

/* Takes the answer to a Publish without messages. A usable topic objects only to the empty list. */
static void on_published_nothing(struct task *task, const struct grpc_status *status,
                                 ph_str response)
{
    (void)response;
    struct topic_check *check = (struct topic_check *)task;
    enum grpc_code code = status->code;
    if (code == GRPC_UNAUTHENTICATED && ++check->tries < CHECK_TRIES) {
        task_wait(task, ph_now() + PH_SECOND, describe_topic);
        return;
    }
    bool is_refused = code == GRPC_NOT_FOUND || code == GRPC_PERMISSION_DENIED ||
                      code == GRPC_UNAUTHENTICATED || code == GRPC_FAILED_PRECONDITION;
    end_check(task, status, !status->unreachable && !is_refused);
}

static void on_described(struct task *task, const struct grpc_status *status, ph_str response)
{
    (void)response;
    if (status->unreachable || status->code == GRPC_NOT_FOUND ||
        status->code == GRPC_INVALID_ARGUMENT)
        end_check(task, status, false);
    else /* the publisher role may not read a topic, and a role that may need not publish */
        task_get(task, "Publisher/Publish", task->resource, on_published_nothing);
}

static void describe_topic(void *context)
{
    struct task *task = context;
    task_get(task, "Publisher/GetTopic", task->list->pubsub->topic, on_described);
}

void ph_publisher_check(ph_publisher *publisher, ph_checked_fn *done, void *context)
{
    struct topic_check *check = task_new(&publisher->tasks, sizeof *check);
    check->done = done;
    check->context = context;
    describe_topic(check);
}

/* ---- Publishing ---- */

struct publication {
    struct task task;
    ph_outcome_fn *done;
    void *caller;
};

static void end_publication(struct task *task, const ph_outcome *outcome)
{
    struct publication publication = *(struct publication *)task;
    task_free(task);
    publication.done(publication.caller, outcome);
}

/* gRPC itself reports a request over its size limit with the code of a spent quota. */
static bool is_too_large(const struct grpc_status *status)
{
    return status->code == GRPC_RESOURCE_EXHAUSTED &&
           (strstr(status->cause.text, "larger than max") ||
            strstr(status->cause.text, "exceeds maximum size"));
}

static void on_published(struct task *task, const struct grpc_status *status, ph_str response)
{
    (void)response;
    if (status->code == GRPC_OK) {
        end_publication(task, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    bool is_refused = status->code == GRPC_INVALID_ARGUMENT || is_too_large(status);
    ph_outcome outcome = {
        .kind = is_refused ? PH_ROWS_REJECTED : PH_TRY_LATER,
        .error = is_refused ? status->cause : grpc_status_explain(status, &task->resource),
    };
    grpc_status_summarize(status, &outcome.error);
    end_publication(task, &outcome);
}

static void refuse_oversized(void *task)
{
    ph_outcome outcome = {.kind = PH_ROWS_REJECTED};
    ph_fail(&outcome.error, "it is larger than the 10 MB that Pub/Sub takes");
    end_publication(task, &outcome);
}

static void publish(void *context, const ph_dead_letter *dead_letters, size_t count,
                    ph_outcome_fn *done, void *caller)
{
    ph_publisher *publisher = context;
    struct publication *publication = task_new(&publisher->tasks, sizeof *publication);
    publication->done = done;
    publication->caller = caller;
    struct task *task = &publication->task;
    struct grpc_resource topic = publisher->tasks.pubsub->topic;
    if (!publish_request_encode(&task->request, topic.name, dead_letters, count)) {
        task_wait(task, 0, refuse_oversized);
        return;
    }
    ph_ms timeout = PUBLISH_TIMEOUT + (ph_ms)(task->request.size / SLOWEST_UPLOAD);
    task_call(task, "Publisher/Publish", topic, timeout, on_published);
}

ph_topic_port ph_publisher_port(ph_publisher *publisher)
{
    return (ph_topic_port){.context = publisher, .publish = publish};
}
