/* A Pub/Sub whose calls the test answers. It replaces pubsub_call() at link time. */
#pragma once

#include "pubsub/service.h"

#include <check.h>

#define SUBSCRIPTION "projects/p/subscriptions/s"

struct grpc_call {
    struct grpc_call *next;
    struct grpc_call_spec spec;
};

extern ph_pubsub fake_pubsub;
extern struct grpc_call *open_calls; /* the oldest first */

void fake_service_set_up(void);
void fake_service_tear_down(void);

/* Runs what is due on the loop, without waiting. */
void run_due(void);
size_t open_call_count(void);
void end_call(struct grpc_call *call, const struct grpc_status *status, ph_str response);

TCase *acker_tests(void);
TCase *schema_tests(void);
