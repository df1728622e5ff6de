/* The fixed-width types.
 *
 * Each family has two halves. ph_encode_NAME() reads the text of a JSON scalar into a value, and
 * ph_put_NAME() checks that value against the type and writes it. A typed value from a binary
 * format needs only the second; see typed.h. Both return what a ph_scalar_encoder does. */
#pragma once

#include "pubhouse/convert.h"
#include "pubhouse/sql/type.h"
#include "pubhouse/values/cursor.h"

#define PH_MAX_SCALAR_SIZE 32

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied to rows as they are");

typedef enum {
    PH_SCALAR_NUMBER, /* the text is a well-formed JSON number */
    PH_SCALAR_STRING, /* the text is unescaped, without its quotes */
    PH_SCALAR_TRUE,   /* the text is not looked at */
    PH_SCALAR_FALSE,
} ph_scalar_kind;

/* How a column reads its scalars. All zero is the default. */
typedef struct {
    /* Only the usual spellings and the years 1900 to 2299 count. A Variant tries this first, so
     * that one member's rare spelling does not take a value from another member. */
    bool is_strict;
    bool is_own_unit; /* `epoch_unit` is the column's key, so it applies to Date and Time too */
    ph_epoch_unit epoch_unit;
    const char *time_format;
    const ph_zone *zone; /* timeZone; these two are NULL for UTC */
    const ph_zone *server_zone;
    unsigned server_version; /* 0 without a server */
} ph_scalar_rules;

typedef struct {
    ph_scalar_kind kind;
    ph_str text; /* no byte outside it is read */
    const ph_scalar_rules *rules;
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

/* ---- For the families ---- */

static inline bool ph_scalar_has_text(const ph_scalar *value)
{
    return value->kind != PH_SCALAR_TRUE && value->kind != PH_SCALAR_FALSE;
}

static inline bool ph_scalar_is_string(const ph_scalar *value)
{
    return value->kind == PH_SCALAR_STRING;
}

/* Reads a number, bare or quoted. */
static inline bool ph_scalar_number(const ph_scalar *value, ph_number *number)
{
    return ph_scalar_has_text(value) && ph_number_parse(value->text, number);
}

/* Ends an encoder for a type of up to eight bytes, which are the first of those written. */
static inline const char *ph_put(int64_t value, char *out)
{
    memcpy(out, &value, sizeof value);
    return NULL;
}
