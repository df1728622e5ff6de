/* The shape of an Avro type. */
#pragma once

#include "pubhouse/records/message_schema.h"
#include "types.h"

/* The shape borrows its names from the types. */
const ph_shape *ph_avro_shape_new(const ph_avro_type *type);
void ph_avro_shape_free(const ph_shape *shape);
