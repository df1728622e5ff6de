/* Avro's logical types: which annotations are valid on which types. */
#pragma once

#include "types.h"

#include <jansson.h>

#define PH_AVRO_DURATION_PARTS 3

/* A duration is these, each in four little-endian bytes. */
extern const char *const ph_avro_duration_parts[PH_AVRO_DURATION_PARTS];

/* Gives `type` the logical type that its definition names, in `logicalType` or else as Debezium
 * does. A logicalType that is unknown or invalid is ignored, as the specification demands; the
 * result then says why, and is otherwise NULL. */
const char *ph_avro_annotate(ph_avro_type *type, const json_t *definition);

/* Logs that the logicalType of `definition` is ignored, once however often its schema is parsed.
 * `owner`, the named type around it, and its `field` may be NULL. */
void ph_avro_warn_of_ignored(const json_t *definition, const char *owner, const char *field,
                             const char *reason);
