#include "write_path.h"

#include "pubhouse/sql/query.h"
#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

/* Bounds the work where views form a circle. */
enum {
    DEEPEST = 32,
    MOST_VISITS = 10000,
};

/* A table on a shard, and the passage through a Distributed table by which rows reach it. */
struct shard_arrival {
    ph_str database, name;
    unsigned hop;
};

struct tracer {
    struct catalog *catalog;
    struct write_path path;
    ph_buf varying_names; /* defined by the tables and views that lead to the current one */
    unsigned views, joining_views; /* likewise, how many there are */
    bool waits_for_shards;
    struct shard_arrival *arrivals;
    size_t arrival_count;
    unsigned hops, depth, visits;
};

/* What becomes of the rows that reach a table. */
struct fate {
    bool stored_once; /* if their INSERT is repeated under its token */
    bool kept;
};

static struct fate visit(struct tracer *tracer, const struct catalog_entry *entry);

static void note_risk(struct tracer *tracer, enum token_risk risk,
                      const struct catalog_entry *where)
{
    if (risk > tracer->path.token_risk) {
        tracer->path.token_risk = risk;
        tracer->path.risky = where;
    }
}

static struct fate lose_track(struct tracer *tracer, enum token_risk risk,
                              const struct catalog_entry *where)
{
    note_risk(tracer, risk, where);
    tracer->path.is_fully_known = false;
    tracer->path.can_fail_partly = true;
    return (struct fate){.kept = true};
}

/* Whatever the cluster, since clusters can share servers. */
static void note_arrival(struct tracer *tracer, const struct catalog_entry *entry,
                         const struct definition *table)
{
    for (size_t i = 0; i < tracer->arrival_count; i++) {
        const struct shard_arrival *earlier = &tracer->arrivals[i];
        if (ph_str_equal(earlier->database, table->text.database) &&
            ph_str_equal(earlier->name, table->text.name)) {
            if (earlier->hop != tracer->hops)
                note_risk(tracer, TOKEN_ARRIVES_TWICE, entry);
            return;
        }
    }
    struct shard_arrival arrival = {
        .database = table->text.database, .name = table->text.name, .hop = tracer->hops};
    PH_APPEND(tracer->arrivals, tracer->arrival_count, arrival);
}

static struct fate visit_view_target(struct tracer *tracer, const struct definition *view)
{
    bool joins = ph_ddl_reads_other_tables(view->text.create);
    tracer->views++;
    tracer->joining_views += joins;
    struct fate rows = visit(tracer, catalog_want(tracer->catalog, view->target));
    tracer->views--;
    tracer->joining_views -= joins;
    tracer->path.has_repeating_view |= !rows.stored_once;
    return rows;
}

static struct fate visit_shards(struct tracer *tracer, const struct catalog_entry *entry,
                                const struct definition *table)
{
    tracer->path.has_shards = tracer->path.can_fail_partly = true;
    if (tracer->views && !tracer->waits_for_shards)
        note_risk(tracer, TOKEN_SENT_IN_PIECES, entry);
    if (tracer->joining_views || ph_ddl_varies(table->text.engine_full, &tracer->varying_names))
        note_risk(tracer, TOKEN_RANDOM_SHARDING, entry);
    if (table_id_is_on_shards(&entry->id)) /* each shard sends its own INSERT on */
        return lose_track(tracer, TOKEN_ARRIVES_TWICE, entry);
    if (!table->target)
        return lose_track(tracer, TOKEN_PATH_UNKNOWN, entry);

    const struct catalog_entry *shards = catalog_want(tracer->catalog, table->target);
    if (tracer->path.store == entry)
        tracer->path.store = shards;
    if (shards->is_missing_somewhere)
        lose_track(tracer, TOKEN_TABLE_HIDDEN, shards);
    tracer->path.shard_count = PH_MAX(tracer->path.shard_count, shards->shard_count);
    tracer->hops++;
    return visit(tracer, shards);
}

static struct fate visit_views(struct tracer *tracer, const struct definition *table)
{
    struct fate all = {.stored_once = table->view_count > 0};
    for (size_t i = 0; i < table->view_count; i++) {
        struct fate rows = visit(tracer, catalog_want(tracer->catalog, &table->views[i]));
        all.stored_once &= rows.stored_once;
        all.kept |= rows.kept;
    }
    return all;
}

/* A window that is set for the whole server cannot be seen without a grant. */
static bool has_deduplication_window(const struct definition *table)
{
    if (table->engine.replication != REPLICATION_NONE)
        return ph_ddl_setting_is_on(table->text.engine_full, "replicated_deduplication_window",
                                    true);
    return ph_ddl_setting_is_on(table->text.engine_full, "non_replicated_deduplication_window",
                                false);
}

