/* What each server had of the tables on a write path when it was last asked, and which of the
 * changes since then can harm an INSERT.
 *
 * A table is compared only with itself on the same server. A URL or a shard can lead to another
 * replica each time, whose tables have uuids of their own. */
#pragma once

#include "catalog.h"

/* All zero is an empty history. */
struct history {
    struct known_table *tables;
};

struct altered_table {
    const struct catalog_entry *entry;
    uint64_t host; /* its HOST_ID */
};

/* The tables whose columns may have changed. The caller frees `tables`. */
struct altered_tables {
    struct altered_table *tables;
    size_t count;
    ph_ms since; /* when they were last seen before */
    size_t columns_gone;
    bool suggest_rename;
};

struct history_changes {
    unsigned replacements, token_losses; /* as in ph_table_changes */
    struct altered_tables altered;
    bool has_narrower_shard; /* a column there no longer takes all that it did */
};

void history_done(struct history *history);

/* Whether it has each of the entry's instances, as they are. */
bool history_has(const struct history *history, const struct catalog_entry *entry);
/* Has a server that is new in `catalog` count as having had the tables of the latest other one at
 * `since`, when an INSERT may have reached it. A definition that is younger counts as changed. */
void history_meet(struct history *history, const struct catalog *catalog, ph_ms since);
/* Forgets the servers that were last seen before `time`, but for the latest one and the shards. */
void history_forget_servers(struct history *history, ph_ms time);
/* Notes the tables that a server which has answered for `catalog` has had, and that are not in it.
 * Returns when the latest of them was first missed; 0 if there is none. `must_be_asked_for`: the
 * catalog has the entries of another server's write path. */
ph_ms history_note_missing(struct history *history, const struct catalog *catalog,
                           bool must_be_asked_for);
/* Remembers the catalog's instances, and returns the changes that they show. */
struct history_changes history_update(struct history *history, const struct catalog *catalog);
