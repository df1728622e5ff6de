#include "write_path.h"

#include "pubhouse/sql/alterations.h"
#include "pubhouse/sql/query.h"
#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

/* ---- Following the rows ---- */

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

/* ---- Further columns ----
 * A column takes the place of an alias or a joined column of its name, and a star passes it on to
 * one of the view's table. It gets no further than that table, which has no such column. */

static ph_column_ban add_names_of_view(const struct catalog *catalog, const struct table_id *id,
                                       ph_buf *names)
{
    const struct definition *view = catalog_find_definitions(catalog, id);
    if (!view)
        return PH_BAN_FOR_HIDDEN_VIEW;
    if (ph_ddl_uses_unnamed_columns(view->text.query))
        return PH_BAN_FOR_VIEW_OF_ALL;
    ph_ddl_add_mentioned_names(view->text.query, names);
    if (!ph_ddl_has_star(view->text.query))
        return PH_BAN_NONE;
    const struct definition *target = catalog_find_definitions(catalog, view->target);
    if (!target || !target->columns.count)
        return PH_BAN_FOR_HIDDEN_VIEW;
    for (size_t i = 0; i < target->columns.count; i++)
        ph_names_add(names, target->columns.columns[i].name);
    return PH_BAN_NONE;
}

ph_column_limits write_path_column_limits(const struct write_path *path,
                                          const struct catalog *catalog)
{
    if (path->engine.kind != ENGINE_MERGE_TREE)
        return (ph_column_limits){.ban = PH_BAN_FOR_ENGINE};
    ph_column_limits limits = {0};
    const struct definition *table = path->store->definitions;
    for (size_t i = 0; table && !limits.ban && i < table->view_count; i++)
        limits.ban = add_names_of_view(catalog, &table->views[i], &limits.names_in_views);
    return limits;
}

/* ---- Hazards ---- */

/* Older servers ignore an INSERT's settings when they cast a view's result to its table's types. */
#define VIEWS_CAST_BY_SETTINGS_VERSION 2603

/* Takes over both texts. */
static void add_hazard(struct hazards *found, ph_log_level level, char *problem, char *fix)
{
    PH_APPEND(found->items, found->count,
              (struct hazard){.level = level, .problem = problem, .fix = fix});
}

static char *fix_buffer(const struct catalog_entry *buffer)
{
    const struct definition *table = buffer->definitions;
    while (table->engine.kind != ENGINE_BUFFER && table->next) /* shards may differ */
        table = table->next;
    ph_buf fix = {0};
    ph_ddl_target to = {0};
    ph_sql_add(&fix, "write to ");
    if (ph_ddl_buffer_target(table->text.engine_full, &to))
        ph_buf_printf(&fix, "%s%s%s", to.database.data, to.database.size ? "." : "", to.name.data);
    else
        ph_sql_add(&fix, "a MergeTree table");
    ph_sql_add(&fix, " in its place; pubhouse does the batching");
    ph_ddl_target_done(&to);
    return ph_buf_text(&fix);
}

static void check_storage(struct hazards *found, const struct write_path *path)
{
    if (path->buffer)
        add_hazard(
            found, path->keeps_rows ? PH_LOG_WARN : PH_LOG_ERROR,
            ph_format("its rows go to the Buffer table %s, which loses those in its memory if the"
                      " server crashes or its destination rejects one",
                      path->buffer->id.name),
            fix_buffer(path->buffer));
    else if (!path->keeps_rows)
        add_hazard(
            found, PH_LOG_ERROR,
            ph_strdup("its rows end in a Null table that has no view, so they would be lost"),
            ph_strdup("create a materialized view that stores them"));
}

static void check_async_insert(struct hazards *found, const struct write_path *path)
{
    if (!path->inserts_asynchronously)
        return;
    ph_buf fix = {0};
    write_path_add_alter(path, &fix, "MODIFY SETTING async_insert = 0");
    add_hazard(
        found, PH_LOG_ERROR,
        ph_strdup("its setting async_insert = 1 overrides that of an INSERT, so rows can be lost"),
        ph_buf_text(&fix));
}

