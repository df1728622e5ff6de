/* Does with a batch that has failed what the retry policy decides. */
#pragma once

#include "checks.h"
#include "pending.h"

#define PROBE_PERIOD (5 * PH_SECOND) /* in an outage */

struct recovery {
    const struct sink_context *context;
    struct pending *pending; /* where sub-batches go */
    unsigned max_retries;
    ph_ms last_success; /* when the latest write that succeeded was sent; or INT64_MIN */
    /* A write counts as a success only after this many more rows, since a few may all have gone to
     * other shards than the one that has failed. */
    size_t rows_to_reach_shards;
    uint64_t retries;
};

/* Leaves the batch ready, waiting or finished. */
void recovery_decide(struct recovery *recovery, struct batch *batch, enum retry_event event);
/* For a batch that has been written. */
void recovery_note_success(struct recovery *recovery, const struct batch *batch);
/* Finishes it, and has its records converted by the table's new schema. */
void recovery_convert_again(struct recovery *recovery, struct batch *batch);
