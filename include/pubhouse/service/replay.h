/* What a replay is asked to do, and what came of it. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/service/error_groups.h"
#include "pubhouse/service/job.h"

typedef struct {
    ph_ms since; /* it takes `since <= failed_at < until`; INT64_MIN and PH_NEVER leave them open */
    ph_ms until;
    const char *matching; /* NULL, or a text that the error must have */
    bool takes_view_failures;
    bool takes_other_pipelines;
    ph_pairs attributes; /* that were not kept; a NULL value says that there was none */
    bool deletes;
    bool is_dry_run;
    void (*show_statement)(void *unused, const char *statement); /* that a dry run does not run */
} ph_replay_options;

/* These count dead letters, each copy by itself. */
typedef struct {
    uint64_t read;
    uint64_t of_others;
    uint64_t unmatched;
    uint64_t view_failures; /* that were left */
    uint64_t duplicates;    /* further copies of a dead letter that has a message id */
    uint64_t done_with;     /* what --delete removes */
    uint64_t replaced;      /* of those */
    ph_error_groups failing;
} ph_replay_counts;

typedef struct {
    ph_job_report job;
    ph_replay_counts counts;

    /* Once it has ended: */
    uint64_t deleted;   /* or would be, in a dry run */
    uint64_t not_found; /* by the DELETE */
    uint64_t undeleted; /* dead letters that were to be deleted, and are not */
    ph_ms done_until;   /* every dead letter that failed earlier has been dealt with */
} ph_replay_report;
