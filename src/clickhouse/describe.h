/* Describes a table in up to three steps: the server's capabilities, if they have expired; the
 * definitions of the tables on its write path, a level at a time; and the columns. Those come last,
 * so that an ALTER in between shows at the next look. The table's info changes only when all have
 * succeeded. Then a probe may decide how defaults are sent. */
#pragma once

#include "table.h"

/* The port's `describe`. */
void describe_run(void *table, ph_ms unconfirmed_since, ph_described_fn *done, void *context);

/* Only the first step, for a table that may not exist. Its answer has no info. */
void describe_server(ph_table *table, ph_described_fn *done, void *context);
