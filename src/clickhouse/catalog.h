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
    ph_buf definitions;        /* the distinct ones; see catalog_read_definition() */
};

/* All zero is an empty catalog. */
typedef struct {
    catalog_entry *entries;
} table_catalog;

typedef struct {
    ph_str database;
    ph_str name;
    ph_str engine;
    ph_str engine_full; /* with its arguments and settings */
    ph_str create;
    ph_str inner_table; /* what a view without TO writes to */
    uint64_t view_count;
    row_reader views; /* the database and the name of each */
} table_definition;

table_definition catalog_read_definition(row_reader *reader);

void catalog_done(table_catalog *catalog);
/* Adds the entry, as wanted, if it is not there. */
const catalog_entry *catalog_get(table_catalog *catalog, const char *cluster, ph_str database,
                                 ph_str name);
/* The cluster of an entry that is wanted, or NULL. */
const char *catalog_wanted_cluster(const table_catalog *catalog);

/* These are about all the wanted entries of `cluster`. */
void catalog_add_query(const table_catalog *catalog, const char *cluster, ph_buf *sql);
/* False, with nothing changed, unless the reply has a row from every shard. */
PH_MUST_CHECK bool catalog_read_reply(table_catalog *catalog, const char *cluster, ph_str reply);
void catalog_set_state(table_catalog *catalog, const char *cluster, entry_state state);

/* Copies what `former` had from `cluster`. */
void catalog_reuse(table_catalog *catalog, const char *cluster, const table_catalog *former);
