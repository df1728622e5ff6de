/* The parameters of a type that are not types themselves: sizes, scales, zones and enum members. */
#pragma once

#include "pubhouse/sql/lexer.h"
#include "pubhouse/sql/type.h"

/* Reads whatever follows a type's name into `type`, which has its family's kind, size and name.
 * After a failure, `type` can still be freed. */
typedef bool type_reader_fn(ph_sql_text *text, ph_type *type);

bool type_read_fixed_string(ph_sql_text *text, ph_type *type);
bool type_read_decimal(ph_sql_text *text, ph_type *type);
bool type_read_datetime(ph_sql_text *text, ph_type *type);
bool type_read_time(ph_sql_text *text, ph_type *type);
bool type_read_enum(ph_sql_text *text, ph_type *type);
/* For parameters that do not change a value's bytes: the first drops them from the name. */
bool type_read_ignored(ph_sql_text *text, ph_type *type);
bool type_read_verbatim(ph_sql_text *text, ph_type *type);
bool type_read_opaque(ph_sql_text *text, ph_type *type);

/* Takes over `name`, and returns true. */
bool type_rename(ph_type *type, char *name);
