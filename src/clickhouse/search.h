/* Finds all the rows of a batch that violate a CHECK constraint, in one query that stores nothing
 * and needs no grant: the rows go as an external table, over which the server evaluates the
 * condition. Splitting the batch would take several INSERTs and a part for each such row. */
#pragma once

#include "table.h"

/* What identifies the constraint that the error names; 0 unless its condition is one that the query
 * is sure to evaluate as the INSERT did. */
uint64_t search_constraint_in(const ph_table *table, ph_str error);
/* The port's `search`. */
void search_run(void *table, const ph_search *search, ph_outcome_fn *done, void *context);
