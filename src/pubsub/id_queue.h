/* A queue of requests that list ack ids. It gathers ids into requests, sends the first few, and
 * retries and splits them until each id has a result or its time is over. */
#pragma once

#include "id_list.h"
#include "pubhouse/ports/delivery.h"
#include "service.h"

/* What the queues of one subscription share. Their owner sets all but the outage. */
struct id_sender {
    ph_pubsub *pubsub;
    ph_budget *budget; /* requests are charged to it */
    bool exactly_once; /* a queue sets it too, when an answer shows it */
    struct grpc_outage outage;
    void (*call_ended)(void *context); /* there may be more to send, and room in the budget */
    void *context;
};

struct id_queue_settings {
    const char *method;
    const char *failure_message; /* for the log */
    ph_ms give_up_at;            /* ids that are then dropped unsent get no result */
    /* These ids, which may be none, will not be sent again. */
    void (*answered)(void *context, const struct id_list *ids, ph_lease_result result,
                     const struct grpc_status *status);
    void *context;
};

struct id_queue;

/* Takes over `blank`, the request without ids. */
struct id_queue *id_queue_new(struct id_sender *sender, struct id_list blank,
                              struct id_queue_settings settings);
void id_queue_free(struct id_queue *queue);
bool id_queue_is_empty(const struct id_queue *queue);

/* Returns whether the id has begun a new request. */
bool id_queue_add(struct id_queue *queue, ph_str id, uint32_t tag);
/* Adds the ids as a request of their own. */
void id_queue_add_all(struct id_queue *queue, const struct id_list *ids);

/* Sends what is due while there are `slots`, and returns when more will be. */
ph_ms id_queue_send(struct id_queue *queue, unsigned *slots);

/* Finds up to `most` untried requests that have waited for `first` since they were queued, or for
 * `again` since this last found them. They take no more ids. Returns how many. */
size_t id_queue_find_waiting(struct id_queue *queue, ph_ms first, ph_ms again,
                             const struct id_list **found, size_t most);
