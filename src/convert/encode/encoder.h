/* The checked values of a document to RowBinary, by a tree of encoders that mirrors a type. */
#pragma once

#include "settings.h"
#include "writer.h"

typedef struct ph_encoder ph_encoder;

/* Writes a value that is neither null nor missing, and may only have been peeked at. Returns the
 * position after it, or NULL once it has recorded a fault. */
typedef const char *ph_write_function(ph_writer *writer, const ph_encoder *self,
                                      ph_json_value value);

/* The values of `as` that reach an encoder, if its column has none yet. */
typedef enum {
    PH_REACH_NONE,
    PH_REACH_ELEMENT, /* all but json */
    PH_REACH_COLUMN,
} ph_reach;

struct ph_encoder {
    ph_write_function *write; /* that of keys.h if a key applies, or else `write_plainly` */
    const ph_type *type;
    ph_encoder *children;      /* as the type's children, or a JSON's typed paths */
    ph_scalar_encoder *scalar; /* of a scalar type */
    uint64_t largest;          /* of an integer type, but at most 2^63 - 1 */
    ph_json_field *fields;     /* of a named tuple: a child for each of its own */
    bool takes_absence;        /* null or missing gives the type's zero, not a fault */
    bool is_nullable;
    bool has_fields;          /* it has `fields`, or an encoder inside it has */
    bool has_blanks;          /* some strings count as missing */
    ph_scalar_rules rules[2]; /* by the writer's `is_strict` */

    ph_write_function *write_plainly;
    ph_read_as as;
    ph_reach reach;
    int32_t scale; /* for base64Decimal; negative if nothing says what it is */
    bool empty_is_missing;
    bool takes_absence_by_fields; /* a Tuple that takes it only because each of its fields does */
    bool is_deep;                 /* these two are for large.h */
    bool has_wide_padding;
    bool may_be_dropped;                   /* its column has `onError: missing` */
    struct ph_path_filter *rounding_paths; /* see json_column.c */
    unsigned types_in_path; /* that a JSON has room for; 0 if it may round in any case */
    char *time_format;      /* of the outermost encoder: the one that all `rules` point to */
};

/* Borrows `type`. Fails if a key cannot apply to the type, a zone is unknown or a timeFormat is
 * bad; the error does not name the column. Either way, ph_encoder_done() must follow. */
PH_MUST_CHECK bool ph_encoder_compile(ph_encoder *encoder, const ph_type *type,
                                      const ph_encoder_options *options, ph_error *error);
void ph_encoder_done(ph_encoder *encoder);

/* What writes a type when no setting has a say. */
ph_write_function *ph_write_function_of(const ph_type *type);

/* The zero of a type that has NULL is NULL. */
PH_MUST_CHECK bool ph_write_zero(ph_writer *writer, const ph_type *type);
/* For a field that is null or missing. */
PH_MUST_CHECK bool ph_write_absent(ph_writer *writer, const ph_encoder *self,
                                   const ph_json_field *field);
/* For null, or a string that counts as missing. */
const char *ph_write_null(ph_writer *writer, const ph_encoder *self, ph_json_value null);
PH_MUST_CHECK bool ph_write_blank_text(ph_writer *writer, const ph_encoder *self, ph_str text);

/* Writes a string that is not a JSON value, but a part of the Pub/Sub message. */
PH_MUST_CHECK bool ph_write_text(ph_writer *writer, const ph_encoder *self, ph_str text);
PH_MUST_CHECK bool ph_write_text_plainly(ph_writer *writer, const ph_encoder *self, ph_str text);

/* Whether a fault here will be put into words. Not inside a Variant, which tries another member,
 * and as a rule not if the value is only dropped. */
static inline bool ph_fault_is_shown(const ph_writer *writer, const ph_encoder *self)
{
    return !writer->variant_depth && (!self->may_be_dropped || writer->explains_drops);
}

/* Writes the element or member value at `at`, which may be null. */
PH_INLINE const char *ph_write_at(ph_writer *writer, const ph_encoder *self, const char *at)
{
    ph_json_value value = ph_json_peek(writer->json, at);
    at = (value.kind == PH_JSON_NULL ? ph_write_null : self->write)(writer, self, value);
    return at && ph_has_room(writer, 0) ? at : NULL;
}

/* Whether a string counts as missing: "" under emptyString, or "null" under `as: json`. */
bool ph_text_counts_as_missing(const ph_encoder *self, ph_str text);

/* Whether a value is missing, null, or such a string. */
PH_INLINE bool ph_counts_as_missing(ph_json *json, const ph_encoder *self, ph_json_value value)
{
    return value.kind <= PH_JSON_NULL ||
           (PH_UNLIKELY(self->has_blanks) && value.kind == PH_JSON_STRING &&
            ph_text_counts_as_missing(self, ph_json_text(json, value)));
}

PH_INLINE bool ph_is_given(const ph_json_field *field)
{
    return field->value.kind > PH_JSON_NULL;
}

PH_INLINE bool ph_write_field(ph_writer *writer, const ph_encoder *self, const ph_json_field *field)
{
    if (PH_LIKELY(ph_is_given(field)))
        return self->write(writer, self, field->value) != NULL;
    if (!self->is_nullable)
        return ph_write_absent(writer, self, field);
    ph_buf_add_byte(&writer->out, 1); /* in a wide table, most cells */
    return true;
}
