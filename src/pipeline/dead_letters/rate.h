/* Warns when most messages become dead letters, and names the commonest reason. */
#pragma once

#include "pipeline/clock.h"

struct reason_count {
    char summary[256];
    uint64_t count;
};

/* Dead letters and arrivals in the current period and the one before it. All zero is a start. */
struct dead_letter_rate {
    ph_ms period_end;
    uint64_t letters[2];
    uint64_t received_before[2];
    struct reason_count reasons[16];
};

void dead_letter_rate_add(struct dead_letter_rate *rate, const char *summary);
/* `received` counts all messages since the start. */
ph_ms dead_letter_rate_step(struct dead_letter_rate *rate, ph_ms now, uint64_t received,
                            const char *table);
