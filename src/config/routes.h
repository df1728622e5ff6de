/* The `routes` setting with its conditions, and the targets that it and clickHouseTable make. */
#pragma once

#include "entries.h"

/* Fills the routes and targets of `config`, whose other settings are loaded already. `entries` are
 * those of all settings. */
void routes_load(struct entry *entries, ph_config_needs needs, ph_config *config);
void routes_done(ph_config *config);
