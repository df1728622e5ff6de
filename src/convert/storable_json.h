/* What the server's JSON type would refuse or change, although it is valid JSON. */
#pragma once

#include "json/scanner.h"

/* These three take a finite JSON number. */

/* Whether the nearest Float64, rounded to as many digits as the number has, is that number. So it
 * is for what a program prints of a Float64, in whichever spelling. */
bool ph_float_keeps(ph_str number);
/* Whether it is an integer whose magnitude is above 2^53. */
bool ph_is_wide_integer(ph_json_value number);
/* Why the server would not store its value; or NULL. */
const char *ph_why_number_is_not_storable(ph_json_value number, bool is_element);

/* The hash of a member's path, from that of its object. "a.b" and "b" inside "a" have one hash, as
 * they are one path to the server. */
uint64_t ph_extend_json_path(uint64_t hash, ph_str name);

/* Why the object, which has been checked and has no tokens, might not be stored; or NULL. In doubt
 * it gives a reason, so it is only for where a value may be left out. */
const char *ph_why_json_is_not_storable(ph_json *json, ph_json_value object);
