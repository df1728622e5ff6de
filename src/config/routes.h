/* The `routes` setting, and the targets that it and clickHouseTable make. */
#pragma once

#include "entries.h"

/* Fills the routes and targets of `config`, whose other settings are loaded already. */
void load_routes(entry *routes, const entry *clickhouse_table, ph_config_needs needs,
                 ph_config *config);
