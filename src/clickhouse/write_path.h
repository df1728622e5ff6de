/* Follows an INSERT from its table through materialized views and Distributed tables, to learn
 * whether a deduplication token is safe, and whether rows can be lost on the way.
 *
 * Every INSERT that a server makes into a shard carries the token of the first one, and a shard
 * drops a block whose token it knows. So a token loses rows unless each shard's table gets just
 * one INSERT, with the same rows at every try. */
#pragma once

#include "catalog.h"
#include "pubhouse/sql/statements.h"

/* Of several, the last in this order is reported. */
enum token_risk {
    TOKEN_IS_SAFE,
    TOKEN_TABLE_HIDDEN,       /* the user cannot see a table on the path */
    TOKEN_SHARDS_DENIED,      /* the user cannot look at the shards */
    TOKEN_SHARDS_UNREACHABLE, /* they have not answered yet */
    TOKEN_PATH_UNKNOWN,       /* an engine passes rows on, and we cannot tell where to */
    TOKEN_SENT_IN_PIECES,     /* each block of a view becomes an INSERT of its own on the shards */
    TOKEN_ARRIVES_TWICE,      /* two INSERTs can reach one table of a shard */
    TOKEN_RANDOM_SHARDING,    /* a retry sends the rows to other shards */
};

/* Its pointers are into the catalog. */
struct write_path {
    struct engine engine; /* of the table itself */
    /* The table itself or, if it is Distributed, its shards' table. */
    const struct catalog_entry *store;
    struct engine store_engine;
    enum token_risk token_risk;
    const struct catalog_entry *risky; /* the table where that arises */

    bool is_fully_known;
    bool has_views;
    bool has_shards;
    unsigned shard_count;    /* the most of any cluster; 0 if that is not known */
    bool keeps_rows;         /* they reach a table that is neither Null nor Buffer, or may */
    bool stores_once;        /* if an INSERT is repeated under its token */
    bool has_repeating_view; /* one whose table does not */
    bool can_fail_partly;    /* one table may have the rows when a view fails */
    bool inserts_asynchronously;
    const struct catalog_entry *buffer; /* a Buffer table on the way, if there is one */
};

/* Goes as far as the catalog does, and adds the tables that it lacks to it, as wanted. The result
 * is final when there are none. */
struct write_path write_path_trace(struct catalog *catalog, const char *database, const char *name,
                                   bool waits_for_shards);

/* Adds an ALTER of the `store` to a list of statements that a person can paste. */
void write_path_add_alter(const struct write_path *path, ph_buf *statements, const char *action);

/* Which columns the table can get without changing what its views store. */
ph_column_limits write_path_column_limits(const struct write_path *path,
                                          const struct catalog *catalog);

/* To follow the name of the `risky` table. */
const char *token_risk_in_words(enum token_risk risk);

/* ---- Hazards ----
 * The ways in which a server would confirm an INSERT into a table, and yet lose rows or values. One
 * that is an error ends start-up, and is an outage while running. */

struct hazard {
    ph_log_level level;
    char *problem;
    char *fix;
};

struct hazards {
    struct hazard *items;
    size_t count;
};

/* `version` is the server's, as 2607 for 26.7. */
struct hazards hazards_find(const struct catalog *catalog, const struct write_path *path,
                            unsigned version);
void hazards_done(struct hazards *hazards);
/* NULL if all are warnings. */
const struct hazard *hazards_first_error(const struct hazards *hazards);
