#include "output.h"

/* ---- Errors ---- */

bool avro_fail_in_member(struct decoding *self, ph_str name)
{
    ph_buf step = {0};
    ph_json_add_path_name(name, &step);
    return decoding_fail_in(self, step, NULL);
}

bool avro_fail_in_entry(struct decoding *self, ph_str key)
{
    ph_buf step = {0};
    ph_json_add_path_name(key, &step);
    return decoding_fail_in(self, step, ".*");
}

static void add_place(ph_error *error, const char *path)
{
    ph_fail_within(error, "cannot read Avro at $%s", path);
}

bool avro_finish(struct decoding *self, bool is_read)
{
    if (PH_LIKELY(is_read && avro_check_builder(self)))
        return ph_build_finish(&self->builder, self->error);
    return decoding_refuse(self, add_place);
}

/* ---- Logical types ---- */

/* Inlined for each unit, so that the divisor is a constant. */
PH_INLINE void build_ticks(ph_builder *builder, ph_typed_tag tag, int64_t ticks, int64_t per_second)
{
    ph_build_seconds(builder, tag, ticks / per_second,
                     (int32_t)(ticks % per_second * (PH_NANOS_PER_SECOND / per_second)));
}

void avro_build_time(ph_builder *builder, const struct avro_type *type, int64_t ticks)
{
    static const ph_typed_tag tags[] = {
        [AVRO_TIME] = PH_TYPED_TIME,
        [AVRO_TIMESTAMP] = PH_TYPED_TIMESTAMP,
        [AVRO_LOCAL_TIMESTAMP] = PH_TYPED_LOCAL_TIMESTAMP,
        [AVRO_SECONDS] = PH_TYPED_DURATION,
    };
    if (type->logical == AVRO_DATE)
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
static bool build_big_decimal(struct decoding *self, ph_str bytes)
{
    struct avro_input input = {.rest = ph_cursor_of(bytes), .error = self->error};
    ph_str unscaled;
    int64_t scale;
    if (!avro_take_bytes(&input, &unscaled) || !avro_take_long(&input, &scale) ||
        scale != (int32_t)scale || ph_cursor_left(&input.rest) > 0)
        return ph_fail(self->error, "the bytes of a big-decimal are not a number and its scale");
    ph_build_decimal(&self->builder, unscaled, (int32_t)scale);
    return true;
}

static void build_duration(ph_builder *builder, ph_str bytes)
{
    uint32_t parts[AVRO_DURATION_PARTS];
    memcpy(parts, bytes.data, sizeof parts);
    ph_build_begin_object(builder);
    for (size_t i = 0; i < AVRO_DURATION_PARTS; i++) {
        ph_build_key(builder, ph_str_of(avro_duration_parts[i]));
        ph_build_uint(builder, parts[i]);
    }
    ph_build_end_object(builder);
}

bool avro_build_logical_bytes(struct decoding *self, const struct avro_type *type, ph_str bytes)
{
    if (type->logical == AVRO_BIG_DECIMAL)
        return build_big_decimal(self, bytes);
    if (type->logical == AVRO_DECIMAL)
        ph_build_decimal(&self->builder, bytes, (int32_t)type->scale);
    else if (type->logical == AVRO_UUID)
        ph_build_uuid(&self->builder, bytes.data);
    else
        build_duration(&self->builder, bytes);
    return true;
}
