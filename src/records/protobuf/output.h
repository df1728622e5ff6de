/* What the readers of both encodings write: values into a document, or an error with its path. */
#pragma once

#include "model.h"
#include "records/decoding/decoding.h"

/* Completes the document if `ok`, and otherwise the error. */
PH_MUST_CHECK bool proto_finish(struct decoding *out, bool ok);

/* These add a step to the front of the path, and return false. */
__attribute__((cold)) bool proto_fail_in_field(struct decoding *out, ph_str name);
__attribute__((cold)) bool proto_fail_in_key(struct decoding *out, ph_str key);
__attribute__((cold)) bool proto_fail_in_entry(struct decoding *out, enum proto_kind kind,
                                               ph_proto_value key);

/* A repeated field without elements, or a scalar's zero or default. */
PH_MUST_CHECK bool proto_build_absent(struct decoding *out, const struct proto_field *field);
PH_MUST_CHECK bool proto_build_key(struct decoding *out, enum proto_kind kind, ph_proto_value key);
/* A Timestamp or a Duration, if it is in its type's range. */
PH_MUST_CHECK bool proto_build_time(struct decoding *out, enum proto_form form, int64_t seconds,
                                    int32_t nanos);
void proto_build_enum(struct decoding *out, const struct proto_type *type, int32_t number);

/* An integer or a bool from its bits on the wire; a signed one as an int64_t's bits. */
PH_INLINE uint64_t proto_decode_integer(enum proto_kind kind, uint64_t bits)
{
    switch (kind) {
    case PROTO_BOOL:
        return bits != 0;
    case PROTO_INT32:
    case PROTO_SFIXED32:
        return (uint64_t)(int32_t)bits;
    case PROTO_UINT32:
    case PROTO_FIXED32:
        return (uint32_t)bits;
    case PROTO_SINT32:
        return ((uint32_t)bits >> 1) ^ -(bits & 1);
    case PROTO_SINT64:
        return (bits >> 1) ^ -(bits & 1);
    default:
        return bits;
    }
}

/* A value of any kind but a message or a group. */
PH_MUST_CHECK PH_INLINE bool proto_build_scalar(struct decoding *out,
                                                const struct proto_field *field,
                                                const ph_proto_value *value)
{
    ph_builder *builder = &out->builder;
    switch (field->kind) {
    case PROTO_STRING:
        if (PH_LIKELY(ph_build_if_text(builder, value->bytes)))
            break;
        if (field->must_be_utf8)
            return ph_fail(out->error, "the string is not valid UTF-8");
        ph_build_bytes(builder, value->bytes);
        break;
    case PROTO_BYTES:
        ph_build_bytes(builder, value->bytes);
        break;
    case PROTO_BOOL:
        ph_build_bool(builder, value->bits != 0);
        break;
    case PROTO_ENUM:
        proto_build_enum(out, field->type, (int32_t)value->bits);
        break;
    case PROTO_DOUBLE:
        ph_build_float64(builder, value->float64);
        break;
    case PROTO_FLOAT:
        ph_build_float32(builder, value->float32);
        break;
    case PROTO_UINT64:
    case PROTO_FIXED64:
        ph_build_uint(builder, value->bits);
        break;
    case PROTO_INT64:
    case PROTO_SFIXED64:
        ph_build_int(builder, (int64_t)value->bits);
        break;
    default:
        ph_build_int(builder, (int64_t)proto_decode_integer(field->kind, value->bits));
    }
    return !builder->failure;
}

/* Builds the absent fields from `*next` on whose numbers are below `number`, and moves `*next` past
 * that number. `*next` points into a message's `filled_in`. */
PH_MUST_CHECK PH_INLINE bool proto_fill_in(struct decoding *out,
                                           const struct proto_field *const **next, uint32_t number)
{
    for (const struct proto_field *field; (field = **next) && field->number <= number;) {
        ++*next;
        if (field->number == number)
            break;
        ph_build_name(&out->builder, field->member_name);
        if (!proto_build_absent(out, field))
            return proto_fail_in_field(out, field->name);
    }
    return true;
}

/* Builds the remaining absent fields, and ends the object. */
PH_MUST_CHECK PH_INLINE bool proto_end_record(struct decoding *out,
                                              const struct proto_field *const *next)
{
    if (!proto_fill_in(out, &next, UINT32_MAX))
        return false;
    ph_build_end_object(&out->builder);
    return true;
}
