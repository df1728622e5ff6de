/* What the parts of the type parser share. */
#pragma once

#include "pubhouse/sql/type.h"

/* Reads whatever follows a type's name into `type`, which has its family's kind, size and name.
 * After a failure, `type` can still be freed. */
typedef bool ph_parameter_reader(ph_sql_text *text, ph_type *type);

typedef struct {
    const char *name;
    ph_type_kind kind;
    size_t size;
    ph_parameter_reader *read_parameters; /* NULL if there are none */
    const char *definition;               /* of a type that is another by a new name */
} ph_type_family;

/* Takes a family's name or alias. NULL if none comes next. */
const ph_type_family *ph_take_type_family(ph_sql_text *text);

/* type_parameters.c */
ph_parameter_reader ph_read_fixed_string, ph_read_decimal, ph_read_datetime, ph_read_time,
    ph_read_enum, ph_read_ignored, ph_read_verbatim, ph_read_opaque;

/* type.c */
ph_parameter_reader ph_read_element, ph_read_map, ph_read_tuple, ph_read_nested, ph_read_variant,
    ph_read_qbit, ph_read_low_cardinality, ph_read_simple_aggregate;

/* json_paths.c */
ph_parameter_reader ph_read_json;

/* Takes over `name`, and returns true. */
bool ph_type_rename(ph_type *type, char *name);
