/* Asks what a server can do: its version, zone and formats, the user's profile, and whether
 * settings in the URL reach it. None of that needs a grant. */
#pragma once

#include "table.h"

/* Sets the capabilities of the table's server. A server that is too old is a failure. */
void capabilities_read(struct table *table, ph_ms timeout, ph_outcome_fn *done, void *context);
