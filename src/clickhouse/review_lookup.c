/* Whether a table has what deduplicateMessages needs, and whether its lookups are cheap. */
#include "finding.h"

#include <inttypes.h>
#include <stdlib.h>

#define ID PH_MESSAGE_ID_COLUMN
#define TIME PH_PUBLISH_TIME_COLUMN
#define RECORD PH_RECORD_INDEX_COLUMN

/* With an index, a lookup of one message reads a granule of a few parts. */
enum {
    MOST_ROWS_READ = 100000
};

static const struct {
    const char *name;
    const char *type;
} key_columns[] = {{ID, "String"}, {TIME, "DateTime64(6)"}, {RECORD, "UInt32"}};

static size_t count_key_columns(ph_lookup_key key)
{
    return key == PH_LOOKUP_BY_RECORD ? 3 : 2;
}

static const char *name_key_columns(ph_lookup_key key)
{
    return key == PH_LOOKUP_BY_RECORD ? ID ", " TIME " and " RECORD : ID " and " TIME;
}

/* Engines that merge rows, such as ReplacingMergeTree, refuse a projection by default. */
static bool merges_rows(const char *engine)
{
    return strstr(engine, "ingMergeTree") || strstr(engine, "GraphiteMergeTree");
}

/* Only MATERIALIZE covers the rows that are there already. A projection cannot gain a column, so
 * each key has its own. */
static void fix_projection(review *r, ph_lookup_key key)
{
    const char *engine = r->table->path.store_engine;
    if (!strstr(engine, "MergeTree"))
        return;
    if (merges_rows(engine))
        fix_alter_store(r, "MODIFY SETTING deduplicate_merge_projection_mode = 'rebuild'");
    if (key == PH_LOOKUP_BY_RECORD) {
        fix_alter_store(r, "ADD PROJECTION IF NOT EXISTS pubhouse_records"
                           " (SELECT " TIME ", " ID ", " RECORD " ORDER BY " TIME ")");
        fix_alter_store(r, "MATERIALIZE PROJECTION pubhouse_records");
    } else {
        fix_alter_store(r, "ADD PROJECTION IF NOT EXISTS pubhouse_ids"
                           " (SELECT " TIME ", " ID " ORDER BY " TIME ")");
        fix_alter_store(r, "MATERIALIZE PROJECTION pubhouse_ids");
    }
}

/* Reports the columns that are missing, if there are any. */
static bool has_key_columns(review *r, ph_lookup_key key)
{
    ph_buf additions = {0};
    for (size_t i = 0; i < count_key_columns(key); i++)
        if (!ph_schema_find(&r->table->info.schema, key_columns[i].name))
            ph_buf_printf(&additions, "%sADD COLUMN IF NOT EXISTS %s %s",
                          additions.size ? ", " : "", key_columns[i].name, key_columns[i].type);
    if (!additions.size)
        return true;
    fix_alter_store(r, ph_buf_text(&additions));
    fix_projection(r, key);
    if (*r->table->path.store->cluster)
        ph_buf_printf(&r->fix, " then here: ALTER TABLE %s %s;", r->table->quoted, additions.data);
    ph_buf_done(&additions);
    review_report(r, PH_LOG_ERROR, "deduplicateMessages needs the columns %s",
                  name_key_columns(key));
    return false;
}

static bool can_search(size_t key_column, const char *type)
{
    if (strcmp(key_columns[key_column].name, TIME) == 0)
        return strstr(type, "Date");
    return !strstr(type, "Float"); /* which would round different numbers to one */
}

bool ph_table_can_look_up(const ph_table *table, ph_lookup_key key, const ph_findings *findings)
{
    review r = {.table = table, .findings = findings};
    if (!has_key_columns(&r, key))
        return false;
    for (size_t i = 0; i < count_key_columns(key); i++) {
        const ph_column *column = ph_schema_find(&table->info.schema, key_columns[i].name);
        if (!is_stored_as_given(column)) {
            ph_sql_add(&r.fix, "make it an ordinary column");
            review_report(&r, PH_LOG_ERROR, "deduplicateMessages needs %s to come from Pub/Sub",
                          column->name);
        } else if (!can_search(i, column->type)) {
            ph_buf_printf(&r.fix, "make it a %s", key_columns[i].type);
            review_report(&r, PH_LOG_ERROR, "deduplicateMessages cannot search a %s of type %s",
                          column->name, column->type);
        }
    }
    return !r.has_error;
}

void ph_table_review_lookup(const ph_table *table, ph_lookup_key key, const ph_findings *findings)
{
    review r = {.table = table, .findings = findings};
    if (table->lookup_read_rows > MOST_ROWS_READ) {
        fix_projection(&r, key);
        if (!r.fix.size)
            ph_sql_add(&r.fix, "keep the rows in a MergeTree table with a projection on " TIME);
        review_report(&r, PH_LOG_WARN,
                      "a lookup of one message read %" PRIu64
                      " rows, and each INSERT needs a lookup",
                      table->lookup_read_rows);
    }
    if (table->lookup_missed_replica) {
        ph_sql_add(&r.fix, "let clickHouseUrl lead to one replica at a time");
        review_report(
            &r, PH_LOG_WARN,
            "SYSTEM SYNC REPLICA and the lookup reached different servers, so the lookup can"
            " miss rows, which then repeat");
    }
    if (table->client->server.drops_parameters) {
        ph_sql_add(&r.fix, "let the gateway pass on every parameter, or go around it");
        review_report(
            &r, PH_LOG_WARN,
            "a gateway drops URL parameters; if it drops or replaces query_id, a lookup cannot"
            " wait for an INSERT that is still running, and rows can repeat");
    }
}
