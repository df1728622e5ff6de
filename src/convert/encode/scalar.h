/* JSON numbers, strings and booleans to the RowBinary bytes of the fixed-width types. */
#pragma once

#include "convert/types/number.h"
#include "convert/types/type.h"
#include "pubhouse/convert.h"

#define PH_MAX_SCALAR_SIZE 32

typedef enum {
    PH_SCALAR_NUMBER, /* the text is a well-formed JSON number */
    PH_SCALAR_STRING, /* the text is unescaped, without its quotes */
    PH_SCALAR_TRUE,   /* the text is not looked at */
    PH_SCALAR_FALSE,
} ph_scalar_kind;

typedef struct {
    ph_scalar_kind kind;
    ph_epoch_unit epoch_unit;
    ph_str text; /* no byte outside it is read */
} ph_scalar;

/* Writes `type->size` bytes and returns NULL, or returns why the value does not fit: a static
 * phrase such as "it is not a whole number". Either way, `out` must have room for
 * PH_MAX_SCALAR_SIZE bytes, any of which may be overwritten. */
typedef const char *ph_scalar_encoder(const ph_type *type, const ph_scalar *value, char *out);

/* The encoder of a scalar type, to be looked up once. */
ph_scalar_encoder *ph_scalar_encoder_of(const ph_type *type);

/* Writes the `type->size` bytes of a scalar type's zero: for an Enum, its lowest member. */
void ph_scalar_zero(const ph_type *type, char *out);

/* What a scalar type takes, for a value that is an array or an object: "a whole number". */
const char *ph_scalar_expectation(const ph_type *type);

/* Like an encoder, for a Date or DateTime type and an instant that is not text. */
const char *ph_encode_instant(const ph_type *type, int64_t seconds, uint32_t nanoseconds,
                              char *out);
/* The same for an integer type. */
const char *ph_put_integer(const ph_type *type, ph_int128 integer, char *out);
