/* What belongs to the process rather than to a pipeline: the loop, the signals and the monitor. */
#pragma once

#include "pubhouse/monitor.h"
#include "pubhouse/service.h"
#include "pubhouse/service/dry_run.h"
#include "pubhouse/service/job.h"
#include "pubhouse/service/preflight.h"
#include "pubhouse/service/sample.h"

#include <signal.h>
#include <stdio.h>

struct process {
    ph_loop *loop;
    ph_timer *alarm;

    ph_watch *signal_watch; /* NULL unless signals are caught */
    int signal_fd;
    sigset_t mask_before;
    int status_at_second_signal;
    bool stop_asked;    /* TERM or INT; a second one exits at once */
    bool reload_asked;  /* HUP; whoever acts on this or the next clears it */
    bool metrics_asked; /* USR1 */
    pid_t *askers;      /* that wait for the result of a reload */
    size_t asker_count;
};

void process_init(struct process *process);
void process_done(struct process *process); /* after all that uses its loop */
void process_catch_signals(struct process *process, int status_at_second_signal);
/* From now on they end the process again. */
void process_release_signals(struct process *process);
ph_monitor_settings process_monitor_settings(const ph_config *config);

/* Sends another process HUP, and waits for its answer. False, with errno, if there will be none. */
PH_MUST_CHECK bool process_ask_to_reload(pid_t other, bool *has_worked);
void process_answer_reload(struct process *process, bool has_worked);

/* Turns the loop until the task has ended. Nothing else turns it. When a stop is asked for, the
 * task is stopped; if it cannot be, it is abandoned. */
void process_await(struct process *process, ph_task task);
/* The callbacks of a dry run that prints its statements to `stream`. */
ph_dry_settings process_dry_settings(struct process *process, FILE *stream);
/* Runs the checks and frees them. Whether they have passed. */
PH_MUST_CHECK bool process_pass(struct process *process, ph_preflight *preflight);
/* Fills the sample from the subscription. Catch the signals first, so that a stop nacks it. */
PH_MUST_CHECK bool process_sample(struct process *process, const ph_clients *clients,
                                  ph_sample *sample, ph_error *error);

/* Runs a service for the source on a loop of its own, with a progress bar on a terminal. Returns
 * whether the job has begun, and so has a report. If it is stopped before, that is `incomplete`. */
PH_MUST_CHECK bool process_run_job(const ph_config *config, ph_message_source *source,
                                   ph_job_report *report, const char *incomplete);

/* Opens a message in a dry run. False if its schema cannot be fetched. */
PH_MUST_CHECK PH_INLINE bool process_open(struct process *process, ph_dry_run *run,
                                          const ph_message *message, ph_error *error)
{
    if (PH_LIKELY(ph_dry_run_open(run, message)))
        return true;
    process_await(process, ph_dry_run_fetch_schema(run));
    return ph_dry_run_has_fetched(run, error);
}
