/* Asks which records a table holds. The cost follows the span of publish times that is read, not
 * the number of ids, so the query names a few tight ranges. */
#pragma once

#include "table.h"

/* Whether the query finds the rows again whose publish time is in this column. */
bool lookup_can_search_time(const ph_column *column);
/* Likewise for a message's id, or a record's number. */
bool lookup_can_search_key(const ph_column *column);

/* The port's `look_up`. */
void lookup_run(void *table, const ph_lookup *lookup, ph_outcome_fn *done, void *context);
