#include "imagined.h"

#include "columns.h"
#include "describe.h"
#include "insert.h"
#include "look.h"
#include "lookup.h"
#include "pubhouse/clickhouse/changes.h"
#include "views.h"

#include <stdlib.h>

static const ph_outcome success = {.kind = PH_DONE};

bool ph_table_is_imagined(const ph_table *table)
{
    return table->imagined.is_table;
}

bool ph_table_imagine(ph_table *table)
{
    const char *definition = table->settings.definition;
    ph_ddl_target model = {0};
    if (table->imagined.is_table)
        return table->imagined.model || table->imagined.own_columns.count;
    table->imagined.is_table = true;
    bool is_read = definition && ph_ddl_read_definition(ph_str_of(definition),
                                                        &table->imagined.own_columns, &model);
    if (is_read && model.name.size) {
        ph_table_settings settings = {
            .database = model.database.size ? model.database.data : table->settings.database,
            .name = model.name.data,
            .setting = "createTable",
        };
        table->imagined.model = table_new(table->server, NULL, &settings);
    }
    ph_ddl_target_done(&model);
    return is_read;
}

/* ---- Statements ---- */

static void show(const ph_table *table, const char *statement)
{
    const struct server_set *set = table->server->set;
    set->dry_run.show(set->dry_run.context, statement);
}

void imagined_create_table(ph_table *table, ph_outcome_fn *done, void *context)
{
    static const ph_outcome unknown = {
        .kind = PH_TRY_LATER,
        .needs_operator = true,
        .blames_table = true,
        .advice = "list the columns in createTable, or begin it with AS and a table",
        .error = {.text = "a dry run cannot tell which columns it would be created with"},
    };
    char *statement = ph_table_creation(table);
    show(table, statement);
    free(statement);
    done(context, ph_table_imagine(table) ? &success : &unknown);
}

static void add_missing(ph_schema *schema, const ph_schema *columns)
{
    for (const ph_column *each = columns->columns; each < columns->columns + columns->count; each++)
        if (!ph_schema_find(schema, each->name))
            ph_schema_add(schema, each->name, each->type, each->kind, "")->is_guessed = true;
}

static void add_columns(void *handle, const ph_schema *columns, ph_outcome_fn *done, void *context)
{
    ph_table *table = handle;
    ph_buf sql = {0};
    ph_sql_add_new_columns(&sql, table->settings.database, table->settings.name, columns);
    show(table, ph_buf_text(&sql));
    ph_buf_done(&sql);
    add_missing(&table->imagined.added_columns, columns);
    add_missing(&table->info.schema, columns);
    done(context, &success);
}

/* ---- Descriptions ---- */

struct description {
    struct request request; /* which is never sent, but is cancelled with the others */
    ph_table *table;
    ph_described_fn *done;
    void *context;
};

static void finish(void *context, const ph_table_info *info, const ph_outcome *outcome)
{
    struct description *self = context;
    if (info)
        add_missing(&self->table->info.schema, &self->table->imagined.added_columns);
    request_hold(&self->request);
    self->done(self->context, info, outcome);
    request_free(&self->request);
}

static void on_columns(void *context, const ph_outcome *outcome)
{
    struct description *self = context;
    ph_table *table = self->table;
    if (outcome->kind == PH_DONE)
        table_imagine(table, &table->imagined.own_columns);
    finish(self, outcome->kind == PH_DONE ? &table->info : NULL,
           outcome->kind == PH_DONE ? &success : outcome);
}

static void on_server_described(void *context, const ph_table_info *info, const ph_outcome *outcome)
{
    (void)info;
    struct description *self = context;
    ph_table *table = self->table;
    if (outcome->kind != PH_DONE || table->imagined.own_columns.count) {
        on_columns(self, outcome);
        return;
    }
    table->imagined.model->server = table->server;
    columns_read(table->imagined.model, server_query_timeout(table->server),
                 &table->imagined.own_columns, on_columns, self);
}

static void describe(void *handle, ph_ms unconfirmed_since, ph_described_fn *done, void *context)
{
    struct description *self = table_request(handle, sizeof *self, NULL, NULL, NULL);
    self->table = handle;
    self->done = done;
    self->context = context;
    if (self->table->imagined.is_table)
        describe_server(handle, on_server_described, self);
    else
        describe_run(handle, unconfirmed_since, finish, self);
}

/* ---- The rest, which goes to the server if that has all that it is about ---- */

static bool is_all_there(const ph_table *table)
{
    return !table->imagined.is_table && !table->imagined.added_columns.count;
}

static void look(void *table, bool seeks_other_server, ph_outcome_fn *done, void *context)
{
    if (ph_table_is_imagined(table))
        done(context, &success);
    else
        look_run(table, seeks_other_server, done, context);
}

static void insert(void *table, const ph_insert *rows, ph_outcome_fn *done, void *context)
{
    if (rows->count || !is_all_there(table))
        done(context, &success);
    else
        insert_run(table, rows, done, context);
}

static void look_up(void *table, const ph_lookup *lookup, ph_outcome_fn *done, void *context)
{
    if (ph_table_is_imagined(table))
        done(context, &success);
    else
        lookup_run(table, lookup, done, context);
}

static void try_views(void *table, const ph_insert *rows, ph_outcome_fn *done, void *context)
{
    if (is_all_there(table))
        views_try(table, rows, done, context);
    else
        done(context, &success);
}

/* A search follows only an INSERT that has failed on its rows. */
ph_table_port imagined_port_of(ph_table *table)
{
    return (ph_table_port){
        .context = table,
        .describe = describe,
        .look = look,
        .insert = insert,
        .look_up = look_up,
        .search = insert_search,
        .try_views = try_views,
        .add_columns = add_columns,
        .cancel = table_cancel_requests,
    };
}
