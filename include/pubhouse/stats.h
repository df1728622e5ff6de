/* What the pipeline has done since it started, and how it is now. */
#pragma once

#include "pubhouse/base.h"

typedef struct {
    uint64_t count;
    uint64_t sum;
    uint64_t min; /* 0 while `count` is */
    uint64_t max;
} ph_distribution;

static inline void ph_distribution_add(ph_distribution *distribution, uint64_t value)
{
    distribution->min = distribution->count ? PH_MIN(distribution->min, value) : value;
    distribution->max = PH_MAX(distribution->max, value);
    distribution->sum += value;
    distribution->count++;
}

typedef struct {
    uint64_t messages_received; /* deliveries, repeated ones included */
    uint64_t rows_parsed_ok;    /* messages that became a row */
    uint64_t rows_parse_failed; /* messages that were dead-lettered without ever becoming one */
    ph_distribution payload_bytes;

    uint64_t rows_inserted;        /* into the target table, like the next two */
    uint64_t inserts;              /* that succeeded */
    ph_distribution latency_ms;    /* from publishing to storing */
    uint64_t retries;              /* writes that were sent again, to any destination */
    uint64_t dead_letters_written; /* messages, however many destinations took each */
    uint64_t duplicates_skipped;   /* deliveries of a message that is held or stored already */

    uint64_t messages_held;
    uint64_t messages_unplaceable; /* held for good: no destination takes their dead letter */
    uint64_t bytes_held;           /* of the budget */
    uint64_t bytes_limit;
    ph_ms oldest_held_age;   /* 0 if none is held */
    ph_ms since_last_insert; /* since the start, if there was none */

    const char *stall; /* NULL, or what is wrong; valid until the loop turns */
    ph_ms stalled_for;
} ph_stats;
