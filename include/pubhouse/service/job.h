/* What a replay and a load have in common. Somebody waits for their end, and wants a report. */
#pragma once

#include "pubhouse/monitor/progress.h"

#include <stdio.h>

/* What has gone wrong. It has a copy of the advice, since the table that gave it goes first. */
typedef struct {
    ph_error error;
    char advice[512]; /* or empty */
} ph_job_problem;

/* `advice` may be NULL. */
static inline void ph_job_problem_set(ph_job_problem *problem, const char *error,
                                      const char *advice)
{
    ph_fail(&problem->error, "%s", error);
    snprintf(problem->advice, sizeof problem->advice, "%s", advice ? advice : "");
}

typedef struct {
    bool is_watched; /* the caller shows the progress, so the log does not */

    ph_progress progress;
    uint64_t records_dropped;
    uint64_t duplicates_skipped; /* by the pipeline */

    enum {
        PH_JOB_NOT_BEGUN,
        PH_JOB_UNDER_WAY,
        PH_JOB_ENDED, /* its service has stopped */
    } state;
    /* If it ended early: */
    bool was_stopped;
    ph_job_problem problem; /* that ended it; else its error is empty */
} ph_job_report;

static inline bool ph_job_has_problem(const ph_job_report *report)
{
    return *report->problem.error.text;
}
