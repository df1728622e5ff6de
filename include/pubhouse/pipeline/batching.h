/* When batches close, and how much Pub/Sub may deliver meanwhile. */
#pragma once

#include "pubhouse/ports/delivery.h"

typedef struct {
    size_t rows;   /* at this many; 0: never */
    ph_ms window;  /* this long after its first row; 0: never */
    bool on_clock; /* at the next multiple of `window`, instead */
    bool merges;   /* closed batches that had to wait go as one */
} ph_batching;

/* From windowSeconds and batchRowCount, of which 0 means unset. */
ph_batching ph_batching_of(unsigned window_seconds, unsigned row_count);
/* Each stream's share of the budget. */
ph_window ph_window_of(size_t budget, unsigned streams);
