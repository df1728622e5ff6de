/* A table of a client's, and what is known of it. */
#pragma once

#include "pubhouse/clickhouse/settings.h"
#include "pubhouse/ports/storage.h"

typedef struct ph_table ph_table;

const ph_table_settings *ph_table_settings_of(const ph_table *table);
/* The latest. The pointer stays valid; what it points to may change when the loop turns. */
const ph_table_info *ph_table_info_of(const ph_table *table);
const char *ph_table_engine(const ph_table *table); /* likewise */
/* The statement that gives the user a privilege on it, for advice. The caller frees it. */
char *ph_table_grant(const ph_table *table, const char *privilege);

/* The tables that must lead to the same data on each of several servers. */
typedef struct {
    ph_table *const *tables;
    size_t count;
    size_t written_count; /* the first so many get rows */
} ph_server_needs;
