#include "mutations.h"

#include "job.h"

#include <inttypes.h>

#define MARGIN_SECONDS 2 /* for rounding, and for the way that the definition took */

typedef struct {
    job job;
    uint64_t server;
    size_t columns_gone;
    bool is_suggested;
    renamed_fn *done;
    void *context;
} mutations_job;

/* A list that lacks a DROP is not up to date, and may lack a rename as well. */
static void on_answer(job *self, const server_reply *reply)
{
    mutations_job *task = (mutations_job *)self;
    ph_outcome outcome = outcome_of_query(reply);
    row_reader reader = {.rest = reply->http.body};
    uint64_t renames = row_read_uint64(&reader), drops = row_read_uint64(&reader);
    bool is_read = outcome.kind == PH_DONE && is_read_exactly(&reader);
    bool is_whole = is_read && outcome.server == task->server && drops >= task->columns_gone;
    bool has_new_rename = is_read && renames && renames != self->table->known_renames;
    if (has_new_rename)
        self->table->known_renames = renames;
    task->done(task->context, has_new_rename || (!is_whole && task->is_suggested));
    job_free(self);
}

static void add_query(ph_buf *sql, const altered_tables *altered)
{
    ph_buf_printf(sql,
                  "SELECT sumIf(sipHash64(hostName(), table, mutation_id, create_time),"
                  " command LIKE '%%RENAME COLUMN %%'),"
                  " countIf(command LIKE '%%DROP COLUMN %%') FROM system.mutations"
                  " WHERE create_time >= now() - %" PRId64 " AND (0",
                  (ph_now() - altered->since) / PH_SECOND + MARGIN_SECONDS);
    for (size_t i = 0; i < altered->count; i++) {
        sql_add(sql, " OR database = ");
        sql_add_literal(sql, altered->tables[i]->database);
        sql_add(sql, " AND table = ");
        sql_add_literal(sql, altered->tables[i]->name);
    }
    sql_add(sql, ") FORMAT RowBinary");
}

void mutations_find_rename(ph_table *table, const altered_tables *altered, uint64_t server,
                           renamed_fn *done, void *context)
{
    mutations_job *task = job_new(sizeof *task, table);
    task->server = server;
    task->columns_gone = altered->columns_gone;
    task->is_suggested = altered->suggest_rename;
    task->done = done;
    task->context = context;
    ph_buf sql = {0};
    add_query(&sql, altered);
    job_force_all(&task->job, FOR_SELECT);
    job_add_settings_clause(&task->job, &sql);
    job_query(&task->job, &sql);
    job_send(&task->job, client_timeout(table->client), on_answer);
}
