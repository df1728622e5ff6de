/* Which tables have a name that matches a pattern, and which of those names belong to views. */
#include "pubhouse/clickhouse/changes.h"

#include "catalog_query.h"
#include "codes.h"
#include "describe.h"
#include "pubhouse/sql/quoting.h"

/* What a row of the reply is about. */
#define DATABASE "d"
#define TABLE "t"
#define VIEW "v"
#define VIEW_DEFINITION "m"

struct listing {
    struct request request;
    ph_table *table;
    const ph_table_name *name;
    ph_listed_fn *done;
    void *context;
};

static void finish(struct listing *self, const ph_table_list *list, const ph_outcome *outcome)
{
    request_hold(&self->request);
    self->done(self->context, outcome->kind == PH_DONE ? list : NULL, outcome);
    request_free(&self->request);
}

static void add_if_it_matches(const struct listing *self, ph_buf *names, ph_str name)
{
    if (!ph_str_matches(name, self->name->pattern) || memchr(name.data, '\0', name.size))
        return;
    ph_buf_add_str(names, name);
    ph_buf_add_byte(names, '\0');
}

static void add_target_of_view(const struct listing *self, ph_table_list *list, ph_str create)
{
    ph_ddl_target target = {0};
    if (ph_ddl_view_target(create, &target) &&
        ph_str_is(ph_buf_str(&target.database), self->table->settings.database))
        add_if_it_matches(self, &list->of_views, ph_buf_str(&target.name));
    ph_ddl_target_done(&target);
}

static void on_listed(void *context, const struct reply *reply)
{
    struct listing *self = context;
    ph_outcome outcome = outcome_of_query(reply);
    ph_table_list list = {0};
    bool has_database = false;
    struct row_reader reader = {.rest = reply->http.body};
    while (outcome.kind == PH_DONE && row_reader_has_more(&reader)) {
        ph_str kind = row_read_string(&reader);
        ph_str text = row_read_string(&reader);
        if (ph_str_is(kind, DATABASE))
            has_database = true;
        else if (ph_str_is(kind, VIEW_DEFINITION))
            add_target_of_view(self, &list, text);
        else if (text.size)
            add_if_it_matches(self, ph_str_is(kind, VIEW) ? &list.of_views : &list.tables, text);
    }
    if (outcome.kind == PH_DONE && (reader.ran_out || reply_lacks_signature(reply))) {
        outcome = outcome_of_unexpected(reply);
    } else if (outcome.kind == PH_DONE && !has_database) {
        outcome = (ph_outcome){.kind = PH_TRY_LATER,
                               .needs_operator = true,
                               .code = CODE_UNKNOWN_DATABASE,
                               .advice = code_advice(CODE_UNKNOWN_DATABASE)};
        ph_fail(&outcome.error, "the database %s does not exist, or the user has no grant in it",
                self->table->settings.database);
    }
    finish(self, &list, &outcome);
    ph_table_list_done(&list);
}

/* Other kinds of database would ask another server for their tables, and have no views. */
static void add_query(ph_buf *sql, const char *database, const ph_table_name *name)
{
    ph_sql_add(sql, "SELECT * FROM (SELECT '" DATABASE "' AS kind, name AS text"
                    " FROM system.databases WHERE name = ");
    ph_sql_add_literal(sql, database);
    ph_sql_add(sql, " UNION ALL SELECT if(endsWith(engine, 'View'), '" VIEW "', '" TABLE "'), name"
                    " FROM system.tables WHERE database = ");
    ph_sql_add_literal(sql, database);
    ph_sql_add(sql, " AND startsWith(name, ");
    ph_sql_add_literal(sql, name->texts[0]);
    ph_sql_add(sql, ")");
    if (name->placeholder_count)
        ph_sql_add(sql, " UNION ALL SELECT '" VIEW_DEFINITION "', left(create_table_query, 2000)"
                        " FROM system.tables WHERE engine = 'MaterializedView' AND database IN"
                        " (SELECT name FROM system.databases WHERE engine IN"
                        " ('Atomic', 'Replicated', 'Shared', 'Ordinary', 'Memory'))");
    ph_sql_add(sql, ") FORMAT RowBinary");
}

static void on_server_described(void *context, const ph_table_info *info, const ph_outcome *outcome)
{
    (void)info;
    struct listing *self = context;
    struct request *request = &self->request;
    if (outcome->kind != PH_DONE) {
        finish(self, NULL, outcome);
        return;
    }
    ph_buf sql = {0};
    add_query(&sql, self->table->settings.database, self->name);
    request_force_all(request, FOR_SELECT);
    request_wait_for_end(request);
    request_add_settings_clause(request, &sql);
    request_open_query(request, &sql);
    request_limit_reply(request, LARGEST_DEFINITIONS);
    request_send(request, server_query_timeout(request->server), on_listed);
}

void ph_table_list_by_name(ph_table *table, const ph_table_name *name, ph_listed_fn *done,
                           void *context)
{
    struct listing *self = table_request(table, sizeof *self, NULL, NULL, NULL);
    self->table = table;
    self->name = name;
    self->done = done;
    self->context = context;
    describe_server(table, on_server_described, self);
}
