#include "standbys.h"

#include "describe.h"

#define TIME_TO_CATCH_UP (5 * PH_SECOND) /* with a CREATE that is meant for all servers */
#define PAUSE (PH_SECOND / 4)

struct search {
    struct request request; /* which is never sent, but is cancelled with the table's others */
    const ph_table *table;
    ph_timer *timer;
    size_t place;   /* of the server in hand */
    ph_table *copy; /* of the table, for that server */
    bool is_missing;
    ph_ms patience_ends;
};

static void drop_copy(struct search *self)
{
    if (self->copy)
        table_cancel_requests(self->copy);
    table_free(self->copy);
    self->copy = NULL;
}

static void release(void *context)
{
    struct search *self = context;
    drop_copy(self);
    ph_timer_free(self->timer);
}

static void on_described(void *context, const ph_table_info *info, const ph_outcome *outcome)
{
    (void)info;
    struct search *self = context;
    self->is_missing = outcome->is_missing;
    self->place += !self->is_missing;
    ph_timer_set(self->timer, self->is_missing ? ph_now() + PAUSE : 0);
}

static void refuse(struct search *self, const struct server *server)
{
    ph_outcome outcome = {
        .kind = PH_TRY_LATER,
        .needs_operator = true,
        .blames_table = true,
        .advice = CREATE_ON_EACH_SERVER,
    };
    ph_fail(&outcome.error, "the server %s does not have it", server->url);
    request_finish(&self->request, &outcome);
}

static void go_on(void *context)
{
    struct search *self = context;
    struct server_set *set = self->request.server->set;
    drop_copy(self);
    self->place += &set->servers[self->place] == self->request.server;
    if (self->place == set->count) {
        request_finish(&self->request, &(ph_outcome){.kind = PH_DONE});
    } else if (self->is_missing && ph_now() >= self->patience_ends) {
        refuse(self, &set->servers[self->place]);
    } else {
        self->copy = table_new(&set->servers[self->place], NULL, &self->table->settings);
        describe_run(self->copy, PH_NEVER, on_described, self);
    }
}

void standbys_find_table(ph_loop *loop, ph_table *table, ph_outcome_fn *done, void *context)
{
    struct search *self = table_request(table, sizeof *self, release, done, context);
    self->table = table;
    self->timer = ph_timer_new(loop, go_on, self);
    self->patience_ends = ph_now() + TIME_TO_CATCH_UP;
    ph_timer_set(self->timer, 0);
}
