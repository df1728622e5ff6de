/* The checks across a pipeline's settings: what is required, and what does not go together. */
#pragma once

#include "entries.h"

/* `entries` has an element for each of `settings_table`. */
struct entry *entry_named(struct entry *entries, const char *name);
void consistency_check(struct entry *entries, const ph_config *config, ph_config_needs needs);
