#include "history.h"

#include "pubhouse/sql/ddl.h"

#include <stdlib.h>

#define SERVER_MEMORY (3600 * PH_SECOND) /* of one that no longer answers */

/* Texts are kept as their hashes. */
typedef struct known_table known_table;
struct known_table {
    known_table *next;
    uint64_t host;   /* its SERVER_ID */
    uint64_t server; /* the same, with the cluster that it was asked through */
    uint64_t name;   /* with the database */
    uint64_t entry;  /* the name that it was asked for by */
    uint64_t hash;   /* the instance's */
    uint64_t uuid;
    uint64_t sharding; /* the engine of a Distributed table; else 0 */
    ph_schema columns; /* of a table that has parts; else none */
    bool is_on_shard;
    bool is_view;
    bool is_presumed; /* it is a copy of another server's */
    ph_ms changed_by; /* its definition is no younger */
    ph_ms seen_at;
};

static void free_table(known_table *table)
{
    ph_schema_done(&table->columns);
    free(table);
}

void history_done(table_history *history)
{
    for (known_table *next; history->tables; history->tables = next) {
        next = history->tables->next;
        free_table(history->tables);
    }
}

bool history_has(const table_history *history, const catalog_entry *entry)
{
    for (row_reader reader = {.rest = ph_buf_str(&entry->instances)}; has_more(&reader);) {
        uint64_t hash = catalog_read_instance(&reader).hash;
        const known_table *known = history->tables;
        while (known && known->hash != hash)
            known = known->next;
        if (!known)
            return false;
    }
    return true;
}

/* ---- Comparing ---- */

static bool has_parts(const table_definition *table)
{
    return memmem(table->engine.data, table->engine.size, "MergeTree", strlen("MergeTree"));
}

static uint64_t hash_of_entry(const catalog_entry *entry)
{
    uint64_t place = ph_hash(ph_str_of(entry->database), ph_hash(ph_str_of(entry->cluster), 0));
    return ph_hash(ph_str_of(entry->name), place);
}

static known_table *table_of(const catalog_entry *entry, const table_instance *instance)
{
    const table_definition *definition = &instance->definition;
    known_table *table = PH_NEW(known_table);
    *table = (known_table){
        .host = instance->server,
        .server = ph_hash(ph_str_of(entry->cluster), instance->server),
        .name = ph_hash(definition->name, ph_hash(definition->database, 0)),
        .entry = hash_of_entry(entry),
        .hash = instance->hash,
        .uuid = ph_hash(instance->uuid, 0),
        .sharding = has_engine(definition, "Distributed") ? ph_hash(definition->engine_full, 0) : 0,
        .columns = has_parts(definition) ? ph_ddl_columns(definition->create) : (ph_schema){0},
        .is_on_shard = *entry->cluster,
        .is_view = has_engine(definition, "MaterializedView"),
        .changed_by = ph_now() - ((ph_ms)instance->age - 1) * PH_SECOND,
        .seen_at = ph_now(),
    };
    return table;
}

static table_history history_of(const table_catalog *catalog)
{
    table_history history = {0};
    for (const catalog_entry *entry = catalog->entries; entry; entry = entry->next) {
        for (row_reader reader = {.rest = ph_buf_str(&entry->instances)}; has_more(&reader);) {
            table_instance instance = catalog_read_instance(&reader);
            known_table *table = table_of(entry, &instance);
            table->next = history.tables;
            history.tables = table;
        }
    }
    return history;
}

static const known_table *find(const table_history *history, const known_table *like)
{
    const known_table *each = history->tables;
    while (each && (each->server != like->server || each->name != like->name))
        each = each->next;
    return each;
}

static bool has_server(const table_history *history, uint64_t server)
{
    const known_table *each = history->tables;
    while (each && each->server != server)
        each = each->next;
    return each != NULL;
}

/* Whether `present`, the history of `catalog` alone, would have the table if it still existed. */
static bool would_show(const table_history *present, const table_catalog *catalog,
                       const known_table *table)
{
    return has_server(present, table->server) && !(table->is_on_shard && catalog->lacks_shards);
}

/* The one that was seen last, of those that are not on a shard; or NULL. */
static const known_table *latest_of(const table_history *history)
{
    const known_table *latest = NULL;
    for (const known_table *each = history->tables; each; each = each->next)
        if (!each->is_on_shard && (!latest || each->seen_at >= latest->seen_at))
            latest = each;
    return latest;
}

