/* INSERTs, for the rest of the client. */
#pragma once

#include "table.h"

/* As ph_table_insert(), whatever is known to be wrong with the table or its views. */
void insert_now(ph_table *table, const ph_insert *insert, ph_outcome_fn *done, void *context);
