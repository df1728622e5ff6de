/* When the service tries a failed request of its own again, and when it gives up. These are the
 * requests that carry no rows; those that do are the pipeline's. */
#pragma once

#include "pubhouse/ports/storage.h"

#define LONGEST_OUTAGE (600 * PH_SECOND)

enum outage_phase {
    OUTAGE_AT_START,   /* the settings may be wrong, so only a waking server is waited for */
    OUTAGE_AFTER_START /* the same request has worked before */
};

/* All zero is none. Set it to that again when a request makes progress. */
struct outage {
    unsigned failures; /* in a row */
    ph_ms since;       /* the first of them, unless it was set before */
    ph_ms retry_at;
    bool is_final; /* there is no retry */
    ph_outcome last;
};

void outage_note(struct outage *outage, const ph_outcome *failure, enum outage_phase phase);
