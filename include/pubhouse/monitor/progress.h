/* A progress bar on the last line of the terminal. The log's lines go above it. */
#pragma once

#include "pubhouse/base.h"

typedef struct {
    uint64_t done;
    uint64_t total; /* 0 if it is not known */
    uint64_t inserted;
    uint64_t failed;
} ph_progress;

/* Whether the standard error is a terminal. Only then may the others be called. */
bool ph_progress_can_show(void);
/* Draws the bar if that is due, and returns when it is next. */
ph_ms ph_progress_show(const ph_progress *progress);
/* Draws it for the last time, and ends its line. */
void ph_progress_end(const ph_progress *progress);
