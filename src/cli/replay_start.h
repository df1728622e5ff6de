/* What a replay makes sure of, and warns of, before it inserts anything. */
#pragma once

#include "commands.h"
#include "destinations.h"

/* Whether deduplicateMessages covers the replay. Only once the tables are described. */
bool replay_looks_up(const cli_call *call, const cli_destinations *destinations);

/* Describes and tries the tables. Returns the converter of the dead-letter table; NULL, with the
 * cause logged, if the replay cannot start. */
ph_converter *replay_prepare(const cli_call *call, cli_session *session,
                             const cli_destinations *destinations);
