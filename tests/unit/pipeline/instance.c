/* A process around the real pipeline. It is stepped only after an event or at the time that it
 * asked for, so a wake-up that it forgets is a stall here too. */
#include "world.h"

#include <check.h>

static ph_ms now(void *self)
{
    return ((instance *)self)->world->now;
}

static ph_ms wall_now(void *self)
{
    return world_wall_now(((instance *)self)->world);
}

static void describe(void *context, ph_ms unconfirmed_since, ph_described_fn *done, void *caller)
{
    (void)unconfirmed_since;
    const table_client *client = context;
    client->from->ports.describe(client->from, client->table, done, caller);
}

static void look(void *context, bool seeks_other_server, ph_outcome_fn *done, void *caller)
{
    const table_client *client = context;
    client->from->ports.look(client->from, client->table, seeks_other_server, done, caller);
}

static void insert(void *context, const ph_insert *request, ph_outcome_fn *done, void *caller)
{
    const table_client *client = context;
    client->from->ports.insert(client->from, client->table, request, done, caller);
}

static void look_up(void *context, const ph_lookup *request, ph_outcome_fn *done, void *caller)
{
    const table_client *client = context;
    client->from->ports.look_up(client->from, client->table, request, done, caller);
}

static void search(void *context, const ph_search *request, ph_outcome_fn *done, void *caller)
{
    const table_client *client = context;
    server_search(client->from, client->table, request, done, caller);
}

static void try_views(void *context, const ph_insert *rows, ph_outcome_fn *done, void *caller)
{
    const table_client *client = context;
    server_try_views(client->from, client->table, rows, done, caller);
}

static void add_columns(void *context, const ph_schema *columns, ph_outcome_fn *done, void *caller)
{
    const table_client *client = context;
    server_add_columns(client->from, client->table, columns, done, caller);
}

static void cancel(void *context)
{
    ((table_client *)context)->is_cancelled = true;
}

static ph_open_table connect_to(instance *in, place table, const char *name)
{
    const server *s = &in->world->server;
    in->clients[table] = (table_client){
        .from = in,
        .table = table,
        .edition = s->editions[table] - (table == TARGET_TABLE && s->view_is_gone),
        .renames = s->tables[table].changes.value_losses,
        .sends_token = table != TARGET_TABLE || !s->token_loses_rows,
    };
    ph_table_port port = {&in->clients[table], describe,    look,  insert, look_up, search,
                          try_views,           add_columns, cancel};
    return (ph_open_table){"db", name, port, &s->tables[table]};
}

static ph_pipeline *make_pipeline(instance *in, ph_error *error)
{
    const ph_config *c = &in->world->config;
    ph_batching batching = ph_batching_of(c->window_seconds, c->batch_row_count);
    if (batching.merges && batching.rows && in->world->default_batch_rows)
        batching.rows = in->world->default_batch_rows;
    ph_pipeline_target targets[] = {
        {.table = connect_to(in, TARGET_TABLE, c->clickhouse_table),
         .mapping = &c->mapping,
         .batching = batching},
        {.table = connect_to(in, SECOND_TABLE, "second"),
         .mapping = &c->mapping,
         .batching = batching},
    };
    ph_pipeline_settings settings = {
        .subscription = c->input_subscription,
        .source =
            {
                .context = in,
                .ack = in->ports.ack,
                .ack_superseded = in->ports.ack,
                .lease = in->ports.lease,
                .ack_deadline_seconds = c->ack_deadline_seconds,
                .set_pulling = subscription_set_pulling,
                .reopen = subscription_reopen,
                .streams = c->pull_streams,
            },
        .rules = {&c->payload, c->routes, c->route_count},
        .targets = targets,
        .target_count = c->routes ? 2 : 1,
        .dead_letters =
            {
                .table = connect_to(in, DEAD_LETTER_TABLE, c->clickhouse_dead_letter_table),
                .topic = c->dead_letter_topic,
                .topic_port = {in, server_publish},
            },
        .writes = {c->max_insert_block_size, c->max_retries, c->insert_concurrency,
                   c->insert_timeout_seconds, c->schema_refresh_seconds, c->deduplicate_messages},
        .clock = {in, now, wall_now},
        .budget = &in->budget,
        .seed = ph_random(&in->world->random),
    };
    return ph_pipeline_new(&settings, error);
}

void instance_start(instance *in)
{
    world *w = in->world;
    if (in->pipeline)
        return;
    in->ports = (model_ports){server_insert,   server_look_up,   server_look,
                              server_describe, subscription_ack, subscription_lease};
    if (w->tamper)
        w->tamper(&in->ports);
    ph_error error;
    in->budget = (ph_budget){.limit = w->config.max_buffered_bytes};
    in->pipeline = make_pipeline(in, &error);
    if (!in->pipeline)
        ck_abort_msg("%s", error.text);
    ph_pipeline_set_properties(
        in->pipeline, (ph_properties){w->subscription.exactly_once, w->subscription.ordered});
    in->phase = SERVING;
    subscription_set_pulling(in, true);
    instance_wake(in);
}

