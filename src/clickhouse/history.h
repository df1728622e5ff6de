/* What each server had of the tables on a write path when it was last asked, and which of the
 * changes since then can harm an INSERT.
 *
 * A table is compared only with itself on the same server. A URL or a shard can lead to another
 * replica each time, whose tables have uuids of their own. */
#pragma once

#include "catalog.h"
#include "pubhouse/ports/storage.h"

/* All zero is an empty history. */
typedef struct {
    struct known_table *tables;
} table_history;

typedef struct {
    const catalog_entry *entry;
    uint64_t server; /* its SERVER_ID */
} altered_table;

/* The tables whose columns may have changed. The caller frees `tables`. */
typedef struct {
    altered_table *tables;
    size_t count;
    ph_ms since; /* when they were last seen before */
    size_t columns_gone;
    bool suggest_rename;
} altered_tables;

typedef struct {
    ph_table_changes counts; /* without the renames in `altered` */
    altered_tables altered;
    bool has_narrower_shard; /* a column there no longer takes all that it did */
} history_changes;

void history_done(table_history *history);

/* Whether it has each of the entry's instances, as they are. */
bool history_has(const table_history *history, const catalog_entry *entry);
/* Has a server that is new in `catalog` count as having had the tables of the latest other one at
 * `since`, when an INSERT may have reached it. A definition that is younger counts as changed. */
void history_meet(table_history *history, const table_catalog *catalog, ph_ms since);
/* Whether a server that has answered for `catalog` has had a table which is not in it. */
bool history_misses_table(const table_history *history, const table_catalog *catalog);
/* Likewise, if the catalog has the entries of another server's write path. */
bool history_misses_asked_table(const table_history *history, const table_catalog *catalog);
/* Takes the catalog's instances, and returns the changes that they show. */
history_changes history_update(table_history *history, table_catalog *catalog);
