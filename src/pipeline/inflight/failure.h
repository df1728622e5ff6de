/* Why a record, or a whole message, could not be stored. Records that fail together share one. */
#pragma once

#include "pubhouse/base/budget.h"
#include "pubhouse/pipeline/stats.h"

/* A text that does not apply is empty. */
struct failure {
    ph_failure_stage stage;
    const char *reason;
    const char *summary; /* the reason without what varies between messages */
    const char *cause;   /* the reason without values, for the log; by default the summary */
    const char *column;
    const char *path; /* of the value in the payload */
    size_t offset;
    const char *table; /* as DATABASE.TABLE */
    ph_ms failed_at;   /* since 1970 */

    size_t references;
    size_t charge; /* to the budget */
};

/* Copies `model` and its texts, of which NULL ones become empty. The caller has one reference. */
struct failure *failure_new(const struct failure *model, ph_budget *budget);
bool failure_has_cause_of(const struct failure *failure, const struct failure *other);
struct failure *failure_keep(struct failure *failure);
void failure_release(struct failure *failure, ph_budget *budget);
