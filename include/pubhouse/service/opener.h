/* Opens the tables that records name while a pipeline or a dry run is under way. Each goes through
 * the checks of a start-up, and is created first if it is missing. */
#pragma once

#include "pubhouse/pipeline/finder.h"
#include "pubhouse/service/preflight.h"

typedef struct ph_opener ph_opener;

/* ClickHouse must be open, and a server chosen. `reporter` hears the checks' warnings. */
PH_ALLOCATES ph_opener *ph_opener_new(ph_clients *clients, ph_reporter reporter);
/* Before the clients hang up, which then ends the requests to its tables. Takes NULL. */
void ph_opener_free(ph_opener *opener);

/* For a finder of the target's tables. All zero if that has only one, which is never created. */
ph_finder_settings ph_opener_finder_settings(ph_opener *opener, size_t target);

/* Returns when to call it again: 0 if it has given an answer. */
ph_ms ph_opener_step(ph_opener *opener);

/* A table that has been described, as a pipeline takes it. */
ph_open_table ph_open_table_of(ph_table *table);
