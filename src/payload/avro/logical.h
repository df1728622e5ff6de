/* Avro's logical types: which annotations are valid on which types. */
#pragma once

#include "types.h"

#include <jansson.h>

#define PH_AVRO_DURATION_PARTS 3

/* A duration is these, each in four little-endian bytes. */
extern const char *const ph_avro_duration_parts[PH_AVRO_DURATION_PARTS];

/* Gives `type` the logical type that its definition names. One that is unknown or invalid is
 * ignored, as the specification demands. */
void ph_avro_annotate(ph_avro_type *type, const json_t *definition);
