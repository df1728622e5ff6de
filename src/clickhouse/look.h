/* A look asks for the hashes of the definitions on a table's write path, and compares them with
 * its history. One follows each INSERT, so tables that wait for a look share a query. */
#pragma once

#include "job.h"

void looks_free(struct look *list);
bool job_is_look(const job *self);
/* Whether a view or table that was on the write path is gone. If so, the wait for it begins. */
bool look_misses_view(ph_table *table, const table_catalog *present);
/* Sends the query about the wanted entries of `cluster`. */
void job_ask_catalog(job *self, const table_catalog *catalog, const char *cluster,
                     catalog_detail detail, ph_ms timeout, answered_fn *answered);
