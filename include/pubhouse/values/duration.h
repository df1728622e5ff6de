/* Lengths of time with units. */
#pragma once

#include "pubhouse/base.h"
#include "pubhouse/values/time_status.h"

/* Reads Protobuf's "0.012s", Go's "1h2m3s" or ISO 8601's "PT1.5S", and adds the exact seconds as a
 * JSON number. */
ph_time_status ph_parse_duration(ph_str text, ph_buf *seconds);

static inline const char *ph_duration_to_seconds(ph_str text, ph_buf *seconds)
{
    ph_time_status status = ph_parse_duration(text, seconds);
    return status == PH_TIME_OK ? NULL : ph_time_status_in_words(status);
}
