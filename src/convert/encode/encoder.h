/* The checked values of a document to RowBinary, by a tree of encoders that mirrors a type.
 *
 * An encoder is a part of the plan, and tree.h builds it. It reaches its children through their
 * functions, so no container knows what it holds. The writer is the scratch: the row that is being
 * written, and why a value could not be. Whatever fails here records a fault in the writer. */
#pragma once

#include "family.h"
#include "pubhouse/json/fields.h"

struct encoder;

/* ---- Types ---- */

#define TIME_KINDS (PH_MOMENT_KINDS | PH_KIND(TIME))

/* A type's parts are its children, or a JSON's typed paths. */
static inline size_t type_part_count(const ph_type *type)
{
    return type->child_count + type->path_count;
}

static inline const ph_type *type_part(const ph_type *type, size_t index)
{
    return type->path_count ? type->paths[index] : type->children[index];
}

/* Whether it, or a part at any depth, is of one of the kinds. */
bool type_holds(const ph_type *type, unsigned kinds);

/* ---- The writer ---- */

enum fault_kind {
    FAULT_VALUE,     /* the value or name `at` does not fit */
    FAULT_TEXT,      /* `text`, which is not from the JSON, does not fit */
    FAULT_MISSING,   /* `field` is missing, or if that is NULL, an attribute */
    FAULT_SIZE,      /* the row is too big; nothing else is set */
    FAULT_AMBIGUOUS, /* two names match `field` loosely */
};

/* What is wrong inside a value that stands for the writer's `embedded`. */
enum inner_fault {
    INNER_NONE,
    INNER_SYNTAX,
    INNER_VALUE,   /* the one at `inner_at` */
    INNER_MISSING, /* `field` */
};

/* Why a value was not written. It is data, and cheap to record, since a Variant may just try
 * another member and a dropped value is seldom shown. It lasts until the writer is next used. */
struct fault {
    enum fault_kind kind;
    bool is_change; /* the type takes such values, but would not keep this one as it is */
    const ph_type *type;
    const char *reason; /* static; a missing value may have none */
    const char *at;
    ph_str text;
    const ph_json_field *field;
    const struct encoder *encoder; /* that has refused it, if a column's key might help; or NULL */
    enum inner_fault inner;
    const char *inner_at;
};

/* What becomes of the zeros that fill a FixedString; see containers.h. */
enum padding {
    PADDING_WRITTEN,
    PADDING_COUNTED, /* against the writer's `limit`, and not written */
    PADDING_FITS,    /* written, after it has been counted */
};

struct writer {
    ph_json *json; /* that the values are in */
    ph_buf out;
    size_t limit;       /* of `out.size` */
    ph_buf name_tables; /* a stack, for the maps that are being written */
    uint64_t name_seed;
    bool is_exact; /* a Variant may try only members that change nothing */
    enum padding padding;
    ph_left_over left_over; /* by the objects that were matched by name */
    ph_json embedded;       /* the text of a string under `as: json`, or an unwrapped value */
    ph_buf decoded;         /* a value on its way to another form */
    struct fault fault;
};

/* Frees the writer's working memory, which is all but `out`. It can still be used. */
void writer_release(struct writer *writer);

/* Record a fault, and return NULL or false. */
const char *writer_refuse(struct writer *writer, const ph_type *type, const char *at,
                          const char *reason);
const char *writer_refuse_change(struct writer *writer, const ph_type *type, const char *at,
                                 const char *reason);
bool writer_refuse_text(struct writer *writer, const ph_type *type, ph_str text,
                        const char *reason);

PH_MUST_CHECK bool writer_add_sized(struct writer *writer, ph_str text); /* as a String */
PH_MUST_CHECK bool writer_add_padding(struct writer *writer, size_t size);
/* The zero of a type that has NULL is NULL. */
PH_MUST_CHECK bool writer_add_zero(struct writer *writer, const ph_type *type);
/* Puts a count into the one byte left for it at `offset`, moving what follows if it needs more. */
void writer_put_count(struct writer *writer, size_t offset, size_t count);

/* Whatever can write more than a few bytes for each byte of JSON checks this as it goes. */
PH_INLINE bool writer_has_room(struct writer *writer, size_t size)
{
    if (PH_LIKELY(writer->out.size + size <= writer->limit))
        return true;
    writer->fault.kind = FAULT_SIZE;
    return false;
}

/* Adds a cell for a function of a family to fill. */
PH_INLINE struct scalar_out writer_add_scalar(struct writer *writer, const ph_type *type)
{
    char *bytes = ph_buf_reserve(&writer->out, MAX_SCALAR_SIZE);
    writer->out.size += type->size;
    return (struct scalar_out){.bytes = bytes};
}

/* ---- An encoder ---- */

/* Writes a value that is neither null nor missing, and may only have been peeked at. Returns the
 * position after it, or NULL. */
