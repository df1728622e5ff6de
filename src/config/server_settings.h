/* The `clickHouseSettings` setting. */
#pragma once

#include "entries.h"

/* Adds the entry's settings to `accepted`, but for those that ask for what pubhouse does anyway. */
void load_server_settings(entry *mapping, ph_pairs *accepted);
