/* Scalars as Protobuf's JSON encoding writes them. Each function is false if the text is not one.
 */
#pragma once

#include "model.h"

/* Reads a field's value from the text of a string, a number or a boolean. Bytes go to `scratch`. */
PH_MUST_CHECK bool ph_pb_parse_scalar(const ph_pb_field *field, ph_str text, ph_buf *scratch,
                                      ph_pb_value *value);
/* Reads 2026-01-15T12:34:56.789Z. */
PH_MUST_CHECK bool ph_pb_parse_timestamp(ph_str text, int64_t *seconds, int32_t *nanos);
/* Reads -1.5s. */
PH_MUST_CHECK bool ph_pb_parse_duration(ph_str text, int64_t *seconds, int32_t *nanos);
