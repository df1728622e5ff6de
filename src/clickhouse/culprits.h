/* What an error about rows blames, for a log that may not quote the error. */
#pragma once

#include "table.h"

/* Adds the view, constraint, function and columns that `error` names, as in ", view totals,
 * constraint positive". It copies only from the table's definitions, never from `error`. */
void add_culprits(ph_buf *out, const ph_table *table, int code, ph_str error);
