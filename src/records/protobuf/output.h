/* What the readers of both encodings write: values into a document, or an error with its path. */
#pragma once

#include "model.h"

#define PH_PB_KEPT_SCRATCH (64 * PH_KIB) /* a reader frees a larger buffer after the record */
#define PH_PB_TOO_LARGE "it is too large once decoded"

typedef struct {
    ph_builder builder;
    size_t limit;   /* of the document, and of the working memory; see ph_pb_set_scratch() */
    size_t scratch; /* the working memory that the record has taken */
    ph_error *error;
    ph_buf path;         /* of the value that failed, built from the inside out */
    ph_buf fields;       /* the same with * for each key and index, for the summary */
    bool has_overridden; /* a value was passed over unread, since a later one took its place */
} ph_pb_output;

/* Notes the working memory that a binary record takes. What is over 16 MiB is taken from the
 * document's share. False if they do not fit. */
PH_MUST_CHECK bool ph_pb_set_scratch(ph_pb_output *out, size_t size);

/* Completes the document if `ok`, and otherwise the error. */
PH_MUST_CHECK bool ph_pb_finish(ph_pb_output *out, bool ok);

/* These add a step to the front of the path, and return false. */
__attribute__((cold)) bool ph_pb_fail_in_field(ph_pb_output *out, ph_str name);
__attribute__((cold)) bool ph_pb_fail_in_key(ph_pb_output *out, ph_str key);
__attribute__((cold)) bool ph_pb_fail_in_element(ph_pb_output *out, size_t index);
__attribute__((cold)) bool ph_pb_fail_in_entry(ph_pb_output *out, ph_pb_kind kind, ph_pb_value key);
/* Describes an item of a message that cannot be taken off the wire. Returns false. */
__attribute__((cold)) bool ph_pb_refuse_item(ph_pb_output *out, const ph_pb_type *type,
                                             uint32_t number, const char *problem);

/* A repeated field without elements, or a scalar's zero or default. */
PH_MUST_CHECK bool ph_pb_build_absent(ph_pb_output *out, const ph_pb_field *field);
PH_MUST_CHECK bool ph_pb_build_key(ph_pb_output *out, ph_pb_kind kind, ph_pb_value key);
/* A Timestamp or a Duration, if it is in its type's range. */
PH_MUST_CHECK bool ph_pb_build_time(ph_pb_output *out, ph_pb_form form, int64_t seconds,
                                    int32_t nanos);
void ph_pb_build_enum(ph_pb_output *out, const ph_pb_type *type, int32_t number);

/* An integer or a bool from its bits on the wire; a signed one as an int64_t's bits. */
PH_INLINE uint64_t ph_pb_decode_integer(ph_pb_kind kind, uint64_t bits)
{
    switch (kind) {
    case PH_PB_BOOL:
        return bits != 0;
    case PH_PB_INT32:
    case PH_PB_SFIXED32:
        return (uint64_t)(int32_t)bits;
    case PH_PB_UINT32:
    case PH_PB_FIXED32:
        return (uint32_t)bits;
    case PH_PB_SINT32:
        return ((uint32_t)bits >> 1) ^ -(bits & 1);
    case PH_PB_SINT64:
        return (bits >> 1) ^ -(bits & 1);
    default:
        return bits;
    }
}

/* A value of any kind but a message or a group. */
PH_MUST_CHECK PH_INLINE bool ph_pb_build_scalar(ph_pb_output *out, const ph_pb_field *field,
                                                const ph_pb_value *value)
{
    ph_builder *builder = &out->builder;
    switch (field->kind) {
    case PH_PB_STRING:
        if (PH_LIKELY(ph_is_utf8(value->bytes)))
            ph_build_text(builder, value->bytes);
        else if (field->must_be_utf8)
            return ph_fail(out->error, "the string is not valid UTF-8");
        else
            ph_build_bytes(builder, value->bytes);
        break;
    case PH_PB_BYTES:
        ph_build_bytes(builder, value->bytes);
        break;
    case PH_PB_BOOL:
        ph_build_bool(builder, value->bits != 0);
        break;
    case PH_PB_ENUM:
        ph_pb_build_enum(out, field->type, (int32_t)value->bits);
        break;
    case PH_PB_DOUBLE:
        ph_build_float64(builder, value->float64);
        break;
    case PH_PB_FLOAT:
        ph_build_float32(builder, value->float32);
        break;
    case PH_PB_UINT64:
    case PH_PB_FIXED64:
        ph_build_uint(builder, value->bits);
        break;
    case PH_PB_INT64:
    case PH_PB_SFIXED64:
        ph_build_int(builder, (int64_t)value->bits);
        break;
    default:
        ph_build_int(builder, (int64_t)ph_pb_decode_integer(field->kind, value->bits));
    }
    return !builder->failure;
}

/* Builds the absent fields from `*next` on whose numbers are below `number`, and moves `*next` past
 * that number. `*next` points into a message's `filled_in`. */
PH_MUST_CHECK PH_INLINE bool ph_pb_fill_in(ph_pb_output *out, const ph_pb_field *const **next,
                                           uint32_t number)
{
    for (const ph_pb_field *field; (field = **next) && field->number <= number;) {
        ++*next;
        if (field->number == number)
            break;
        ph_build_name(&out->builder, field->member_name);
        if (!ph_pb_build_absent(out, field))
            return ph_pb_fail_in_field(out, field->name);
    }
    return true;
}

/* Builds the remaining absent fields, and ends the object. */
PH_MUST_CHECK PH_INLINE bool ph_pb_end_record(ph_pb_output *out, const ph_pb_field *const *next)
{
    if (!ph_pb_fill_in(out, &next, UINT32_MAX))
        return false;
    ph_build_end_object(&out->builder);
    return true;
}
