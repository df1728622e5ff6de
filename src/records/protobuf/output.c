#include "output.h"

#include <inttypes.h>

#define MAX_STEP_SHOWN 100

#define FIRST_TIMESTAMP INT64_C(-62135596800) /* 0001-01-01T00:00:00Z */
#define LAST_TIMESTAMP INT64_C(253402300799)  /* 9999-12-31T23:59:59Z */
#define LONGEST_DURATION INT64_C(315576000000)

static void add_place(ph_error *error, const char *path)
{
    if (*path)
        ph_fail_within(error, "field $%s", path);
    ph_fail_within(error, "invalid Protobuf");
}

bool proto_finish(struct decoding *out, bool ok)
{
    if (ok)
        return ph_build_finish(&out->builder, out->error);
    if (out->builder.failure)
        ph_fail(out->error, "%s", out->builder.failure);
    return decoding_refuse(out, add_place);
}

static ph_buf step_to(ph_str name)
{
    ph_buf step = {0};
    ph_buf_add_byte(&step, '.');
    ph_buf_add_printable(&step, ph_str_cut(name, MAX_STEP_SHOWN));
    return step;
}

bool proto_fail_in_field(struct decoding *out, ph_str name)
{
    return decoding_fail_in(out, step_to(name), NULL);
}

bool proto_fail_in_key(struct decoding *out, ph_str key)
{
    return decoding_fail_in(out, step_to(key), ".*");
}

bool proto_fail_in_entry(struct decoding *out, enum proto_kind kind, ph_proto_value key)
{
    if (kind == PROTO_STRING)
        return proto_fail_in_key(out, key.bytes);
    ph_buf step = {0};
    uint64_t integer = proto_decode_integer(kind, key.bits);
    if (kind == PROTO_BOOL)
        ph_buf_printf(&step, ".%s", integer ? "true" : "false");
    else if (proto_kinds[kind].is_signed)
        ph_buf_printf(&step, ".%" PRId64, (int64_t)integer);
    else
        ph_buf_printf(&step, ".%" PRIu64, integer);
    return decoding_fail_in(out, step, ".*");
}

bool proto_build_absent(struct decoding *out, const struct proto_field *field)
{
    if (field->label != PROTO_REPEATED)
        return proto_build_scalar(out, field, &field->fallback);
    if (proto_is_map(field)) {
        ph_build_begin_object(&out->builder);
        ph_build_end_object(&out->builder);
    } else {
        ph_build_begin_array(&out->builder);
        ph_build_end_array(&out->builder);
    }
    return !out->builder.failure;
}

bool proto_build_key(struct decoding *out, enum proto_kind kind, ph_proto_value key)
{
    if (kind == PROTO_STRING && !ph_is_utf8(key.bytes))
        return ph_fail(out->error, "the key is not valid UTF-8");
    if (kind == PROTO_STRING)
        ph_build_key(&out->builder, key.bytes);
    else if (kind == PROTO_BOOL)
        ph_build_key(&out->builder, key.bits ? PH_STR("true") : PH_STR("false"));
    else if (proto_kinds[kind].is_signed)
        ph_build_int_key(&out->builder, (int64_t)proto_decode_integer(kind, key.bits));
    else
        ph_build_uint_key(&out->builder, proto_decode_integer(kind, key.bits));
    return !out->builder.failure;
}

bool proto_build_time(struct decoding *out, enum proto_form form, int64_t seconds, int32_t nanos)
{
    if (nanos <= -PH_NANOS_PER_SECOND || nanos >= PH_NANOS_PER_SECOND)
        return ph_fail(out->error, "its nanos, %d, are a second or more", nanos) ||
               ph_summarize(out->error, "its nanos are a second or more");
    if (form == PROTO_AS_TIMESTAMP) {
        if (seconds < FIRST_TIMESTAMP || seconds > LAST_TIMESTAMP)
            return ph_fail(out->error,
                           "a Timestamp of %" PRId64 " seconds is outside the years 1 to 9999",
                           seconds) ||
                   ph_summarize(out->error, "a Timestamp is outside the years 1 to 9999");
        ph_build_timestamp(&out->builder, seconds, nanos);
    } else {
        if (seconds < -LONGEST_DURATION || seconds > LONGEST_DURATION)
            return ph_fail(out->error, "a Duration of %" PRId64 " seconds is over 10,000 years",
                           seconds) ||
                   ph_summarize(out->error, "a Duration is over 10,000 years");
        ph_build_duration(&out->builder, seconds, nanos);
    }
    return !out->builder.failure;
}

void proto_build_enum(struct decoding *out, const struct proto_type *type, int32_t number)
{
    const struct proto_symbol *symbol = proto_find_symbol(type, number);
    if (type->form == PROTO_AS_NULL)
        ph_build_null(&out->builder);
    else
        ph_build_enum(&out->builder, symbol ? symbol->name : (ph_str){0}, number);
}
