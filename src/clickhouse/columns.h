/* Asks each server behind the URL for a table's columns, and chooses among them. */
#pragma once

#include "table.h"

/* Takes over `schema`, which is empty unless the outcome is PH_DONE. Its `server` is then one that
 * has those columns, or 0 if all have. */
typedef void columns_fn(void *context, ph_schema schema, const ph_outcome *outcome);

void columns_read(ph_table *table, ph_ms timeout, columns_fn *done, void *context);