/* A table that the new server lacks is left out, since a view's own has another name on each. */
void history_meet(table_history *history, const table_catalog *catalog, ph_ms since)
{
    table_history present = history_of(catalog);
    const known_table *met = latest_of(&present), *latest = latest_of(history);
    bool is_new = met && latest && !has_server(history, met->server);
    for (const known_table *each = history->tables; is_new && each; each = each->next) {
        known_table presumed = *each;
        presumed.server = met->server;
        if (each->server != latest->server || (!each->is_view && !find(&present, &presumed)))
            continue;
        presumed.next = history->tables;
        presumed.hash = 0;
        presumed.columns = ph_schema_copy(&each->columns);
        presumed.is_presumed = true;
        presumed.seen_at = since;
        history->tables = PH_NEW(known_table);
        *history->tables = presumed;
    }
    history_done(&present);
}

/* NULL if it was not asked for. */
static const catalog_entry *entry_of(const table_catalog *catalog, const known_table *table)
{
    const catalog_entry *each = catalog->entries;
    while (each && hash_of_entry(each) != table->entry)
        each = each->next;
    return each;
}

static bool misses_table(const table_history *history, const table_catalog *catalog,
                         bool must_be_asked_for)
{
    table_history present = history_of(catalog);
    const known_table *each = history->tables;
    while (each && (find(&present, each) || !would_show(&present, catalog, each) ||
                    (must_be_asked_for && !entry_of(catalog, each))))
        each = each->next;
    history_done(&present);
    return each != NULL;
}

bool history_misses_table(const table_history *history, const table_catalog *catalog)
{
    return misses_table(history, catalog, false);
}

bool history_misses_asked_table(const table_history *history, const table_catalog *catalog)
{
    return misses_table(history, catalog, true);
}

/* Under whatever name. */
static bool knows(const table_history *history, const known_table *table)
{
    for (const known_table *each = history->tables; each; each = each->next)
        if (each->server == table->server &&
            (each->name == table->name || each->uuid == table->uuid))
            return true;
    return false;
}

/* Whether a view may have been made anew under another name. */
static bool has_exchanged_tables(const table_history *past, const table_history *present)
{
    for (const known_table *now = present->tables; now; now = now->next) {
        if (knows(past, now))
            continue;
        for (const known_table *old = past->tables; old; old = old->next)
            if (old->server == now->server && !knows(present, old))
                return true;
    }
    return false;
}

static void add_altered(altered_tables *altered, const catalog_entry *entry, const known_table *old,
                        const known_table *now)
{
    altered->since = altered->count ? PH_MIN(altered->since, old->seen_at) : old->seen_at;
    altered->columns_gone += ph_schema_count_gone(&old->columns, &now->columns);
    altered->suggest_rename |= ph_schema_may_hide_rename(&old->columns, &now->columns);
    altered->tables = ph_resize(altered->tables, altered->count + 1, sizeof *altered->tables);
    altered->tables[altered->count++] = (altered_table){entry, now->host};
}

/* ClickHouse confirms an INSERT that a RENAME COLUMN overtakes, and then cannot find its values. */
static void compare(const table_catalog *catalog, const known_table *old, const known_table *now,
                    history_changes *seen)
{
    seen->counts.token_losses += old->sharding != now->sharding;
    if (old->uuid != now->uuid)
        seen->counts.replacements++;
    else if (old->columns.count && old->hash != now->hash)
        add_altered(&seen->altered, entry_of(catalog, now), old, now);
    seen->has_narrower_shard |= now->is_on_shard && ph_schema_narrows(&old->columns, &now->columns);
}

/* Servers can have uuids of their own, so one that differs tells nothing without its age. */
static void compare_presumed(const table_catalog *catalog, const known_table *old,
                             const known_table *now, history_changes *seen)
{
    if (now->changed_by < old->seen_at)
        return;
    seen->counts.replacements += now->is_view && old->uuid != now->uuid;
    if (old->columns.count)
        add_altered(&seen->altered, entry_of(catalog, now), old, now);
}

history_changes history_update(table_history *history, table_catalog *catalog)
{
    table_history present = history_of(catalog);
    for (catalog_entry *entry = catalog->entries; entry; entry = entry->next)
        ph_buf_done(&entry->instances);

    history_changes seen = {.counts.replacements = has_exchanged_tables(history, &present)};
    known_table **link = &history->tables;
    for (known_table *old; (old = *link);) {
        const known_table *now = find(&present, old);
        if (now)
            (old->is_presumed ? compare_presumed : compare)(catalog, old, now, &seen);
        if (now || would_show(&present, catalog, old) || old->seen_at + SERVER_MEMORY < ph_now()) {
            *link = old->next;
            free_table(old);
        } else {
            link = &old->next;
        }
    }
    *link = present.tables;
    return seen;
}
