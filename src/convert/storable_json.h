/* What the server's JSON type would refuse or change, although it is valid JSON. */
#pragma once

#include "pubhouse/convert/storable_json.h"

/* These four take a finite JSON number. */

/* Whether the nearest Float64, rounded to as many digits as the number has, is that number. So it
 * is for what a program prints of a Float64, in whichever spelling. */
bool ph_float_keeps(ph_str number);
/* Whether it is an integer that would be read back as another if it became a Float64. */
bool ph_is_wide_integer(ph_json_value number);
/* The server rejects such an integer, unless it is spelt as a float. */
bool ph_is_beyond_64_bits(ph_json_value number);
/* Why the server would not store its value; or NULL. */
const char *ph_why_number_is_not_storable(ph_json_value number, bool is_element);

/* What an array holds, apart from what is inside its objects. All zero is an empty array. */
typedef struct {
    uint64_t nulls, arrays, others; /* bit 0 is for its elements, bit 1 for theirs, and so on */
    unsigned type;                  /* of the last element that is not null */
    bool has_several_types;
    bool has_mixed_array; /* at any depth, one whose elements are not all of a type */
} ph_array_shape;

/* `inner` is read only for an array. */
void ph_add_to_shape(ph_array_shape *shape, ph_json_kind element, const ph_array_shape *inner);
/* Why the server may reject the array; or NULL. Each array inside it must be asked about too. */
const char *ph_why_array_is_not_storable(const ph_array_shape *shape);

/* The hash of a member's path, from that of its object. "a.b" and "b" inside "a" have one hash, as
 * they are one path to the server. */
uint64_t ph_extend_json_path(uint64_t hash, ph_str name);

/* Why the object, which has been checked and has no tokens, might not be stored; or NULL. In doubt
 * it gives a reason, so it is only for where a value may be left out. */
const char *ph_why_json_is_not_storable(ph_json *json, ph_json_value object);
