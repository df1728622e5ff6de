/* An INSERT names its columns and carries their types, so that after an ALTER the server refuses
 * the rows instead of misreading them.
 *
 * Its rows are RowBinary. Native blocks save the server little once batches merge, and it takes
 * them for an Enum that has been redefined meanwhile. RowBinaryWithDefaults has no header, so an
 * ALTER could have it misread. */
#pragma once

#include "table.h"

/* The port's `insert`. */
void insert_run(void *handle, const ph_insert *insert, ph_outcome_fn *done, void *context);
/* Sends one without rows, whatever is known to be wrong with the table or its views. */
void insert_probe(ph_table *table, const ph_row_layout *layout, ph_outcome_fn *done, void *context);
/* The port's `search`. */
void insert_search(void *table, const ph_search *search, ph_outcome_fn *done, void *context);
