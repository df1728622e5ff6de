/* Lengths of time with units. */
#pragma once

#include "pubhouse/base.h"

/* Reads Protobuf's "0.012s", Go's "1h2m3s" or ISO 8601's "PT1.5S", and adds the exact seconds as a
 * JSON number. Returns NULL, or why the text is none of these. */
const char *ph_duration_to_seconds(ph_str text, ph_buf *seconds);
