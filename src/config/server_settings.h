/* The `clickHouseSettings` setting: what it may not hold, what it holds in vain, and why. */
#pragma once

#include "entries.h"

/* Adds the entry's settings to `accepted`, but for those that ask for what pubhouse does anyway. */
void server_settings_load(struct entry *mapping, ph_pairs *accepted);
