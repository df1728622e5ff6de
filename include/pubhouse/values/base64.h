/* Base64, and the decimals that Kafka Connect and Debezium write in it. */
#pragma once

#include "pubhouse/base.h"
#include "pubhouse/base/base64.h"

/* Adds the big-endian two's complement `bytes`, times 10^-`scale`, as a JSON number. `bytes` may be
 * inside `number`. False if there are none, or more than any column holds. */
PH_MUST_CHECK bool ph_add_big_endian_decimal(ph_str bytes, int32_t scale, ph_buf *number);
