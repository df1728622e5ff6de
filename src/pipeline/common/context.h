/* What all parts of a pipeline share.
 *
 * No part reads a clock or sets a timer. Each has a step function, which does what is due and
 * returns when it wants to be stepped again: `now` if it has made work for another part, and
 * PH_NEVER if it only waits for an answer. */
#pragma once

#include "pubhouse/pipeline/settings.h"
#include "pubhouse/pipeline/stats.h"
#include "waits.h"

#include <stdio.h>

/* The time of the current step. */
struct clock {
    ph_ms now;  /* monotonic */
    ph_ms wall; /* since 1970 */
};

struct context {
    struct clock clock;
    ph_budget *budget;
    uint64_t random;
    ph_stats stats; /* the counts of events; each part is asked for the rest */
    /* Its array of targets lasts only while the parts are made. */
    ph_pipeline_settings settings;
};

static inline bool context_is_replay(const struct context *context)
{
    return ph_source_is_replay(&context->settings.source);
}

static inline ph_ms clock_wall_at(const struct clock *clock, ph_ms time)
{
    return clock->wall - (clock->now - time);
}

/* Unlike PH_MIN, it evaluates its arguments once. */
static inline ph_ms earlier(ph_ms a, ph_ms b)
{
    return a < b ? a : b;
}

/* Anything that keeps messages from being stored for longer than the retries take. */
struct stall {
    ph_ms since; /* PH_NEVER: there is none */
    ph_error cause;
};

/* Describes the stall as "WHAT: CAUSE", unless it is described already. */
PH_PRINTF(4, 5)
static inline void stall_set(struct stall *stall, ph_ms since, const ph_error *cause,
                             const char *what, ...)
{
    if (stall->since != PH_NEVER)
        return;
    char text[sizeof cause->text];
    va_list arguments;
    va_start(arguments, what);
    vsnprintf(text, sizeof text, what, arguments);
    va_end(arguments);
    stall->since = since;
    stall->cause = *cause;
    ph_fail_within(&stall->cause, "%s", text);
}
