/* The checked values of a document to RowBinary, by a tree of encoders that mirrors a type. */
#pragma once

#include "pubhouse/mapping.h"
#include "scalar.h"
#include "writer.h"

/* What decides how one column reads its values. An encoder keeps none of these pointers. */
typedef struct {
    const ph_mapping *mapping;
    const ph_column_settings *column; /* NULL if it has no entry in `columns` */
    const char *server_time_zone;     /* NULL without a server */
    unsigned server_version;          /* 2607 for 26.7; 0 without a server */
    ph_missing_field missing_field;   /* these two are only for ph_encoder_init() */
    ph_epoch_unit epoch_unit;
} ph_encoder_options;

typedef struct ph_encoder ph_encoder;

/* Writes a value that is neither null nor missing, and may only have been peeked at. Returns the
 * position after it, or NULL once it has recorded a fault. */
typedef const char *ph_write_function(ph_writer *writer, const ph_encoder *self,
                                      ph_json_value value);

struct ph_encoder {
    ph_write_function *write;
    const ph_type *type;
    ph_encoder *children;      /* as the type's */
    ph_scalar_encoder *scalar; /* of a scalar type */
    uint64_t largest;          /* of an integer type, but at most 2^63 - 1 */
    ph_json_field *fields;     /* of a named tuple: a child for each of its own */
    bool takes_absence;        /* null or missing gives the type's zero, not a fault */
    bool is_nullable;
    bool has_blanks; /* some strings count as missing */
    ph_epoch_unit epoch_unit;
};

/* Borrows `type`. Fails if a key cannot apply to the type, a zone is unknown or a timeFormat is
 * bad; the error does not name the column. Either way, ph_encoder_done() must follow. */
PH_MUST_CHECK bool ph_encoder_compile(ph_encoder *encoder, const ph_type *type,
                                      const ph_encoder_options *options, ph_error *error);
void ph_encoder_init(ph_encoder *encoder, const ph_type *type, const ph_encoder_options *options);
void ph_encoder_done(ph_encoder *encoder);

/* The zero of a type that has NULL is NULL. */
PH_MUST_CHECK bool ph_write_zero(ph_writer *writer, const ph_type *type);
/* For a field that is null or missing. */
PH_MUST_CHECK bool ph_write_absent(ph_writer *writer, const ph_encoder *self,
                                   const ph_json_field *field);
const char *ph_write_null(ph_writer *writer, const ph_encoder *self, ph_json_value null);

/* Writes a string that is not a JSON value, but a part of the Pub/Sub message. */
PH_MUST_CHECK bool ph_write_text(ph_writer *writer, const ph_encoder *self, ph_str text);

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
