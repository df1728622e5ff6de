#include "catalog_query.h"

#include "codes.h"
#include "pubhouse/sql/quoting.h"

#define TIME_FOR_ALL_REPLICAS (5 * PH_SECOND)

/* An old kind of database has no uuids. There a view, which is seldom altered, goes by its time. */
#define UUID                                                                                       \
    "if(empty(uuid) AND engine = 'MaterializedView', toString(metadata_modification_time),"        \
    " toString(uuid))"
#define VIEWS "arraySort(arrayZip(dependencies_database, dependencies_table))"
#define AGE "toUInt64(greatest(now() - metadata_modification_time, 0))"
#define HASH "sipHash64(" HOST_ID ", " UUID ", create_table_query, " VIEWS ")"
/* The name depends on the database's engine. */
#define INNER_TABLE "if(empty(uuid), concat('.inner.', name), concat('.inner_id.', toString(uuid)))"

/* What read_table() reads. */
static const char *const table_fields[] = {
    [CATALOG_WHOLE_DEFINITIONS] =
        HOST_ID ", " HASH ", " AGE ", " UUID ", database, name, engine,"
                " engine_full, create_table_query, as_select, " INNER_TABLE ", " VIEWS,
    [CATALOG_ONLY_HASHES] =
        HOST_ID ", " HASH ", toUInt64(0), '', database, name, '', '', '', '', '', ''",
};

/* ---- The query, which gives one row for each shard ---- */

void catalog_open_cluster(ph_buf *sql, const char *cluster, bool on_all_replicas)
{
    ph_sql_add(sql, on_all_replicas ? "clusterAllReplicas(" : "cluster(");
    ph_sql_add_literal(sql, cluster);
    ph_sql_add(sql, ", view(");
}

void catalog_add_database(ph_buf *sql, const struct table_id *id)
{
    if (*id->database)
        ph_sql_add_literal(sql, id->database);
    else
        ph_sql_add(sql, "currentDatabase()");
}

static void add_condition(ph_buf *sql, const struct catalog_query *query)
{
    ph_buf names = {0};
    ph_sql_add(sql, "(0");
    for (const struct catalog_entry *each = query->catalog.entries; each; each = each->next) {
        if (!catalog_entry_is_wanted(each, query->cluster))
            continue;
        ph_sql_add(sql, " OR database = ");
        catalog_add_database(sql, &each->id);
        ph_buf_separate(&names, ", ");
        ph_sql_add_literal(&names, each->id.name);
    }
    ph_buf_printf(sql, ") AND name IN (%s)", ph_buf_text(&names));
    ph_buf_done(&names);
}

static void add_statement(ph_buf *sql, const struct catalog_query *query,
                          enum catalog_detail detail)
{
    if (*query->cluster) {
        ph_sql_add(sql, "SELECT *, toUInt64(shardCount()) FROM ");
        catalog_open_cluster(sql, query->cluster, query->asks_all_replicas);
    }
    ph_buf_printf(sql,
                  "SELECT currentDatabase() AS default_database, groupArray((%s))"
                  " AS definitions FROM system.tables WHERE ",
                  table_fields[detail]);
    add_condition(sql, query);
    if (*query->cluster)
        ph_sql_add(sql, "))");
    ph_sql_add(sql, " FORMAT RowBinary");
}

static bool can_ask_all_replicas(const struct catalog_query *query)
{
    for (const struct catalog_entry *each = query->catalog.entries; each; each = each->next)
        if (catalog_entry_is_wanted(each, query->cluster) &&
            !catalog_can_ask_all_replicas(&each->id))
            return false;
    return true;
}

void catalog_query_send(struct catalog_query *query, struct request *request, const char *cluster,
                        enum catalog_detail detail, ph_ms timeout, request_answered_fn *answered)
{
    query->cluster = cluster;
    query->asks_all_replicas =
        can_ask_all_replicas(query) && !server_lacks_replica(request->server);
    if (query->asks_all_replicas)
        timeout = PH_MIN(timeout, TIME_FOR_ALL_REPLICAS);

