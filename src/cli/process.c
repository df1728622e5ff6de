#include "process.h"

#include "print.h"
#include "pubhouse/base/heap.h"

#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

static void do_nothing(void *context)
{
    (void)context;
}

void process_init(struct process *process)
{
    *process = (struct process){.loop = ph_loop_new()};
    process->alarm = ph_timer_new(process->loop, do_nothing, NULL);
}

static void stop_watching(struct process *process)
{
    if (!process->signal_watch)
        return;
    ph_watch_free(process->signal_watch);
    close(process->signal_fd);
    process->signal_watch = NULL;
}

void process_done(struct process *process)
{
    stop_watching(process);
    free(process->askers);
    ph_timer_free(process->alarm);
    ph_loop_free(process->loop);
    ph_log_flush_counts(PH_NEVER);
}

ph_monitor_settings process_monitor_settings(const ph_config *config)
{
    return (ph_monitor_settings){.listen = config->metrics_listen,
                                 .log_interval_seconds = config->metrics_interval_seconds};
}

/* ---- Signals ---- */

static void take_signal(struct process *process, const struct signalfd_siginfo *info)
{
    if (info->ssi_signo == SIGHUP) {
        process->reload_asked = true;
        if (info->ssi_code == SI_QUEUE && info->ssi_pid)
            PH_APPEND(process->askers, process->asker_count, (pid_t)info->ssi_pid);
    } else if (info->ssi_signo == SIGUSR1) {
        process->metrics_asked = true;
    } else if (!process->stop_asked) {
        process->stop_asked = true;
    } else {
        ph_warn("stopped at once", PH_TEXT("reason", "a second signal"));
        _exit(process->status_at_second_signal);
    }
}

static void on_signal(void *process, int fd, short ready)
{
    (void)ready;
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) == sizeof info)
        take_signal(process, &info);
}

void process_catch_signals(struct process *process, int status_at_second_signal)
{
    if (process->signal_watch)
        return;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, &process->mask_before);
    process->status_at_second_signal = status_at_second_signal;
    process->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    process->signal_watch =
        ph_watch_new(process->loop, process->signal_fd, POLLIN, on_signal, process);
}

void process_release_signals(struct process *process)
{
    stop_watching(process);
    sigprocmask(SIG_SETMASK, &process->mask_before, NULL);
}

/* ---- The result of a reload ----
 * Whoever sends HUP with sigqueue() gets it as the value of a SIGURG. That harms no process which
 * has taken over the id of one that has given up. */

bool process_ask_to_reload(pid_t other, bool *has_worked)
{
    sigset_t answers;
    sigemptyset(&answers);
    sigaddset(&answers, SIGURG);
    sigprocmask(SIG_BLOCK, &answers, NULL);
    if (sigqueue(other, SIGHUP, (union sigval){0}) != 0)
        return false;
    siginfo_t info;
    while (sigtimedwait(&answers, &info, &(struct timespec){.tv_sec = 1}) < 0)
        if (kill(other, 0) != 0)
            return false;
    *has_worked = info.si_value.sival_int;
    return true;
}

void process_answer_reload(struct process *process, bool has_worked)
{
    while (process->asker_count)
        sigqueue(process->askers[--process->asker_count], SIGURG,
                 (union sigval){.sival_int = has_worked});
}

/* ---- Waiting ---- */

void process_await(struct process *process, ph_task task)
{
    bool is_stopping = false;
    for (;;) {
        if (process->stop_asked && !is_stopping) {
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
    process_catch_signals(&process, EXIT_FAILURE);
    struct watched_job job = {.service = ph_service_task(service), .report = report};
    process_await(&process, (ph_task){.context = &job, .step = step_job, .stop = stop_job});
    ph_log_flush_counts(PH_NEVER);
    if (report->is_watched && report->state != PH_JOB_NOT_BEGUN)
        ph_progress_end(&report->progress);
    if (report->state != PH_JOB_ENDED && process.stop_asked)
        ph_warn(incomplete, PH_TEXT("reason", "it was stopped before it began"),
                PH_TEXT("next", "run the same command again"));
    ph_service_free(service);
    process_done(&process);
    return report->state == PH_JOB_ENDED;
}
