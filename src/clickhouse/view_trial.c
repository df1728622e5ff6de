#include "view_trial.h"

#include "pubhouse/sql/quoting.h"

#define ENOUGH_SQL (32 * PH_KIB)

struct trial {
    struct request request;
    struct trial_state *state;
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
    request_send(&self->request, server_timeout(request_server(&self->request)), answered);
}

static void try_from(struct trial *self, size_t first);

static uint64_t hash_of(const struct view_queries *view)
{
    return ph_hash(ph_str_of(view->trial), 0);
}

static void blame(struct trial *self)
{
    const struct view_queries *view = &self->views.items[self->first];
    self->state->blamed = hash_of(view);
    ph_fail_within(&self->failure.error, "view %s", view->name);
    request_finish(&self->request, &self->failure);
}

static void on_explained(void *context, const struct reply *reply)
{
    struct trial *self = context;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE)
        blame(self);
    else if (outcome_is_transient(&outcome))
        request_finish(&self->request, &outcome);
    else
        try_from(self, self->end);
}

static void blame_if_sound(struct trial *self, const ph_outcome *failure)
{
    const struct view_queries *view = &self->views.items[self->first];
    self->failure = *failure;
    if (hash_of(view) == self->state->blamed) {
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
    if (has_failed && outcome.kind != PH_VIEW_REJECTED && outcome_is_transient(&outcome)) {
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
        if (hash_of(&views[i]) == self->state->blamed) {
            struct view_queries blamed = views[i];
            views[i] = views[0];
            views[0] = blamed;
            self->begins_with_blamed = true;
        }
    }
}

static void release(void *context)
{
    struct trial *self = context;
    view_list_done(&self->views);
}

void view_trial_run(struct table *table, struct trial_state *state, const ph_insert *rows,
                    ph_outcome_fn *done, void *context)
{
    struct trial *self = table_request(table, sizeof *self, release, done, context);
    self->state = state;
    self->insert = *rows;
    if (rows->layout->defaults != PH_DEFAULTS_MARKED && row_format_count(rows) > 0)
        self->views = table_views(table, rows);
    put_blamed_first(self);
    try_from(self, 0);
}
