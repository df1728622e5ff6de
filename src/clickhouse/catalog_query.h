/* Asks system.tables for the wanted entries of one cluster of a catalog, for a look or a
 * description.
 *
 * A Distributed table does not say which replica of a shard has taken its rows, so all are asked.
 * While one is down or hangs, any one of each shard will do. */
#pragma once

#include "catalog.h"
#include "request.h"

/* The SQL for a number that tells servers apart, also on the shards. */
#define HOST_ID "sipHash64(hostName(), tcpPort())"

#define LARGEST_DEFINITIONS (16 * PH_MIB) /* in one reply */

enum catalog_detail {
    CATALOG_WHOLE_DEFINITIONS,
    CATALOG_ONLY_HASHES, /* and hosts and names; all other fields are empty */
};

/* A catalog that is being filled. All zero is its start. */
struct catalog_query {
    struct catalog catalog;
    const char *cluster;    /* the one that was asked last */
    bool asks_all_replicas; /* each of them then counts as a shard */
    uint64_t backend;       /* that has answered for its own tables */
};

void catalog_query_send(struct catalog_query *query, struct request *request, const char *cluster,
                        enum catalog_detail detail, ph_ms timeout, request_answered_fn *answered);
/* Puts the reply into the catalog. PH_INCOMPLETE if a shard is missing from it, and PH_TRY_AGAIN if
 * a replica may be. The entries are still wanted unless it is PH_DONE. */
ph_outcome catalog_query_read(struct catalog_query *query, struct server *server,
                              const struct reply *reply);
/* Its pure part. False unless there is a row from every shard. The entries are then still wanted,
 * but have what the other shards have said. */
PH_MUST_CHECK bool catalog_read_rows(struct catalog *catalog, const char *cluster, ph_str rows);

/* ---- For other queries about a table's system tables ---- */

/* clusterAllReplicas() asks each host once, though it may hold shards in several databases. */
static inline bool catalog_can_ask_all_replicas(const struct table_id *id)
{
    return table_id_is_on_shards(id) && *id->database;
}

/* Begins a table function that runs a query on the shards. "))" ends it. */
void catalog_open_cluster(ph_buf *sql, const char *cluster, bool on_all_replicas);
void catalog_add_database(ph_buf *sql, const struct table_id *id); /* as an expression */
