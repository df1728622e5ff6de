/* The time, chance, and how long to wait before another try. */
#pragma once

#include "pubhouse/base/macros.h"

typedef int64_t ph_ms;

#define PH_SECOND ((ph_ms)1000)
#define PH_NEVER INT64_MAX

ph_ms ph_now(void);      /* monotonic; goes on while the machine is suspended */
ph_ms ph_wall_now(void); /* since 1970 */

typedef struct {
    char text[32];
} ph_timestamp;

ph_timestamp ph_format_time(ph_ms wall); /* 2026-01-15T12:34:56.789Z */

uint64_t ph_random_seed(void);
uint64_t ph_random(uint64_t *state); /* reproducible, and not for secrets */
/* The wait after `failures` failures in a row: `first`, doubling up to `cap`, with jitter. */
ph_ms ph_backoff(ph_ms first, ph_ms cap, unsigned failures, uint64_t *random_state);
ph_ms ph_plain_backoff(ph_ms first, ph_ms cap, unsigned failures); /* without jitter */
