/* Dead letters as a PublishRequest, within Pub/Sub's limits. */
#pragma once

#include "pubhouse/ports/delivery.h"

/* Adds the request to `out`. False if they do not fit in one. */
PH_MUST_CHECK bool publish_request_encode(ph_buf *out, const char *topic,
                                          const ph_dead_letter *dead_letters, size_t count);
