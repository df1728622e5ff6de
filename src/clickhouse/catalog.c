#include "catalog.h"

#include "pubhouse/sql/ddl.h"

#include <stdlib.h>

/* An old kind of database has no uuids. There a view, which is seldom altered, goes by its time. */
#define UUID                                                                                       \
    "if(empty(uuid) AND engine = 'MaterializedView', toString(metadata_modification_time),"        \
    " toString(uuid))"
#define VIEWS "arraySort(arrayZip(dependencies_database, dependencies_table))"
#define AGE "toUInt64(greatest(now() - metadata_modification_time, 0))"
#define HASH "sipHash64(" SERVER_ID ", " UUID ", create_table_query, " VIEWS ")"
/* The name depends on the database's engine. */
#define INNER_TABLE "if(empty(uuid), concat('.inner.', name), concat('.inner_id.', toString(uuid)))"

/* What catalog_read_instance() reads. */
static const char *const instance_fields[] = {
    [WHOLE_DEFINITIONS] =
        SERVER_ID ", " HASH ", " AGE ", " UUID ", database, name, engine,"
                  " engine_full, create_table_query, as_select, " INNER_TABLE ", " VIEWS,
    [ONLY_HASHES] = SERVER_ID ", " HASH ", toUInt64(0), '', database, name, '', '', '', '', '', ''",
};

table_definition catalog_read_definition(row_reader *reader)
{
    table_definition table = {.bytes = reader->rest};
    table.database = row_read_string(reader);
    table.name = row_read_string(reader);
    table.engine = row_read_string(reader);
    table.engine_full = row_read_string(reader);
    table.create = row_read_string(reader);
    table.query = row_read_string(reader);
    table.inner_table = row_read_string(reader);
    table.view_count = row_read_length(reader);
    table.views = *reader;
    row_skip_strings(reader, 2 * table.view_count);
    table.bytes.size -= reader->rest.size;
    return table;
}

table_instance catalog_read_instance(row_reader *reader)
{
    table_instance instance;
    instance.server = row_read_uint64(reader);
    instance.hash = row_read_uint64(reader);
    instance.age = row_read_uint64(reader);
    instance.uuid = row_read_string(reader);
    instance.definition = catalog_read_definition(reader);
    return instance;
}

static void forget_answer(catalog_entry *entry)
{
    ph_buf_done(&entry->definitions);
    ph_buf_done(&entry->instances);
    entry->is_missing_somewhere = false;
    entry->state = ENTRY_WANTED;
}

void catalog_ask_again(table_catalog *catalog, const char *cluster)
{
    for (catalog_entry *each = catalog->entries; each; each = each->next)
        if (strcmp(each->cluster, cluster) == 0)
            forget_answer(each);
}

void catalog_mark_unused(table_catalog *catalog)
{
    for (catalog_entry *each = catalog->entries; each; each = each->next)
        each->is_used = false;
}

void catalog_drop_unused(table_catalog *catalog)
{
    for (catalog_entry **link = &catalog->entries, *each; (each = *link);) {
        if (each->is_used) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        forget_answer(each);
        free(each->cluster);
        free(each->database);
        free(each->name);
        free(each);
    }
}

void catalog_done(table_catalog *catalog)
{
    catalog_mark_unused(catalog);
    catalog_drop_unused(catalog);
    *catalog = (table_catalog){0};
}

static bool is_named(const catalog_entry *entry, const char *cluster, ph_str database, ph_str name)
{
    return strcmp(entry->cluster, cluster) == 0 && ph_str_equal(ph_str_of(entry->name), name) &&
           ph_str_equal(ph_str_of(entry->database), database);
}

static catalog_entry *find(const table_catalog *catalog, const char *cluster, ph_str database,
                           ph_str name)
{
    catalog_entry *each = catalog->entries;
    while (each && !is_named(each, cluster, database, name))
        each = each->next;
    return each;
}

const catalog_entry *catalog_find(const table_catalog *catalog, const catalog_entry *like)
{
    return find(catalog, like->cluster, ph_str_of(like->database), ph_str_of(like->name));
}

static catalog_entry *get(table_catalog *catalog, const char *cluster, ph_str database, ph_str name)
{
    catalog_entry **link = &catalog->entries;
    while (*link && !is_named(*link, cluster, database, name))
        link = &(*link)->next;
    if (!*link) {
        *link = PH_NEW(catalog_entry);
        (*link)->cluster = ph_strdup(cluster);
        (*link)->database = ph_str_copy(database);
        (*link)->name = ph_str_copy(name);
    }
    (*link)->is_used = true;
    return *link;
}

const catalog_entry *catalog_get(table_catalog *catalog, const char *cluster, ph_str database,
                                 ph_str name)
{
    return get(catalog, cluster, database, name);
}

const catalog_entry *catalog_next_view(table_catalog *catalog, const char *cluster,
                                       row_reader *views)
{
    ph_str database = row_read_string(views);
    return get(catalog, cluster, database, row_read_string(views));
}

/* False if the table passes no rows on, or its definition does not tell where. */
static bool read_target(const char *cluster, const table_definition *table, ph_ddl_target *to)
{
    if (has_engine(table, "Distributed"))
        return ph_ddl_distributed_target(table->engine_full, to);
    if (!has_engine(table, "MaterializedView"))
        return false;
    ph_buf_add_str(&to->cluster, ph_str_of(cluster));
    if (!ph_ddl_view_target(table->create, to)) {
        ph_buf_add_str(&to->database, table->database);
        ph_buf_add_str(&to->name, table->inner_table);
    }
    return true;
}

