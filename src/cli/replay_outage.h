/* When a replay tries a failed request on the dead-letter table again, and when it gives up. */
#pragma once

#include "pubhouse/ports/storage.h"

#define REPLAY_LONGEST_OUTAGE (600 * PH_SECOND)

/* All zero is none. Set it to that again when a request makes progress. */
typedef struct {
    unsigned failures; /* in a row */
    ph_ms since;
    ph_ms retry_at;
    bool is_final; /* there is no retry */
    ph_outcome last;
} replay_outage;

/* `message` is logged if there will be a retry. */
void replay_outage_note(replay_outage *outage, const ph_outcome *failure, const char *message);
