/* Finding and creating tables. Each request is made through a table's handle, which need not have
 * been described, and the port's `cancel` ends it. */
#pragma once

#include "pubhouse/clickhouse/table.h"

/* Lists the tables of the handle's database that `name` stands for. It borrows `name`. */
void ph_table_list_by_name(ph_table *table, const ph_table_name *name, ph_listed_fn *done,
                           void *context);

/* By the definition of its settings, unless it exists by then. */
void ph_table_create(ph_table *table, ph_outcome_fn *done, void *context);
/* The statement that this sends. The caller frees it. */
char *ph_table_creation(const ph_table *table);

/* From now on it is described as if it had been created, and takes rows without storing them. False
 * if only the server could tell its columns; it can then not be described. */
bool ph_table_imagine(ph_table *table);
bool ph_table_is_imagined(const ph_table *table);
