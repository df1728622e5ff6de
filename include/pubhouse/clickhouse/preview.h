/* Has the server print rows as it would store them, with what it computes. */
#pragma once

#include "pubhouse/clickhouse/table.h"

typedef struct {
    const ph_row_layout *layout; /* without markers or flags */
    const ph_str *rows;
    size_t count;       /* at least 1 */
    const char *format; /* an output format of ClickHouse's */
    ph_buf *text;       /* the answer is added to it */
} ph_preview;

/* Stores nothing, and needs no grant. Returns how many of the rows it has taken: at least one. */
size_t ph_table_preview(ph_table *table, const ph_preview *preview, ph_outcome_fn *done,
                        void *context);
