#include "pubhouse/clickhouse/client.h"

#include "describe.h"
#include "insert.h"
#include "look.h"
#include "lookup.h"
#include "views.h"

#include <stdlib.h>

struct ph_clickhouse {
    ph_clickhouse_settings settings;
    struct server *server;
    struct look_queue looks;
    ph_table *tables;
};

ph_clickhouse *ph_clickhouse_new(ph_http *http, const ph_clickhouse_settings *settings,
                                 ph_error *error)
{
    ph_clickhouse *client = PH_NEW(ph_clickhouse);
    client->settings = *settings;
    client->server = server_new(http, settings->url, &client->settings, error);
    if (!client->server) {
        free(client);
        return NULL;
    }
    return client;
}

void ph_clickhouse_free(ph_clickhouse *client)
{
    if (!client)
        return;
    requests_cancel_all(client->server);
    look_queue_done(&client->looks);
    while (client->tables) {
        ph_table *first = client->tables;
        client->tables = first->next;
        table_free(first);
    }
    server_free(client->server);
    free(client);
}

bool ph_clickhouse_reload(ph_clickhouse *client, ph_error *error)
{
    for (ph_table *each = client->tables; each; each = each->next)
        table_reload(each);
    return server_reload(client->server, error);
}

const char *ph_clickhouse_version(const ph_clickhouse *client)
{
    const char *version = client->server->capabilities.version;
    return *version ? version : NULL;
}

ph_table *ph_clickhouse_table(ph_clickhouse *client, const ph_table_settings *settings)
{
    ph_table *table = table_new(client->server, &client->looks, settings);
    table->next = client->tables;
    client->tables = table;
    return table;
}

ph_table_port ph_table_port_of(ph_table *table)
{
    return (ph_table_port){
        .context = table,
        .describe = describe_run,
        .look = look_run,
        .insert = insert_run,
        .look_up = lookup_run,
        .search = insert_search,
        .try_views = views_try,
        .cancel = table_cancel_requests,
    };
}
