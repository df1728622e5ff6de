/* The requests of a dry run. They change nothing on the server: a statement is only shown, and its
 * table or its columns are from then on described as if they were there. Rows are not sent.
 *
 * It is a mode of the client, so that all above it is the code of a real run. */
#pragma once

#include "pubhouse/ports.h"
#include "table.h"

ph_table_port imagined_port_of(ph_table *table);
void imagined_create_table(ph_table *table, ph_outcome_fn *done, void *context);
