#include "reader.h"

#include "logical.h"
#include "wire.h"

#include <stdio.h>

#define MAX_PATH_SIZE 200

/* ---- Errors ---- */

bool ph_avro_fail(ph_avro_reader *self, const char *format, ...)
{
    char cause[2 * sizeof self->error->text]; /* so that it is ph_fail() that cuts it */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return ph_fail(self->error, "%s", cause);
}

static void prepend_step(ph_buf *path, ph_str step, size_t limit)
{
    ph_buf longer = {0};
    ph_str rest = ph_str_cut(ph_buf_str(path), limit);
    ph_buf_add_str(&longer, step);
    ph_buf_add_str(&longer, rest);
    if (rest.size < path->size)
        ph_buf_add_str(&longer, PH_STR("..."));
    ph_buf_done(path);
    *path = longer;
}

/* Frees `step`. Among the fields, `wildcard` stands for it unless that is NULL. */
static bool fail_in(ph_avro_reader *self, ph_buf step, const char *wildcard)
{
    prepend_step(&self->path, ph_buf_str(&step), MAX_PATH_SIZE);
    prepend_step(&self->fields, wildcard ? ph_str_of(wildcard) : ph_buf_str(&step),
                 MAX_PATH_SIZE / 2);
    ph_buf_done(&step);
    return false;
}

bool ph_avro_fail_in_member(ph_avro_reader *self, ph_str name)
{
    ph_buf step = {0};
    ph_json_add_path_name(name, &step);
    return fail_in(self, step, NULL);
}

bool ph_avro_fail_in_entry(ph_avro_reader *self, ph_str key)
{
    ph_buf step = {0};
    ph_json_add_path_name(key, &step);
    return fail_in(self, step, ".*");
}

bool ph_avro_fail_in_item(ph_avro_reader *self, size_t index)
{
    ph_buf step = {0};
    ph_buf_printf(&step, "[%zu]", index);
    return fail_in(self, step, "[*]");
}

bool ph_avro_finish(ph_avro_reader *self, bool is_read)
{
    if (PH_LIKELY(is_read && ph_avro_check_builder(self)))
        return ph_build_finish(&self->builder, self->error);
    ph_error cause = *self->error;
    ph_fail_within(self->error, "cannot read Avro at $%s", ph_buf_text(&self->path));
    ph_summarize(self->error, "cannot read Avro at $%s: %s", ph_buf_text(&self->fields),
                 ph_error_summary(&cause));
    ph_buf_done(&self->path);
    ph_buf_done(&self->fields);
    return false;
}

/* ---- Logical types ---- */

/* Inlined for each unit, so that the divisor is a constant. */
PH_INLINE void build_ticks(ph_builder *builder, ph_typed_tag tag, int64_t ticks, int64_t per_second)
{
    ph_build_seconds(builder, tag, ticks / per_second,
                     (int32_t)(ticks % per_second * (PH_NANOS_PER_SECOND / per_second)));
}

void ph_avro_build_time(ph_builder *builder, const ph_avro_type *type, int64_t ticks)
{
    static const ph_typed_tag tags[] = {
        [PH_AVRO_TIME] = PH_TYPED_TIME,
        [PH_AVRO_TIMESTAMP] = PH_TYPED_TIMESTAMP,
        [PH_AVRO_LOCAL_TIMESTAMP] = PH_TYPED_LOCAL_TIMESTAMP,
        [PH_AVRO_SECONDS] = PH_TYPED_DURATION,
    };
    if (type->logical == PH_AVRO_DATE)
        ph_build_date(builder, (int32_t)ticks);
    else if (type->scale == 3)
        build_ticks(builder, tags[type->logical], ticks, 1000);
    else if (type->scale == 6)
        build_ticks(builder, tags[type->logical], ticks, 1000000);
    else
        build_ticks(builder, tags[type->logical], ticks, PH_NANOS_PER_SECOND);
    if (type->keeps_count)
        ph_build_keep_count(builder, ticks);
}

/* Its bytes hold two more values: the unscaled number as bytes, and the scale as an int. */
static bool build_big_decimal(ph_avro_reader *self, ph_str bytes)
{
    ph_avro_input input = ph_avro_input_of(bytes);
    ph_str unscaled;
    int64_t scale;
    if (ph_avro_take_bytes(&input, &unscaled) || ph_avro_take_long(&input, &scale) ||
        scale != (int32_t)scale || ph_avro_left(&input) > 0)
        return ph_avro_fail(self, "the bytes of a big-decimal are not a number and its scale");
    ph_build_decimal(&self->builder, unscaled, (int32_t)scale);
    return true;
}

static void build_duration(ph_builder *builder, ph_str bytes)
{
    uint32_t parts[PH_AVRO_DURATION_PARTS];
    memcpy(parts, bytes.data, sizeof parts);
    ph_build_begin_object(builder);
    for (size_t i = 0; i < PH_AVRO_DURATION_PARTS; i++) {
        ph_build_key(builder, ph_str_of(ph_avro_duration_parts[i]));
        ph_build_uint(builder, parts[i]);
    }
    ph_build_end_object(builder);
}

bool ph_avro_build_logical_bytes(ph_avro_reader *self, const ph_avro_type *type, ph_str bytes)
{
    if (type->logical == PH_AVRO_BIG_DECIMAL)
        return build_big_decimal(self, bytes);
    if (type->logical == PH_AVRO_DECIMAL)
        ph_build_decimal(&self->builder, bytes, (int32_t)type->scale);
    else if (type->logical == PH_AVRO_UUID)
        ph_build_uuid(&self->builder, bytes.data);
    else
        build_duration(&self->builder, bytes);
    return true;
}
