#include "catalog_query.h"

#include "codes.h"

#define TIME_FOR_ALL_REPLICAS (5 * PH_SECOND)
#define TIME_WITHOUT_REPLICA (30 * PH_SECOND)

void catalog_query_send(job *self, table_catalog *catalog, const char *cluster,
                        catalog_detail detail, ph_ms timeout, answered_fn *answered)
{
    catalog->asks_all_replicas = catalog_can_ask_all_replicas(catalog, cluster) &&
                                 ph_now() >= self->client->lacks_replica_until;
    if (catalog->asks_all_replicas)
        timeout = PH_MIN(timeout, TIME_FOR_ALL_REPLICAS);
    ph_buf sql = {0};
    catalog_add_query(catalog, cluster, detail, &sql);
    /* Looks run beside INSERTs, and a query without max_memory_usage_for_user lifts it for all. */
    if (detail == ONLY_HASHES)
        job_add_own_settings(self);
    job_force_all(self, FOR_SELECT);
    if (*cluster) /* else one shard that is down has the query broken off on all the others */
        job_force(self, "skip_unavailable_shards", "1");
    job_add_settings_clause(self, &sql);
    job_parameter(self, "wait_end_of_query", "1");
    ph_request_limit_body(job_query(self, &sql), LARGEST_DEFINITIONS);
    job_send(self, timeout, answered);
}

ph_outcome catalog_query_read(job *self, table_catalog *catalog, const char *cluster,
                              const server_reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && !catalog_read_reply(catalog, cluster, reply->http.body))
        outcome = *cluster ? (ph_outcome){.kind = PH_INCOMPLETE} : outcome_of_unexpected(reply);
    bool may_lack_replica = outcome.kind == PH_INCOMPLETE || has_timed_out(&reply->http) ||
                            (outcome.code && outcome.code != CODE_ACCESS_DENIED);
    if (catalog->asks_all_replicas && may_lack_replica) {
        self->client->lacks_replica_until = ph_now() + TIME_WITHOUT_REPLICA;
        catalog_ask_again(catalog, cluster);
        outcome.kind = PH_TRY_AGAIN;
    }
    return outcome;
}
