/* What belongs to the process rather than to a pipeline: the loop and the signals. */
#pragma once

#include "pubhouse/monitor.h"
#include "pubhouse/monitor/signals.h"
#include "pubhouse/service.h"
#include "pubhouse/service/dry_run.h"
#include "pubhouse/service/job.h"
#include "pubhouse/service/preflight.h"
#include "pubhouse/service/sample.h"

#include <stdio.h>

struct process {
    ph_loop *loop;
    ph_timer *alarm;
    ph_signals signals;
};

void process_init(struct process *process);
void process_done(struct process *process); /* after all that uses its loop */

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
