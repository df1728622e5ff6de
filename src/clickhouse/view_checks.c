#include "view_checks.h"

#include "codes.h"
#include "pubhouse/sql/query.h"
#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

#define DENIED ": Not enough privileges. To execute this query, it's necessary to have "

/* What a statement's failure says of its view. */
enum meaning {
    SHOWS_BROKEN = 1 << 0,       /* an error other than a missing grant: its query is wrong */
    SHOWS_VIEW_DENIED = 1 << 1,  /* a missing grant: every INSERT needs it */
    SHOWS_TRIAL_DENIED = 1 << 2, /* a missing grant: only a trial does */
};

struct check {
    ph_buf sql;
    const char *view; /* NULL for CHECK GRANT */
    unsigned shows;
};

struct view_checks {
    struct request request;
    struct table *table;
    struct view_list views;
    struct check *checks;
    size_t count, next;
    /* Hears of each check that fails, and returns whether to go on. */
    bool (*failed)(struct view_checks *self, const struct check *check, const ph_outcome *outcome);

    /* For view_checks_repeat(). */
    int code;
    char *grant;

    /* For view_checks_find_grants(). */
    view_grant_fn *found;
    void *context;
    ph_buf grants_found;
};

char *view_checks_missing_grant(const struct table *table, const ph_outcome *outcome)
{
    if (outcome->code != CODE_ACCESS_DENIED)
        return NULL;
    char *mark = ph_format(" %s" DENIED, server_settings(table_server(table))->username);
    const char *denial = strstr(outcome->error.text, mark);
    const char *grant = denial ? strstr(denial + strlen(mark), "grant ") : NULL;
    const char *end = grant ? strstr(grant, " ON ") : NULL;
    free(mark);
    if (!end)
        return NULL;
    bool is_quoted = false;
    for (end += strlen(" ON "); *end && (is_quoted || !strchr(" :", *end)); end++)
        is_quoted ^= *end == '`';
    if (end[-1] == '.')
        end--;
    return ph_str_copy(ph_str_between(grant + strlen("grant "), end));
}

/* ---- The statements ---- */

static ph_buf *add_check(struct view_checks *self, const char *view, unsigned shows)
{
    PH_APPEND(self->checks, self->count, (struct check){.view = view, .shows = shows});
    return &self->checks[self->count - 1].sql;
}

/* The server checks the grant for a dictionary only when it is read. */
static void add_dictionary_checks(struct view_checks *self, const struct view_queries *view,
                                  unsigned shows)
{
    ph_buf names = {0};
    ph_ddl_add_dictionaries(ph_str_of(view->query), &names);
    for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1) {
        ph_buf *sql = add_check(self, view->name, shows);
        ph_sql_add(sql, "SELECT dictHas(");
        ph_sql_add_literal(sql, names.data + at);
        ph_sql_add(sql, ", 0)");
    }
    ph_buf_done(&names);
}

/* A view on the shards runs there as the cluster's user, and may read what only they have. */
static void add_view_checks(struct view_checks *self, const struct view_queries *view)
{
    bool is_ours = !view->is_on_shards && view->runs_as_inserter;
    unsigned denied = is_ours ? SHOWS_VIEW_DENIED : SHOWS_TRIAL_DENIED;
    unsigned broken = view->is_on_shards ? 0 : SHOWS_BROKEN;
    if (is_ours)
        ph_buf_printf(add_check(self, view->name, denied), "EXPLAIN %s", view->query);
    ph_buf_printf(add_check(self, view->name, denied | broken), "EXPLAIN %s", view->on_rows);
    add_dictionary_checks(self, view, denied);
}

/* ---- One after the other ---- */

static void run_next(struct view_checks *self);

static void on_answer(void *context, const struct reply *reply)
{
    struct view_checks *self = context;
    const struct check *check = &self->checks[self->next++];
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && !check->view && reply->http.body.data[0] == '0') {
        outcome =
            (ph_outcome){.kind = PH_TRY_LATER, .needs_operator = true, .code = CODE_ACCESS_DENIED};
        ph_fail(&outcome.error, "Code: %d. The user still lacks the grant %s", outcome.code,
                self->grant);
    }
    if (outcome.kind == PH_DONE || (outcome.code && self->failed(self, check, &outcome)))
        run_next(self);
    else
        request_finish(&self->request, &outcome);
}

static void run_next(struct view_checks *self)
{
    struct request *request = &self->request;
    if (self->next == self->count) {
        request_finish(request, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    struct check *check = &self->checks[self->next];
    request_add_own_settings(request);
    request_wait_for_end(request);
    if (check->view) {
        ph_sql_add(&check->sql, " FORMAT Null");
        request_add_settings_clause(request, &check->sql);
    }
    request_open_query(request, &check->sql);
    request_send(request, server_timeout(request_server(request)), on_answer);
}

static void release(void *context)
{
    struct view_checks *self = context;
    for (size_t i = 0; i < self->count; i++)
        ph_buf_done(&self->checks[i].sql);
    free(self->checks);
    view_list_done(&self->views);
    free(self->grant);
    ph_buf_done(&self->grants_found);
}

static struct view_checks *checks_new(struct table *table, ph_outcome_fn *done, void *context)
{
    struct view_checks *self = table_request(table, sizeof *self, release, done, context);
    self->table = table;
    self->views = table_views(table, NULL);
    for (size_t i = 0; i < self->views.count; i++)
        add_view_checks(self, &self->views.items[i]);
    return self;
}

/* ---- After an INSERT has failed ---- */

/* Only the INSERT's own error counts, since it may be our version of a query that is wrong. */
static bool is_another_failure(struct view_checks *self, const struct check *check,
                               const ph_outcome *outcome)
{
    enum meaning needed = outcome->code == CODE_ACCESS_DENIED ? SHOWS_VIEW_DENIED : SHOWS_BROKEN;
    return outcome->code != self->code || !(check->shows & needed);
}

/* The grant itself is asked about, for what cannot be seen. 24.8 does not know that statement, but
 * it refuses such an INSERT before it stores anything. */
void view_checks_repeat(struct table *table, int code, const char *grant, ph_outcome_fn *done,
                        void *context)
{
    struct view_checks *self = checks_new(table, done, context);
    self->failed = is_another_failure;
    self->code = code;
    if (grant) {
        self->grant = ph_strdup(grant);
        ph_buf_printf(add_check(self, NULL, SHOWS_VIEW_DENIED), "CHECK GRANT %s", grant);
    }
    run_next(self);
}

/* ---- At start-up ---- */

static bool tell_of_grant(struct view_checks *self, const struct check *check,
                          const ph_outcome *outcome)
{
    char *grant = view_checks_missing_grant(self->table, outcome);
    if (grant && !ph_names_have(&self->grants_found, grant)) {
        ph_names_add(&self->grants_found, grant);
        struct view_grant missing = {
            .grant = grant,
            .view = check->view,
            .is_needed_to_run = check->shows & SHOWS_VIEW_DENIED,
        };
        self->found(self->context, &missing);
    }
    free(grant);
    return true;
}

void view_checks_find_grants(struct table *table, view_grant_fn *found, ph_outcome_fn *done,
                             void *context)
{
    struct view_checks *self = checks_new(table, done, context);
    self->failed = tell_of_grant;
    self->found = found;
    self->context = context;
    run_next(self);
}
