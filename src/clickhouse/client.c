#include "internal.h"

#include <stdlib.h>

static void init_table(remote_table *table, const char *database, const char *name,
                       const char *advice)
{
    if (!name)
        return;
    ph_buf quoted = {0};
    sql_add_name(&quoted, database);
    sql_add(&quoted, ".");
    sql_add_name(&quoted, name);
    *table = (remote_table){.name = name, .advice = advice, .quoted = ph_buf_text(&quoted)};
}

ph_clickhouse *ph_clickhouse_new(ph_http *http, const ph_config *config, ph_error *error)
{
    char *password = ph_config_password(config, error);
    if (!password)
        return NULL;
    ph_clickhouse *clickhouse = PH_NEW(ph_clickhouse);
    clickhouse->http = http;
    clickhouse->config = config;
    clickhouse->password = password;
    clickhouse->idle_seconds = 2;
    init_table(&clickhouse->tables[PH_TARGET_TABLE], config->clickhouse_database,
               config->clickhouse_table, "create the table, or correct clickHouseTable");
    init_table(&clickhouse->tables[PH_DEAD_LETTER_TABLE], config->clickhouse_database,
               config->clickhouse_dead_letter_table,
               "create the table, or correct clickHouseDeadLetterTable");
    return clickhouse;
}

void ph_clickhouse_free(ph_clickhouse *clickhouse)
{
    if (!clickhouse)
        return;
    for (job *each = clickhouse->jobs, *next; each; each = next) {
        next = each->next;
        job_free(each);
    }
    for (size_t i = 0; i < PH_TABLE_COUNT; i++) {
        remote_table *table = &clickhouse->tables[i];
        ph_schema_done(&table->facts.schema);
        free(table->quoted);
        free(table->engine);
        free(table->engine_full);
    }
    free(clickhouse->version);
    free(clickhouse->password);
    free(clickhouse);
}

bool ph_clickhouse_reload(ph_clickhouse *clickhouse, ph_error *error)
{
    for (size_t i = 0; i < PH_TABLE_COUNT; i++) {
        clickhouse->tables[i].survey_expires = 0;
        clickhouse->tables[i].may_not_sync = false;
    }
    char *password = ph_config_password(clickhouse->config, error);
    if (!password)
        return false;
    free(clickhouse->password);
    clickhouse->password = password;
    return true;
}

const ph_table_info *ph_clickhouse_table_info(const ph_clickhouse *clickhouse, ph_destination table)
{
    return &clickhouse->tables[table].facts;
}

const char *ph_clickhouse_engine(const ph_clickhouse *clickhouse, ph_destination table)
{
    return clickhouse->tables[table].engine;
}

bool ph_clickhouse_shards_at_random(const ph_clickhouse *clickhouse, ph_destination table)
{
    return clickhouse->tables[table].shards_at_random;
}

const char *ph_clickhouse_version(const ph_clickhouse *clickhouse)
{
    return clickhouse->version;
}
