/* The reader of Avro's binary encoding. */
#pragma once

#include "types.h"

/* As `read_binary` in decoding.h. A failure leaves `input` as it was. */
PH_MUST_CHECK bool avro_read_binary(const struct avro_types *types, ph_str *input, size_t limit,
                                    ph_document *out, ph_error *error);
