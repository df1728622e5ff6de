/* Guesses, from one record, at what would make its fields fill columns. */
#pragma once

#include "converter.h"

/* A column's name, or first step of one, that the record lacks and that `name` matches loosely; or
 * NULL. */
const ph_json_field *ph_loose_match_of(const ph_json_field *record, ph_str name);

/* The caller frees what these return. */

/* A column for the value, as SQL: `price` Nullable(Float64) */
char *ph_advise_column(ph_json *json, ph_str name, ph_json_value value, bool has_json_type);
/* The settings that lead to the object inside the record with most of the fields that are wanted
 * from it; NULL if none has any. The record itself is at the pointer `records_at`. */
char *ph_advise_records_at(ph_json *json, const ph_json_field *record, const char *records_at);
