/* What a replay prints at its end. */
#pragma once

#include "replay_letters.h"

typedef struct {
    const cli_call *call;
    replay_counts *counts;
    const ph_stats *stats;
    uint64_t undeleted; /* dead letters that were to be deleted, and are not */

    /* If it ended early: */
    bool was_stopped;
    const char *error;  /* that ended it; else NULL */
    const char *advice; /* on that error, or NULL */
    ph_ms done_until;   /* every dead letter that failed earlier has been dealt with */
} replay_result;

/* Prints the counts and how to go on, and returns the exit status. */
int replay_report(const replay_result *result);
