#include "view_checks.h"

#include "codes.h"
#include "defaults.h"
#include "finding.h"
#include "job.h"
#include "pubhouse/sql/ddl.h"
#include "views.h"

#define DENIED ": Not enough privileges. To execute this query, it's necessary to have "

/* What a statement's failure says of its view. */
typedef enum {
    SHOWS_BROKEN = 1 << 0,       /* an error other than a missing grant: its query is wrong */
    SHOWS_VIEW_DENIED = 1 << 1,  /* a missing grant: every INSERT needs it */
    SHOWS_TRIAL_DENIED = 1 << 2, /* a missing grant: only a trial does */
} meaning;

typedef struct {
    ph_buf sql;
    char *view;
    unsigned shows;
} check;

typedef struct checks_job checks_job;
struct checks_job {
    job job;
    check *checks;
    size_t count, next;
    /* Hears of each check that fails, and returns whether to go on. */
    bool (*failed)(checks_job *task, const check *which, const ph_outcome *outcome);
    const ph_findings *findings;
    ph_buf reported; /* the names of the grants so far */
    ph_outcome_fn *done;
    void *context;
};

/* ---- The grant that an error names ---- */

/* As in "SELECT(id) ON db.events". NULL if it is another user's, such as a view's definer. */
static char *grant_in(const ph_table *table, const ph_outcome *outcome)
{
    char *mark = ph_format(" %s" DENIED, table->client->settings.username);
    const char *denial = strstr(outcome->error.text, mark);
    const char *grant = denial ? strstr(denial + strlen(mark), "grant ") : NULL;
    const char *end = grant ? strstr(grant, " ON ") : NULL;
    free(mark);
    if (outcome->code != CODE_ACCESS_DENIED || !end)
        return NULL;
    grant += strlen("grant ");
    bool is_quoted = false;
    for (end += strlen(" ON "); *end && (is_quoted || !strchr(" :", *end)); end++)
        is_quoted ^= *end == '`';
    return ph_str_copy((ph_str){grant, (size_t)(end - grant) - (end[-1] == '.')});
}

/* ---- The statements ---- */

static ph_buf *add_check(checks_job *task, const char *view, unsigned shows)
{
    task->checks = ph_resize(task->checks, task->count + 1, sizeof *task->checks);
    task->checks[task->count] = (check){.view = ph_strdup(view), .shows = shows};
    return &task->checks[task->count++].sql;
}

/* The server checks the grant for a dictionary only when it is read. */
static void add_dictionary_checks(checks_job *task, const view_queries *view, unsigned shows)
{
    ph_buf names = {0};
    ph_ddl_add_dictionaries(view->query, &names);
    for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1) {
        ph_buf *sql = add_check(task, view->name, shows);
        ph_sql_add(sql, "SELECT dictHas(");
        ph_sql_add_literal(sql, names.data + at);
        ph_sql_add(sql, ", 0)");
    }
    ph_buf_done(&names);
}

/* A view on the shards runs there as the cluster's user, and may read what only they have. */
static void add_view_checks(checks_job *task)
{
    view_list views = views_of(task->job.table, NULL);
    for (const view_queries *view = views.items; view < views.items + views.count; view++) {
        bool is_here = !*view->cluster;
        bool is_ours = is_here && view->runs_as_inserter;
        unsigned denied = is_ours ? SHOWS_VIEW_DENIED : SHOWS_TRIAL_DENIED;
        if (is_ours)
            ph_buf_printf(add_check(task, view->name, denied), "EXPLAIN %.*s",
                          (int)view->query.size, view->query.data);
        ph_buf_printf(add_check(task, view->name, denied | (is_here ? SHOWS_BROKEN : 0)),
                      "EXPLAIN %s", view->on_rows);
        add_dictionary_checks(task, view, denied);
    }
    views_done(&views);
}

/* ---- One after the other ---- */

static void finish(checks_job *task, const ph_outcome *outcome)
{
    task->done(task->context, outcome);
    job_free(&task->job);
}

static void run_next(checks_job *task);

static void on_answer(job *self, const server_reply *reply)
{
    checks_job *task = (checks_job *)self;
    const check *which = &task->checks[task->next++];
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && !*which->view && reply->http.body.data[0] == '0') {
        outcome = (ph_outcome){PH_TRY_LATER, .needs_operator = true, .code = CODE_ACCESS_DENIED};
        ph_fail(&outcome.error, "Code: %d. The user still lacks the grant %s", outcome.code,
                self->table->view_failure.grant);
    }
    if (outcome.kind == PH_DONE || (outcome.code && task->failed(task, which, &outcome)))
        run_next(task);
    else
        finish(task, &outcome);
}

