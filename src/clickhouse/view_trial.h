/* Tries a table's views on some rows: as many at once as fit a query, and one by one if those
 * throw. A view is blamed only if its query is sound, since it may be our version of it that is
 * wrong. */
#pragma once

#include "table.h"

/* What one trial leaves for the next. All zero at first. */
struct trial_state {
    uint64_t blamed; /* the hash of the query that has thrown last, and is sound */
};

/* The port's `try_views`. */
void view_trial_run(struct table *table, struct trial_state *state, const ph_insert *rows,
                    ph_outcome_fn *done, void *context);
