/* The definitions of some tables, as system.tables has them on the server and on its shards. */
#pragma once

#include "wire.h"

typedef enum {
    ENTRY_WANTED, /* the server has yet to be asked */
    ENTRY_ANSWERED,
    ENTRY_DENIED,      /* the user may not query the cluster */
    ENTRY_UNREACHABLE, /* the cluster did not answer */
} entry_state;

typedef struct catalog_entry catalog_entry;
struct catalog_entry {
    catalog_entry *next;
    char *cluster;  /* empty: the server itself */
    char *database; /* empty: each shard's default */
    char *name;
    entry_state state;
    bool is_missing_somewhere; /* or hidden from the user */
    bool is_used;              /* see catalog_mark_unused() */
    unsigned shard_count;
    ph_buf definitions; /* the distinct ones; see catalog_read_definition() */
    ph_buf instances;   /* one for each server that has answered; see catalog_read_instance() */
};

/* All zero is an empty catalog. */
typedef struct {
    catalog_entry *entries;
    bool asks_all_replicas; /* its query does, and each of them counts as a shard */
    bool lacks_shards;      /* some did not answer, and count as last seen */
} table_catalog;

typedef struct {
    ph_str bytes; /* that it was read from */
    ph_str database;
    ph_str name;
    ph_str engine;
    ph_str engine_full; /* with its arguments and settings */
    ph_str create;
    ph_str query;       /* of a view */
    ph_str inner_table; /* what a view without TO writes to */
    uint64_t view_count;
    row_reader views; /* the database and the name of each */
} table_definition;

/* The SQL for a number that tells servers apart, also on the shards. */
#define SERVER_ID "sipHash64(hostName(), tcpPort())"

/* A table as one server has it. */
typedef struct {
    uint64_t server; /* its SERVER_ID */
    uint64_t hash;   /* of all the rest but `age` */
    uint64_t age;    /* of the definition, in seconds, give or take one */
    ph_str uuid;
    table_definition definition;
} table_instance;

table_definition catalog_read_definition(row_reader *reader);
table_instance catalog_read_instance(row_reader *reader);

static inline bool has_engine(const table_definition *table, const char *engine)
{
    return ph_str_equal(table->engine, ph_str_of(engine));
}

void catalog_done(table_catalog *catalog);
const catalog_entry *catalog_find(const table_catalog *catalog, const catalog_entry *like);
/* What a view or a Distributed table of `cluster` passes its rows on to. NULL for another table,
 * if its definition does not tell, or if the catalog lacks it. */
const catalog_entry *catalog_find_target(const table_catalog *catalog, const char *cluster,
                                         const table_definition *table);
/* These add the entry, as wanted, if it is not there. */
const catalog_entry *catalog_get(table_catalog *catalog, const char *cluster, ph_str database,
                                 ph_str name);
const catalog_entry *catalog_next_view(table_catalog *catalog, const char *cluster,
                                       row_reader *views);
const catalog_entry *catalog_target(table_catalog *catalog, const char *cluster,
                                    const table_definition *table);
/* An entry is used again once one of those three has returned it. */
void catalog_mark_unused(table_catalog *catalog);
void catalog_drop_unused(table_catalog *catalog);
/* Makes all entries of `cluster` wanted. */
void catalog_ask_again(table_catalog *catalog, const char *cluster);
/* The cluster of an entry that is wanted, or NULL. */
const char *catalog_wanted_cluster(const table_catalog *catalog);

typedef enum {
    WHOLE_DEFINITIONS,
    ONLY_HASHES, /* and servers and names; all other fields are empty */
} catalog_detail;

/* clusterAllReplicas() asks each host once, though it may hold shards in several databases. */
static inline bool is_found_on_all_replicas(const catalog_entry *entry)
{
    return *entry->cluster && *entry->database;
}

/* Begins a table function that runs a query on the shards. "))" ends it. */
void catalog_open_cluster(const char *cluster, bool on_all_replicas, ph_buf *sql);
void catalog_add_database(const catalog_entry *entry, ph_buf *sql); /* as an expression */
/* These are about all the wanted entries of `cluster`. */
bool catalog_can_ask_all_replicas(const table_catalog *catalog, const char *cluster);
void catalog_add_query(const table_catalog *catalog, const char *cluster, catalog_detail detail,
                       ph_buf *sql);
/* False unless the reply has a row from every shard. The entries are then still wanted, but have
 * what the other shards have said. */
PH_MUST_CHECK bool catalog_read_reply(table_catalog *catalog, const char *cluster, ph_str reply);
void catalog_set_state(table_catalog *catalog, const char *cluster, entry_state state);
/* Adds what `former` had from `cluster`. */
void catalog_reuse(table_catalog *catalog, const char *cluster, const table_catalog *former);
