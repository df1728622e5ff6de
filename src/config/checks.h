/* Checks across the top-level settings. */
#pragma once

#include "entries.h"

/* The entry of the setting `name`, among one for each of `settings`. */
static inline entry *entry_named(entry *entries, const char *name)
{
    return &entries[setting_named(ph_str_of(name)) - settings];
}

void check_settings(entry *entries, const ph_config *config, ph_config_needs needs);
