/* Composing what a review of a table finds. SQL in a fix is whole statements, each ending in a
 * semicolon, so that they can be pasted as they are. */
#pragma once

#include "table.h"

typedef struct {
    const ph_table *table;
    const ph_findings *findings;
    ph_buf fix; /* of the next finding */
    bool has_error;
} review;

/* Reports the problem, and uses up the fix. */
PH_PRINTF(3, 4) void review_report(review *r, ph_log_level level, const char *format, ...);
/* Adds the statement that gives the user a grant, such as "SELECT ON db.events". */
void fix_grant(review *r, const char *grant);
/* Adds an ALTER of the table that keeps the rows: for a Distributed table, its shards' table. */
void fix_alter_store(review *r, const char *action);

static inline bool is_stored_as_given(const ph_column *column)
{
    return column->kind == PH_COLUMN_PLAIN || column->kind == PH_COLUMN_DEFAULT;
}
