/* Chooses a table's columns: for its records' fields, for `columns`, and for metadata. */
#pragma once

#include "collection.h"
#include "table.h"

/* `targets` are those that lead to the table. */
void ph_choose_columns(ph_proposed_table *table, ph_collection *collection,
                       const ph_target_values *const *targets, size_t target_count);