const catalog_entry *catalog_target(table_catalog *catalog, const char *cluster,
                                    const table_definition *table)
{
    ph_ddl_target to = {0};
    const catalog_entry *target = NULL;
    if (read_target(cluster, table, &to))
        target =
            get(catalog, ph_buf_text(&to.cluster), ph_buf_str(&to.database), ph_buf_str(&to.name));
    ph_ddl_target_done(&to);
    return target;
}

const catalog_entry *catalog_find_target(const table_catalog *catalog, const char *cluster,
                                         const table_definition *table)
{
    ph_ddl_target to = {0};
    const catalog_entry *target = NULL;
    if (read_target(cluster, table, &to))
        target =
            find(catalog, ph_buf_text(&to.cluster), ph_buf_str(&to.database), ph_buf_str(&to.name));
    ph_ddl_target_done(&to);
    return target;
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

static void add_definition(catalog_entry *entry, ph_str bytes)
{
    ph_buf *known = &entry->definitions;
    if (!known->size || !memmem(known->data, known->size, bytes.data, bytes.size))
        ph_buf_add_str(known, bytes);
}

void catalog_reuse(table_catalog *catalog, const char *cluster, const table_catalog *former)
{
    catalog->lacks_shards = true;
    for (const catalog_entry *old = former->entries; old; old = old->next) {
        if (strcmp(old->cluster, cluster) != 0)
            continue;
        catalog_entry *entry =
            get(catalog, cluster, ph_str_of(old->database), ph_str_of(old->name));
        if (entry->state != ENTRY_WANTED)
            continue;
        entry->state = old->state;
        entry->is_missing_somewhere |= old->is_missing_somewhere;
        entry->shard_count = old->shard_count;
        for (row_reader reader = {.rest = ph_buf_str(&old->definitions)}; has_more(&reader);)
            add_definition(entry, catalog_read_definition(&reader).bytes);
    }
}

/* ---- The query, which gives one row for each shard ---- */

bool catalog_can_ask_all_replicas(const table_catalog *catalog, const char *cluster)
{
    for (const catalog_entry *each = catalog->entries; each; each = each->next)
        if (is_wanted(each, cluster) && !is_found_on_all_replicas(each))
            return false;
    return true;
}

void catalog_open_cluster(const char *cluster, bool on_all_replicas, ph_buf *sql)
{
    ph_sql_add(sql, on_all_replicas ? "clusterAllReplicas(" : "cluster(");
    ph_sql_add_literal(sql, cluster);
    ph_sql_add(sql, ", view(");
}

void catalog_add_database(const catalog_entry *entry, ph_buf *sql)
{
    if (*entry->database)
        ph_sql_add_literal(sql, entry->database);
    else
        ph_sql_add(sql, "currentDatabase()");
}

static void add_condition(ph_buf *sql, const table_catalog *catalog, const char *cluster)
{
    ph_buf names = {0};
    ph_sql_add(sql, "(0");
    for (const catalog_entry *each = catalog->entries; each; each = each->next) {
        if (!is_wanted(each, cluster))
            continue;
        ph_sql_add(sql, " OR database = ");
        catalog_add_database(each, sql);
        ph_sql_add(&names, names.size ? ", " : "");
        ph_sql_add_literal(&names, each->name);
    }
    ph_buf_printf(sql, ") AND name IN (%s)", ph_buf_text(&names));
    ph_buf_done(&names);
}

void catalog_add_query(const table_catalog *catalog, const char *cluster, catalog_detail detail,
                       ph_buf *sql)
{
    if (*cluster) {
        ph_sql_add(sql, "SELECT *, toUInt64(shardCount()) FROM ");
        catalog_open_cluster(cluster, catalog->asks_all_replicas, sql);
    }
    ph_buf_printf(sql,
                  "SELECT currentDatabase() AS default_database, groupArray((%s))"
                  " AS definitions FROM system.tables WHERE ",
                  instance_fields[detail]);
    add_condition(sql, catalog, cluster);
    ph_sql_add(sql, *cluster ? ")) FORMAT RowBinary" : " FORMAT RowBinary");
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
        catalog_read_instance(reader);
    row.shard_count = is_of_cluster ? row_read_uint64(reader) : 1;
    return row;
}

/* Takes the entry's table from among those that a shard has sent. */
static void pick_table(catalog_entry *entry, const shard_row *row)
{
    row_reader reader = row->tables;
    ph_str database = *entry->database ? ph_str_of(entry->database) : row->default_database;
    entry->shard_count = (unsigned)row->shard_count;
    for (uint64_t i = 0; i < row->table_count; i++) {
        const char *start = reader.rest.data;
        table_instance table = catalog_read_instance(&reader);
        if (!ph_str_equal(table.definition.name, ph_str_of(entry->name)) ||
            !ph_str_equal(table.definition.database, database))
            continue;
        ph_buf_add(&entry->instances, start, (size_t)(reader.rest.data - start));
        add_definition(entry, table.definition.bytes);
        return;
    }
    entry->is_missing_somewhere = true;
}

bool catalog_read_reply(table_catalog *catalog, const char *cluster, ph_str reply)
{
    uint64_t rows = 0, shards = 1;
    for (row_reader reader = {.rest = reply}; has_more(&reader); rows++) {
        shard_row row = read_row(&reader, *cluster);
        if (reader.ran_out)
            return false;
        shards = row.shard_count;
        for (catalog_entry *each = catalog->entries; each; each = each->next)
            if (is_wanted(each, cluster))
                pick_table(each, &row);
    }
    if (rows == shards)
        catalog_set_state(catalog, cluster, ENTRY_ANSWERED);
    return rows == shards;
}
