/* A look asks for the hashes of the definitions on a table's write path, and compares them with
 * its history. One follows each INSERT, so tables that wait for a look share a query. */
#pragma once

#include "job.h"

void looks_free(struct look *list);
bool job_is_look(const job *self);
/* For a view or table that was on the write path and is gone. A wait that has begun goes on. */
void look_wait_for_view(ph_table *table);
