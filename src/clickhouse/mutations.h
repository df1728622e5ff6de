/* A definition does not tell a rename from a DROP and an ADD, or from a move. system.mutations
 * does, if the user may read it. */
#pragma once

#include "table.h"

#define MUTATIONS_GRANT "SELECT ON system.mutations"
#define MUTATIONS_DENIED                                                                           \
    "the user may not read system.mutations, so pubhouse cannot always tell a renamed column from" \
    " other ALTERs"

/* Tries to read it. */
void mutations_try(ph_table *table, ph_outcome_fn *done, void *context);

/* Has the table count a rename if a column of those tables was renamed. If their servers do not
 * tell, their definitions do, so the outcome is PH_DONE. `backend` is the one that has shown them.
 * Takes over `altered`. */
void mutations_find_rename(ph_table *table, struct altered_tables altered, uint64_t backend,
                           ph_outcome_fn *done, void *context);
