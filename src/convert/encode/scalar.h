/* Which values fit a fixed-width type. Two tables say so: one gives each type the function of its
 * family that reads JSON, and one gives each typed value of a binary format the types that take it.
 * What a schema states is never guessed; a plain number means what the same JSON number would. */
#pragma once

#include "family.h"

/* The encoder of a scalar type, to be looked up once. */
scalar_encode_fn *scalar_encoder_of(const ph_type *type);

/* Writes the `type->size` bytes of a scalar type's zero: for an Enum, its lowest member. */
void scalar_zero(const ph_type *type, char *out);

/* Why a scalar type does not take an array or an object: "expected a whole number". */
const char *scalar_expectation(const ph_type *type);

/* As a scalar_encode_fn, for a typed value that is not text. It overwrites `scratch`. */
bool scalar_encode_typed(const ph_type *type, const struct scalar_rules *rules, ph_typed typed,
                         ph_buf *scratch, struct scalar_out *out);

/* An enum's number that the schema has no name for. Only an integer type takes it. */
PH_INLINE bool scalar_is_unnamed_enum(ph_json_value value)
{
    return (uint8_t)*value.start == PH_TYPED_ENUM &&
           ph_typed_enum_name(ph_typed_at(value.start)).size == 0;
}

extern const char scalar_unnamed_enum_reason[];
