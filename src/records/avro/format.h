/* Avro as a message schema: its shape, and its readers. */
#pragma once

#include "records/decoding/decoding.h"

extern const struct schema_format avro_format;
