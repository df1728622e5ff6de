/* Asks each backend for a table's columns, and chooses those that rows are made for while an ALTER
 * spreads over the backends.
 *
 * A backend refuses rows that have a column too many, but takes those that have left out a value.
 * So those that are known to lag do not count, and of the others, one must have every column. */
#pragma once

#include "table.h"

/* If the outcome is PH_DONE, it has replaced `schema`. The outcome's `server` is then one that has
 * those columns, or 0 if all have. */
void columns_read(ph_table *table, ph_ms timeout, ph_schema *schema, ph_outcome_fn *done,
                  void *context);
