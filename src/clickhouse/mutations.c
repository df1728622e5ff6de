#include "mutations.h"

#include "job.h"

#include <inttypes.h>

#define MARGIN_SECONDS 2 /* for rounding, and for the way that the definition took */

typedef struct {
    job job;
    ph_outcome_fn *done;
    void *context;
} mutations_job;

static void on_answer(job *self, const server_reply *reply)
{
    mutations_job *task = (mutations_job *)self;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && !ph_str_equal(reply->http.body, PH_STR("1\n")))
        outcome.kind = PH_TABLE_CHANGED;
    task->done(task->context, &outcome);
    job_free(self);
}

/* It asks for the DROPs too, since a list that is not up to date would lack a rename as well. */
void mutations_rule_out_rename(ph_table *table, const suspected_rename *suspicion,
                               ph_outcome_fn *done, void *context)
{
    mutations_job *task = job_new(sizeof *task, table);
    task->done = done;
    task->context = context;
    ph_buf sql = {0};
    ph_buf_printf(&sql,
                  "SELECT countIf(command LIKE '%%DROP COLUMN %%') >= %zu"
                  " AND countIf(command LIKE '%%RENAME COLUMN %%') = 0 FROM system.mutations"
                  " WHERE create_time >= now() - %" PRId64 " AND database = ",
                  suspicion->columns_gone,
                  (ph_now() - suspicion->since) / PH_SECOND + MARGIN_SECONDS);
    sql_add_literal(&sql, suspicion->table->database);
    sql_add(&sql, " AND table = ");
    sql_add_literal(&sql, suspicion->table->name);
    sql_add(&sql, " FORMAT TabSeparated");
    job_force_all(&task->job, FOR_SELECT);
    job_add_settings_clause(&task->job, &sql);
    job_query(&task->job, &sql);
    job_send(&task->job, client_timeout(table->client), on_answer);
}
