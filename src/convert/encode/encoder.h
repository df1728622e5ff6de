/* Checked JSON values to RowBinary, by a tree of encoders that mirrors a type. */
#pragma once

#include "scalar.h"
#include "json/fields.h"

/* Why a value was not written. It is cheap to record, since a Variant may just try another member;
 * refusal.c puts it into words. */
typedef struct {
    enum {
        PH_FAULT_VALUE,   /* the value or name `at` does not fit */
        PH_FAULT_TEXT,    /* `text`, which is not from the JSON, does not fit */
        PH_FAULT_MISSING, /* `field` is missing, or if that is NULL, an attribute */
        PH_FAULT_SIZE,    /* the row is too big */
    } kind;
    const ph_type *type;
    const char *reason; /* static; NULL if the value is the wrong kind for a scalar type */
    const char *at;
    ph_str text;
    const ph_json_field *field;
} ph_fault;

typedef struct {
    ph_json *json; /* of the record that is being written */
    ph_buf out;
    size_t limit; /* of `out.size` */
    ph_epoch_unit epoch_unit;
    ph_buf name_tables; /* a stack, for the maps that are being written; see map.c */
    uint64_t name_seed;
    ph_fault fault;
} ph_writer;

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
};

/* Borrows `type`. */
void ph_encoder_init(ph_encoder *encoder, const ph_type *type, ph_missing_field missing_field);
void ph_encoder_done(ph_encoder *encoder);

ph_write_function ph_write_scalar, ph_write_integer, ph_write_float, ph_write_string,
    ph_write_fixed_string, ph_write_json, ph_write_nullable, ph_write_array, ph_write_tuple,
    ph_write_map, ph_write_variant, ph_write_dynamic;

/* The zero of a type that has NULL is NULL. */
PH_MUST_CHECK bool ph_write_zero(ph_writer *writer, const ph_type *type);
/* For a field that is null or missing. */
PH_MUST_CHECK bool ph_write_absent(ph_writer *writer, const ph_encoder *self,
                                   const ph_json_field *field);
const char *ph_write_null(ph_writer *writer, const ph_encoder *self, ph_json_value null);

/* Writes a string that is not a JSON value, but a part of the Pub/Sub message. */
PH_MUST_CHECK bool ph_write_text(ph_writer *writer, const ph_encoder *self, ph_str text);
bool ph_write_variant_text(ph_writer *writer, const ph_encoder *self, ph_str text);
bool ph_write_dynamic_text(ph_writer *writer, ph_str text);
PH_MUST_CHECK bool ph_write_sized(ph_writer *writer, ph_str text); /* as a String */
/* Puts a count into the one byte left for it at `offset`, moving what follows if it needs more. */
void ph_write_count_at(ph_writer *writer, size_t offset, size_t count);

/* Record a fault, and return NULL or false. */
const char *ph_refuse(ph_writer *writer, const ph_type *type, const char *at, const char *reason);
bool ph_refuse_text(ph_writer *writer, const ph_type *type, ph_str text, const char *reason);

/* Whatever can write more than a few bytes for each byte of JSON checks this as it goes. */
PH_INLINE bool ph_has_room(ph_writer *writer, size_t size)
{
    if (PH_LIKELY(writer->out.size + size <= writer->limit))
        return true;
    writer->fault.kind = PH_FAULT_SIZE;
    return false;
}

/* Writes the element or member value at `at`, which may be null. */
PH_INLINE const char *ph_write_at(ph_writer *writer, const ph_encoder *self, const char *at)
{
    ph_json_value value = ph_json_peek(writer->json, at);
    at = (value.kind == PH_JSON_NULL ? ph_write_null : self->write)(writer, self, value);
    return at && ph_has_room(writer, 0) ? at : NULL;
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
