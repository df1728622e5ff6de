/* A table's handle: its name, and what is known of it. */
#pragma once

#include "client.h"
#include "column_choice.h"
#include "history.h"
#include "write_path.h"

#include <stdlib.h>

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
    table_history history;
    ph_ms waits_for_view_until; /* 0 unless one has just been dropped */
    uint64_t changed_server;    /* that the next description should be of; or 0 */
    uint64_t columns_server;    /* one that has the columns of `info`; 0 if all have */
    agreed_columns agreed;
    ph_error unfit;        /* why it would lose rows or values; empty if it would not */
    ph_error why_no_flags; /* empty unless the server has refused PH_DEFAULTS_FLAGGED */

    /* Learnt from replies. */
    struct {
        int code;    /* of the error; 0 once the views' queries have passed without rows */
        char *grant; /* that the user has lacked; else NULL */
    } view_failure;
    server_route looks;
    server_route refusals;  /* of INSERTs since one has passed, by others than `columns_server` */
    uint64_t known_renames; /* the hash of those that system.mutations has shown last */
    uint64_t blamed_trial;  /* the hash of the one that has thrown last, and is sound */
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

static inline void table_forget_view_failure(ph_table *table)
{
    free(table->view_failure.grant);
    table->view_failure.grant = NULL;
    table->view_failure.code = 0;
}

static inline bool table_gets_token(const ph_table *table)
{
    return table->client->settings.deduplicate && table->path.token_risk == TOKEN_IS_SAFE;
}