    /* Looks run beside INSERTs, and a query without max_memory_usage_for_user lifts it for all. */
    if (detail == CATALOG_ONLY_HASHES)
        request_add_own_settings(request);
    request_force_all(request, FOR_SELECT);
    if (*cluster) /* else one shard that is down has the query broken off on all the others */
        request_force(request, "skip_unavailable_shards", "1");
    request_wait_for_end(request);

    ph_buf sql = {0};
    add_statement(&sql, query, detail);
    request_add_settings_clause(request, &sql);
    request_open_query(request, &sql);
    request_limit_reply(request, LARGEST_DEFINITIONS);
    request_send(request, timeout, answered);
}

/* ---- The reply ---- */

struct shard_row {
    ph_str default_database;
    uint64_t table_count;
    struct row_reader tables;
    uint64_t shard_count;
};

static struct instance read_table(struct row_reader *reader, struct definition_text *text)
{
    struct instance instance = {0};
    instance.host = row_read_uint64(reader);
    instance.hash = row_read_uint64(reader);
    instance.age = row_read_uint64(reader);
    instance.uuid = ph_hash(row_read_string(reader), 0);
    *text = catalog_read_text(reader);
    return instance;
}

static struct shard_row read_row(struct row_reader *reader, bool is_of_cluster)
{
    struct shard_row row = {.default_database = row_read_string(reader)};
    row.table_count = row_read_length(reader);
    row.tables = *reader;
    for (uint64_t i = 0; i < row.table_count && !reader->ran_out; i++)
        read_table(reader, &(struct definition_text){0});
    row.shard_count = is_of_cluster ? row_read_uint64(reader) : 1;
    return row;
}

/* Takes the entry's table from among those that a shard has sent. */
static void pick_table(struct catalog_entry *entry, const struct shard_row *row)
{
    struct row_reader reader = row->tables;
    ph_str database = *entry->id.database ? ph_str_of(entry->id.database) : row->default_database;
    entry->shard_count = (unsigned)row->shard_count;
    for (uint64_t i = 0; i < row->table_count; i++) {
        struct definition_text text;
        struct instance instance = read_table(&reader, &text);
        if (ph_str_is(text.name, entry->id.name) && ph_str_equal(text.database, database)) {
            catalog_entry_add(entry, instance, &text);
            return;
        }
    }
    entry->is_missing_somewhere = true;
}

bool catalog_read_rows(struct catalog *catalog, const char *cluster, ph_str rows)
{
    uint64_t count = 0;
    uint64_t shards = 1;
    for (struct row_reader reader = {.rest = rows}; row_reader_has_more(&reader); count++) {
        struct shard_row row = read_row(&reader, *cluster);
        if (reader.ran_out)
            return false;
        shards = row.shard_count;
        for (struct catalog_entry *each = catalog->entries; each; each = each->next)
            if (catalog_entry_is_wanted(each, cluster))
                pick_table(each, &row);
    }
    if (count != shards)
        return false;
    catalog_set_state(catalog, cluster, ENTRY_ANSWERED);
    return true;
}

ph_outcome catalog_query_read(struct catalog_query *query, struct server *server,
                              const struct reply *reply)
{
    const char *cluster = query->cluster;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && !catalog_read_rows(&query->catalog, cluster, reply->http.body))
        outcome = *cluster ? (ph_outcome){.kind = PH_INCOMPLETE} : outcome_of_unexpected(reply);
    if (!*cluster)
        query->backend = outcome.server;

    bool may_lack_replica = outcome.kind == PH_INCOMPLETE || reply_has_timed_out(reply) ||
                            (outcome.code && outcome.code != CODE_ACCESS_DENIED);
    if (query->asks_all_replicas && may_lack_replica) {
        server_note_lack_of_replica(server);
        catalog_ask_again(&query->catalog, cluster);
        outcome.kind = PH_TRY_AGAIN;
    }
    return outcome;
}
