/* Taking an Avro container file apart. Its header and any one of its blocks are a container too. */
#pragma once

#include "pubhouse/base.h"

typedef enum {
    PH_FRAME_IS_WHOLE,   /* sets `size` */
    PH_FRAME_IS_PARTIAL, /* this and the next fill `error` */
    PH_FRAME_IS_DAMAGED,
} ph_avro_frame;

/* Finds the end of the block that `bytes` begin with or, while `header` is empty, of the header.
 * What a block holds is not looked at. */
PH_MUST_CHECK ph_avro_frame ph_avro_measure(ph_str header, ph_str bytes, size_t *size,
                                            ph_error *error);
