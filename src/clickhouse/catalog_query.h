/* Asks for the wanted entries of one cluster of a catalog, for a look or a description.
 *
 * A Distributed table does not say which replica of a shard has taken its rows, so all are asked.
 * While one is down or hangs, any one of each shard will do. */
#pragma once

#include "job.h"

void catalog_query_send(job *self, table_catalog *catalog, const char *cluster,
                        catalog_detail detail, ph_ms timeout, answered_fn *answered);
/* Puts the reply into the catalog. PH_INCOMPLETE if a shard is missing from it, and PH_TRY_AGAIN if
 * a replica may be. The entries are still wanted unless it is PH_DONE. */
ph_outcome catalog_query_read(job *self, table_catalog *catalog, const char *cluster,
                              const server_reply *reply);
