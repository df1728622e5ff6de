#include "columns.h"

#include "catalog_query.h"
#include "codes.h"
#include "pubhouse/sql/alterations.h"
#include "pubhouse/sql/quoting.h"

#include <inttypes.h>
#include <stdlib.h>

#define TIME_FOR_ALL_OTHERS (20 * PH_SECOND) /* once one backend has answered */

struct answer {
    uint64_t backend;
    ph_schema schema;
};

struct columns_request {
    struct request request;
    ph_table *table;
    ph_schema *result;
    struct backend_set unasked;
    ph_ms give_up_at;
    struct answer answers[MOST_BACKENDS + 1]; /* the first may be of one that was not known */
    size_t count;
};

/* ---- Choosing ---- */

static bool all_agree(const struct columns_request *self)
{
    for (size_t i = 1; i < self->count; i++)
        if (!ph_schema_equal(&self->answers[i].schema, &self->answers[0].schema))
            return false;
    return true;
}

static void note_agreement(const struct columns_request *self)
{
    ph_table *table = self->table;
    ph_schema_done(&table->columns.agreed);
    table->columns.agreed = ph_schema_copy(&self->answers[0].schema);
    table->columns.agreed_by = (struct backend_set){0};
    for (size_t i = 0; i < self->count; i++)
        backend_set_add(&table->columns.agreed_by, self->answers[i].backend);
}

/* It has what all had, and one of those has been altered since. */
static bool lags(const struct columns_request *self, const struct answer *answer)
{
    const ph_schema *agreed = &self->table->columns.agreed;
    for (const struct answer *each = self->answers; each < self->answers + self->count; each++)
        if (backend_set_has(&self->table->columns.agreed_by, each->backend) &&
            !ph_schema_equal(&each->schema, agreed))
            return ph_schema_equal(&answer->schema, agreed);
    return false;
}

/* A column of `own` that takes values, and that `other` lacks; or NULL. */
static const ph_column *extra_column(const ph_schema *own, const ph_schema *other)
{
    for (const ph_column *each = own->columns; each < own->columns + own->count; each++)
        if (!ph_kind_is_computed(each->kind) && !ph_schema_find(other, each->name))
            return each;
    return NULL;
}

/* At a tie it keeps to `current`. */
static bool is_better(const ph_schema *a, const ph_schema *b, const ph_schema *current)
{
    if (extra_column(a, b) || extra_column(b, a))
        return !extra_column(b, a);
    if (ph_schema_narrows(a, b) != ph_schema_narrows(b, a))
        return ph_schema_narrows(a, b);
    return ph_schema_equal(a, current);
}

/* Of answers that do not agree. NULL if none will do. */
static const struct answer *choose(const struct columns_request *self, ph_error *error)
{
    const struct answer *end = self->answers + self->count;
    const struct answer *best = NULL;
    for (const struct answer *each = self->answers; each < end; each++)
        if (!lags(self, each) &&
            (!best || is_better(&each->schema, &best->schema, &self->table->info.schema)))
            best = each;
    for (const struct answer *each = self->answers; best && each < end; each++) {
        const ph_column *extra = extra_column(&each->schema, &best->schema);
        if (extra && !lags(self, each)) {
            ph_fail(error,
                    "the servers behind the URL have different columns, and none has them all; only"
                    " some have \"%s\"",
                    extra->name);
            return NULL;
        }
    }
    return best;
}

static void finish_with(struct columns_request *self, const ph_schema *schema, uint64_t backend)
{
    ph_schema_done(self->result);
    *self->result = ph_schema_copy(schema);
    request_finish(&self->request, &(ph_outcome){.kind = PH_DONE, .server = backend});
}

static void conclude(struct columns_request *self)
{
    if (all_agree(self)) {
        note_agreement(self);
        finish_with(self, &self->answers[0].schema, 0);
        return;
    }
    ph_outcome failure = {.kind = PH_TRY_LATER, .advice = "give the table on each the same ALTERs"};
    const struct answer *chosen = choose(self, &failure.error);
    if (chosen)
        finish_with(self, &chosen->schema, chosen->backend);
    else
        request_finish(&self->request, &failure);
}

/* ---- One backend's answer ---- */

static bool read_columns(ph_str reply, ph_schema *schema)
{
    enum {
        FIELDS_USED = 5
    };
    struct row_reader reader = {.rest = reply};
    uint64_t fields = row_read_header(&reader, "name");
    if (fields < FIELDS_USED)
        return false;
    while (row_reader_has_more(&reader)) {
        char *name = ph_str_copy(row_read_string(&reader));
        char *type = ph_str_copy(row_read_string(&reader));
        ph_column_kind kind;
        if (!ph_column_kind_of(row_read_string(&reader), &kind))
            kind = PH_COLUMN_DEFAULT;
        char *expression = ph_str_copy(row_read_string(&reader));
        bool is_guessed = ph_str_is(row_read_string(&reader), PH_ADDED_COMMENT);
        row_skip_strings(&reader, fields - FIELDS_USED);
        ph_schema_add(schema, name, type, kind, expression)->is_guessed = is_guessed;
        free(name);
        free(type);
        free(expression);
    }
    return schema->count && !reader.ran_out;
}

static ph_outcome take_answer(struct columns_request *self, const struct reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    bool is_wanted = !self->count || backend_set_has(&self->unasked, outcome.server);
    backend_set_remove(&self->unasked, outcome.server);
    if (outcome.kind != PH_DONE || !is_wanted)
        return outcome;
    ph_schema schema = {0};
    if (!read_columns(reply->http.body, &schema)) {
        ph_schema_done(&schema);
        return outcome_of_unexpected(reply);
    }
    self->answers[self->count++] = (struct answer){.backend = outcome.server, .schema = schema};
    return outcome;
}

