/* What becomes of values when one definition of a type or a table takes the place of another. */
#pragma once

#include "pubhouse/sql/schema.h"

/* Whether ClickHouse keeps every value of the type `from` as it is when it casts it to `to`. */
bool ph_type_holds(const char *to, const char *from);
/* Whether that cast makes a JSON of something else, or of a JSON of another type. */
bool ph_cast_makes_json(const char *to, const char *from);

/* Whether a column of `new` does not hold every value of its namesake in `old`. */
bool ph_schema_narrows(const ph_schema *old, const ph_schema *new);
/* Whether `column` of `new`, whose name `old` lacks, looks like one of `old` under another name. */
bool ph_schema_may_be_renamed(const ph_schema *old, const ph_schema *new, const ph_column *column);
size_t ph_schema_count_gone(const ph_schema *old, const ph_schema *new); /* by their names */
/* Whether the two suggest that the ALTERs between them have included a rename. */
bool ph_schema_may_hide_rename(const ph_schema *old, const ph_schema *new);
