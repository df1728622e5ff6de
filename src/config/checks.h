/* Checks across the top-level settings. */
#pragma once

#include "entries.h"

void checks_run(struct entry *entries, const ph_config *config, ph_config_needs needs);
