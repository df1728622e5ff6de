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
    bool begins_with_blamed; /* the first view is the one that has thrown last */
    ph_outcome failure;      /* of the first of those */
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
    ph_sql_add(sql, " FORMAT Null");
    external_rows_query(&task->rows, &task->job, &task->insert, sql);
    job_send(&task->job, client_timeout(task->job.client), answered);
}

static void try_from(trial_job *task, size_t first);

static uint64_t hash_of(const view_queries *view)
{
    return ph_hash(ph_str_of(view->trial), 0);
}

static void blame(trial_job *task)
{
    const view_queries *view = &task->views.items[task->first];
    task->job.table->blamed_trial = hash_of(view);
    ph_fail_within(&task->failure.error, "view %s", view->name);
    finish(task, &task->failure);
}

static void on_explained(job *self, const server_reply *reply)
{
    trial_job *task = (trial_job *)self;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE)
        blame(task);
    else if (is_passing_trouble(&outcome))
        finish(task, &outcome);
    else
        try_from(task, task->end);
}

static void blame_if_sound(trial_job *task, const ph_outcome *failure)
{
    const view_queries *view = &task->views.items[task->first];
    task->failure = *failure;
    if (hash_of(view) == task->job.table->blamed_trial) {
        blame(task);
        return;
    }
    ph_buf sql = {0};
    ph_buf_printf(&sql, "EXPLAIN %s", view->trial);
    ask(task, &sql, on_explained);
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
        blame_if_sound(task, &outcome);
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
    ph_sql_add(&sql, views->items[first].trial);
    task->first = first;
    bool is_alone = task->one_by_one || (first == 0 && task->begins_with_blamed);
    for (task->end = first + 1; task->end < views->count && !is_alone; task->end++) {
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

/* As a rule it throws again, which then takes one query. But it also throws for the views that feed
 * it, so a single row, whose error is kept, meets them in their order. */
static void put_blamed_first(trial_job *task)
{
    view_queries *views = task->views.items;
    for (size_t i = 0; task->insert.count > 1 && i < task->views.count; i++) {
        if (hash_of(&views[i]) == task->job.table->blamed_trial) {
            view_queries blamed = views[i];
            views[i] = views[0];
            views[0] = blamed;
            task->begins_with_blamed = true;
        }
    }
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
    put_blamed_first(task);
    try_from(task, 0);
}