/* A column is reported once, however many shards differ. */
static void check_shard_column(struct hazards *found, const char *table, const ph_column *column,
                               const struct definition *shards, bool lacks_shards)
{
    for (const struct definition *shard = shards; shard; shard = shard->next) {
        const ph_column *there = ph_schema_find(&shard->columns, column->name);
        if (!shard->columns.count || (there && ph_type_holds(there->type, column->type)))
            continue;
        add_hazard(
            found, PH_LOG_ERROR,
            ph_format("in %s, the column %s is %s, but %s on a shard, which can change or drop a"
                      " value silently%s",
                      table, column->name, column->type, there ? there->type : "missing",
                      lacks_shards ? "; but a shard is down, and counts as it was last seen" : ""),
            ph_strdup("give the Distributed table the same columns as its shards' table"));
        return;
    }
}

/* The table itself, and those that its views write to. */
static void check_distributed_tables(struct hazards *found, const struct catalog *catalog)
{
    for (const struct catalog_entry *entry = catalog->entries; entry; entry = entry->next) {
        const struct definition *table = entry->definitions;
        if (!table || table->engine.kind != ENGINE_DISTRIBUTED || table_id_is_on_shards(&entry->id))
            continue;
        const struct definition *shards = catalog_find_definitions(catalog, table->target);
        for (size_t i = 0; i < table->columns.count; i++)
            if (column_is_stored_as_given(&table->columns.columns[i]))
                check_shard_column(found, entry->id.name, &table->columns.columns[i], shards,
                                   catalog->lacks_shards);
    }
}

/* Goes by the view's list of columns. Where that says JSON and its SELECT gives another type, the
 * server makes the same conversion, and it is not seen here. */
static void check_view_columns(struct hazards *found, const struct definition *view,
                               const struct definition *target)
{
    for (size_t i = 0; i < view->columns.count; i++) {
        const ph_column *column = &view->columns.columns[i];
        const ph_column *there = ph_schema_find(&target->columns, column->name);
        if (!there || !ph_cast_makes_json(there->type, column->type))
            continue;
        ph_buf fix = {0};
        ph_sql_add(&fix, "make the view select CAST(..., ");
        ph_sql_add_literal(&fix, there->type);
        ph_sql_add(&fix, ") AS ");
        ph_sql_add_name(&fix, column->name);
        add_hazard(
            found, PH_LOG_ERROR,
            ph_format("its view %.*s gives %s as %s for a column of %s, a conversion in which this"
                      " version of ClickHouse changes values silently",
                      (int)view->text.name.size, view->text.name.data, column->name, column->type,
                      there->type),
            ph_buf_text(&fix));
    }
}

static void check_view_casts(struct hazards *found, const struct catalog *catalog)
{
    for (const struct catalog_entry *entry = catalog->entries; entry; entry = entry->next) {
        for (const struct definition *view = entry->definitions; view; view = view->next) {
            if (view->engine.kind != ENGINE_VIEW)
                continue;
            const struct definition *target = catalog_find_definitions(catalog, view->target);
            for (; target; target = target->next)
                check_view_columns(found, view, target);
        }
    }
}

struct hazards hazards_find(const struct catalog *catalog, const struct write_path *path,
                            unsigned version)
{
    struct hazards found = {0};
    check_storage(&found, path);
    check_distributed_tables(&found, catalog);
    if (version < VIEWS_CAST_BY_SETTINGS_VERSION)
        check_view_casts(&found, catalog);
    check_async_insert(&found, path);
    return found;
}

void hazards_done(struct hazards *hazards)
{
    for (size_t i = 0; i < hazards->count; i++) {
        free(hazards->items[i].problem);
        free(hazards->items[i].fix);
    }
    free(hazards->items);
    *hazards = (struct hazards){0};
}

const struct hazard *hazards_first_error(const struct hazards *hazards)
{
    for (size_t i = 0; i < hazards->count; i++)
        if (hazards->items[i].level == PH_LOG_ERROR)
            return &hazards->items[i];
    return NULL;
}
