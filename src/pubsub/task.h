/* A job of a client: unary calls, one after another, and the waits between them. A client's own
 * struct for a job has the task as its first member. */
#pragma once

#include "service.h"

struct task;

/* The jobs of one client. Set the first two members. */
struct task_list {
    ph_pubsub *pubsub;
    enum pubsub_channel channel;
    struct task *first;
};

/* It may make the next call, or free the task. */
typedef void task_answer_fn(struct task *task, const struct grpc_status *status, ph_str response);

struct task {
    struct task_list *list;
    struct task *next;
    ph_buf request;                /* the client writes it before task_call() */
    struct grpc_resource resource; /* of the latest call; the task owns its name */
    struct grpc_call *call;
    task_answer_fn *answered;
    ph_timer *timer;
};

/* `size` is that of the client's struct, whose other members are cleared. */
PH_ALLOCATES void *task_new(struct task_list *list, size_t size);
/* These cancel what is under way. */
void task_free(struct task *task);
void task_list_done(struct task_list *list);

void task_call(struct task *task, const char *method, struct grpc_resource resource, ph_ms timeout,
               task_answer_fn *answered);
/* A call whose request is only the resource's name. */
void task_get(struct task *task, const char *method, struct grpc_resource resource,
              task_answer_fn *answered);
/* Calls `fn` with the task, from the loop. */
void task_wait(struct task *task, ph_ms until, ph_timer_fn *fn);
