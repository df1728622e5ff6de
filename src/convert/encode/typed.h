/* The typed values of a binary format, in the fixed-width types. What a schema states is never
 * guessed; a plain number means what the same JSON number would. */
#pragma once

#include "encoder.h"

/* Whether a value with this tag can ever fit the scalar type. */
bool ph_typed_can_fit(ph_typed_tag tag, const ph_type *type);

/* As a ph_scalar_encoder, for a token that is not text. It overwrites `scratch`. */
const char *ph_encode_typed(const ph_type *type, const ph_scalar_rules *rules, ph_typed token,
                            ph_buf *scratch, char *out);
/* The same for the bytes of a UUID or an IP address, in the order of its text. */
const char *ph_encode_bytes(const ph_type *type, ph_str bytes, char *out);

/* The digits that a decimal needs. */
typedef struct {
    int64_t before_point;
    int64_t after_point;
    int64_t significant;
} ph_decimal_size;

ph_decimal_size ph_size_of_decimal(ph_typed decimal);
/* Whether a float of that size prints as the same number. */
bool ph_decimal_fits_float(ph_typed decimal, size_t float_size);

/* An enum's number that the schema has no name for. Only an integer type takes it. */
PH_INLINE bool ph_is_unnamed_enum(ph_json_value value)
{
    return (uint8_t)*value.start == PH_TYPED_ENUM &&
           ph_typed_enum_name(ph_typed_at(value.start)).size == 0;
}

extern const char ph_unnamed_enum_reason[];
