/* Integers of every width, and decimals, which are integers with a scale. */
#pragma once

#include "scalar.h"

ph_scalar_encoder ph_encode_integer, ph_encode_decimal;

const char *ph_put_integer(const ph_type *type, ph_int128 integer, char *out);
/* Rounds to the type's scale, with a half going away from zero. */
const char *ph_put_decimal(const ph_type *type, const ph_number *number, char *out);

/* Reads a number, bare or quoted, that is exactly whole and fits. */
PH_MUST_CHECK bool ph_scalar_int64(const ph_scalar *value, int64_t *integer);
