/* What the ALTERs between two schemas of a table may have done. */
#pragma once

#include "pubhouse/sql/schema.h"

/* Whether a column of `new` does not hold every value of its namesake in `old`. */
bool ph_schema_narrows(const ph_schema *old, const ph_schema *new);
/* Whether `column` of `new`, whose name `old` lacks, looks like one of `old` under another name. */
bool ph_schema_may_be_renamed(const ph_schema *old, const ph_schema *new, const ph_column *column);
size_t ph_schema_count_gone(const ph_schema *old, const ph_schema *new); /* by their names */
/* Whether the two suggest that the ALTERs between them have included a rename. */
bool ph_schema_may_hide_rename(const ph_schema *old, const ph_schema *new);
