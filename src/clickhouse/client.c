#include "internal.h"

#include <stdlib.h>

ph_clickhouse *ph_clickhouse_new(ph_http *http, const ph_clickhouse_settings *settings,
                                 ph_error *error)
{
    char *password = settings->read_password(settings->password_source, error);
    if (!password)
        return NULL;
    ph_clickhouse *clickhouse = PH_NEW(ph_clickhouse);
    clickhouse->http = http;
    clickhouse->settings = *settings;
    clickhouse->password = password;
    clickhouse->idle_seconds = 2;
    return clickhouse;
}

ph_table *ph_clickhouse_table(ph_clickhouse *clickhouse, const ph_table_settings *settings)
{
    ph_buf quoted = {0};
    sql_add_name(&quoted, settings->database);
    sql_add(&quoted, ".");
    sql_add_name(&quoted, settings->name);
    ph_table *table = PH_NEW(ph_table);
    table->clickhouse = clickhouse;
    table->settings = *settings;
    table->advice = ph_format("create the table, or correct %s", settings->setting);
    table->quoted = ph_buf_text(&quoted);
    table->next = clickhouse->tables;
    return clickhouse->tables = table;
}

void ph_clickhouse_free(ph_clickhouse *clickhouse)
{
    if (!clickhouse)
        return;
    for (job *each = clickhouse->jobs, *next; each; each = next) {
        next = each->next;
        job_free(each);
    }
    for (ph_table *table = clickhouse->tables, *next; table; table = next) {
        next = table->next;
        ph_schema_done(&table->facts.schema);
        free(table->advice);
        free(table->quoted);
        free(table->engine);
        free(table->engine_full);
        free(table);
    }
    free(clickhouse->version);
    free(clickhouse->password);
    free(clickhouse);
}

bool ph_clickhouse_reload(ph_clickhouse *clickhouse, ph_error *error)
{
    for (ph_table *table = clickhouse->tables; table; table = table->next) {
        table->survey_expires = 0;
        table->may_not_sync = false;
    }
    const ph_clickhouse_settings *settings = &clickhouse->settings;
    char *password = settings->read_password(settings->password_source, error);
    if (!password)
        return false;
    free(clickhouse->password);
    clickhouse->password = password;
    return true;
}

const ph_table_settings *ph_table_settings_of(const ph_table *table)
{
    return &table->settings;
}

const ph_table_info *ph_table_info_of(const ph_table *table)
{
    return &table->facts;
}

const char *ph_table_engine(const ph_table *table)
{
    return table->engine;
}

bool ph_table_shards_at_random(const ph_table *table)
{
    return table->shards_at_random;
}

const char *ph_clickhouse_version(const ph_clickhouse *clickhouse)
{
    return clickhouse->version;
}
