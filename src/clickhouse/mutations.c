#include "mutations.h"

#include "codes.h"
#include "finding.h"
#include "job.h"

#include <inttypes.h>
#include <stdlib.h>

#define MARGIN_SECONDS 2              /* for rounding, and for the way that the definition took */
#define LONGEST_WAIT (10 * PH_SECOND) /* for a replica that hangs */

static void send_query(job *self, ph_buf *sql, answered_fn *answered)
{
    job_force_all(self, FOR_SELECT);
    job_force(self, "skip_unavailable_shards", "1");
    job_add_settings_clause(self, sql);
    job_query(self, sql);
    job_send(self, PH_MIN(client_timeout(self->client), LONGEST_WAIT), answered);
}

/* ---- The grant ---- */

static void report_if_denied(const ph_table *table, const ph_outcome *outcome,
                             const ph_findings *findings)
{
    if (outcome->code != CODE_ACCESS_DENIED)
        return;
    review r = {.table = table, .findings = findings};
    fix_grant(&r, "SELECT ON system.mutations");
    review_report(&r, PH_LOG_WARN,
                  "the user may not read system.mutations, so pubhouse cannot always tell a"
                  " renamed column from other ALTERs");
}

typedef struct {
    job job;
    const ph_findings *findings;
    ph_outcome_fn *done;
    void *context;
} grant_job;

static void on_grant_tried(job *self, const server_reply *reply)
{
    grant_job *task = (grant_job *)self;
    ph_outcome outcome = outcome_of_query(reply);
    report_if_denied(self->table, &outcome, task->findings);
    task->done(task->context, &outcome);
    job_free(self);
}

void ph_table_review_mutations(ph_table *table, const ph_findings *findings, ph_outcome_fn *done,
                               void *context)
{
    grant_job *task = job_new(sizeof *task, table);
    task->findings = findings;
    task->done = done;
    task->context = context;
    ph_buf sql = {0};
    ph_sql_add(&sql, "SELECT * FROM system.mutations WHERE 0 FORMAT Null");
    send_query(&task->job, &sql, on_grant_tried);
}

/* ---- The query ---- */

/* A row for each server. All replicas answer, since any may have taken an INSERT. */
static void add_lists(ph_buf *sql, const catalog_entry *entry, ph_ms since)
{
    if (*entry->cluster) {
        ph_sql_add(sql, "SELECT * FROM ");
        catalog_open_cluster(entry->cluster, is_found_on_all_replicas(entry), sql);
    }
    ph_buf_printf(sql,
                  "SELECT " SERVER_ID " AS server,"
                  " sumIf(sipHash64(server, table, mutation_id, create_time),"
                  " command LIKE '%%RENAME COLUMN %%') AS renames,"
                  " countIf(command LIKE '%%DROP COLUMN %%') AS drops FROM system.mutations"
                  " WHERE create_time >= now() - %" PRId64 " AND database = ",
                  (ph_now() - since) / PH_SECOND + MARGIN_SECONDS);
    catalog_add_database(entry, sql);
    ph_sql_add(sql, " AND table = ");
    ph_sql_add_literal(sql, entry->name);
    ph_sql_add(sql, *entry->cluster ? "))" : "");
}

static bool is_first_of_its_entry(const altered_tables *altered, const altered_table *table)
{
    const altered_table *first = altered->tables;
    while (first->entry != table->entry)
        first++;
    return first == table;
}

/* Gives the hash of the renames, and whether the lists are whole. One that lacks a DROP is not up
 * to date, and may lack a rename as well. */
static void add_query(ph_buf *sql, const altered_tables *altered)
{
    const altered_table *end = altered->tables + altered->count;
    ph_sql_add(sql, "WITH [");
    for (const altered_table *each = altered->tables; each < end; each++)
        ph_buf_printf(sql, "%s%" PRIu64, each == altered->tables ? "" : ", ", each->server);
    ph_buf_printf(sql,
                  "] AS altered SELECT sum(renames), toUInt64(hasAll(groupArray(server), altered)"
                  " AND sumIf(drops, has(altered, server)) >= %zu) FROM (",
                  altered->columns_gone);
    for (const altered_table *each = altered->tables; each < end; each++) {
        if (!is_first_of_its_entry(altered, each))
            continue;
        ph_sql_add(sql, each == altered->tables ? "" : " UNION ALL ");
        add_lists(sql, each->entry, altered->since);
    }
    ph_sql_add(sql, ") FORMAT RowBinary");
}

/* ---- Finding a rename ---- */

typedef struct {
    job job;
    altered_tables altered;
    uint64_t server;
    renamed_fn *done;
    void *context;
} mutations_job;

static void log_finding(void *table, ph_log_level level, const char *problem, const char *fix)
{
    (void)level;
    ph_warn_counted("a table was altered, and a rename cannot be ruled out",
                    PH_TEXT("table", ((const ph_table *)table)->settings.name),
                    PH_TEXT("error", problem), PH_TEXT("fix", fix));
}

static void ask(mutations_job *task);

static void on_answer(job *self, const server_reply *reply)
{
    mutations_job *task = (mutations_job *)self;
    ph_table *table = self->table;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && outcome.server != task->server && job_try_other_server(self)) {
        ask(task);
        return;
    }
    report_if_denied(table, &outcome, &(ph_findings){table, log_finding});
    row_reader reader = {.rest = reply->http.body};
    uint64_t renames = row_read_uint64(&reader);
    bool is_whole = row_read_uint64(&reader);
    bool is_read = outcome.kind == PH_DONE && is_read_exactly(&reader);
    bool has_new_rename = is_read && renames && renames != table->known_renames;
    if (has_new_rename)
        table->known_renames = renames;
    bool is_suspected = !(is_read && is_whole) && task->altered.suggest_rename;
    task->done(task->context, has_new_rename || is_suspected);
    job_free(self);
}

static void ask(mutations_job *task)
{
    ph_buf sql = {0};
    add_query(&sql, &task->altered);
    send_query(&task->job, &sql, on_answer);
}

static void release(job *self)
{
    free(((mutations_job *)self)->altered.tables);
}

void mutations_find_rename(ph_table *table, altered_tables altered, uint64_t server,
                           renamed_fn *done, void *context)
{
    mutations_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->altered = altered;
    task->server = server;
    task->done = done;
    task->context = context;
    ask(task);
}
