/* What the readers of the two encodings share: the meaning of logical types, and errors. */
#pragma once

#include "pubhouse/json/builder.h"
#include "types.h"

typedef struct {
    ph_builder builder;
    ph_error *error;
    ph_buf path;   /* to the value that failed; each caller on the way up adds its step in front */
    ph_buf fields; /* the same with * for each key and index, for the summary */
} ph_avro_reader;

/* These return false. The first records the cause, and the others where it was. */
__attribute__((cold))
PH_PRINTF(2, 3) bool ph_avro_fail(ph_avro_reader *self, const char *format, ...);
__attribute__((cold)) bool ph_avro_fail_in_member(ph_avro_reader *self, ph_str name);
__attribute__((cold)) bool ph_avro_fail_in_entry(ph_avro_reader *self, ph_str key);
__attribute__((cold)) bool ph_avro_fail_in_item(ph_avro_reader *self, size_t index);

/* Completes the document if `is_read`, and else the error. */
PH_MUST_CHECK bool ph_avro_finish(ph_avro_reader *self, bool is_read);

/* False, with the cause recorded, unless `problem` is NULL. */
PH_INLINE bool ph_avro_check(ph_avro_reader *self, const char *problem)
{
    if (PH_LIKELY(!problem))
        return true;
    ph_avro_fail(self, "%s", problem);
    return false;
}

PH_INLINE bool ph_avro_check_builder(ph_avro_reader *self)
{
    return ph_avro_check(self, self->builder.failure);
}

/* The rarer parts of the functions below. */
void ph_avro_build_time(ph_builder *builder, const ph_avro_type *type, int64_t ticks);
bool ph_avro_build_logical_bytes(ph_avro_reader *self, const ph_avro_type *type, ph_str bytes);

/* Before the value of a union. */
PH_INLINE void ph_avro_build_branch(ph_avro_reader *self, const ph_avro_type *branch)
{
    if (branch->kind != PH_AVRO_NULL)
        ph_build_branch(&self->builder, branch->name_at);
}

/* The value of an int or a long. */
PH_INLINE bool ph_avro_build_integer(ph_avro_reader *self, const ph_avro_type *type, int64_t value)
{
    if (PH_UNLIKELY(type->kind == PH_AVRO_INT && value != (int32_t)value))
        return ph_avro_fail(self, "%jd does not fit the 32 bits of an int", (intmax_t)value) ||
               ph_summarize(self->error, "the value does not fit the 32 bits of an int");
    if (type->logical == PH_AVRO_PLAIN)
        ph_build_int(&self->builder, value);
    else
        ph_avro_build_time(&self->builder, type, value);
    return true;
}

/* The value of a bytes or a fixed. */
PH_INLINE bool ph_avro_build_bytes(ph_avro_reader *self, const ph_avro_type *type, ph_str bytes)
{
    if (type->logical != PH_AVRO_PLAIN)
        return ph_avro_build_logical_bytes(self, type, bytes);
    ph_build_bytes(&self->builder, bytes);
    return true;
}
