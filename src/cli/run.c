/* pubhouse run: a service for the subscription, and what the process adds to it: signals, the
 * monitor and the heap. */
#include "commands.h"
#include "print.h"
#include "process.h"
#include "pubhouse/service.h"
#include "pubhouse/service/sources/subscription.h"

#include <malloc.h>

#define TRIM_PERIOD (10 * PH_SECOND)

struct run {
    struct process process;
    ph_service *service;
    ph_monitor *monitor;
    ph_ms next_trim;
};

static void read_stats(void *context, ph_stats *stats)
{
    const struct run *run = context;
    ph_service_stats(run->service, stats);
}

static bool open_monitor(struct run *run, const ph_config *config)
{
    ph_error error;
    run->monitor = process_open_monitor(&run->process, config, read_stats, run, &error);
    if (!run->monitor)
        ph_report_finding(log_reporter(), PH_LOG_ERROR, "metrics", error.text, NULL);
    return run->monitor != NULL;
}

static void announce(const struct run *run, ph_service_phase before, ph_service_phase now)
{
    if (now == PH_SERVICE_RUNNING) {
        ph_monitor_started(run->monitor);
    } else if (now == PH_SERVICE_STOPPING) {
        ph_monitor_stopping(run->monitor);
    } else if (before == PH_SERVICE_STOPPING) {
        ph_log_flush_counts(PH_NEVER);
        ph_monitor_log_metrics(run->monitor);
    }
}

static void heed_signals(struct run *run)
{
    if (run->process.reload_asked) {
        ph_monitor_reloading(run->monitor);
        ph_service_reload(run->service);
        ph_monitor_reloaded(run->monitor);
    }
    if (run->process.metrics_asked)
        ph_monitor_log_metrics(run->monitor);
    run->process.reload_asked = false;
    run->process.metrics_asked = false;
}

static void trim_heap_if_calm(struct run *run)
{
    ph_ms now = ph_now();
    if (ph_service_bytes_held(run->service) > 2 * PH_MIB) {
        run->next_trim = now + TRIM_PERIOD;
    } else if (now >= run->next_trim) {
        malloc_trim(0);
        run->next_trim = PH_NEVER;
    }
}

static ph_ms step(void *context)
{
    struct run *run = context;
    ph_service_phase before = ph_service_state(run->service);
    if (before != PH_SERVICE_STARTING)
        heed_signals(run);
    ph_ms wake_at = ph_service_step(run->service);
    if (ph_service_state(run->service) != before)
        announce(run, before, ph_service_state(run->service));
    trim_heap_if_calm(run);
    return ph_service_has_ended(run->service) ? PH_ENDED : PH_MIN(wake_at, run->next_trim);
}

static void stop(void *context)
{
    const struct run *run = context;
    ph_service_stop(run->service);
}

int run_command(const struct call *call)
{
    const ph_config *config = call->config;
    ph_heap_tune(config->max_buffered_bytes);
    struct run run = {.next_trim = PH_NEVER};
    process_init(&run.process);
    ph_http *http = ph_http_new(run.process.loop);
    run.service = ph_service_new(run.process.loop, http, config, ph_subscription_source_new(),
                                 log_reporter());
    process_catch_signals(&run.process, CLI_SUCCESS);
    ph_log_never_block();
    if (!ph_service_has_ended(run.service) && open_monitor(&run, config))
        process_await(&run.process, (ph_task){.context = &run, .step = step, .stop = stop});
    ph_monitor_free(run.monitor);
    ph_service_free(run.service);
    ph_http_free(http);
    process_done(&run.process);
    return run.process.stop_asked ? CLI_SUCCESS : CLI_FAILURE;
}
