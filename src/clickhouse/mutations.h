/* A definition does not tell a rename from a DROP and an ADD, or from a move. system.mutations
 * does, if the user may read it. */
#pragma once

#include "table.h"

/* The outcome is PH_DONE only if the list shows that no column was renamed. */
void mutations_rule_out_rename(ph_table *table, const suspected_rename *suspicion,
                               ph_outcome_fn *done, void *context);
