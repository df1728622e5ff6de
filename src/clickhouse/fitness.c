#include "fitness.h"

#include "codes.h"
#include "pubhouse/sql/ddl.h"

/* Older servers ignore an INSERT's settings when they cast a view's result to its table's types. */
#define VIEWS_CAST_BY_SETTINGS_VERSION 2603

static void fix_buffer(review *r, const catalog_entry *buffer)
{
    row_reader reader = {.rest = ph_buf_str(&buffer->definitions)};
    table_definition table = catalog_read_definition(&reader);
    while (!has_engine(&table, "Buffer") && has_more(&reader)) /* shards may differ */
        table = catalog_read_definition(&reader);
    ph_ddl_target to = {0};
    ph_sql_add(&r->fix, "write to ");
    if (ph_ddl_buffer_target(table.engine_full, &to))
        ph_buf_printf(&r->fix, "%s%s%s", to.database.data, to.database.size ? "." : "",
                      to.name.data);
    else
        ph_sql_add(&r->fix, "a MergeTree table");
    ph_sql_add(&r->fix, " in its place; pubhouse does the batching");
    ph_ddl_target_done(&to);
}

static void review_storage(review *r)
{
    const write_path *path = &r->table->path;
    if (path->buffer) {
        fix_buffer(r, path->buffer);
        review_report(r, path->keeps_rows ? PH_LOG_WARN : PH_LOG_ERROR,
                      "its rows go to the Buffer table %s, which loses those in its memory if the"
                      " server crashes or its destination rejects one",
                      path->buffer->name);
    } else if (!path->keeps_rows) {
        ph_sql_add(&r->fix, "create a materialized view that stores them");
        review_report(r, PH_LOG_ERROR,
                      "its rows end in a Null table that has no view, so they would be lost");
    }
}

/* False if it has reported the column. */
static bool review_shard_column(review *r, const char *table, const ph_column *column,
                                const ph_schema *on_shard)
{
    const ph_column *there = ph_schema_find(on_shard, column->name);
    if (there && ph_type_holds(there->type, column->type))
        return true;
    ph_sql_add(&r->fix, "give the Distributed table the same columns as its shards' table");
    review_report(r, PH_LOG_ERROR,
                  "in %s, the column %s is %s, but %s on a shard, which can change or drop a value"
                  " silently",
                  table, column->name, column->type, there ? there->type : "missing");
    return false;
}

/* Each column is reported once, however many shards differ. */
static void review_shard_columns(review *r, const char *table, const ph_schema *schema,
                                 const catalog_entry *shards)
{
    bool *is_reported = ph_alloc_zero(schema->count, sizeof *is_reported);
    for (row_reader reader = {.rest = ph_buf_str(&shards->definitions)}; has_more(&reader);) {
        ph_schema on_shard = ph_ddl_columns(catalog_read_definition(&reader).create);
        for (size_t i = 0; on_shard.count && i < schema->count; i++)
            if (!is_reported[i] && is_stored_as_given(&schema->columns[i]))
                is_reported[i] = !review_shard_column(r, table, &schema->columns[i], &on_shard);
        ph_schema_done(&on_shard);
    }
    free(is_reported);
}

static void review_view_columns(review *r, const table_definition *view, ph_str create_target)
{
    ph_schema made = ph_ddl_columns(view->create);
    ph_schema stored = ph_ddl_columns(create_target);
    for (const ph_column *each = made.columns; each < made.columns + made.count; each++) {
        const ph_column *there = ph_schema_find(&stored, each->name);
        if (!there || !ph_cast_makes_json(there->type, each->type))
            continue;
        ph_sql_add(&r->fix, "make the view select CAST(..., ");
        ph_sql_add_literal(&r->fix, there->type);
        ph_sql_add(&r->fix, ") AS ");
        ph_sql_add_name(&r->fix, each->name);
        review_report(r, PH_LOG_ERROR,
                      "its view %.*s gives %s as %s for a column of %s, a conversion in which this"
                      " version of ClickHouse changes values silently",
                      (int)view->name.size, view->name.data, each->name, each->type, there->type);
    }
    ph_schema_done(&made);
    ph_schema_done(&stored);
}

static void review_view(review *r, const catalog_entry *entry, const table_definition *view)
{
    const catalog_entry *target = catalog_find_target(&r->table->catalog, entry->cluster, view);
    if (target && has_engine(view, "MaterializedView"))
        for (row_reader reader = {.rest = ph_buf_str(&target->definitions)}; has_more(&reader);)
            review_view_columns(r, view, catalog_read_definition(&reader).create);
}

static void review_view_casts(review *r)
{
    for (const catalog_entry *entry = r->table->catalog.entries; entry; entry = entry->next) {
        for (row_reader reader = {.rest = ph_buf_str(&entry->definitions)}; has_more(&reader);) {
            table_definition table = catalog_read_definition(&reader);
            review_view(r, entry, &table);
        }
    }
}

/* The table itself, and those that its views write to. */
static void review_distributed_tables(review *r)
{
    const table_catalog *catalog = &r->table->catalog;
    for (const catalog_entry *each = catalog->entries; each; each = each->next) {
        row_reader reader = {.rest = ph_buf_str(&each->definitions)};
        table_definition table = catalog_read_definition(&reader);
        const catalog_entry *shards = catalog_find_target(catalog, each->cluster, &table);
        if (!shards || *each->cluster || !has_engine(&table, "Distributed"))
            continue;
        ph_schema columns = ph_ddl_columns(table.create);
        review_shard_columns(r, each->name, &columns, shards);
        ph_schema_done(&columns);
    }
}

void review_fitness(review *r)
{
    review_storage(r);
    review_distributed_tables(r);
    if (r->table->client->server.version_number < VIEWS_CAST_BY_SETTINGS_VERSION)
        review_view_casts(r);
    if (r->table->path.inserts_asynchronously) {
        fix_alter_store(r, "MODIFY SETTING async_insert = 0");
        review_report(
            r, PH_LOG_ERROR,
            "its setting async_insert = 1 overrides that of an INSERT, so rows can be lost");
    }
}

static void keep_first_error(void *context, ph_log_level level, const char *problem,
                             const char *fix)
{
    ph_error *first = context;
    if (level == PH_LOG_ERROR && !*first->text)
        ph_fail(first, "%s; %s", problem, fix);
}

ph_error why_unfit(const ph_table *table)
{
    ph_error first = {0};
    review_fitness(&(review){.table = table, .findings = &(ph_findings){&first, keep_first_error}});
    return first;
}

void note_if_missing(ph_table *table, const ph_outcome *outcome)
{
    bool is_missing = outcome->code == CODE_UNKNOWN_TABLE || outcome->code == CODE_UNKNOWN_DATABASE;
    if (is_missing && !outcome->in_view && !outcome->in_shard)
        table->unfit = outcome->error;
}
