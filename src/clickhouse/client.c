#include "client.h"

#include "look.h"
#include "search.h"
#include "view_trial.h"

#include <stdlib.h>

/* A table, and what each kind of request keeps about it. */
struct ph_table {
    ph_table *next;
    struct table *table;
    struct describe_state descriptions;
    struct insert_state inserts;
    struct lookup_state lookups;
    struct trial_state trials;
    struct look_queue *looks;
    struct affinity look_affinity;
};

struct ph_clickhouse {
    ph_clickhouse_settings settings;
    struct server *server;
    struct request_pool requests;
    struct look_queue *looks;
    ph_table *tables;
};

/* ---- The client ---- */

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
    client->requests = (struct request_pool){.server = client->server};
    client->looks = look_queue_new(&client->requests);
    return client;
}

void ph_clickhouse_free(ph_clickhouse *client)
{
    if (!client)
        return;
    request_pool_done(&client->requests);
    look_queue_free(client->looks);
    while (client->tables) {
        ph_table *first = client->tables;
        client->tables = first->next;
        describe_state_done(&first->descriptions);
        insert_forget_view_failure(&first->inserts);
        table_free(first->table);
        free(first);
    }
    server_free(client->server);
    free(client);
}

bool ph_clickhouse_reload(ph_clickhouse *client, ph_error *error)
{
    for (ph_table *each = client->tables; each; each = each->next) {
        lookup_forget_denial(&each->lookups);
        insert_forget_view_failure(&each->inserts);
    }
    return server_reload(client->server, error);
}

const char *ph_clickhouse_version(const ph_clickhouse *client)
{
    const char *version = server_capabilities(client->server)->version;
    return *version ? version : NULL;
}

/* ---- Its tables ---- */

ph_table *ph_clickhouse_table(ph_clickhouse *client, const ph_table_settings *settings)
{
    ph_table *handle = PH_NEW(ph_table);
    handle->table = table_new(&client->requests, settings);
    handle->looks = client->looks;
    handle->next = client->tables;
    client->tables = handle;
    return handle;
}

const ph_table_settings *ph_table_settings_of(const ph_table *handle)
{
    return table_settings(handle->table);
}

const ph_table_info *ph_table_info_of(const ph_table *handle)
{
    return table_info(handle->table);
}

const char *ph_table_engine(const ph_table *handle)
{
    return table_path(handle->table)->engine.name;
}

char *ph_table_grant(const ph_table *handle, const char *privilege)
{
    char *grant = ph_format("%s ON %s", privilege, table_in_sql(handle->table));
    ph_buf sql = {0};
    server_add_grant(table_server(handle->table), &sql, grant);
    free(grant);
    return ph_buf_text(&sql);
}

struct table *client_table(const ph_table *handle)
{
    return handle->table;
}

const struct flags_refusal *client_flags_refusal(const ph_table *handle)
{
    return &handle->descriptions.flags_refusal;
}

const struct lookup_facts *client_last_lookup(const ph_table *handle)
{
    return &handle->lookups.last;
}

/* ---- A table's port ---- */

static void describe(void *context, ph_ms unconfirmed_since, ph_described_fn *done, void *caller)
{
    ph_table *handle = context;
    describe_run(handle->table, &handle->descriptions, &handle->inserts, unconfirmed_since, done,
                 caller);
}

static void look(void *context, bool seeks_other_server, ph_outcome_fn *done, void *caller)
{
    ph_table *handle = context;
    look_run(handle->looks, handle->table, &handle->look_affinity, seeks_other_server, done,
             caller);
}

static void insert(void *context, const ph_insert *rows, ph_outcome_fn *done, void *caller)
{
    ph_table *handle = context;
    insert_run(handle->table, &handle->inserts, rows, done, caller);
}

static void look_up(void *context, const ph_lookup *lookup, ph_outcome_fn *done, void *caller)
{
    ph_table *handle = context;
    lookup_run(handle->table, &handle->lookups, lookup, done, caller);
}

static void search(void *context, const ph_search *request, ph_outcome_fn *done, void *caller)
{
    ph_table *handle = context;
    search_run(handle->table, request, done, caller);
}

static void try_views(void *context, const ph_insert *rows, ph_outcome_fn *done, void *caller)
{
    ph_table *handle = context;
    view_trial_run(handle->table, &handle->trials, rows, done, caller);
}

static void cancel(void *context)
{
    ph_table *handle = context;
    table_cancel_requests(handle->table);
}

ph_table_port ph_table_port_of(ph_table *handle)
{
    return (ph_table_port){
        .context = handle,
        .describe = describe,
        .look = look,
        .insert = insert,
        .look_up = look_up,
        .search = search,
        .try_views = try_views,
        .cancel = cancel,
    };
}
