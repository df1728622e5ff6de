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

/* A Publish call, or a check of the topic. */
struct job {
    struct task task;
    unsigned tries; /* of a check */
    ph_outcome_fn *done;
    void *caller;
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

static struct task *start_job(ph_publisher *publisher, ph_outcome_fn *done, void *caller)
{
    struct job *job = task_new(&publisher->tasks, sizeof *job);
    job->done = done;
    job->caller = caller;
    return &job->task;
}

static void end_job(struct task *task, const ph_outcome *outcome)
{
    struct job job = *(struct job *)task;
    task_free(task);
    job.done(job.caller, outcome);
}

/* ---- Checking the topic ---- */

static void describe_topic(void *context);

static void end_check(struct task *task, const struct grpc_status *status, bool seems_usable)
{
    ph_outcome outcome = {.kind = seems_usable ? PH_DONE : PH_TRY_LATER};
    if (!seems_usable)
        outcome.error = grpc_status_explain(status, &task->resource);
    end_job(task, &outcome);
}

/* Takes the answer to a Publish without messages. A usable topic objects only to the empty list. */
static void on_published_nothing(struct task *task, const struct grpc_status *status,
                                 ph_str response)
{
    (void)response;
    struct job *check = (struct job *)task;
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

void ph_publisher_check(ph_publisher *publisher, ph_outcome_fn *done, void *context)
{
    describe_topic(start_job(publisher, done, context));
}

/* ---- Publishing ---- */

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
        end_job(task, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    bool is_refused = status->code == GRPC_INVALID_ARGUMENT || is_too_large(status);
    ph_outcome outcome = {
        .kind = is_refused ? PH_ROWS_REJECTED : PH_TRY_LATER,
        .error = is_refused ? status->cause : grpc_status_explain(status, &task->resource),
    };
    grpc_status_summarize(status, &outcome.error);
    end_job(task, &outcome);
}

static void refuse_oversized(void *task)
{
    ph_outcome outcome = {.kind = PH_ROWS_REJECTED};
    ph_fail(&outcome.error, "it is larger than the 10 MB that Pub/Sub takes");
    end_job(task, &outcome);
}

static void publish(void *context, const ph_dead_letter *dead_letters, size_t count,
                    ph_outcome_fn *done, void *caller)
{
    ph_publisher *publisher = context;
    struct task *task = start_job(publisher, done, caller);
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
