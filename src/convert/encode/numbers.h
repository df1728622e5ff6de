/* Integers of every width, decimals, floats, and the types that are integers with names: Bool and
 * Enum. See family.h. */
#pragma once

#include "family.h"

scalar_encode_fn number_encode_integer, number_encode_decimal, number_encode_bool,
    number_encode_enum;
/* Text is what Java's Double.valueOf takes, or inf, infinity or nan in any letter case. It is
 * rounded once and correctly. The second is also for BFloat16. */
scalar_encode_fn number_encode_float64, number_encode_float32;

bool number_put_integer(const ph_type *type, ph_int128 integer, struct scalar_out *out);
/* Rounds to the type's scale, with a half going away from zero. */
bool number_put_decimal(const ph_type *type, const ph_number *number, struct scalar_out *out);
bool number_put_float(const ph_type *type, double real, struct scalar_out *out);
bool number_put_enum_by_name(const ph_type *type, ph_str name, struct scalar_out *out);

/* Both read a number, bare or quoted, that is exactly whole and fits, however it is written. */
PH_MUST_CHECK bool number_read_int64(const struct scalar *value, int64_t *integer);
PH_MUST_CHECK bool number_json_int64(ph_json *json, ph_json_value value, int64_t *integer);

/* Takes what needs only one rounding, and that is most of what programs print. */
PH_MUST_CHECK bool number_quick_float64(const ph_number *number, double *result);
/* Of any JSON number. */
double number_nearest_float64(ph_str number);
/* The value in the bytes of a Float32 or a BFloat16. */
double number_stored_float(const ph_type *type, const char *bytes);

/* The digits that a decimal needs. */
struct decimal_size {
    int64_t before_point;
    int64_t after_point;
    int64_t significant;
};

struct decimal_size number_size_of_decimal(ph_typed decimal);
/* Whether a float of that size prints as the same number. */
bool number_decimal_fits_float(ph_typed decimal, size_t float_size);