static void run_next(checks_job *task)
{
    job *self = &task->job;
    if (task->next == task->count) {
        table_forget_view_failure(self->table);
        finish(task, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    check *which = &task->checks[task->next];
    job_add_own_settings(self);
    job_parameter(self, "wait_end_of_query", "1");
    if (*which->view) {
        ph_sql_add(&which->sql, " FORMAT Null");
        job_add_settings_clause(self, &which->sql);
    }
    job_query(self, &which->sql);
    job_send(self, client_timeout(self->client), on_answer);
}

static void release(job *self)
{
    checks_job *task = (checks_job *)self;
    for (size_t i = 0; i < task->count; i++) {
        ph_buf_done(&task->checks[i].sql);
        free(task->checks[i].view);
    }
    free(task->checks);
    ph_buf_done(&task->reported);
}

static checks_job *checks_new(ph_table *table, ph_outcome_fn *done, void *context)
{
    checks_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->done = done;
    task->context = context;
    add_view_checks(task);
    return task;
}

/* ---- After an INSERT has failed ---- */

void views_note_failure(ph_table *table, const ph_outcome *outcome)
{
    bool may_leave_rows = outcome->in_view || (outcome->code == CODE_ACCESS_DENIED &&
                                               (table->info.has_views || table->info.has_shards));
    bool may_last = outcome->needs_operator && !table->info.view_failure_is_clean;
    if (!may_leave_rows || !may_last)
        return;
    table_forget_view_failure(table);
    table->view_failure.code = outcome->code;
    table->view_failure.grant = grant_in(table, outcome);
}

/* Only the INSERT's own error counts, since it may be our version of a query that is wrong. */
static bool is_another_failure(checks_job *task, const check *which, const ph_outcome *outcome)
{
    meaning needed = outcome->code == CODE_ACCESS_DENIED ? SHOWS_VIEW_DENIED : SHOWS_BROKEN;
    return outcome->code != task->job.table->view_failure.code || !(which->shows & needed);
}

/* The grant itself is asked about, for what cannot be seen. 24.8 does not know that statement, but
 * it refuses such an INSERT before it stores anything. */
void views_check_again(ph_table *table, ph_outcome_fn *done, void *context)
{
    checks_job *task = checks_new(table, done, context);
    task->failed = is_another_failure;
    if (table->view_failure.grant)
        ph_buf_printf(add_check(task, "", SHOWS_VIEW_DENIED), "CHECK GRANT %s",
                      table->view_failure.grant);
    run_next(task);
}

/* ---- At start-up ---- */

static bool report_grant(checks_job *task, const check *which, const ph_outcome *outcome)
{
    char *grant = grant_in(task->job.table, outcome);
    if (grant && !ph_names_have(&task->reported, grant)) {
        review r = {.table = task->job.table, .findings = task->findings};
        ph_names_add(&task->reported, grant);
        fix_grant(&r, grant);
        if (which->shows & SHOWS_VIEW_DENIED)
            review_report(&r, PH_LOG_ERROR,
                          "its view %s runs as the user, who lacks a grant for it", which->view);
        else
            review_report(&r, PH_LOG_WARN,
                          "the user may not try its view %s, so a row that this throws on takes its"
                          " batch with it",
                          which->view);
    }
    free(grant);
    return true;
}

static void report_view_left_out(ph_table *table, const ph_findings *findings)
{
    ph_row_layout layout = defaults_widest_layout(&table->info.schema);
    view_list views = views_of(table, &(ph_insert){.layout = &layout});
    review r = {.table = table, .findings = findings};
    if (views.left_out) {
        ph_sql_add(&r.fix, client_takes_long_queries(table->client)
                               ? "let the rows pass through fewer views"
                               : "let the user set max_query_size and max_ast_elements in the URL");
        review_report(&r, PH_LOG_WARN,
                      "a trial of its view %s would be too long, so a row that this throws on takes"
                      " its batch with it",
                      views.left_out);
    }
    views_done(&views);
    free((void *)layout.columns);
}

void ph_table_review_views(ph_table *table, const ph_findings *findings, ph_outcome_fn *done,
                           void *context)
{
    report_view_left_out(table, findings);
    checks_job *task = checks_new(table, done, context);
    task->failed = report_grant;
    task->findings = findings;
    run_next(task);
}
