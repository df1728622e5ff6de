/* What the server's JSON type would refuse or change, although it is valid JSON. A check that fails
 * gives a static `reason`. */
#pragma once

#include "pubhouse/json/scanner.h"

/* These five take a finite JSON number. */

/* Whether the nearest Float64, rounded to as many digits as the number has, is that number. So it
 * is for what a program prints of a Float64, in whichever spelling. */
bool storable_float_keeps(ph_str number);
/* The same for `real`, which a narrower float has made of the number. */
bool storable_has_digits(double real, ph_str text);
/* Whether it is an integer that would be read back as another if it became a Float64. */
bool storable_is_wide_integer(ph_json_value number);
/* The server rejects such an integer, unless it is spelt as a float. */
bool storable_is_beyond_64_bits(ph_json_value number);
/* Whether the server would store its value. */
bool storable_check_number(ph_json_value number, bool is_element, const char **reason);

/* What an array holds, apart from what is inside its objects. All zero is an empty array. */
struct array_shape {
    uint64_t nulls, arrays, others; /* bit 0 is for its elements, bit 1 for theirs, and so on */
    unsigned type;                  /* of the last element that is not null */
    bool has_several_types;
    bool has_mixed_array; /* at any depth, one whose elements are not all of a type */
};

/* `inner` is read only for an array. */
void storable_add_element(struct array_shape *shape, ph_json_kind element,
                          const struct array_shape *inner);
/* False if the server may reject the array. Each array inside it must be checked too. */
bool storable_check_array(const struct array_shape *shape, const char **reason);

/* The hash of a member's path, from that of its object. "a.b" and "b" inside "a" have one hash, as
 * they are one path to the server. */
uint64_t storable_extend_path(uint64_t hash, ph_str name);

/* Of an object that has been checked and has no typed values. In doubt it fails, so it is only for
 * where a value may be left out. */
bool storable_check_object(ph_json *json, ph_json_value object, const char **reason);
