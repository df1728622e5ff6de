#include "process.h"

#include "print.h"
#include "pubhouse/base/heap.h"

#include <stdlib.h>

static void do_nothing(void *context)
{
    (void)context;
}

void process_init(struct process *process)
{
    *process = (struct process){.loop = ph_loop_new()};
    process->alarm = ph_timer_new(process->loop, do_nothing, NULL);
}

void process_done(struct process *process)
{
    ph_signals_done(&process->signals);
    ph_timer_free(process->alarm);
    ph_loop_free(process->loop);
    ph_log_flush_counts(PH_NEVER);
}

/* ---- Waiting ---- */

void process_await(struct process *process, ph_task task)
{
    bool is_stopping = false;
    for (;;) {
        if (process->signals.stop_asked && !is_stopping) {
            if (!task.stop)
                return;
            task.stop(task.context);
            is_stopping = true;
        }
        ph_ms wake_at = task.step(task.context);
        if (wake_at == PH_ENDED)
            return;
        ph_timer_set(process->alarm, wake_at);
        ph_loop_turn(process->loop);
    }
}

static void await_for_dry_run(void *process, ph_task task)
{
    process_await(process, task);
}

ph_dry_settings process_dry_settings(struct process *process, FILE *stream)
{
    return (ph_dry_settings){.await = await_for_dry_run,
                             .waiter = process,
                             .show_statement = print_statement,
                             .stream = stream};
}

bool process_pass(struct process *process, ph_preflight *preflight)
{
    process_await(process, ph_preflight_task(preflight));
    bool has_passed = ph_preflight_has_passed(preflight);
    ph_preflight_free(preflight);
    return has_passed;
}

bool process_sample(struct process *process, const ph_clients *clients, ph_sample *sample,
                    ph_error *error)
{
    ph_sampler *sampler = ph_sampler_new(clients, sample);
    process_await(process, ph_sampler_task(sampler));
    bool has_sampled = ph_sampler_has_sampled(sampler, error);
    ph_sampler_free(sampler);
    return has_sampled;
}

/* ---- A job ---- */

struct watched_job {
    ph_task service;
    const ph_job_report *report;
};

static ph_ms step_job(void *context)
{
    const struct watched_job *job = context;
    ph_ms wake_at = job->service.step(job->service.context);
    if (!job->report->is_watched || job->report->state != PH_JOB_UNDER_WAY)
        return wake_at;
    ph_ms bar_at = ph_progress_show(&job->report->progress);
    return PH_MIN(wake_at, bar_at);
}

static void stop_job(void *context)
{
    const struct watched_job *job = context;
    job->service.stop(job->service.context);
}

bool process_run_job(const ph_config *config, ph_message_source *source, ph_job_report *report,
                     const char *incomplete)
{
    struct process process;
    process_init(&process);
    ph_heap_tune(config->max_buffered_bytes);
    report->is_watched = ph_progress_can_show();
    ph_service *service = ph_service_new(process.loop, NULL, config, source, log_reporter());
    ph_signals_catch(&process.signals, process.loop, EXIT_FAILURE);
    struct watched_job job = {.service = ph_service_task(service), .report = report};
    process_await(&process, (ph_task){.context = &job, .step = step_job, .stop = stop_job});
    ph_log_flush_counts(PH_NEVER);
    if (report->is_watched && report->state != PH_JOB_NOT_BEGUN)
        ph_progress_end(&report->progress);
    if (report->state != PH_JOB_ENDED && process.signals.stop_asked)
        ph_warn(incomplete, PH_TEXT("reason", "it was stopped before it began"),
                PH_TEXT("next", "run the same command again"));
    ph_service_free(service);
    process_done(&process);
    return report->state == PH_JOB_ENDED;
}
