#include "pubhouse/clickhouse/client.h"

#include "ddl.h"
#include "describe.h"
#include "failover.h"
#include "imagined.h"
#include "insert.h"
#include "look.h"
#include "lookup.h"
#include "pubhouse/clickhouse/changes.h"
#include "views.h"

#include <stdlib.h>

struct ph_clickhouse {
    ph_clickhouse_settings settings;
    struct server_set servers;
    struct failover *failover; /* NULL if there is one server */
    struct look_queue looks;
    ph_table *tables;
};

ph_clickhouse *ph_clickhouse_new(ph_http *http, const ph_clickhouse_settings *settings,
                                 ph_error *error)
{
    ph_clickhouse *client = PH_NEW(ph_clickhouse);
    client->settings = *settings;
    if (!server_set_init(&client->servers, http, &client->settings, error)) {
        ph_clickhouse_free(client);
        return NULL;
    }
    if (client->servers.count > 1)
        client->failover = failover_new(ph_http_loop(http), &client->servers, &client->tables);
    return client;
}

void ph_clickhouse_free(ph_clickhouse *client)
{
    if (!client)
        return;
    failover_free(client->failover);
    for (size_t i = 0; i < client->servers.count; i++)
        requests_cancel_all(&client->servers.servers[i]);
    look_queue_done(&client->looks);
    while (client->tables) {
        ph_table *first = client->tables;
        client->tables = first->next;
        table_free(first);
    }
    server_set_done(&client->servers);
    free(client);
}

bool ph_clickhouse_reload(ph_clickhouse *client, ph_error *error)
{
    for (ph_table *each = client->tables; each; each = each->next)
        table_reload(each);
    return server_set_reload(&client->servers, error);
}

const char *ph_clickhouse_version(const ph_clickhouse *client)
{
    const char *version = client->servers.current->capabilities.version;
    return *version ? version : NULL;
}

void ph_clickhouse_begin_dry_run(ph_clickhouse *client,
                                 void (*show)(void *context, const char *statement), void *context)
{
    client->servers.dry_run.show = show;
    client->servers.dry_run.context = context;
}

static bool is_of_dry_run(const ph_table *table)
{
    return table->server->set->dry_run.show || ph_table_is_imagined(table);
}

ph_table *ph_clickhouse_table(ph_clickhouse *client, const ph_table_settings *settings)
{
    ph_table *table = table_new(client->servers.current, &client->looks, settings);
    table->next = client->tables;
    client->tables = table;
    return table;
}

void ph_clickhouse_close_table(ph_clickhouse *client, ph_table *table)
{
    ph_table **link = &client->tables;
    while (*link != table)
        link = &(*link)->next;
    *link = table->next;
    if (client->failover)
        failover_dismiss(client->failover, table);
    table_cancel_requests(table);
    table_free(table);
}

void ph_table_create(ph_table *table, ph_outcome_fn *done, void *context)
{
    (is_of_dry_run(table) ? imagined_create_table : ddl_create_table)(table, done, context);
}

ph_table_port ph_table_port_of(ph_table *table)
{
    if (is_of_dry_run(table))
        return imagined_port_of(table);
    return (ph_table_port){
        .context = table,
        .describe = describe_run,
        .look = look_run,
        .insert = insert_run,
        .look_up = lookup_run,
        .search = insert_search,
        .try_views = views_try,
        .add_columns = ddl_add_columns,
        .cancel = table_cancel_requests,
    };
}

/* ---- Several servers ---- */

bool ph_clickhouse_needs_choice(const ph_clickhouse *client)
{
    return client->failover && !failover_has_chosen(client->failover);
}

void ph_clickhouse_choose(ph_clickhouse *client, const ph_server_needs *needs, ph_outcome_fn *done,
                          void *context)
{
    failover_choose(client->failover, needs, done, context);
}

void ph_clickhouse_cancel_choice(ph_clickhouse *client)
{
    if (client->failover)
        failover_cancel_choice(client->failover);
}

void ph_clickhouse_find_elsewhere(ph_clickhouse *client, ph_table *table, ph_outcome_fn *done,
                                  void *context)
{
    if (client->failover)
        failover_find_elsewhere(client->failover, table, done, context);
    else
        done(context, &(ph_outcome){.kind = PH_DONE});
}

bool ph_clickhouse_admit(ph_clickhouse *client, ph_table *table, ph_error *error)
{
    return !client->failover || ph_table_is_imagined(table) ||
           failover_admit(client->failover, table, error);
}

void ph_clickhouse_review_choice(const ph_clickhouse *client, ph_reporter reporter)
{
    failover_review(client->failover, reporter);
}

ph_server_in_use ph_clickhouse_server(const ph_clickhouse *client)
{
    return (ph_server_in_use){
        .url = client->servers.current->url,
        .failovers = client->failover ? failover_move_count(client->failover) : 0,
    };
}
