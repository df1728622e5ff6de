/* The definitions of some tables, as system.tables has them on the server and on its shards. Each
 * is taken apart once, when it is added. */
#pragma once

#include "pubhouse/sql/ddl.h"
#include "row_binary.h"

/* In 24.8, a view's uuid is part of the token that it passes on. By this version it is not. */
#define VIEW_TOKEN_BY_NAME_VERSION 2508

/* What a table is asked for by. */
struct table_id {
    const char *cluster;  /* empty: the server itself */
    const char *database; /* empty: each shard's default */
    const char *name;
};

static inline bool table_id_is_on_shards(const struct table_id *id)
{
    return *id->cluster != '\0';
}

/* All zero is that of a table that cannot be seen. */
struct engine {
    char name[64];
    enum engine_kind {
        ENGINE_OTHER,
        ENGINE_MERGE_TREE, /* any of the family */
        ENGINE_MEMORY,
        ENGINE_NULL,
        ENGINE_BUFFER,
        ENGINE_VIEW, /* materialized */
        ENGINE_DISTRIBUTED,
        ENGINE_PROXY, /* passes rows on, and its definition does not tell where */
    } kind;
    enum {
        REPLICATION_NONE,
        REPLICATION_BY_LOG,         /* Replicated... */
        REPLICATION_SHARED_STORAGE, /* Shared..., of ClickHouse Cloud */
    } replication;
    bool merges_rows; /* as ReplacingMergeTree does */
};

struct engine engine_named(ph_str name);

/* What the server says of a table. */
struct definition_text {
    ph_str bytes; /* that the rest was read from */
    ph_str database;
    ph_str name;
    ph_str engine;
    ph_str engine_full; /* with its arguments and settings */
    ph_str create;
    ph_str query;       /* of a view */
    ph_str inner_table; /* what a view without TO writes to */
    ph_str views;       /* the database and the name of each, as strings of RowBinary */
};

struct definition_text catalog_read_text(struct row_reader *reader);

struct definition {
    struct definition *next; /* of the same entry */
    struct definition_text text;
    struct engine engine;
    ph_schema columns;              /* none if they cannot be read */
    ph_ddl_constraint *constraints; /* CHECK */
    size_t constraint_count;
    /* What a view or a Distributed table passes its rows on to. NULL for another table, and if its
     * definition does not tell. */
    struct table_id *target;
    struct table_id *views;
    size_t view_count;
};

static inline bool column_is_stored_as_given(const ph_column *column)
{
    return column->kind == PH_COLUMN_PLAIN || column->kind == PH_COLUMN_DEFAULT;
}

/* A table as one server has it. */
struct instance {
    uint64_t host; /* its HOST_ID */
    uint64_t hash; /* of all that is known of it but `age` */
    uint64_t age;  /* of the definition, in seconds, give or take one */
    uint64_t uuid; /* as a hash */
    const struct definition *definition;
};

enum entry_state {
    ENTRY_WANTED, /* the server has yet to be asked */
    ENTRY_ANSWERED,
    ENTRY_DENIED,      /* the user may not query the cluster */
    ENTRY_UNREACHABLE, /* the cluster did not answer */
};

struct catalog_entry {
    struct catalog_entry *next;
    struct table_id id;
    enum entry_state state;
    bool is_missing_somewhere; /* or hidden from the user */
    bool is_used;              /* see catalog_mark_unused() */
    unsigned shard_count;
    struct definition *definitions; /* the distinct ones */
    struct instance *instances;     /* one for each server that has answered */
    size_t instance_count;
};

/* All zero is an empty catalog. */
struct catalog {
    struct catalog_entry *entries; /* in the order in which they were first wanted */
    bool lacks_shards;             /* some did not answer, and count as last seen */
};

void catalog_done(struct catalog *catalog);

/* NULL if it is not there, or if `id` is NULL. */
const struct catalog_entry *catalog_find(const struct catalog *catalog, const struct table_id *id);
/* The entry's definitions; NULL if there are none. */
const struct definition *catalog_find_definitions(const struct catalog *catalog,
                                                  const struct table_id *id);
/* Finds the entry, or adds it as wanted. */
struct catalog_entry *catalog_want(struct catalog *catalog, const struct table_id *id);
/* An entry is used again once catalog_want() has returned it. */
void catalog_mark_unused(struct catalog *catalog);
void catalog_drop_unused(struct catalog *catalog);

/* The cluster of an entry that is wanted, or NULL. */
const char *catalog_wanted_cluster(const struct catalog *catalog);
bool catalog_entry_is_wanted(const struct catalog_entry *entry, const char *cluster);
/* Copies the text, and sets the instance's `definition`. */
void catalog_entry_add(struct catalog_entry *entry, struct instance instance,
                       const struct definition_text *text);
/* For the wanted entries of `cluster`. */
void catalog_set_state(struct catalog *catalog, const char *cluster, enum entry_state state);
/* Makes all entries of `cluster` wanted. */
void catalog_ask_again(struct catalog *catalog, const char *cluster);
/* Adds what `former` had from `cluster`. */
void catalog_reuse(struct catalog *catalog, const char *cluster, const struct catalog *former);