typedef const char *encoder_write_fn(struct writer *writer, const struct encoder *self,
                                     ph_json_value value);
/* Writes a string that is not a JSON value, but a part of the Pub/Sub message. */
typedef bool encoder_write_text_fn(struct writer *writer, const struct encoder *self, ph_str text);

/* The values of `as` that would apply to an encoder, if its column has none yet. */
enum possible_readings {
    READINGS_NONE,
    READINGS_BUT_JSON,
    READINGS_ALL,
};

struct encoder {
    encoder_write_fn *write; /* that of keys.h if a key applies, or else `write_plainly` */
    const ph_type *type;
    struct encoder *children; /* as the type's parts */
    scalar_encode_fn *scalar; /* of a scalar type */
    uint64_t largest;         /* of an integer type, but at most 2^63 - 1 */
    ph_json_field *fields;    /* of a named tuple: a child for each of its own */
    ph_json_field *entry;     /* of a Map; see map.h */
    bool takes_absence;       /* null or missing gives the type's zero, not a fault */
    bool is_nullable;
    bool has_fields; /* it, or an encoder inside it, may leave unknown fields */
    bool has_blanks; /* some strings or objects count as missing */
    struct scalar_rules rules;
    encoder_write_text_fn *write_text; /* as `write` */

    /* For keys.h: */
    encoder_write_fn *write_plainly;
    encoder_write_text_fn *write_text_plainly;
    ph_read_as as;
    enum possible_readings possible_readings;
    int32_t scale; /* for base64Decimal; negative if nothing says what it is */
    bool empty_is_missing;

    /* For large values, in containers.h: */
    encoder_write_fn *write_once;
    bool is_deep;
    bool has_wide_padding;

    /* For json_column.h: */
    struct path_filter *rounding_paths;
    unsigned types_in_path; /* that a JSON has room for; 0 if it may round in any case */
};

/* As writer_refuse() and writer_refuse_text(), for a value that a column's key might make fit. */
__attribute__((cold)) const char *encoder_refuse(struct writer *writer, const struct encoder *self,
                                                 ph_json_value value, const char *reason);
__attribute__((cold)) bool encoder_refuse_text(struct writer *writer, const struct encoder *self,
                                               ph_str text, const char *reason);

/* Whether an encoder of a scalar type would take the value. It writes and records nothing. */
bool encoder_takes(const struct encoder *self, struct scalar value);

/* For a field that is null or missing. */
PH_MUST_CHECK bool encoder_write_absent(struct writer *writer, const struct encoder *self,
                                        const ph_json_field *field);
/* For null, or a string that counts as missing. */
const char *encoder_write_null(struct writer *writer, const struct encoder *self,
                               ph_json_value null);
PH_MUST_CHECK bool encoder_write_blank_text(struct writer *writer, const struct encoder *self,
                                            ph_str text);

PH_INLINE bool encoder_write_text(struct writer *writer, const struct encoder *self, ph_str text)
{
    return self->write_text(writer, self, text);
}

/* Writes the element or member value at `at`, which may be null. */
PH_INLINE const char *encoder_write_at(struct writer *writer, const struct encoder *self,
                                       const char *at)
{
    ph_json_value value = ph_json_peek(writer->json, at);
    at = (value.kind == PH_JSON_NULL ? encoder_write_null : self->write)(writer, self, value);
    return at && writer_has_room(writer, 0) ? at : NULL;
}

/* Whether a string counts as missing: "" under emptyString, or "null" under `as: json`. */
bool encoder_text_is_missing(const struct encoder *self, ph_str text);

/* The rarer part of the next. */
bool encoder_value_is_blank(ph_json *json, const struct encoder *self, ph_json_value value);

/* Whether a value is missing, null or such a string, or under `as: unwrap` stands for one. */
PH_INLINE bool encoder_value_is_missing(ph_json *json, const struct encoder *self,
                                        ph_json_value value)
{
    return value.kind <= PH_JSON_NULL ||
           (PH_UNLIKELY(self->has_blanks) && encoder_value_is_blank(json, self, value));
}

PH_INLINE bool field_is_given(const ph_json_field *field)
{
    return field->value.kind > PH_JSON_NULL;
}

PH_INLINE bool encoder_write_field(struct writer *writer, const struct encoder *self,
                                   const ph_json_field *field)
{
    if (PH_LIKELY(field_is_given(field)))
        return self->write(writer, self, field->value) != NULL;
    if (!self->is_nullable)
        return encoder_write_absent(writer, self, field);
    ph_buf_add_byte(&writer->out, 1);
    return true;
}

static inline const struct encoder *encoder_without_nullable(const struct encoder *encoder)
{
    return encoder->type->kind == PH_TYPE_NULLABLE ? encoder->children : encoder;
}
