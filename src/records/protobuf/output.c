#include "output.h"

#include <inttypes.h>

#define MAX_PATH_SHOWN 300
#define MAX_FIELDS_SHOWN 100
#define MAX_STEP_SHOWN 100
#define FREE_SCRATCH (16 * PH_MIB)

#define FIRST_TIMESTAMP INT64_C(-62135596800) /* 0001-01-01T00:00:00Z */
#define LAST_TIMESTAMP INT64_C(253402300799)  /* 9999-12-31T23:59:59Z */
#define LONGEST_DURATION INT64_C(315576000000)

bool ph_pb_set_scratch(ph_pb_output *out, size_t size)
{
    size_t excess = size - PH_MIN(size, FREE_SCRATCH);
    if (size > out->limit || !ph_build_set_limit(&out->builder, out->limit - excess))
        return ph_fail(out->error, PH_PB_TOO_LARGE);
    out->scratch = size;
    return true;
}

/* Frees `path`. */
static void add_place(ph_error *error, ph_buf *path, size_t limit)
{
    ph_str shown = ph_str_cut(ph_buf_str(path), limit);
    if (shown.size)
        ph_fail_within(error, "field $%.*s%s", (int)shown.size, shown.data,
                       shown.size < path->size ? "..." : "");
    ph_fail_within(error, "invalid Protobuf");
    ph_buf_done(path);
}

bool ph_pb_finish(ph_pb_output *out, bool ok)
{
    if (ok)
        return ph_build_finish(&out->builder, out->error);
    if (out->builder.failure)
        ph_fail(out->error, "%s", out->builder.failure);
    ph_error summary;
    ph_fail(&summary, "%s", ph_error_summary(out->error));
    add_place(out->error, &out->path, MAX_PATH_SHOWN);
    add_place(&summary, &out->fields, MAX_FIELDS_SHOWN);
    return ph_summarize(out->error, "%s", summary.text);
}

static void prepend_step(ph_buf *path, ph_str step)
{
    ph_buf longer = {0};
    ph_buf_add_str(&longer, step);
    ph_buf_add_str(&longer, ph_str_cut(ph_buf_str(path), 2 * MAX_PATH_SHOWN));
    ph_buf_done(path);
    *path = longer;
}

/* Frees `step`. Among the fields, `wildcard` stands for it unless that is NULL. */
static bool fail_in(ph_pb_output *out, ph_buf step, const char *wildcard)
{
    prepend_step(&out->path, ph_buf_str(&step));
    prepend_step(&out->fields, wildcard ? ph_str_of(wildcard) : ph_buf_str(&step));
    ph_buf_done(&step);
    return false;
}

static ph_buf step_to(ph_str name)
{
    ph_buf step = {0};
    ph_buf_add_byte(&step, '.');
    ph_buf_add_printable(&step, ph_str_cut(name, MAX_STEP_SHOWN));
    return step;
}

bool ph_pb_fail_in_field(ph_pb_output *out, ph_str name)
{
    return fail_in(out, step_to(name), NULL);
}

bool ph_pb_fail_in_key(ph_pb_output *out, ph_str key)
{
    return fail_in(out, step_to(key), ".*");
}

bool ph_pb_fail_in_element(ph_pb_output *out, size_t index)
{
    ph_buf step = {0};
    ph_buf_printf(&step, "[%zu]", index);
    return fail_in(out, step, "[*]");
}

bool ph_pb_fail_in_entry(ph_pb_output *out, ph_pb_kind kind, ph_pb_value key)
{
    if (kind == PH_PB_STRING)
        return ph_pb_fail_in_key(out, key.bytes);
    ph_buf step = {0};
    uint64_t integer = ph_pb_decode_integer(kind, key.bits);
    if (kind == PH_PB_BOOL)
        ph_buf_printf(&step, ".%s", integer ? "true" : "false");
    else if (ph_pb_kinds[kind].is_signed)
        ph_buf_printf(&step, ".%" PRId64, (int64_t)integer);
    else
        ph_buf_printf(&step, ".%" PRIu64, integer);
    return fail_in(out, step, ".*");
}

bool ph_pb_refuse_item(ph_pb_output *out, const ph_pb_type *type, uint32_t number,
                       const char *problem)
{
    ph_fail(out->error, "%s", problem);
    if (number == 0)
        return false;
    const ph_pb_field *field = ph_pb_find_field(type, number);
    if (field)
        return ph_pb_fail_in_field(out, field->name);
    ph_buf step = {0};
    ph_buf_printf(&step, ".#%u", number); /* which may be any bytes of a value */
    return fail_in(out, step, ".#*");
}

bool ph_pb_build_absent(ph_pb_output *out, const ph_pb_field *field)
{
    if (field->label != PH_PB_REPEATED)
        return ph_pb_build_scalar(out, field, &field->fallback);
    if (ph_pb_is_map(field)) {
        ph_build_begin_object(&out->builder);
        ph_build_end_object(&out->builder);
    } else {
        ph_build_begin_array(&out->builder);
        ph_build_end_array(&out->builder);
    }
    return !out->builder.failure;
}

bool ph_pb_build_key(ph_pb_output *out, ph_pb_kind kind, ph_pb_value key)
{
    if (kind == PH_PB_STRING && !ph_is_utf8(key.bytes))
        return ph_fail(out->error, "the key is not valid UTF-8");
    if (kind == PH_PB_STRING)
        ph_build_key(&out->builder, key.bytes);
    else if (kind == PH_PB_BOOL)
        ph_build_key(&out->builder, key.bits ? PH_STR("true") : PH_STR("false"));
    else if (ph_pb_kinds[kind].is_signed)
        ph_build_int_key(&out->builder, (int64_t)ph_pb_decode_integer(kind, key.bits));
    else
        ph_build_uint_key(&out->builder, ph_pb_decode_integer(kind, key.bits));
    return !out->builder.failure;
}

bool ph_pb_build_time(ph_pb_output *out, ph_pb_form form, int64_t seconds, int32_t nanos)
{
    if (nanos <= -PH_NANOS_PER_SECOND || nanos >= PH_NANOS_PER_SECOND)
        return ph_fail(out->error, "its nanos, %d, are a second or more", nanos) ||
               ph_summarize(out->error, "its nanos are a second or more");
    if (form == PH_PB_AS_TIMESTAMP) {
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

void ph_pb_build_enum(ph_pb_output *out, const ph_pb_type *type, int32_t number)
{
    const ph_pb_symbol *symbol = ph_pb_find_symbol(type, number);
    if (type->form == PH_PB_AS_NULL)
        ph_build_null(&out->builder);
    else
        ph_build_enum(&out->builder, symbol ? symbol->name : (ph_str){0}, number);
}
