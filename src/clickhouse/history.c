#include "history.h"

#include "pubhouse/sql/alterations.h"

#include <stdlib.h>

#define SERVER_MEMORY (3600 * PH_SECOND) /* of one that no longer answers */

/* Texts are kept as their hashes. */
struct known_table {
    struct known_table *next;
    uint64_t host;   /* its HOST_ID */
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
    ph_ms missing_since; /* 0 unless it was missing when last asked for */
};

static void free_table(struct known_table *table)
{
    ph_schema_done(&table->columns);
    free(table);
}

void history_done(struct history *history)
{
    while (history->tables) {
        struct known_table *first = history->tables;
        history->tables = first->next;
        free_table(first);
    }
}

bool history_has(const struct history *history, const struct catalog_entry *entry)
{
    for (size_t i = 0; i < entry->instance_count; i++) {
        const struct known_table *known = history->tables;
        while (known && known->hash != entry->instances[i].hash)
            known = known->next;
        if (!known)
            return false;
    }
    return true;
}

/* ---- Comparing ---- */

static uint64_t hash_of_entry(const struct catalog_entry *entry)
{
    uint64_t place =
        ph_hash(ph_str_of(entry->id.database), ph_hash(ph_str_of(entry->id.cluster), 0));
    return ph_hash(ph_str_of(entry->id.name), place);
}

static struct known_table *table_of(const struct catalog_entry *entry,
                                    const struct instance *instance)
{
    const struct definition *definition = instance->definition;
    const struct definition_text *text = &definition->text;
    enum engine_kind engine = definition->engine.kind;
    struct known_table *table = PH_NEW(struct known_table);
    *table = (struct known_table){
        .host = instance->host,
        .server = ph_hash(ph_str_of(entry->id.cluster), instance->host),
        .name = ph_hash(text->name, ph_hash(text->database, 0)),
        .entry = hash_of_entry(entry),
        .hash = instance->hash,
        .uuid = instance->uuid,
        .sharding = engine == ENGINE_DISTRIBUTED ? ph_hash(text->engine_full, 0) : 0,
        .columns =
            engine == ENGINE_MERGE_TREE ? ph_schema_copy(&definition->columns) : (ph_schema){0},
        .is_on_shard = table_id_is_on_shards(&entry->id),
        .is_view = engine == ENGINE_VIEW,
        .changed_by = ph_now() - ((ph_ms)instance->age - 1) * PH_SECOND,
        .seen_at = ph_now(),
    };
    return table;
}

static struct history history_of(const struct catalog *catalog)
{
    struct history history = {0};
    for (const struct catalog_entry *entry = catalog->entries; entry; entry = entry->next) {
        for (size_t i = 0; i < entry->instance_count; i++) {
            struct known_table *table = table_of(entry, &entry->instances[i]);
            table->next = history.tables;
            history.tables = table;
        }
    }
    return history;
}

static const struct known_table *find(const struct history *history, const struct known_table *like)
{
    const struct known_table *each = history->tables;
    while (each && (each->server != like->server || each->name != like->name))
        each = each->next;
    return each;
}

static bool has_server(const struct history *history, uint64_t server)
{
    const struct known_table *each = history->tables;
    while (each && each->server != server)
        each = each->next;
    return each != NULL;
}

/* Whether `present`, the history of `catalog` alone, would have the table if it still existed. */
static bool would_show(const struct history *present, const struct catalog *catalog,
                       const struct known_table *table)
{
    return has_server(present, table->server) && !(table->is_on_shard && catalog->lacks_shards);
}

/* The one that was seen last, of those that are not on a shard; or NULL. */
static const struct known_table *latest_of(const struct history *history)
{
    const struct known_table *latest = NULL;
    for (const struct known_table *each = history->tables; each; each = each->next)
        if (!each->is_on_shard && (!latest || each->seen_at >= latest->seen_at))
            latest = each;
    return latest;
}

/* A table that the new server lacks is left out, since a view's own has another name on each. */
void history_meet(struct history *history, const struct catalog *catalog, ph_ms since)
{
    struct history present = history_of(catalog);
    const struct known_table *met = latest_of(&present);
    const struct known_table *latest = latest_of(history);
    bool is_new = met && latest && !has_server(history, met->server);
    for (const struct known_table *each = history->tables; is_new && each; each = each->next) {
        struct known_table presumed = *each;
        presumed.server = met->server;
        if (each->server != latest->server || (!each->is_view && !find(&present, &presumed)))
            continue;
        presumed.next = history->tables;
        presumed.hash = 0;
        presumed.missing_since = 0;
        presumed.columns = ph_schema_copy(&each->columns);
        presumed.is_presumed = true;
        presumed.seen_at = since;
        history->tables = PH_NEW(struct known_table);
        *history->tables = presumed;
    }
    history_done(&present);
}

