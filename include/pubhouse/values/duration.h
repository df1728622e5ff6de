/* Lengths of time with units. */
#pragma once

#include "pubhouse/values/calendar.h"

/* Reads Protobuf's "0.012s", Go's "1h2m3s" or ISO 8601's "PT1.5S", and adds the exact seconds as a
 * JSON number. */
ph_time_status ph_parse_duration(ph_str text, ph_buf *seconds);
