#include "task.h"

#include "fields.h"
#include "pubhouse/base/protobuf.h"

#include <stdlib.h>

void *task_new(struct task_list *list, size_t size)
{
    struct task *task = ph_alloc_zero(1, size);
    *task = (struct task){.list = list, .next = list->first};
    list->first = task;
    return task;
}

void task_free(struct task *task)
{
    struct task **link = &task->list->first;
    while (*link != task)
        link = &(*link)->next;
    *link = task->next;
    grpc_call_cancel(task->call);
    ph_timer_free(task->timer);
    ph_buf_done(&task->request);
    free((char *)task->resource.name);
    free(task);
}

void task_list_done(struct task_list *list)
{
    for (struct task *task = list->first, *next; task; task = next) {
        next = task->next;
        task_free(task);
    }
}

static void on_ended(void *context, const struct grpc_status *status, ph_str response)
{
    struct task *task = context;
    task->call = NULL;
    task->answered(task, status, response);
}

void task_call(struct task *task, const char *method, struct grpc_resource resource, ph_ms timeout,
               task_answer_fn *answered)
{
    resource.name = ph_strdup(resource.name);
    free((char *)task->resource.name);
    task->resource = resource;
    task->answered = answered;
    struct grpc_call_spec spec = {
        .method = method,
        .resource = &task->resource,
        .request = ph_buf_str(&task->request),
        .timeout = timeout,
        .context = task,
        .ended = on_ended,
    };
    task->call = pubsub_call(task->list->pubsub, task->list->channel, &spec);
}

void task_get(struct task *task, const char *method, struct grpc_resource resource,
              task_answer_fn *answered)
{
    task->request.size = 0;
    ph_proto_add_bytes(&task->request, REQUEST_RESOURCE, ph_str_of(resource.name));
    task_call(task, method, resource, CHECK_TIMEOUT, answered);
}

void task_wait(struct task *task, ph_ms until, ph_timer_fn *fn)
{
    ph_timer_free(task->timer);
    task->timer = ph_timer_new(task->list->pubsub->loop, fn, task);
    ph_timer_set(task->timer, until);
}
