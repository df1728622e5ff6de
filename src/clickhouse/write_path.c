#include "write_path.h"

#include "pubhouse/sql/ddl.h"

#include <stdio.h>
#include <stdlib.h>

/* Bounds the work where views form a circle. */
enum {
    DEEPEST = 32,
    MOST_VISITS = 10000,
};

/* A table on a shard, and the passage through a Distributed table by which rows reach it. */
typedef struct {
    ph_str database, name;
    unsigned hop;
} shard_arrival;

typedef struct {
    table_catalog *catalog;
    write_path path;
    ph_buf varying_names; /* defined by the tables and views that lead to the current one */
    unsigned views, joining_views; /* likewise, how many there are */
    bool waits_for_shards;
    shard_arrival *arrivals;
    size_t arrival_count;
    unsigned hops, depth, visits;
} tracer;

/* What becomes of the rows that reach a table. */
typedef struct {
    bool stored_once; /* if their INSERT is repeated under its token */
    bool kept;
} fate;

static fate visit(tracer *t, const catalog_entry *entry);

static bool starts_with(ph_str text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static void note_risk(tracer *t, token_risk risk, const catalog_entry *where)
{
    if (risk > t->path.token_risk) {
        t->path.token_risk = risk;
        t->path.risky = where;
    }
}

static fate lose_track(tracer *t, token_risk risk, const catalog_entry *where)
{
    note_risk(t, risk, where);
    t->path.is_fully_known = false;
    t->path.can_fail_partly = true;
    return (fate){.kept = true};
}

/* Whatever the cluster, since clusters can share servers. */
static void note_arrival(tracer *t, const catalog_entry *entry, const table_definition *table)
{
    for (size_t i = 0; i < t->arrival_count; i++) {
        const shard_arrival *earlier = &t->arrivals[i];
        if (ph_str_equal(earlier->database, table->database) &&
            ph_str_equal(earlier->name, table->name)) {
            if (earlier->hop != t->hops)
                note_risk(t, TOKEN_ARRIVES_TWICE, entry);
            return;
        }
    }
    t->arrivals = ph_resize(t->arrivals, t->arrival_count + 1, sizeof *t->arrivals);
    t->arrivals[t->arrival_count++] = (shard_arrival){table->database, table->name, t->hops};
}

static fate visit_view_target(tracer *t, const catalog_entry *entry, const table_definition *view)
{
    bool joins = ph_ddl_reads_other_tables(view->create);
    t->views++;
    t->joining_views += joins;
    fate rows = visit(t, catalog_target(t->catalog, entry->cluster, view));
    t->views--;
    t->joining_views -= joins;
    t->path.has_repeating_view |= !rows.stored_once;
    return rows;
}

static fate visit_shards(tracer *t, const catalog_entry *entry, const table_definition *table)
{
    t->path.has_shards = t->path.can_fail_partly = true;
    if (t->views && !t->waits_for_shards)
        note_risk(t, TOKEN_SENT_IN_PIECES, entry);
    if (t->joining_views || ph_ddl_varies(table->engine_full, &t->varying_names))
        note_risk(t, TOKEN_RANDOM_SHARDING, entry);
    if (*entry->cluster) /* each shard sends its own INSERT on */
        return lose_track(t, TOKEN_ARRIVES_TWICE, entry);

    const catalog_entry *shards = catalog_target(t->catalog, entry->cluster, table);
    if (!shards)
        return lose_track(t, TOKEN_PATH_UNKNOWN, entry);
    if (t->path.store == entry)
        t->path.store = shards;
    if (shards->is_missing_somewhere)
        lose_track(t, TOKEN_TABLE_HIDDEN, shards);
    t->path.shard_count = PH_MAX(t->path.shard_count, shards->shard_count);
    t->hops++;
    return visit(t, shards);
}

static fate visit_views(tracer *t, const catalog_entry *entry, const table_definition *table)
{
    fate all = {.stored_once = table->view_count > 0};
    row_reader views = table->views;
    for (uint64_t i = 0; i < table->view_count; i++) {
        fate rows = visit(t, catalog_next_view(t->catalog, entry->cluster, &views));
        all.stored_once &= rows.stored_once;
        all.kept |= rows.kept;
    }
    return all;
}

/* A window that is set for the whole server cannot be seen without a grant. */
static bool has_deduplication_window(const table_definition *table)
{
    if (starts_with(table->engine, "Replicated") || starts_with(table->engine, "Shared"))
        return ph_ddl_setting_is_on(table->engine_full, "replicated_deduplication_window", true);
    return ph_ddl_setting_is_on(table->engine_full, "non_replicated_deduplication_window", false);
}

static fate visit_engine(tracer *t, const catalog_entry *entry, const table_definition *table)
{
    if (has_engine(table, "MaterializedView"))
        return visit_view_target(t, entry, table);
    if (has_engine(table, "Distributed"))
        return visit_shards(t, entry, table);
    if (starts_with(table->engine, "Remote") || starts_with(table->engine, "Proxy") ||
        starts_with(table->engine, "Alias"))
        return lose_track(t, TOKEN_PATH_UNKNOWN, entry);
    if (!has_engine(table, "Buffer"))
        return (fate){.stored_once = has_deduplication_window(table), .kept = true};
    t->path.buffer = entry;
    return (fate){0};
}

static fate visit_definition(tracer *t, const catalog_entry *entry, const table_definition *table)
{
    bool is_null = has_engine(table, "Null");
    if (*entry->cluster)
        note_arrival(t, entry, table);
    if (entry == t->path.store && ph_ddl_setting_is_on(table->engine_full, "async_insert", false))
        t->path.inserts_asynchronously = true;
    t->path.has_views |= table->view_count > 0;
    t->path.can_fail_partly |= table->view_count > (is_null ? 1 : 0);
    fate in_views = visit_views(t, entry, table);
    if (is_null)
        return in_views;
    fate rows = visit_engine(t, entry, table);
    rows.kept |= in_views.kept && t->path.buffer != t->path.store;
    return rows;
}

static fate visit(tracer *t, const catalog_entry *entry)
{
    if (entry->state == ENTRY_DENIED)
        return lose_track(t, TOKEN_SHARDS_DENIED, entry);
    if (entry->state == ENTRY_UNREACHABLE)
        return lose_track(t, TOKEN_SHARDS_UNREACHABLE, entry);
    if (!entry->definitions.size)
        return lose_track(t, TOKEN_TABLE_HIDDEN, entry);
    if (t->depth == DEEPEST || ++t->visits > MOST_VISITS)
        return lose_track(t, TOKEN_PATH_UNKNOWN, entry);

    fate everywhere = {.stored_once = true, .kept = true};
    size_t inherited_names = t->varying_names.size;
    t->depth++;
    for (row_reader reader = {.rest = ph_buf_str(&entry->definitions)}; has_more(&reader);) {
        table_definition table = catalog_read_definition(&reader);
        ph_ddl_add_varying_names(table.create, &t->varying_names);
        fate rows = visit_definition(t, entry, &table);
        everywhere.stored_once &= rows.stored_once;
        everywhere.kept &= rows.kept;
        t->varying_names.size = inherited_names;
    }
    t->depth--;
    return everywhere;
}

static void copy_engine(const catalog_entry *entry, char *out, size_t size)
{
    row_reader reader = {.rest = ph_buf_str(&entry->definitions)};
    ph_str engine = catalog_read_definition(&reader).engine;
    snprintf(out, size, "%.*s", (int)engine.size, engine.data);
}

write_path write_path_trace(table_catalog *catalog, const char *database, const char *name,
                            bool waits_for_shards)
{
    catalog_mark_unused(catalog);
    const catalog_entry *table = catalog_get(catalog, "", ph_str_of(database), ph_str_of(name));
    tracer t = {.catalog = catalog,
                .waits_for_shards = waits_for_shards,
                .path = {.store = table, .is_fully_known = true}};
    fate rows = visit(&t, table);
    t.path.stores_once = rows.stored_once;
    t.path.keeps_rows = rows.kept;

    copy_engine(table, t.path.engine, sizeof t.path.engine);
    copy_engine(t.path.store, t.path.store_engine, sizeof t.path.store_engine);
    ph_buf_done(&t.varying_names);
    free(t.arrivals);
    return t.path;
}

const char *token_risk_in_words(token_risk risk)
{
    static const char *const words[] = {
        [TOKEN_IS_SAFE] = "is safe",
        [TOKEN_TABLE_HIDDEN] = "is missing or hidden from the user, and may pass rows on to shards",
        [TOKEN_SHARDS_DENIED] = "is on shards, where the user may not look for views",
        [TOKEN_SHARDS_UNREACHABLE] = "is on shards that did not all answer",
        [TOKEN_PATH_UNKNOWN] = "passes rows on in a way that pubhouse cannot follow",
        [TOKEN_SENT_IN_PIECES] = "gets rows from a view, and sends them on in the background",
        [TOKEN_ARRIVES_TWICE] = "can get two parts of one INSERT through a Distributed table",
        [TOKEN_RANDOM_SHARDING] = "has a sharding key that is random, or can change between tries",
    };
    return words[risk];
}