static struct fate visit_engine(struct tracer *tracer, const struct catalog_entry *entry,
                                const struct definition *table)
{
    switch (table->engine.kind) {
    case ENGINE_VIEW:
        return visit_view_target(tracer, table);
    case ENGINE_DISTRIBUTED:
        return visit_shards(tracer, entry, table);
    case ENGINE_PROXY:
        return lose_track(tracer, TOKEN_PATH_UNKNOWN, entry);
    case ENGINE_BUFFER:
        tracer->path.buffer = entry;
        return (struct fate){0};
    default:
        return (struct fate){.stored_once = has_deduplication_window(table), .kept = true};
    }
}

static struct fate visit_definition(struct tracer *tracer, const struct catalog_entry *entry,
                                    const struct definition *table)
{
    bool is_null = table->engine.kind == ENGINE_NULL;
    if (table_id_is_on_shards(&entry->id))
        note_arrival(tracer, entry, table);
    if (entry == tracer->path.store &&
        ph_ddl_setting_is_on(table->text.engine_full, "async_insert", false))
        tracer->path.inserts_asynchronously = true;
    tracer->path.has_views |= table->view_count > 0;
    tracer->path.can_fail_partly |= table->view_count > (is_null ? 1 : 0);
    struct fate in_views = visit_views(tracer, table);
    if (is_null)
        return in_views;
    struct fate rows = visit_engine(tracer, entry, table);
    rows.kept |= in_views.kept && tracer->path.buffer != tracer->path.store;
    return rows;
}

static struct fate visit(struct tracer *tracer, const struct catalog_entry *entry)
{
    if (entry->state == ENTRY_DENIED)
        return lose_track(tracer, TOKEN_SHARDS_DENIED, entry);
    if (entry->state == ENTRY_UNREACHABLE)
        return lose_track(tracer, TOKEN_SHARDS_UNREACHABLE, entry);
    if (!entry->definitions)
        return lose_track(tracer, TOKEN_TABLE_HIDDEN, entry);
    if (tracer->depth == DEEPEST || ++tracer->visits > MOST_VISITS)
        return lose_track(tracer, TOKEN_PATH_UNKNOWN, entry);

    struct fate everywhere = {.stored_once = true, .kept = true};
    size_t inherited_names = tracer->varying_names.size;
    tracer->depth++;
    for (const struct definition *table = entry->definitions; table; table = table->next) {
        ph_ddl_add_varying_names(table->text.create, &tracer->varying_names);
        struct fate rows = visit_definition(tracer, entry, table);
        everywhere.stored_once &= rows.stored_once;
        everywhere.kept &= rows.kept;
        tracer->varying_names.size = inherited_names;
    }
    tracer->depth--;
    return everywhere;
}

static struct engine engine_of(const struct catalog_entry *entry)
{
    return entry->definitions ? entry->definitions->engine : (struct engine){0};
}

struct write_path write_path_trace(struct catalog *catalog, const char *database, const char *name,
                                   bool waits_for_shards)
{
    catalog_mark_unused(catalog);
    const struct catalog_entry *table = catalog_want(
        catalog, &(struct table_id){.cluster = "", .database = database, .name = name});
    struct tracer tracer = {.catalog = catalog,
                            .waits_for_shards = waits_for_shards,
                            .path = {.store = table, .is_fully_known = true}};
    struct fate rows = visit(&tracer, table);
    tracer.path.stores_once = rows.stored_once;
    tracer.path.keeps_rows = rows.kept;
    tracer.path.engine = engine_of(table);
    tracer.path.store_engine = engine_of(tracer.path.store);

    ph_buf_done(&tracer.varying_names);
    free(tracer.arrivals);
    return tracer.path;
}

/* Without ON CLUSTER, which needs Keeper. */
void write_path_add_alter(const struct write_path *path, ph_buf *statements, const char *action)
{
    const struct table_id *store = &path->store->id;
    if (statements->size)
        ph_sql_add(statements, " ");
    else if (table_id_is_on_shards(store))
        ph_sql_add(statements, "on each shard: ");
    ph_sql_add(statements, "ALTER TABLE ");
    if (*store->database)
        ph_sql_add_table(statements, store->database, store->name);
    else
        ph_sql_add_name(statements, store->name);
    ph_buf_printf(statements, " %s;", action);
}

const char *token_risk_in_words(enum token_risk risk)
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
