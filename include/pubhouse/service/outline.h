/* A pipeline's settings in words, for `check`. */
#pragma once

#include "pubhouse/service/digest.h"

/* Many routes in a row that differ only in the values of their last condition share a remark. */
void ph_outline_routes(const ph_config *config, ph_digest *digest);
/* When each target's batches close. */
void ph_outline_batching(const ph_config *config, ph_digest *digest);
