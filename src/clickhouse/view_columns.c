#include "view_columns.h"

#include "pubhouse/sql/ddl.h"

/* `seen` has the columns of the tables before this one. */
static void add_table(view_columns *relevant, const table_definition *table, ph_schema *seen)
{
    relevant->are_all |= ph_ddl_uses_unnamed_columns(table->query);
    ph_ddl_add_mentioned_names(table->create, &relevant->names);
    ph_ddl_add_mentioned_names(table->query, &relevant->names);
    ph_ddl_add_mentioned_names(table->engine_full, &relevant->names);

    ph_schema columns = ph_ddl_columns(table->create);
    for (const ph_column *each = columns.columns; each < columns.columns + columns.count; each++) {
        const ph_column *namesake = ph_schema_find(seen, each->name);
        bool is_cast = namesake && strcmp(namesake->type, each->type) != 0;
        bool is_nested = strchr(each->name, '.');
        bool is_computed = *each->expression && !ph_ddl_is_literal(ph_str_of(each->expression));
        if (each == columns.columns || is_computed || is_cast || is_nested)
            ph_names_add(&relevant->names, each->name);
        if (!namesake)
            ph_schema_add(seen, each->name, each->type, each->kind, "");
    }
    ph_schema_done(&columns);
}

view_columns view_columns_of(const table_catalog *catalog)
{
    view_columns relevant = {0};
    ph_schema seen = {0};
    for (const catalog_entry *entry = catalog->entries; entry; entry = entry->next) {
        for (row_reader reader = {.rest = ph_buf_str(&entry->definitions)}; has_more(&reader);) {
            table_definition table = catalog_read_definition(&reader);
            add_table(&relevant, &table, &seen);
        }
    }
    ph_schema_done(&seen);
    return relevant;
}

void view_columns_done(view_columns *relevant)
{
    ph_buf_done(&relevant->names);
}

ph_schema view_columns_among(const view_columns *relevant, const ph_schema *columns)
{
    ph_schema some = {0};
    for (const ph_column *each = columns->columns; each < columns->columns + columns->count; each++)
        if (relevant->are_all || ph_names_have(&relevant->names, each->name))
            ph_schema_add(&some, each->name, each->type, each->kind, each->expression);
    return some;
}
