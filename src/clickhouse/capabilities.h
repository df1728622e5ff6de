/* Asks what the server can do: its version, zone and formats, the user's profile, and whether
 * settings in the URL reach it. None of that needs a grant. */
#pragma once

#include "pubhouse/clickhouse.h"

/* Fills the `server` of the table's client. A server that is too old is a failure. */
void capabilities_read(ph_table *table, ph_ms timeout, ph_outcome_fn *done, void *context);
