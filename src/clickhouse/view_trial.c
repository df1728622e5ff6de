/* Tries the views on some rows: as many at once as fit a query, and one by one if those throw. A
 * view is blamed only if its query is sound, since it may be our version of it that is wrong. */
#include "external_rows.h"
#include "row_format.h"
#include "views.h"

#define ENOUGH_SQL (32 * PH_KIB)

typedef struct {
    job job;
    ph_insert insert;
    external_rows rows;
    view_list views;
    size_t first, end; /* of the views that are being tried */
    bool one_by_one;
    ph_outcome failure; /* of the first of those */
    ph_outcome_fn *done;
    void *context;
} trial_job;

static void finish(trial_job *task, const ph_outcome *outcome)
{
    task->done(task->context, outcome);
    job_free(&task->job);
}

static void ask(trial_job *task, ph_buf *sql, answered_fn *answered)
{
    sql_add(sql, " FORMAT Null");
    external_rows_query(&task->rows, &task->job, &task->insert, sql);
    job_send(&task->job, client_timeout(task->job.client), answered);
}

static void try_from(trial_job *task, size_t first);

static void on_explained(job *self, const server_reply *reply)
{
    trial_job *task = (trial_job *)self;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE) {
        ph_fail_within(&task->failure.error, "view %s", task->views.items[task->first].name);
        finish(task, &task->failure);
    } else if (is_passing_trouble(&outcome)) {
        finish(task, &outcome);
    } else {
        try_from(task, task->end);
    }
}

static void on_tried(job *self, const server_reply *reply)
{
    trial_job *task = (trial_job *)self;
    ph_outcome outcome = outcome_of_trial(reply);
    if (outcome.kind != PH_DONE && outcome.kind != PH_VIEW_REJECTED &&
        is_passing_trouble(&outcome)) {
        finish(task, &outcome);
    } else if (outcome.kind != PH_DONE && task->end - task->first > 1) {
        task->one_by_one = true;
        try_from(task, task->first);
    } else if (outcome.kind == PH_VIEW_REJECTED) {
        ph_buf sql = {0};
        task->failure = outcome;
        ph_buf_printf(&sql, "EXPLAIN %s", task->views.items[task->first].trial);
        ask(task, &sql, on_explained);
    } else {
        try_from(task, task->end);
    }
}

static void try_from(trial_job *task, size_t first)
{
    const view_list *views = &task->views;
    if (first == views->count) {
        finish(task, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    ph_buf sql = {0};
    sql_add(&sql, views->items[first].trial);
    task->first = first;
    for (task->end = first + 1; task->end < views->count && !task->one_by_one; task->end++) {
        const char *trial = views->items[task->end].trial;
        if (sql.size + strlen(trial) > ENOUGH_SQL)
            break;
        ph_buf_printf(&sql, " UNION ALL %s", trial);
    }
    ask(task, &sql, on_tried);
}

static void release(job *self)
{
    trial_job *task = (trial_job *)self;
    external_rows_done(&task->rows);
    views_done(&task->views);
}

void ph_table_try_views(ph_table *table, const ph_insert *rows, ph_outcome_fn *done, void *context)
{
    trial_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->insert = *rows;
    task->done = done;
    task->context = context;
    if (rows->layout->defaults != PH_DEFAULTS_MARKED && row_format_count(rows) > 0)
        task->views = views_of(table, rows);
    try_from(task, 0);
}
