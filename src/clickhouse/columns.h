/* A table's columns while ALTERs change them: which of them rows are made for, and whether one has
 * been renamed. */
#pragma once

#include "table.h"

/* Asks each backend, and chooses among their columns while an ALTER spreads. A backend refuses rows
 * that have a column too many, but takes those that have left out a value. So those that are known
 * to lag do not count, and of the others, one must have every column.
 *
 * If the outcome is PH_DONE, it has replaced `schema`. The outcome's `server` is then one that has
 * those columns, or 0 if all have. */
void columns_read(ph_table *table, ph_ms timeout, ph_schema *schema, ph_outcome_fn *done,
                  void *context);

/* ---- Renames ----
 * A definition does not tell a rename from a DROP and an ADD, or from a move. system.mutations
 * does, if the user may read it. */

#define MUTATIONS_GRANT "SELECT ON system.mutations"
#define MUTATIONS_DENIED                                                                           \
    "the user may not read system.mutations, so pubhouse cannot always tell a renamed column from" \
    " other ALTERs"

/* Tries to read it. */
void columns_try_mutations(ph_table *table, ph_outcome_fn *done, void *context);

/* Has the table count a rename if a column of those tables was renamed. If their servers do not
 * tell, their definitions do, so the outcome is PH_DONE. `backend` is the one that has shown them.
 * Takes over `altered`. */
void columns_find_rename(ph_table *table, struct altered_tables altered, uint64_t backend,
                         ph_outcome_fn *done, void *context);
