#include "views.h"

#include "codes.h"
#include "pubhouse/sql/query.h"
#include "pubhouse/sql/quoting.h"
#include "view_queries.h"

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

struct failed_check {
    const struct check *check;
    const struct reply *reply;
    int code;
};

struct view_checks {
    struct request request;
    ph_table *table;
    struct view_list views;
    struct check *checks;
    size_t count, next;
    /* Hears of each check that fails, and returns whether to go on. */
    bool (*failed)(struct view_checks *self, const struct failed_check *failure);

    /* For views_check_again(). */
    int code;
    char *grant;

    /* For views_find_grants(). */
    view_grant_fn *found;
    ph_buf grants_found;
};

char *views_missing_grant(const ph_table *table, const struct reply *reply)
{
    if (reply_code(reply) != CODE_ACCESS_DENIED)
        return NULL;
    char *mark = ph_format(" %s" DENIED, table->server->settings->username);
    const char *denial = strstr(reply->http.body.data, mark);
    const char *grant = denial ? strstr(denial + strlen(mark), "grant ") : NULL;
    const char *end = grant ? strstr(grant, " ON ") : NULL;
    free(mark);
    if (!end)
        return NULL;
    bool is_quoted = false;
    for (end += strlen(" ON "); *end && (is_quoted || !strchr(" :\n", *end)); end++)
        is_quoted ^= *end == '`';
    if (end[-1] == '.')
        end--;
    return ph_str_copy(ph_str_between(grant + strlen("grant "), end));
}

/* ---- Checks without rows ---- */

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
    for (const char *each = NULL; (each = ph_names_next(&names, each));) {
        ph_buf *sql = add_check(self, view->name, shows);
        ph_sql_add(sql, "SELECT dictHas(");
        ph_sql_add_literal(sql, each);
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
    struct failed_check failure = {.check = check, .reply = reply, .code = outcome.code};
    if (outcome.kind == PH_DONE || (outcome.code && self->failed(self, &failure)))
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
    request_send(request, server_timeout(request->server), on_answer);
}

static void release_checks(void *context)
{
    struct view_checks *self = context;
    for (size_t i = 0; i < self->count; i++)
        ph_buf_done(&self->checks[i].sql);
    free(self->checks);
    view_list_done(&self->views);
    free(self->grant);
    ph_buf_done(&self->grants_found);
}

static struct view_checks *checks_new(ph_table *table, ph_outcome_fn *done, void *context)
{
    struct view_checks *self = table_request(table, sizeof *self, release_checks, done, context);
    self->table = table;
    self->views = view_queries_find(table, NULL);
    for (size_t i = 0; i < self->views.count; i++)
        add_view_checks(self, &self->views.items[i]);
    return self;
}

/* Only the INSERT's own error counts, since it may be our version of a query that is wrong. */
static bool is_another_failure(struct view_checks *self, const struct failed_check *failure)
{
    enum meaning needed = failure->code == CODE_ACCESS_DENIED ? SHOWS_VIEW_DENIED : SHOWS_BROKEN;
    return failure->code != self->code || !(failure->check->shows & needed);
}

/* The grant itself is asked about, for what cannot be seen. 24.8 does not know that statement, but
 * it refuses such an INSERT before it stores anything. */
void views_check_again(ph_table *table, ph_outcome_fn *done, void *context)
{
    struct view_checks *self = checks_new(table, done, context);
    self->failed = is_another_failure;
    self->code = table->view_failure.code;
    const char *grant = table->view_failure.grant;
    if (grant) {
        self->grant = ph_strdup(grant);
        ph_buf_printf(add_check(self, NULL, SHOWS_VIEW_DENIED), "CHECK GRANT %s", grant);
    }
    run_next(self);
}

static bool tell_of_grant(struct view_checks *self, const struct failed_check *failure)
{
    const struct check *check = failure->check;
    char *grant = views_missing_grant(self->table, failure->reply);
    if (grant && !ph_names_have(&self->grants_found, grant)) {
        ph_names_add(&self->grants_found, grant);
        self->found(self->request.context, check->view, grant, check->shows & SHOWS_VIEW_DENIED);
    }
    free(grant);
    return true;
}

void views_find_grants(ph_table *table, view_grant_fn *found, ph_outcome_fn *done, void *context)
{
    struct view_checks *self = checks_new(table, done, context);
    self->failed = tell_of_grant;
    self->found = found;
    run_next(self);
}

