#include "hazards.h"

#include "pubhouse/sql/casts.h"
#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

/* Older servers ignore an INSERT's settings when they cast a view's result to its table's types. */
#define VIEWS_CAST_BY_SETTINGS_VERSION 2603

/* Takes over both texts. */
static void add(struct hazards *found, ph_log_level level, char *problem, char *fix)
{
    PH_APPEND(found->items, found->count,
              (struct hazard){.level = level, .problem = problem, .fix = fix});
}

/* ---- Where the rows end ---- */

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
        add(found, path->keeps_rows ? PH_LOG_WARN : PH_LOG_ERROR,
            ph_format("its rows go to the Buffer table %s, which loses those in its memory if the"
                      " server crashes or its destination rejects one",
                      path->buffer->id.name),
            fix_buffer(path->buffer));
    else if (!path->keeps_rows)
        add(found, PH_LOG_ERROR,
            ph_strdup("its rows end in a Null table that has no view, so they would be lost"),
            ph_strdup("create a materialized view that stores them"));
}

static void check_async_insert(struct hazards *found, const struct write_path *path)
{
    if (!path->inserts_asynchronously)
        return;
    ph_buf fix = {0};
    write_path_add_alter(path, &fix, "MODIFY SETTING async_insert = 0");
    add(found, PH_LOG_ERROR,
        ph_strdup("its setting async_insert = 1 overrides that of an INSERT, so rows can be lost"),
        ph_buf_text(&fix));
}

/* ---- Shards ---- */

/* A column is reported once, however many shards differ. */
static void check_shard_column(struct hazards *found, const char *table, const ph_column *column,
                               const struct definition *shards)
{
    for (const struct definition *shard = shards; shard; shard = shard->next) {
        const ph_column *there = ph_schema_find(&shard->columns, column->name);
        if (!shard->columns.count || (there && ph_type_holds(there->type, column->type)))
            continue;
        add(found, PH_LOG_ERROR,
            ph_format("in %s, the column %s is %s, but %s on a shard, which can change or drop a"
                      " value silently",
                      table, column->name, column->type, there ? there->type : "missing"),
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
                check_shard_column(found, entry->id.name, &table->columns.columns[i], shards);
    }
}

/* ---- Views ---- */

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
        add(found, PH_LOG_ERROR,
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

/* ---- All of them ---- */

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
