/* Asks whether a table's views could run at all. An INSERT without rows does not show that, and one
 * with rows leaves them in the table before a view fails. */
#pragma once

#include "table.h"

/* For the outcome of an INSERT with rows. It may set the table's `view_failure`. */
void views_note_failure(ph_table *table, const ph_outcome *outcome);
/* Fails if that failure is still there without rows, and else forgets it. */
void views_check_again(ph_table *table, ph_outcome_fn *done, void *context);
