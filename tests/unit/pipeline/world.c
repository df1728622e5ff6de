/* The clock, and what is to happen when. */
#include "world.h"

#include <stdio.h>
#include <stdlib.h>

#define WALL_AT_ZERO ((ph_ms)1768435200000) /* 2026-01-15T00:00:00Z */

struct event {
    event *next;
    ph_ms time;
    event_fn *happen;
    void *subject;
};

static const ph_config default_config = {
    .input_subscription = "projects/p/subscriptions/s",
    .clickhouse_database = "db",
    .clickhouse_table = "events",
    .clickhouse_dead_letter_table = "dead_letters",
    .pull_streams = MODEL_STREAMS,
    .ack_deadline_seconds = 60,
    .max_insert_block_size = 1000000,
    .max_retries = 5,
    .insert_concurrency = 2,
    .insert_timeout_seconds = 120,
    .mapping.missing_field = PH_MISSING_COLUMN_DEFAULT,
    .schema_refresh_seconds = 60,
    .max_buffered_bytes = 128 * PH_MIB,
    .shutdown_seconds = 30,
};

static bool has_warned_of_repeats;

static void read_log(ph_log_level level, ph_str line)
{
    (void)level;
    has_warned_of_repeats |=
        memmem(line.data, line.size, "may repeat", strlen("may repeat")) != NULL;
    if (getenv("SIMULATION_LOG"))
        fwrite(line.data, 1, line.size, stderr);
}

bool log_has_warned_of_repeats(void)
{
    return has_warned_of_repeats;
}

world *world_new(uint64_t seed)
{
    ph_log_divert(read_log);
    has_warned_of_repeats = false;
    world *w = PH_NEW(world);
    w->random = seed;
    w->config = default_config;
    w->subscription.messages = ph_resize(NULL, MAX_MESSAGES, sizeof(model_message));
    w->subscription.next_expiry = PH_NEVER;
    for (instance *in = w->instances; in < w->instances + MAX_INSTANCES; in++)
        in->world = w;
    for (place table = TARGET_TABLE; table <= SECOND_TABLE; table++)
        server_create(w, table,
                      "n UInt32, qty UInt32, padding String DEFAULT '', "
                      "_message_id String, _publish_time DateTime");
    server_create(w, DEAD_LETTER_TABLE,
                  "raw_message String, error_message String, stack_trace String, "
                  "failed_at DateTime, _message_id String, _publish_time DateTime");
    return w;
}

void world_use_routes(world *w)
{
    static char *second[] = {"second"}, *nowhere[] = {"nowhere"};
    static ph_condition to_second = {
        .source = {PH_SOURCE_POINTER, "/to"}, .values = second, .value_count = 1};
    static ph_condition to_nowhere = {
        .source = {PH_SOURCE_POINTER, "/to"}, .values = nowhere, .value_count = 1};
    static ph_route routes[] = {
        {&to_second, 1, .target = SECOND_TABLE},
        {&to_nowhere, 1, .drop = true},
        {.target = TARGET_TABLE},
    };
    w->config.payload.split = true;
    w->config.routes = routes;
    w->config.route_count = PH_COUNT(routes);
}

void world_add_columns(world *w)
{
    w->config.mapping.unknown_fields = PH_UNKNOWN_FIELDS_ADD_COLUMN;
    w->config.mapping.max_columns = 500;
}

bool adds_columns(const world *w)
{
    return w->config.mapping.unknown_fields == PH_UNKNOWN_FIELDS_ADD_COLUMN;
}

void world_free(world *w)
{
    for (instance *in = w->instances; in < w->instances + MAX_INSTANCES; in++)
        instance_kill(in);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        ph_schema_done(&w->server.tables[i].schema);
    void **blocks = (void **)w->blocks.data;
    for (size_t i = 0; i < w->blocks.size / sizeof *blocks; i++)
        free(blocks[i]);
    ph_buf_done(&w->blocks);
    free(w->subscription.messages);
    free(w);
    ph_log_flush_counts(PH_NEVER);
}

ph_ms world_wall_now(const world *w)
{
    return WALL_AT_ZERO + w->now;
}

ph_window world_window(const world *w)
{
    return ph_window_of(w->config.max_buffered_bytes, w->config.pull_streams);
}

void *world_alloc(world *w, size_t size)
{
    void *block = ph_alloc_zero(1, size);
    ph_buf_add(&w->blocks, &block, sizeof block);
    return block;
}

char *world_copy(world *w, const char *text)
{
    return memcpy(world_alloc(w, strlen(text) + 1), text, strlen(text));
}

/* Events of one moment happen in the order in which they were planned. */
void world_at(world *w, ph_ms time, event_fn *happen, void *subject)
{
    event **link = &w->events;
    while (*link && (*link)->time <= time)
        link = &(*link)->next;
    event *planned = world_alloc(w, sizeof *planned);
    *planned = (event){*link, time, happen, subject};
    *link = planned;
}

/* Does what is due, and returns when something next will be. */
static ph_ms turn(world *w)
{
    while (w->events && w->events->time <= w->now) {
        event *due = w->events;
        w->events = due->next;
        due->happen(w, due->subject);
    }
    ph_ms next = subscription_serve(w);
    for (instance *in = w->instances; in < w->instances + MAX_INSTANCES; in++) {
        ph_ms wake_at = instance_serve(in);
        next = PH_MIN(next, wake_at);
    }
    if (w->subscription.has_news)
        return w->now;
    return w->events ? PH_MIN(next, w->events->time) : next;
}

bool world_run_until(world *w, bool (*done)(const world *w), ph_ms limit)
{
    ph_ms end = w->now + limit;
    while (!*w->broken) {
        ph_ms next = turn(w);
        if (done && done(w))
            return true;
        w->now = PH_MAX(w->now, PH_MIN(next, end));
        if (next > end)
            break;
    }
    return false;
}

void world_run(world *w, ph_ms duration)
{
    world_run_until(w, NULL, duration);
}

bool all_acked(const world *w)
{
    return w->subscription.acked == w->subscription.count;
}

void expect(world *w, bool holds, const char *format, ...)
{
    if (holds || *w->broken)
        return;
    int used = snprintf(w->broken, sizeof w->broken, "at %.3f s: ", (double)w->now / PH_SECOND);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(w->broken + used, sizeof w->broken - (size_t)used, format, arguments);
    va_end(arguments);
}

int64_t between(world *w, int64_t low, int64_t high)
{
    return low + (int64_t)(ph_random(&w->random) % (uint64_t)(high - low + 1));
}

bool chance(world *w, unsigned percent)
{
    return between(w, 1, 100) <= percent;
}

ph_ms some_delay(world *w, ph_ms longest)
{
    return between(w, 0, chance(w, 10) ? longest : longest / 20);
}
