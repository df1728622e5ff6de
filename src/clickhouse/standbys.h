/* Whether the other servers have a table too. If one lacked it, that could take over no table. */
#pragma once

#include "table.h"

/* A server that does not answer is taken to have it. */
void standbys_find_table(ph_loop *loop, ph_table *table, ph_outcome_fn *done, void *context);
