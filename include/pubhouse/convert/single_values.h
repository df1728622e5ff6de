/* The converter's rules for one value, for those who need them without a table. */
#pragma once

#include "pubhouse/convert/mapping.h"
#include "pubhouse/json/scanner.h"

/* The value that a column of that name takes from `object`, which has been checked; missing if none
 * does. Where the name meets an array of objects, it goes on in the first element, whatever the
 * column's type. It is slow. */
ph_json_value ph_find_column_name(ph_json *json, ph_json_value object, const char *name, ph_field_names matching);

/* Whether the server's JSON type surely stores the object as it is, its numbers included. It has
 * been checked, and has no typed values. In doubt this says no. */
bool ph_json_is_storable(ph_json *json, ph_json_value object);
/* Whether the nearest Float64, rounded to as many digits as a finite JSON number has, is that. */
bool ph_float_keeps(ph_str number);

/* Reads a time in any form that a DateTime64 column takes, for a command's arguments. */
PH_MUST_CHECK bool ph_parse_time(const char *text, ph_ms *wall, ph_error *error);