void instance_stop(instance *in)
{
    if (!in->pipeline || in->phase != SERVING)
        return;
    in->phase = DRAINING;
    in->stop_deadline = in->world->now + in->world->config.shutdown_seconds * PH_SECOND;
    ph_pipeline_stop(in->pipeline, PH_STOP_DRAIN);
    instance_wake(in);
}

static void end_deliveries(const instance *in, bool is_orderly)
{
    const subscription *s = &in->world->subscription;
    for (model_message *m = s->messages; m < s->messages + s->count; m++) {
        if (m->holder == in && m->ended_delivery < m->deliveries) {
            m->ended_delivery = m->deliveries;
            m->orderly_returns += is_orderly;
        }
    }
}

void instance_kill(instance *in)
{
    end_deliveries(in, false);
    ph_pipeline_free(in->pipeline);
    expect(in->world, in->budget.used == 0, "%zu bytes are never given back", in->budget.used);
    in->pipeline = NULL;
    subscription_disconnect(in);
    in->life++;
    in->route = (model_route){0};
    in->is_stalled = false;
    in->acks_done_at = in->leases_done_at = 0;
    memset(in->writes_under_way, 0, sizeof in->writes_under_way);
}

void instance_wake(instance *in)
{
    in->wake_at = in->world->now;
}

ph_stats instance_stats(instance *in)
{
    ph_stats stats;
    ph_pipeline_stats(in->pipeline, &stats);
    return stats;
}

/* Rows may overdraw the budget by a quarter, and beyond that by one for each table, so that the
 * largest can always go. */
static void check_budget(instance *in)
{
    world *w = in->world;
    in->peak_bytes = PH_MAX(in->peak_bytes, in->budget.used);
    size_t bound = in->budget.limit + in->budget.limit / 4 + TABLE_COUNT * w->largest_message;
    expect(w, in->budget.used <= bound, "%zu bytes are held on a budget of %zu", in->budget.used,
           in->budget.limit);
}

/* One that has begun lasts until its batch is written, which may wait for Pub/Sub. */
static void check_stall(instance *in)
{
    world *w = in->world;
    if (!w->promises_no_stall)
        return;
    const char *stall = instance_stats(in).stall;
    expect(w, !stall || in->is_stalled || w->now < w->server.may_stall_until,
           "a stall is reported while a server works: %s", stall);
    in->is_stalled = stall;
}

static void step(instance *in)
{
    size_t taken = in->budget.used + in->budget.reserved;
    check_budget(in);
    in->wake_at = ph_pipeline_step(in->pipeline);
    check_budget(in);
    check_stall(in);
    in->world->subscription.has_news |= in->budget.used + in->budget.reserved < taken;
}

static void give_up(instance *in)
{
    world *w = in->world;
    in->phase = GIVING_UP;
    in->stop_deadline = w->now + 5 * PH_SECOND;
    if (w->config.deduplicate_messages && (w->server.layouts[TARGET_TABLE] == TABLE_WITH_VIEW ||
                                           w->server.layouts[SECOND_TABLE] == TABLE_WITH_VIEW))
        storage_excuse_held(w, in);
    ph_pipeline_stop(in->pipeline, PH_STOP_GIVE_UP);
    step(in);
}

static ph_ms continue_stopping(instance *in)
{
    ph_ms time = in->world->now;
    while (in->phase != LEAVING) {
        bool is_drained = ph_pipeline_has_stopped(in->pipeline);
        if (time < in->stop_deadline && !is_drained)
            return PH_MIN(in->wake_at, in->stop_deadline);
        if (in->phase == DRAINING) {
            give_up(in);
            continue;
        }
        end_deliveries(in, is_drained);
        in->phase = LEAVING;
        ph_pipeline_stop(in->pipeline, PH_STOP_NACK);
        step(in);
    }
    if (!ph_pipeline_has_stopped(in->pipeline))
        return in->wake_at;
    ph_ms idle_at = PH_MAX(in->acks_done_at, in->leases_done_at) + 1;
    if (time < idle_at)
        return idle_at;
    instance_kill(in);
    return PH_NEVER;
}

ph_ms instance_serve(instance *in)
{
    if (!in->pipeline)
        return PH_NEVER;
    if (in->wake_at <= in->world->now)
        step(in);
    return in->phase == SERVING ? in->wake_at : continue_stopping(in);
}
