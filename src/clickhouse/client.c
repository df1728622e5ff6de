/* Making and freeing the client and its tables. */
#include "job.h"
#include "look.h"

#include <stdlib.h>

#define SHORT_TIMEOUT (5 * PH_SECOND)
#define SLOW_TIME (300 * PH_SECOND) /* for which timeouts stay longer after one has passed */

ph_clickhouse *ph_clickhouse_new(ph_http *http, const ph_clickhouse_settings *settings,
                                 ph_error *error)
{
    char *password = settings->read_password(settings->password_source, error);
    if (!password)
        return NULL;
    ph_clickhouse *client = PH_NEW(ph_clickhouse);
    client->http = http;
    client->settings = *settings;
    client->password = password;
    client->idle_seconds = 2;
    return client;
}

static void free_table(ph_table *table)
{
    ph_schema_done(&table->info.schema);
    ph_schema_done(&table->agreed.schema);
    catalog_done(&table->catalog);
    history_done(&table->history);
    table_forget_view_failure(table);
    free(table->if_missing);
    free(table->quoted);
    free(table);
}

void ph_clickhouse_free(ph_clickhouse *client)
{
    if (!client)
        return;
    for (job *each = client->jobs, *next; each; each = next) {
        next = each->next;
        job_free(each);
    }
    looks_free(client->looks);
    for (ph_table *each = client->tables, *next; each; each = next) {
        next = each->next;
        free_table(each);
    }
    free(client->password);
    free(client);
}

bool ph_clickhouse_reload(ph_clickhouse *client, ph_error *error)
{
    client->capabilities_expire = client->avoid_markers_until = 0;
    for (ph_table *table = client->tables; table; table = table->next) {
        table->may_not_sync = false;
        table_forget_view_failure(table);
    }
    char *password = client->settings.read_password(client->settings.password_source, error);
    if (!password)
        return false;
    free(client->password);
    client->password = password;
    return true;
}

ph_ms client_query_timeout(const ph_clickhouse *client)
{
    if (client->servers.count < 2)
        return client_timeout(client);
    bool was_slow = ph_now() < client->slow.until;
    return PH_MIN(was_slow ? client->slow.timeout : SHORT_TIMEOUT, client_timeout(client));
}

/* It may be that all servers are slow, and not that one hangs. */
void client_note_timeout(ph_clickhouse *client, ph_ms timeout)
{
    client->slow.timeout = PH_MAX(client_query_timeout(client), 2 * timeout);
    client->slow.until = ph_now() + SLOW_TIME;
}

const char *ph_clickhouse_version(const ph_clickhouse *client)
{
    return *client->server.version ? client->server.version : NULL;
}

ph_table *ph_clickhouse_table(ph_clickhouse *client, const ph_table_settings *settings)
{
    ph_buf quoted = {0};
    ph_sql_add_table(&quoted, settings->database, settings->name);
    ph_table *table = PH_NEW(ph_table);
    table->client = client;
    table->settings = *settings;
    table->quoted = ph_buf_text(&quoted);
    table->if_missing = ph_format("create the table, or correct %s", settings->setting);
    table->next = client->tables;
    return client->tables = table;
}

void ph_table_cancel(ph_table *table)
{
    for (job *each = table->client->jobs, *next; each; each = next) {
        next = each->next;
        if (each->table == table && !job_is_look(each))
            job_free(each);
    }
}

const ph_table_settings *ph_table_settings_of(const ph_table *table)
{
    return &table->settings;
}

const ph_table_info *ph_table_info_of(const ph_table *table)
{
    return &table->info;
}

const char *ph_table_engine(const ph_table *table)
{
    return table->path.engine;
}

char *ph_table_grant(const ph_table *table, const char *privilege)
{
    ph_buf sql = {0};
    ph_buf_printf(&sql, "GRANT %s ON %s TO ", privilege, table->quoted);
    ph_sql_add_name(&sql, table->client->settings.username);
    ph_sql_add(&sql, ";");
    return ph_buf_text(&sql);
}
