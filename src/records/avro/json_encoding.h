/* The reader of Avro's JSON encoding. */
#pragma once

#include "types.h"

/* What is kept from one record to the next. All zero is ready. */
typedef struct {
    ph_json record;
    ph_json defaults;
    ph_buf seen;  /* a flag for each field of the records that are open */
    ph_buf bytes; /* of the current scalar */
} ph_avro_json_memory;

void ph_avro_json_memory_done(ph_avro_json_memory *memory);

/* As `read_json` in message_schema.h. `memory` always comes with the same `types`. */
PH_MUST_CHECK bool ph_avro_read_json(const ph_avro_types *types, ph_avro_json_memory *memory,
                                     ph_str input, size_t limit, ph_document *out, ph_error *error);
