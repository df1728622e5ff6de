/* The messages of a file have only the attributes that the call gives them. */
#pragma once

#include "pubhouse/service/dry_tables.h"

/* The routes and columns that read an attribute and get none from `given`: pairs of the reader, in
 * words, and the attribute. `table_name` chooses among the targets; see ph_target_has_name(). If
 * `tables` is NULL, only the columns that the settings name are known. The caller owns the result.
 */
ph_pairs ph_lacking_attributes(const ph_config *config, const char *table_name,
                               const ph_dry_tables *tables, const ph_pairs *given);
