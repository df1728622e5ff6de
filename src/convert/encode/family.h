/* What the families of fixed-width types share: numbers.h, times.h and addresses.h.
 *
 * Each type has two halves. FAMILY_encode_TYPE() reads the text of a JSON scalar into a value, and
 * FAMILY_put_TYPE() checks that value against the type and writes it. A typed value from a binary
 * format needs only the second. Both return what a scalar_encode_fn does. */
#pragma once

#include "pubhouse/convert/mapping.h"
#include "pubhouse/json/scanner.h"
#include "pubhouse/sql/type.h"
#include "pubhouse/values/number.h"

#define MAX_SCALAR_SIZE 32
#define LOSES_DIGITS_REASON "it would lose digits"
#define UNNAMED_ENUM_REASON                                                                        \
    "the schema has no name for this number of an enum, so only an integer type takes it"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied to rows as they are");

enum scalar_kind {
    SCALAR_NUMBER, /* the text is a well-formed JSON number */
    SCALAR_STRING, /* the text is unescaped, without its quotes */
    SCALAR_TRUE,   /* the text is not looked at */
    SCALAR_FALSE,
};

/* How a column reads its scalars. All zero is the default. */
struct scalar_rules {
    bool is_own_unit; /* `epoch_unit` is the column's key, so it applies to Date and Time too */
    ph_epoch_unit epoch_unit;
    char *const *time_formats; /* as in ph_column_settings */
    const ph_zone *zone;       /* timeZone; these two are NULL for UTC */
    const ph_zone *server_zone;
    unsigned server_version; /* 0 without a server */
    bool keeps_digits;       /* a value does not fit if the type would round or cut it */
};

struct scalar {
    enum scalar_kind kind;
    ph_str text; /* no byte outside it is read */
    const struct scalar_rules *rules;
};

struct scalar_out {
    char *bytes; /* room for MAX_SCALAR_SIZE, any of which may be overwritten, even on failure */
    const char *reason; /* after a failure, a static phrase: "it is not a whole number" */
};

/* Writes `type->size` bytes. False if the value does not fit. */
typedef bool scalar_encode_fn(const ph_type *type, const struct scalar *value,
                              struct scalar_out *out);

static inline struct scalar scalar_of_string(ph_str text, const struct scalar_rules *rules)
{
    return (struct scalar){.kind = SCALAR_STRING, .text = text, .rules = rules};
}

static inline struct scalar scalar_of_number(ph_str text, const struct scalar_rules *rules)
{
    return (struct scalar){.kind = SCALAR_NUMBER, .text = text, .rules = rules};
}

static inline bool scalar_has_text(const struct scalar *value)
{
    return value->kind != SCALAR_TRUE && value->kind != SCALAR_FALSE;
}

static inline bool scalar_is_string(const struct scalar *value)
{
    return value->kind == SCALAR_STRING;
}

/* Reads a number, bare or quoted. */
static inline bool scalar_number(const struct scalar *value, ph_number *number)
{
    return scalar_has_text(value) && ph_number_parse(value->text, number);
}

/* Ends an encoder for a type of up to eight bytes, which are the first of those written. */
static inline bool scalar_put(int64_t value, struct scalar_out *out)
{
    memcpy(out->bytes, &value, sizeof value);
    return true;
}

static inline bool scalar_refuse(struct scalar_out *out, const char *reason)
{
    out->reason = reason;
    return false;
}

/* Writes the `type->size` bytes of a scalar type's zero: for an Enum, its lowest member. */
static inline void scalar_zero(const ph_type *type, char *out)
{
    if (type->kind == PH_TYPE_ENUM)
        memcpy(out, &type->members[0].value, type->size);
    else
        memset(out, 0, type->size);
}
