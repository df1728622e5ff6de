/* A run of failed calls. All zero: there is none. */
#pragma once

#include "pubhouse/base.h"

#define PH_OUTAGE_GRACE (3 * PH_SECOND) /* a shorter one is not reported */

typedef struct {
    ph_ms since;
    ph_error cause; /* of the latest failure */
} ph_outage;

static inline void ph_outage_note(ph_outage *outage, const ph_error *cause)
{
    if (!outage->since)
        outage->since = ph_now();
    outage->cause = *cause;
}

static inline void ph_outage_end(ph_outage *outage)
{
    outage->since = 0;
}

/* The latest cause, once the grace time is over; else NULL. */
static inline const char *ph_outage_cause(const ph_outage *outage)
{
    bool lasts = outage->since && ph_now() - outage->since >= PH_OUTAGE_GRACE;
    return lasts ? outage->cause.text : NULL;
}