/* ---- A trial on rows ----
 * As many views at once as fit a query, and one by one if those throw. A view is blamed only if its
 * query is sound, since it may be our version of it that is wrong. */

struct trial {
    struct request request;
    ph_table *table;
    ph_insert insert;
    struct view_list views;
    size_t first, end; /* of the views that are being tried */
    bool one_by_one;
    bool begins_with_blamed; /* the first view is the one that has thrown last */
    ph_outcome failure;      /* of the first of those */
};

static void ask(struct trial *self, ph_buf *sql, request_answered_fn *answered)
{
    ph_sql_add(sql, " FORMAT Null");
    request_open_with_rows(&self->request, sql, &self->insert);
    request_send(&self->request, server_timeout(self->request.server), answered);
}

static void try_from(struct trial *self, size_t first);

static uint64_t hash_of(const struct view_queries *view)
{
    return ph_hash(ph_str_of(view->trial), 0);
}

static void blame(struct trial *self)
{
    const struct view_queries *view = &self->views.items[self->first];
    self->table->views.blamed = hash_of(view);
    ph_fail_within(&self->failure.error, "view %s", view->name);
    request_finish(&self->request, &self->failure);
}

static void on_explained(void *context, const struct reply *reply)
{
    struct trial *self = context;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE)
        blame(self);
    else if (!ph_outcome_is_lasting(&outcome))
        request_finish(&self->request, &outcome);
    else
        try_from(self, self->end);
}

static void blame_if_sound(struct trial *self, const ph_outcome *failure)
{
    const struct view_queries *view = &self->views.items[self->first];
    self->failure = *failure;
    if (hash_of(view) == self->table->views.blamed) {
        blame(self);
        return;
    }
    ph_buf sql = {0};
    ph_buf_printf(&sql, "EXPLAIN %s", view->trial);
    ask(self, &sql, on_explained);
}

static void on_tried(void *context, const struct reply *reply)
{
    struct trial *self = context;
    ph_outcome outcome = outcome_of_trial(reply);
    bool has_failed = outcome.kind != PH_DONE;
    if (has_failed && outcome.kind != PH_VIEW_REJECTED && !ph_outcome_is_lasting(&outcome)) {
        request_finish(&self->request, &outcome);
    } else if (has_failed && self->end - self->first > 1) {
        self->one_by_one = true;
        try_from(self, self->first);
    } else if (outcome.kind == PH_VIEW_REJECTED) {
        blame_if_sound(self, &outcome);
    } else {
        try_from(self, self->end);
    }
}

static void try_from(struct trial *self, size_t first)
{
    const struct view_list *views = &self->views;
    if (first == views->count) {
        request_finish(&self->request, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    ph_buf sql = {0};
    ph_sql_add(&sql, views->items[first].trial);
    self->first = first;
    bool is_alone = self->one_by_one || (first == 0 && self->begins_with_blamed);
    for (self->end = first + 1; self->end < views->count && !is_alone; self->end++) {
        const char *trial = views->items[self->end].trial;
        if (sql.size + strlen(trial) > ENOUGH_SQL)
            break;
        ph_buf_printf(&sql, " UNION ALL %s", trial);
    }
    ask(self, &sql, on_tried);
}

/* As a rule it throws again, which then takes one query. But it also throws for the views that feed
 * it, so a single row, whose error is kept, meets them in their order. */
static void put_blamed_first(struct trial *self)
{
    struct view_queries *views = self->views.items;
    for (size_t i = 0; self->insert.count > 1 && i < self->views.count; i++) {
        if (hash_of(&views[i]) == self->table->views.blamed) {
            struct view_queries blamed = views[i];
            views[i] = views[0];
            views[0] = blamed;
            self->begins_with_blamed = true;
        }
    }
}

static void release_trial(void *context)
{
    struct trial *self = context;
    view_list_done(&self->views);
}

void views_try(void *table, const ph_insert *rows, ph_outcome_fn *done, void *context)
{
    struct trial *self = table_request(table, sizeof *self, release_trial, done, context);
    self->table = table;
    self->insert = *rows;
    if (rows->layout->defaults != PH_DEFAULTS_MARKED && row_format_count(rows) > 0)
        self->views = view_queries_find(table, rows);
    put_blamed_first(self);
    try_from(self, 0);
}
