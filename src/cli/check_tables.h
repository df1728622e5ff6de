/* The part of `check` that is about ClickHouse and the routes to it. */
#pragma once

#include "destinations.h"

/* Tries every table, and prints how each column is filled. */
PH_MUST_CHECK bool check_tables(cli_session *session, const cli_destinations *destinations);
void check_print_routes(const ph_config *config);
