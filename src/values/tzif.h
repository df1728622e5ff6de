/* The file of a time zone in tzdata: TZif of version 2 or later, as RFC 8536 describes it. */
#pragma once

#include "pubhouse/base.h"

/* The start of 2600. The 400 years before it follow one yearly rule, so later ones repeat them. */
#define TZIF_END ((int64_t)19880899200)

struct offset_change {
    int64_t at;     /* in seconds since 1970 */
    int64_t offset; /* from then on, in seconds east of UTC */
};

struct tzif {
    int64_t first_offset;
    struct offset_change *changes; /* in order, up to TZIF_END; the caller frees them in any case */
    size_t count;
};

/* Fills `zone`, which is all zero. False if `file` is anything else. */
PH_MUST_CHECK bool tzif_read(ph_str file, struct tzif *zone);
