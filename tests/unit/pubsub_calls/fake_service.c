#include "fake_service.h"

#include "runner.h"

#include <stdlib.h>

ph_pubsub fake_pubsub;
struct grpc_call *open_calls;

struct grpc_call *pubsub_call(ph_pubsub *pubsub, enum pubsub_channel channel,
                              const struct grpc_call_spec *spec)
{
    (void)pubsub, (void)channel;
    struct grpc_call **link = &open_calls;
    while (*link)
        link = &(*link)->next;
    *link = PH_NEW(struct grpc_call);
    (*link)->spec = *spec;
    return *link;
}

void grpc_call_cancel(struct grpc_call *call)
{
    if (!call)
        return;
    struct grpc_call **link = &open_calls;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    free(call);
}

static void ignore_line(ph_log_level level, ph_str line)
{
    (void)level, (void)line;
}

void fake_service_set_up(void)
{
    fake_pubsub = (ph_pubsub){
        .loop = ph_loop_new(),
        .settings = {.ack_deadline_seconds = 60},
        .subscription = {"subscription", "subscription", SUBSCRIPTION, "inputSubscription", "role"},
    };
    ph_log_divert(ignore_line);
}

void fake_service_tear_down(void)
{
    ck_assert_ptr_null(open_calls);
    ph_loop_free(fake_pubsub.loop);
    ph_log_flush_counts(PH_NEVER);
}

static void do_nothing(void *context)
{
    (void)context;
}

void run_due(void)
{
    ph_timer *timer = ph_timer_new(fake_pubsub.loop, do_nothing, NULL);
    ph_timer_set(timer, 0);
    ph_loop_turn(fake_pubsub.loop);
    ph_timer_free(timer);
}

size_t open_call_count(void)
{
    size_t count = 0;
    for (const struct grpc_call *call = open_calls; call; call = call->next)
        count++;
    return count;
}

void end_call(struct grpc_call *call, const struct grpc_status *status, ph_str response)
{
    ck_assert_ptr_nonnull(call);
    call->spec.ended(call->spec.context, status, response);
    grpc_call_cancel(call);
    run_due();
}

void test_suites(SRunner *runner)
{
    Suite *suite = suite_create("pubsub_calls");
    suite_add_tcase(suite, acker_tests());
    suite_add_tcase(suite, schema_tests());
    srunner_add_suite(runner, suite);
}
