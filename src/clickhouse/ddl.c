#include "ddl.h"

#include "codes.h"
#include "pubhouse/clickhouse/changes.h"
#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

#define CHECK_GRANT_VERSION 2411

/* The newline ends a comment of the user's, and a table without a database is of the same one. */
static void send_statement(struct request *request, const ph_table *table, ph_buf *sql,
                           request_answered_fn *answered)
{
    ph_sql_add(sql, "\n");
    request_parameter(request, "database", table->settings.database);
    request_add_own_settings(request);
    request_wait_for_end(request);
    request_open_query(request, sql);
    request_send(request, server_timeout(request->server), answered);
}

/* ---- Changes ---- */

struct change {
    struct request request;
    ph_table *table;
    size_t column_count; /* 0 if it creates the table */
};

/* The grant was there at start-up, so its lack is an outage, as for an INSERT. With ON CLUSTER, a
 * host's error may come only after the status. */
static ph_outcome outcome_of_change(const struct reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && reply_lacks_signature(reply))
        return outcome_of_unexpected(reply);
    if (outcome.code == CODE_ACCESS_DENIED)
        outcome.blames_table = false;
    if (outcome.code && ph_str_find(reply->http.body, "File name too long"))
        outcome.blames_table = outcome.needs_operator = true;
    return outcome;
}

static void on_changed(void *context, const struct reply *reply)
{
    struct change *self = context;
    ph_outcome outcome = outcome_of_change(reply);
    if (!self->column_count && reply_has_timed_out(reply))
        outcome.advice = "ON CLUSTER waits for every host; bring back any that is down";
    if (outcome.kind == PH_DONE && self->column_count)
        ph_info("columns added", table_field(self->table), PH_INT("count", self->column_count));
    else if (outcome.kind == PH_DONE)
        ph_info("table created", table_field(self->table));
    request_finish(&self->request, &outcome);
}

static void change(ph_table *table, ph_buf *sql, size_t column_count, ph_outcome_fn *done,
                   void *context)
{
    struct change *self = table_request(table, sizeof *self, NULL, done, context);
    self->table = table;
    self->column_count = column_count;
    send_statement(&self->request, table, sql, on_changed);
}

void ddl_add_columns(void *handle, const ph_schema *columns, ph_outcome_fn *done, void *context)
{
    ph_table *table = handle;
    ph_buf sql = {0};
    ph_sql_add_new_columns(&sql, table->settings.database, table->settings.name, columns);
    change(table, &sql, columns->count, done, context);
}

static void add_creation(ph_buf *sql, const ph_table *table)
{
    const ph_table_settings *settings = &table->settings;
    ph_sql_add_new_table(sql, settings->database, settings->name, settings->definition);
}

char *ph_table_creation(const ph_table *table)
{
    ph_buf sql = {0};
    add_creation(&sql, table);
    return ph_buf_text(&sql);
}

/* With ON CLUSTER it must wait for a host that is down, which could no longer create its replica
 * once a column has been added. After a timeout the table is used all the same, since nothing
 * tells that from an outage of a replica that has it. */
void ddl_create_table(ph_table *table, ph_outcome_fn *done, void *context)
{
    ph_buf sql = {0};
    add_creation(&sql, table);
    change(table, &sql, 0, done, context);
}

/* ---- Probes ---- */

/* An older server is sent a statement that fails in any case, but first for a missing grant. */
static const struct {
    const char *privilege;
    const char *before, *after; /* the table's name; NULL if there is no such statement */
} probes[] = {
    [PROBE_DEFINITION] = {0},
    [PROBE_CREATE_TABLE] = {"CREATE TABLE", "CREATE TABLE ", " (x pubhouse_only_asks)"},
    [PROBE_ENGINE] = {"TABLE ENGINE", "CREATE TABLE ", " (x pubhouse_only_asks) ENGINE = "},
    [PROBE_INSERT] = {.privilege = "INSERT"},
    [PROBE_ADD_COLUMN] = {"ALTER ADD COLUMN", "ALTER TABLE ", " ADD COLUMN x pubhouse_only_asks"},
};

const char *ddl_probe_privilege(enum ddl_probe probe)
{
    return probes[probe].privilege;
}

static void on_parsed(void *request, const struct reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    request_finish(request, &outcome);
}

static void on_grant_checked(void *request, const struct reply *reply)
{
    static const ph_outcome denied = {.kind = PH_TRY_LATER,
                                      .needs_operator = true,
                                      .blames_table = true,
                                      .code = CODE_ACCESS_DENIED};
    ph_outcome outcome = outcome_of_query(reply);
    bool is_denied = outcome.kind == PH_DONE && reply->http.body.data[0] == '0';
    request_finish(request, is_denied ? &denied : &outcome);
}

static void on_failed_anyway(void *request, const struct reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.is_missing || (outcome.blames_table && outcome.code != CODE_ACCESS_DENIED))
        outcome = (ph_outcome){.kind = PH_DONE};
    request_finish(request, &outcome);
}

/* The engine that the server has assumed may not be ours, which has a probe of its own. */
static void on_failed_without_engine(void *request, const struct reply *reply)
{
    if (ph_str_find(reply->http.body, probes[PROBE_ENGINE].privilege))
        request_finish(request, &(ph_outcome){.kind = PH_DONE});
    else
        on_failed_anyway(request, reply);
}

void ddl_probe(ph_table *table, enum ddl_probe probe, ph_outcome_fn *done, void *context)
{
    struct engine engine = probe == PROBE_ENGINE ? table_engine_to_be(table) : (struct engine){0};
    bool checks_grants = table->server->capabilities.version_number >= CHECK_GRANT_VERSION;
    if ((probe == PROBE_ENGINE && !*engine.name) || (probe == PROBE_INSERT && !checks_grants)) {
        done(context, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    struct request *request = table_request(table, sizeof *request, NULL, done, context);
    ph_buf sql = {0};
    if (probe == PROBE_DEFINITION) {
        ph_sql_add(&sql, "EXPLAIN AST ");
        add_creation(&sql, table);
        send_statement(request, table, &sql, on_parsed);
    } else if (checks_grants) {
        ph_buf_printf(&sql, "CHECK GRANT %s ON %s", probes[probe].privilege,
                      *engine.name ? engine.name : table->in_sql);
        send_statement(request, table, &sql, on_grant_checked);
    } else {
        request->expects_no_table = table->imagined.is_table;
        ph_buf_printf(&sql, "%s%s%s%s", probes[probe].before, table->in_sql, probes[probe].after,
                      engine.name);
        send_statement(request, table, &sql,
                       probe == PROBE_CREATE_TABLE ? on_failed_without_engine : on_failed_anyway);
    }
}
