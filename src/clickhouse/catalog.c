#include "catalog.h"

#include <stdlib.h>

/* What catalog_read_definition() reads. The inner table's name depends on the database's engine. */
#define DEFINITION                                                                                 \
    "(database, name, engine, engine_full, create_table_query,"                                    \
    " if(empty(uuid), concat('.inner.', name), concat('.inner_id.', toString(uuid))),"             \
    " arraySort(arrayZip(dependencies_database, dependencies_table)))"

table_definition catalog_read_definition(row_reader *reader)
{
    table_definition table;
    table.database = row_read_string(reader);
    table.name = row_read_string(reader);
    table.engine = row_read_string(reader);
    table.engine_full = row_read_string(reader);
    table.create = row_read_string(reader);
    table.inner_table = row_read_string(reader);
    table.view_count = row_read_length(reader);
    table.views = *reader;
    row_skip_strings(reader, 2 * table.view_count);
    return table;
}

void catalog_done(table_catalog *catalog)
{
    for (catalog_entry *each = catalog->entries, *next; each; each = next) {
        next = each->next;
        free(each->cluster);
        free(each->database);
        free(each->name);
        ph_buf_done(&each->definitions);
        free(each);
    }
    catalog->entries = NULL;
}

static catalog_entry *get(table_catalog *catalog, const char *cluster, ph_str database, ph_str name)
{
    catalog_entry **link = &catalog->entries;
    for (catalog_entry *each; (each = *link); link = &each->next)
        if (strcmp(each->cluster, cluster) == 0 && ph_str_equal(ph_str_of(each->name), name) &&
            ph_str_equal(ph_str_of(each->database), database))
            return each;
    catalog_entry *entry = PH_NEW(catalog_entry);
    entry->cluster = ph_strdup(cluster);
    entry->database = ph_str_copy(database);
    entry->name = ph_str_copy(name);
    return *link = entry;
}

const catalog_entry *catalog_get(table_catalog *catalog, const char *cluster, ph_str database,
                                 ph_str name)
{
    return get(catalog, cluster, database, name);
}

const char *catalog_wanted_cluster(const table_catalog *catalog)
{
    for (const catalog_entry *each = catalog->entries; each; each = each->next)
        if (each->state == ENTRY_WANTED)
            return each->cluster;
    return NULL;
}

static bool is_wanted(const catalog_entry *entry, const char *cluster)
{
    return entry->state == ENTRY_WANTED && strcmp(entry->cluster, cluster) == 0;
}

void catalog_set_state(table_catalog *catalog, const char *cluster, entry_state state)
{
    for (catalog_entry *each = catalog->entries; each; each = each->next)
        if (is_wanted(each, cluster))
            each->state = state;
}

void catalog_reuse(table_catalog *catalog, const char *cluster, const table_catalog *former)
{
    for (const catalog_entry *old = former->entries; old; old = old->next) {
        if (strcmp(old->cluster, cluster) != 0)
            continue;
        catalog_entry *entry =
            get(catalog, cluster, ph_str_of(old->database), ph_str_of(old->name));
        if (entry->state != ENTRY_WANTED)
            continue;
        entry->state = old->state;
        entry->is_missing_somewhere = old->is_missing_somewhere;
        ph_buf_add_str(&entry->definitions, ph_buf_str(&old->definitions));
    }
}

/* ---- The query, which gives one row for each shard ---- */

static void add_condition(ph_buf *sql, const table_catalog *catalog, const char *cluster)
{
    ph_buf names = {0};
    sql_add(sql, "(0");
    for (const catalog_entry *each = catalog->entries; each; each = each->next) {
        if (!is_wanted(each, cluster))
            continue;
        sql_add(sql, " OR database = ");
        if (*each->database)
            sql_add_literal(sql, each->database);
        else
            sql_add(sql, "currentDatabase()");
        sql_add(&names, names.size ? ", " : "");
        sql_add_literal(&names, each->name);
    }
    ph_buf_printf(sql, ") AND name IN (%s)", ph_buf_text(&names));
    ph_buf_done(&names);
}

void catalog_add_query(const table_catalog *catalog, const char *cluster, ph_buf *sql)
{
    if (*cluster) {
        sql_add(sql, "SELECT *, toUInt64(shardCount()) FROM cluster(");
        sql_add_literal(sql, cluster);
        sql_add(sql, ", view(");
    }
    sql_add(sql, "SELECT currentDatabase() AS default_database, groupArray(" DEFINITION
                 ") AS definitions FROM system.tables WHERE ");
    add_condition(sql, catalog, cluster);
    sql_add(sql, *cluster ? ")) FORMAT RowBinary" : " FORMAT RowBinary");
}

/* One shard's row. */
typedef struct {
    ph_str default_database;
    uint64_t table_count;
    row_reader tables;
    uint64_t shard_count;
} shard_row;

static shard_row read_row(row_reader *reader, bool is_of_cluster)
{
    shard_row row = {.default_database = row_read_string(reader)};
    row.table_count = row_read_length(reader);
    row.tables = *reader;
    for (uint64_t i = 0; i < row.table_count && !reader->ran_out; i++)
        catalog_read_definition(reader);
    row.shard_count = is_of_cluster ? row_read_uint64(reader) : 1;
    return row;
}

static bool has_every_shard(ph_str reply, bool is_of_cluster)
{
    row_reader reader = {.rest = reply};
    uint64_t rows = 0, shards = 1;
    for (; has_more(&reader); rows++)
        shards = read_row(&reader, is_of_cluster).shard_count;
    return !reader.ran_out && rows == shards;
}

/* Takes the entry's definition from among those that a shard has sent. */
static void pick_definition(catalog_entry *entry, const shard_row *row)
{
    row_reader reader = row->tables;
    ph_str database = *entry->database ? ph_str_of(entry->database) : row->default_database;
    for (uint64_t i = 0; i < row->table_count; i++) {
        const char *start = reader.rest.data;
        table_definition table = catalog_read_definition(&reader);
        if (!ph_str_equal(table.database, database) ||
            !ph_str_equal(table.name, ph_str_of(entry->name)))
            continue;
        ph_buf *known = &entry->definitions;
        size_t size = (size_t)(reader.rest.data - start);
        if (!known->size || !memmem(known->data, known->size, start, size))
            ph_buf_add(known, start, size);
        return;
    }
    entry->is_missing_somewhere = true;
}

bool catalog_read_reply(table_catalog *catalog, const char *cluster, ph_str reply)
{
    if (!has_every_shard(reply, *cluster))
        return false;
    for (row_reader reader = {.rest = reply}; has_more(&reader);) {
        shard_row row = read_row(&reader, *cluster);
        for (catalog_entry *each = catalog->entries; each; each = each->next)
            if (is_wanted(each, cluster))
                pick_definition(each, &row);
    }
    catalog_set_state(catalog, cluster, ENTRY_ANSWERED);
    return true;
}
