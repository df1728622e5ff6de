/* Dead letters as a PublishRequest, within Pub/Sub's limits. */
#pragma once

#include "pubhouse/ports/delivery.h"

/* Adds the request to `out`. False if they do not fit in one. */
PH_MUST_CHECK bool ph_encode_dead_letters(ph_buf *out, const char *topic,
                                          const ph_dead_letter *letters, size_t count);