void history_forget_servers(struct history *history, ph_ms time)
{
    const struct known_table *latest = latest_of(history);
    uint64_t kept = latest ? latest->server : 0;
    for (struct known_table **link = &history->tables, *table; (table = *link);) {
        if (table->is_on_shard || table->server == kept || table->seen_at >= time) {
            link = &table->next;
        } else {
            *link = table->next;
            free_table(table);
        }
    }
}

/* NULL if it was not asked for. */
static const struct catalog_entry *entry_of(const struct catalog *catalog,
                                            const struct known_table *table)
{
    const struct catalog_entry *each = catalog->entries;
    while (each && hash_of_entry(each) != table->entry)
        each = each->next;
    return each;
}

ph_ms history_note_missing(struct history *history, const struct catalog *catalog,
                           bool must_be_asked_for)
{
    struct history present = history_of(catalog);
    ph_ms latest = 0;
    for (struct known_table *each = history->tables; each; each = each->next) {
        if (find(&present, each)) {
            each->missing_since = 0;
        } else if (would_show(&present, catalog, each) &&
                   (!must_be_asked_for || entry_of(catalog, each))) {
            each->missing_since = each->missing_since ? each->missing_since : ph_now();
            latest = PH_MAX(latest, each->missing_since);
        }
    }
    history_done(&present);
    return latest;
}

/* Under whatever name. */
static bool knows(const struct history *history, const struct known_table *table)
{
    for (const struct known_table *each = history->tables; each; each = each->next)
        if (each->server == table->server &&
            (each->name == table->name || each->uuid == table->uuid))
            return true;
    return false;
}

/* Whether a view may have been made anew under another name. */
static bool has_exchanged_tables(const struct history *past, const struct history *present)
{
    for (const struct known_table *now = present->tables; now; now = now->next) {
        if (knows(past, now))
            continue;
        for (const struct known_table *old = past->tables; old; old = old->next)
            if (old->server == now->server && !knows(present, old))
                return true;
    }
    return false;
}

static void add_altered(struct altered_tables *altered, const struct catalog_entry *entry,
                        const struct known_table *old, const struct known_table *now)
{
    altered->since = altered->count ? PH_MIN(altered->since, old->seen_at) : old->seen_at;
    altered->columns_gone += ph_schema_count_gone(&old->columns, &now->columns);
    altered->suggest_rename |= ph_schema_may_hide_rename(&old->columns, &now->columns);
    PH_APPEND(altered->tables, altered->count,
              (struct altered_table){.entry = entry, .host = now->host});
}

/* ClickHouse confirms an INSERT that a RENAME COLUMN overtakes, and then cannot find its values. */
static void compare(const struct catalog *catalog, const struct known_table *old,
                    const struct known_table *now, struct history_changes *seen)
{
    seen->token_losses += old->sharding != now->sharding;
    if (old->uuid != now->uuid)
        seen->replacements++;
    else if (old->columns.count && old->hash != now->hash)
        add_altered(&seen->altered, entry_of(catalog, now), old, now);
    seen->has_narrower_shard |= now->is_on_shard && ph_schema_narrows(&old->columns, &now->columns);
}

/* Servers can have uuids of their own, so one that differs tells nothing without its age. That
 * is in whole seconds, so a view made up to two seconds before the INSERT counts as made anew. */
static void compare_presumed(const struct catalog *catalog, const struct known_table *old,
                             const struct known_table *now, struct history_changes *seen)
{
    if (now->changed_by < old->seen_at)
        return;
    seen->replacements += now->is_view && old->uuid != now->uuid;
    if (old->columns.count)
        add_altered(&seen->altered, entry_of(catalog, now), old, now);
}

struct history_changes history_update(struct history *history, const struct catalog *catalog)
{
    struct history present = history_of(catalog);
    struct history_changes seen = {.replacements = has_exchanged_tables(history, &present)};
    struct known_table **link = &history->tables;
    while (*link) {
        struct known_table *old = *link;
        const struct known_table *now = find(&present, old);
        if (now && old->is_presumed)
            compare_presumed(catalog, old, now, &seen);
        else if (now)
            compare(catalog, old, now, &seen);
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
