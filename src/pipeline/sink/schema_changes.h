/* What follows from the difference between two readings of a table's columns. */
#pragma once

#include "pubhouse/convert.h"

/* Sets `added_late` in `new`. Producers cannot know of a new column yet, so its field may be
 * missing. That does not hold for a column that may have been renamed: filling in defaults would
 * throw away the values that come under the old name. */
void schema_mark_late_columns(const ph_schema *old, ph_schema *new);

/* Logs each change, and its dangers. `layout` is that of the new rows. */
void schema_log_changes(const char *table, const ph_schema *old, const ph_schema *new,
                        const ph_row_layout *layout);
