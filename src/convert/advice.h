/* Guesses, from one record, at what would make its fields fill columns. */
#pragma once

#include "converter.h"

/* A step of a column's name, or a Tuple's field, that the object of `siblings` lacks and that
 * `name` matches loosely; or NULL. `siblings` may be NULL. */
const ph_json_field *ph_loose_match_of(const ph_json_field *siblings, ph_str name);

/* Which types may be proposed. */
typedef struct {
    bool has_json;
    bool has_array;       /* for the value itself */
    unsigned array_count; /* of Arrays around its type */
} ph_type_choice;

/* A field that a Tuple lacks. */
typedef struct {
    const ph_type *tuple;
    char *definition;
} ph_tuple_addition;

/* Adds the type as SQL, with those of the additions that are for a Tuple in it. False if an ALTER
 * cannot change it so. */
bool ph_advise_wider_type(ph_buf *out, const ph_type *type, const ph_tuple_addition *additions,
                          size_t count);

/* The caller frees what these return. */

/* A column or a Tuple's field for the value, as SQL: `price` Nullable(Float64) */
char *ph_advise_column(ph_json *json, ph_str name, ph_json_value value, ph_type_choice choice);
/* The settings that lead to the object inside the record with most of the fields that are wanted
 * from it; NULL if none has any. The record itself is at the pointer `records_at`. */
char *ph_advise_records_at(ph_json *json, const ph_json_field *record, const char *records_at);
