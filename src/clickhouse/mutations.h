/* A definition does not tell a rename from a DROP and an ADD, or from a move. system.mutations
 * does, if the user may read it. */
#pragma once

#include "table.h"

typedef void renamed_fn(void *context, bool is_renamed);

/* Whether a column of those tables was renamed. If their servers do not tell, their definitions do.
 * `server` is the one behind the URL that has shown them. Takes over `altered`. */
void mutations_find_rename(ph_table *table, altered_tables altered, uint64_t server,
                           renamed_fn *done, void *context);
