/* What the readers of both encodings write: values into a document, or an error with its path. */
#pragma once

#include "records/decoding/decoding.h"
#include "types.h"
#include "wire.h"

static inline void avro_start(struct decoding *self, const struct avro_types *types,
                              ph_document *document, size_t limit, ph_error *error)
{
    decoding_start(self, document, limit, error);
    ph_build_set_branch_names(&self->builder, types->branch_names.data);
}

/* Completes the document if `is_read`, and else the error. */
PH_MUST_CHECK bool avro_finish(struct decoding *self, bool is_read);

/* These add a step to the front of the path, and return false. */
__attribute__((cold)) bool avro_fail_in_member(struct decoding *self, ph_str name);
__attribute__((cold)) bool avro_fail_in_entry(struct decoding *self, ph_str key);

PH_INLINE bool avro_check_builder(struct decoding *self)
{
    return PH_LIKELY(!self->builder.failure) || avro_refuse(self->error, self->builder.failure);
}

/* The rarer parts of the functions below. */
void avro_build_time(ph_builder *builder, const struct avro_type *type, int64_t ticks);
bool avro_build_logical_bytes(struct decoding *self, const struct avro_type *type, ph_str bytes);

/* Before the value of a union. */
PH_INLINE void avro_build_branch(struct decoding *self, const struct avro_type *branch)
{
    if (branch->kind != AVRO_NULL)
        ph_build_branch(&self->builder, branch->name_at);
}

/* The value of an int or a long. */
PH_INLINE bool avro_build_integer(struct decoding *self, const struct avro_type *type,
                                  int64_t value)
{
    if (PH_UNLIKELY(type->kind == AVRO_INT && value != (int32_t)value))
        return ph_fail(self->error, "%jd does not fit the 32 bits of an int", (intmax_t)value) ||
               ph_summarize(self->error, "the value does not fit the 32 bits of an int");
    if (type->logical == AVRO_PLAIN)
        ph_build_int(&self->builder, value);
    else
        avro_build_time(&self->builder, type, value);
    return true;
}

/* The value of a bytes or a fixed. */
PH_INLINE bool avro_build_bytes(struct decoding *self, const struct avro_type *type, ph_str bytes)
{
    if (type->logical != AVRO_PLAIN)
        return avro_build_logical_bytes(self, type, bytes);
    ph_build_bytes(&self->builder, bytes);
    return true;
}
