/* The reader of Avro's JSON encoding. */
#pragma once

#include "types.h"

/* What is kept from one record to the next. All zero is ready. */
struct avro_json_memory {
    ph_json defaults;
    ph_buf seen;  /* a flag for each field of the records that are open */
    ph_buf bytes; /* of the current scalar */
};

void avro_json_memory_done(struct avro_json_memory *memory);

/* As `read_json` in decoding.h. `memory` always comes with the same `types`. */
PH_MUST_CHECK bool avro_read_json(const struct avro_types *types, struct avro_json_memory *memory,
                                  ph_json *json, const char *at, size_t limit, ph_document *out,
                                  ph_error *error);
