/* A table's handle: its name, and what is known of it. */
#pragma once

#include "client.h"
#include "write_path.h"

struct ph_table {
    ph_table *next;
    ph_clickhouse *client;
    ph_table_settings settings;
    char *quoted;     /* with its database, for SQL */
    char *if_missing; /* advice */

    /* As it was last described. */
    ph_table_info info;
    table_catalog catalog;
    write_path path;
    ph_error why_no_flags; /* empty unless the server has refused PH_DEFAULTS_FLAGGED */

    /* Learnt from replies. */
    bool spans_many_partitions;
    bool may_not_sync;
    bool lookup_missed_replica; /* the last one went to another server than its SYNC REPLICA */
    uint64_t lookup_read_rows;  /* by the last one */
};

/* By the beginning of its name, such as "Replicated". */
static inline bool table_engine_is(const ph_table *table, const char *family)
{
    return strncmp(table->path.engine, family, strlen(family)) == 0;
}

static inline bool table_gets_token(const ph_table *table)
{
    return table->client->settings.deduplicate && table->path.token_risk == TOKEN_IS_SAFE;
}
