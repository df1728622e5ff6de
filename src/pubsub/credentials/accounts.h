/* The kinds of credentials, and the steps that lead from each to a token. Both functions add those
 * steps to the flow, and say who that is. */
#pragma once

#include "flow.h"

/* Checks the flow's `file`. */
PH_MUST_CHECK bool account_add_file(struct auth_flow *flow, ph_error *error);
void account_add_metadata_server(struct auth_flow *flow);
