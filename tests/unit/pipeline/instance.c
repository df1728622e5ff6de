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

void instance_start(instance *in)
{
    world *w = in->world;
    if (in->pipeline)
        return;
    ph_pipeline_ports ports = {
        .context = in,
        .now = now,
        .wall_now = wall_now,
        .describe = server_describe,
        .insert = server_insert,
        .look_up = server_look_up,
        .publish = server_publish,
        .ack = subscription_ack,
        .lease = subscription_lease,
        .set_pulling = subscription_set_pulling,
        .reopen = subscription_reopen,
    };
    if (w->tamper)
        w->tamper(&ports);
    const ph_table_info *tables[] = {&w->server.tables[0], &w->server.tables[1]};
    ph_error error;
    in->budget = (ph_budget){.limit = w->config.max_buffered_bytes};
    in->pipeline =
        ph_pipeline_new(&w->config, &ports, &in->budget, tables, ph_random(&w->random), &error);
    if (!in->pipeline)
        ck_abort_msg("%s", error.text);
    ph_pipeline_set_ordered(in->pipeline, w->subscription.ordered);
    in->phase = SERVING;
    subscription_set_pulling(in, true);
    instance_stir(in);
}

void instance_stop(instance *in)
{
    if (!in->pipeline || in->phase != SERVING)
        return;
    in->phase = DRAINING;
    in->stop_deadline = in->world->now + in->world->config.shutdown_seconds * PH_SECOND;
    ph_pipeline_drain(in->pipeline);
    instance_stir(in);
}

void instance_kill(instance *in)
{
    ph_pipeline_free(in->pipeline);
    expect(in->world, in->budget.used == 0, "%zu bytes are never given back", in->budget.used);
    in->pipeline = NULL;
    in->life++;
    in->acks_done_at = in->leases_done_at = 0;
    memset(in->writes_under_way, 0, sizeof in->writes_under_way);
}

void instance_stir(instance *in)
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
    size_t bound = in->budget.limit + in->budget.limit / 4 + PH_TABLE_COUNT * w->largest_message;
    expect(w, in->budget.used <= bound, "%zu bytes are held on a budget of %zu", in->budget.used,
           in->budget.limit);
}

static void step(instance *in)
{
    size_t used = in->budget.used;
    check_budget(in);
    in->wake_at = ph_pipeline_step(in->pipeline);
    check_budget(in);
    in->world->subscription.has_news |= in->budget.starved && in->budget.used < used;
}

static ph_ms continue_stopping(instance *in)
{
    ph_ms time = in->world->now;
    if (in->phase == DRAINING) {
        if (time < in->stop_deadline && !ph_pipeline_is_drained(in->pipeline))
            return PH_MIN(in->wake_at, in->stop_deadline);
        in->phase = LEAVING;
        ph_pipeline_hand_back(in->pipeline);
        step(in);
    }
    if (!ph_pipeline_has_handed_back(in->pipeline))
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
