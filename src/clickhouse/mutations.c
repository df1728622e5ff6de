#include "mutations.h"

#include "catalog_query.h"
#include "codes.h"
#include "pubhouse/sql/quoting.h"

#include <inttypes.h>
#include <stdlib.h>

#define MARGIN_SECONDS 2              /* for rounding, and for the way that the definition took */
#define LONGEST_WAIT (10 * PH_SECOND) /* for a replica that hangs */

static void send_query(struct request *request, ph_buf *sql, request_answered_fn *answered)
{
    request_force_all(request, FOR_SELECT);
    request_force(request, "skip_unavailable_shards", "1");
    request_add_settings_clause(request, sql);
    request_open_query(request, sql);
    request_send(request, PH_MIN(server_timeout(request->server), LONGEST_WAIT), answered);
}

/* ---- The grant ---- */

static void on_tried(void *request, const struct reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    request_finish(request, &outcome);
}

void mutations_try(ph_table *table, ph_outcome_fn *done, void *context)
{
    struct request *request = table_request(table, sizeof *request, NULL, done, context);
    ph_buf sql = {0};
    ph_sql_add(&sql, "SELECT * FROM system.mutations WHERE 0 FORMAT Null");
    send_query(request, &sql, on_tried);
}

static void log_denial(const ph_table *table)
{
    ph_buf fix = {0};
    server_add_grant(table->server, &fix, MUTATIONS_GRANT);
    ph_warn_counted("a table was altered, and a rename cannot be ruled out", table_field(table),
                    PH_TEXT("error", MUTATIONS_DENIED), PH_BYTES("fix", ph_buf_str(&fix)));
    ph_buf_done(&fix);
}

/* ---- The query ---- */

/* A row for each server. All replicas answer, since any may have taken an INSERT. */
static void add_lists(ph_buf *sql, const struct table_id *table, ph_ms since)
{
    if (table_id_is_on_shards(table)) {
        ph_sql_add(sql, "SELECT * FROM ");
        catalog_open_cluster(sql, table->cluster, catalog_can_ask_all_replicas(table));
    }
    ph_buf_printf(sql,
                  "SELECT " HOST_ID " AS server,"
                  " sumIf(sipHash64(server, table, mutation_id, create_time),"
                  " command LIKE '%%RENAME COLUMN %%') AS renames,"
                  " countIf(command LIKE '%%DROP COLUMN %%') AS drops FROM system.mutations"
                  " WHERE create_time >= now() - %" PRId64 " AND database = ",
                  (ph_now() - since) / PH_SECOND + MARGIN_SECONDS);
    catalog_add_database(sql, table);
    ph_sql_add(sql, " AND table = ");
    ph_sql_add_literal(sql, table->name);
    if (table_id_is_on_shards(table))
        ph_sql_add(sql, "))");
}

static bool is_first_of_its_entry(const struct altered_tables *altered, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (altered->tables[i].entry == altered->tables[index].entry)
            return false;
    return true;
}

/* Gives the hash of the renames, and whether the lists are whole. One that lacks a DROP is not up
 * to date, and may lack a rename as well. */
static void add_query(ph_buf *sql, const struct altered_tables *altered)
{
    ph_buf hosts = {0};
    ph_buf lists = {0};
    for (size_t i = 0; i < altered->count; i++) {
        ph_buf_separate(&hosts, ", ");
        ph_buf_printf(&hosts, "%" PRIu64, altered->tables[i].host);
        if (is_first_of_its_entry(altered, i)) {
            ph_buf_separate(&lists, " UNION ALL ");
            add_lists(&lists, &altered->tables[i].entry->id, altered->since);
        }
    }
    ph_buf_printf(sql,
                  "WITH [%s] AS altered SELECT sum(renames),"
                  " toUInt64(hasAll(groupArray(server), altered)"
                  " AND sumIf(drops, has(altered, server)) >= %zu) FROM (%s) FORMAT RowBinary",
                  ph_buf_text(&hosts), altered->columns_gone, ph_buf_text(&lists));
    ph_buf_done(&hosts);
    ph_buf_done(&lists);
}

/* ---- Finding a rename ---- */

struct rename_request {
    struct request request;
    ph_table *table;
    struct altered_tables altered;
    uint64_t backend;
};

static void ask(struct rename_request *self);

static void on_answer(void *context, const struct reply *reply)
{
    struct rename_request *self = context;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && outcome.server != self->backend &&
        request_try_other_backend(&self->request)) {
        ask(self);
        return;
    }
    if (outcome.code == CODE_ACCESS_DENIED)
        log_denial(self->table);
    struct row_reader reader = {.rest = reply->http.body};
    uint64_t renames = row_read_uint64(&reader);
    bool is_whole = row_read_uint64(&reader);
    bool is_read = outcome.kind == PH_DONE && row_reader_is_at_end(&reader);
    bool has_new_rename = is_read && renames && renames != self->table->mutations.renames;
    bool is_suspected = !(is_read && is_whole) && self->altered.suggest_rename;
    if (has_new_rename)
        self->table->mutations.renames = renames;
    if (has_new_rename || is_suspected)
        table_count_rename(self->table);
    request_finish(&self->request, &(ph_outcome){.kind = PH_DONE});
}

static void ask(struct rename_request *self)
{
    ph_buf sql = {0};
    add_query(&sql, &self->altered);
    send_query(&self->request, &sql, on_answer);
}

static void release(void *context)
{
    struct rename_request *self = context;
    free(self->altered.tables);
}

void mutations_find_rename(ph_table *table, struct altered_tables altered, uint64_t backend,
                           ph_outcome_fn *done, void *context)
{
    struct rename_request *self = table_request(table, sizeof *self, release, done, context);
    self->table = table;
    self->altered = altered;
    self->backend = backend;
    ask(self);
}
