/* Whether the other servers have a table too. If one lacked it, that could take over no table. */
#pragma once

#include "table.h"

#define CREATE_ON_EACH_SERVER                                                                      \
    "create the table on each server of clickHouseUrl; SHOW CREATE TABLE on one that has it "      \
    "gives the statement"

/* A server that does not answer is taken to have it. */
void standbys_find_table(ph_loop *loop, ph_table *table, ph_outcome_fn *done, void *context);