/* ---- One backend after the other ---- */

static void ask(struct columns_request *self, ph_ms timeout);

static void on_answer(void *context, const struct reply *reply)
{
    struct columns_request *self = context;
    struct server *server = self->request.server;
    ph_outcome outcome = take_answer(self, reply);
    if (!self->count) {
        table_note_failure(self->table, &outcome);
        request_finish(&self->request, &outcome);
        return;
    }
    self->give_up_at = PH_MIN(self->give_up_at, ph_now() + TIME_FOR_ALL_OTHERS);
    if (self->unasked.count && ph_now() < self->give_up_at &&
        request_try_other_backend(&self->request)) {
        ask(self, server_query_timeout(server));
        return;
    }
    server_forget_backends(server, &self->unasked);
    conclude(self);
}

/* DESCRIBE, because system.columns silently leaves out what the user has no grant on. */
static void ask(struct columns_request *self, ph_ms timeout)
{
    struct request *request = &self->request;
    ph_buf sql = {0};
    ph_buf_printf(&sql, "DESCRIBE TABLE %s FORMAT RowBinaryWithNames", self->table->in_sql);
    request_force_all(request, FOR_DESCRIBE);
    request_add_settings_clause(request, &sql);
    request_wait_for_end(request);
    request_open_query(request, &sql);
    request_limit_reply(request, LARGEST_DEFINITIONS);
    request_send(request, timeout, on_answer);
}

static void release(void *context)
{
    struct columns_request *self = context;
    for (size_t i = 0; i < self->count; i++)
        ph_schema_done(&self->answers[i].schema);
}

void columns_read(ph_table *table, ph_ms timeout, ph_schema *schema, ph_outcome_fn *done,
                  void *context)
{
    struct columns_request *self = table_request(table, sizeof *self, release, done, context);
    self->table = table;
    self->result = schema;
    self->unasked = table->server->backends;
    self->give_up_at = PH_NEVER;
    ask(self, timeout);
}

/* ---- Renames ---- */

#define MARGIN_SECONDS 2              /* for rounding, and for the way that the definition took */
#define LONGEST_WAIT (10 * PH_SECOND) /* for a replica that hangs */

static void send_mutations_query(struct request *request, ph_buf *sql,
                                 request_answered_fn *answered)
{
    request_force_all(request, FOR_SELECT);
    request_force(request, "skip_unavailable_shards", "1");
    request_add_settings_clause(request, sql);
    request_open_query(request, sql);
    request_send(request, PH_MIN(server_timeout(request->server), LONGEST_WAIT), answered);
}

static void on_mutations_tried(void *request, const struct reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    request_finish(request, &outcome);
}

void columns_try_mutations(ph_table *table, ph_outcome_fn *done, void *context)
{
    struct request *request = table_request(table, sizeof *request, NULL, done, context);
    ph_buf sql = {0};
    ph_sql_add(&sql, "SELECT * FROM system.mutations WHERE 0 FORMAT Null");
    send_mutations_query(request, &sql, on_mutations_tried);
}

static void log_denial(const ph_table *table)
{
    ph_buf fix = {0};
    server_add_grant(table->server, &fix, MUTATIONS_GRANT);
    ph_warn_counted("a table was altered, and a rename cannot be ruled out", table_field(table),
                    PH_TEXT("error", MUTATIONS_DENIED), PH_BYTES("fix", ph_buf_str(&fix)));
    ph_buf_done(&fix);
}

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
static void add_renames_query(ph_buf *sql, const struct altered_tables *altered)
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

struct rename_request {
    struct request request;
    ph_table *table;
    struct altered_tables altered;
    uint64_t backend;
};

static void ask_for_renames(struct rename_request *self);

static void on_renames(void *context, const struct reply *reply)
{
    struct rename_request *self = context;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && outcome.server != self->backend &&
        request_try_other_backend(&self->request)) {
        ask_for_renames(self);
        return;
    }
    if (outcome.code == CODE_ACCESS_DENIED)
        log_denial(self->table);
    struct row_reader reader = {.rest = reply->http.body};
    uint64_t renames = row_read_uint64(&reader);
    bool is_whole = row_read_uint64(&reader);
    bool is_read = outcome.kind == PH_DONE && row_reader_is_at_end(&reader);
    bool has_new_rename = is_read && renames && renames != self->table->columns.renames;
    bool is_suspected = !(is_read && is_whole) && self->altered.suggest_rename;
    if (has_new_rename)
        self->table->columns.renames = renames;
    if (has_new_rename || is_suspected)
        table_count_rename(self->table);
    request_finish(&self->request, &(ph_outcome){.kind = PH_DONE});
}

static void ask_for_renames(struct rename_request *self)
{
    ph_buf sql = {0};
    add_renames_query(&sql, &self->altered);
    send_mutations_query(&self->request, &sql, on_renames);
}

static void release_renames(void *context)
{
    struct rename_request *self = context;
    free(self->altered.tables);
}

void columns_find_rename(ph_table *table, struct altered_tables altered, uint64_t backend,
                         ph_outcome_fn *done, void *context)
{
    struct rename_request *self =
        table_request(table, sizeof *self, release_renames, done, context);
    self->table = table;
    self->altered = altered;
    self->backend = backend;
    ask_for_renames(self);
}
