/* Turns a seed into a history. Each kind of trouble is left out of many histories, since a mix of
 * everything hides the faults that need one thing to go on undisturbed. */
#include "world.h"

#define PICK(w, ...)                                                                               \
    ((const unsigned[]){                                                                           \
        __VA_ARGS__}[between(w, 0, (int64_t)PH_COUNT(((const unsigned[]){__VA_ARGS__})) - 1)])

#define LONGEST_OUTAGE (10 * MINUTE)

typedef struct {
    ph_ms troubled_until;
    unsigned instances;
    unsigned bad_percent;
    unsigned bad_natures; /* a bit for each that occurs */
    unsigned most_padding;
    bool widened;
    bool redelivers; /* a message may be delivered twice through no fault of the pipeline */
    bool changes;    /* a view or a column may change during an INSERT */
    bool rebatches;  /* a batch that has been stored may have to change */
    bool is_calm;    /* nothing fails but one of two servers, and rows for a plain reason */
} plan;

/* ---- Settings ---- */

static void draw_settings(world *w)
{
    ph_config *c = &w->config;
    c->window_seconds = PICK(w, 0, 0, 1, 5, 90);
    c->batch_row_count = PICK(w, 0, 0, 0, 1, 7, 40, 100000);
    w->default_batch_rows = PICK(w, 0, 2, 5);
    c->max_insert_block_size = PICK(w, 1000000, 1000000, 11);
    c->max_retries = PICK(w, 0, 1, 5);
    c->insert_concurrency = PICK(w, 1, 2, 4);
    c->insert_timeout_seconds = PICK(w, 10, 120, 500);
    c->ack_deadline_seconds = PICK(w, 10, 60, 600);
    c->pull_streams = PICK(w, 1, 2, MODEL_STREAMS);
    c->schema_refresh_seconds = PICK(w, 0, 60);
    c->mapping.missing_field =
        PH_MISSING_TYPE_DEFAULT; /* messages lack the columns that are added */
    c->shutdown_seconds = PICK(w, 1, 30);
    /* Far below what the setting allows, so that a few messages fill it. */
    c->max_buffered_bytes = PICK(w, 16, 64, 1024) * PH_KIB;
    if (chance(w, 40))
        world_use_routes(w);
    if (chance(w, 60)) {
        c->dead_letter_topic = "projects/p/topics/dead";
        if (chance(w, 50))
            c->clickhouse_dead_letter_table = NULL;
    }
}

/* Makes rows far larger than their messages. */
static void inflate_rows(world *w)
{
    server_alter(w, "filler", "FixedString(3000)");
    w->largest_message = PH_MAX(w->largest_message, 4000);
}

static void draw_services(world *w, plan *p)
{
    server *s = &w->server;
    s->tables[TARGET_TABLE].defaults = chance(w, 70) ? PH_DEFAULTS_MARKED : PH_DEFAULTS_OMITTED;
    bool deduplicates = chance(w, 50);
    for (place table = TARGET_TABLE; table < TABLE_COUNT; table++)
        s->tables[table].deduplicates = deduplicates;
    for (place table = TARGET_TABLE; table <= SECOND_TABLE; table++)
        server_lay_out(w, table,
                       PICK(w, PLAIN_TABLE, PLAIN_TABLE, TABLE_WITH_VIEW, TABLE_WITH_VIEW,
                            NULL_TABLE_WITH_VIEW, TWO_SHARDS));
    s->most_rows_in_time = PICK(w, 0, 0, 0, 0, 0, 6);
    s->longest_delay = PICK(w, 0, 200, 4000, 40000);
    s->cannot_search = chance(w, 30);
    s->cannot_try_views = chance(w, 20);
    s->most_rows = PICK(w, 0, 0, 0, 5);
    s->transient_failures = PICK(w, 0, 0, 20);
    s->lost_replies = PICK(w, 0, 0, 20);
    s->partial_writes = PICK(w, 0, 0, 10);
    s->late_writes = PICK(w, 0, 0, 20);
    if (chance(w, 15))
        inflate_rows(w);
    w->subscription.ordered = chance(w, 25);
    w->subscription.longest_delay = PICK(w, 0, 200, 200, 200, 8000);
    w->subscription.lost_acks = PICK(w, 0, 0, 0, 5);
    w->subscription.exactly_once = chance(w, 30);
    w->subscription.dead_ack_ids = w->subscription.exactly_once ? PICK(w, 0, 10) : 0;
    w->subscription.sends_ahead = chance(w, 25);
    p->redelivers = w->subscription.lost_acks || w->subscription.dead_ack_ids ||
                    w->subscription.longest_delay > 200;
}

/* Start-up refuses deduplicateMessages on two servers unless the tables honour tokens. */
static bool needs_tokens(const world *w)
{
    return w->server.has_replicas && w->config.deduplicate_messages;
}

static void end_failures(server *s)
{
    s->transient_failures = s->lost_replies = s->partial_writes = s->late_writes = 0;
    s->longest_delay = PH_MIN(s->longest_delay, 200);
}

static void draw_replicas(world *w, plan *p)
{
    server *s = &w->server;
    s->longest_lag = PICK(w, 0, 200, 5000, 60000);
    if (chance(w, 25))
        s->replicas[between(w, 0, 1)].token_kind = PH_TOKEN_BEFORE_26_7;
    for (place table = TARGET_TABLE; table < TABLE_COUNT; table++)
        s->tables[table].deduplicates |= needs_tokens(w);
    p->is_calm = w->promises_no_stall = chance(w, 50);
    if (p->is_calm) {
        end_failures(s);
        s->most_rows = s->most_rows_in_time = 0;
        p->bad_natures &= ~(1U << BREAKS_OBSCURELY | 1U << TOO_BIG_FOR_TOPIC);
    }
}

/* ---- Events ---- */

static nature draw_nature(world *w, const plan *p)
{
    nature kind = (nature)between(w, MALFORMED, NATURE_COUNT - 1);
    if (chance(w, p->bad_percent) && (p->bad_natures >> kind & 1))
        return kind;
    return p->widened && chance(w, 20) ? NEEDS_WIDE_COLUMN : GOOD;
}

/* No destination takes it. */
static bool stays_for_good(const world *w, nature kind)
{
    return kind == TOO_BIG_FOR_TOPIC && !w->config.clickhouse_dead_letter_table;
}

static unsigned draw_records(world *w, const plan *p, record_plan records[MAX_RECORDS])
{
    unsigned count = w->config.routes ? (unsigned)between(w, 1, MAX_RECORDS) : 1;
    for (unsigned i = 0; i < count; i++) {
        records[i].nature = draw_nature(w, p);
        records[i].table = TARGET_TABLE;
        if (w->config.routes && records[i].nature != NEEDS_WIDE_COLUMN)
            records[i].table = PICK(w, TARGET_TABLE, TARGET_TABLE, SECOND_TABLE, PLACE_COUNT);
    }
    return count;
}

static void publish_burst(world *w, void *subject)
{
    const plan *p = subject;
    for (int64_t left = between(w, 1, chance(w, 20) ? 80 : 8); left; left--) {
        record_plan records[MAX_RECORDS];
        unsigned count = draw_records(w, p, records);
        bool stays = false;
        for (unsigned i = 0; i < count; i++)
            stays |= stays_for_good(w, records[i].nature);
        if (stays) {
            /* They would block their key, and enough of them the whole budget. */
            if (w->subscription.count % 32 == 0)
                publish(w, TOO_BIG_FOR_TOPIC, 0, 0);
            continue;
        }
        size_t padding = chance(w, 30) ? (size_t)between(w, 1, p->most_padding) : 0;
        publish_records(w, records, count, padding,
                        chance(w, 70) ? (unsigned)between(w, 1, MODEL_KEYS) : 0);
    }
}

static void start_instance(world *w, void *subject)
{
    instance *in = subject;
    if (in->pipeline && in->phase != SERVING)
        world_at(w, w->now + 5 * PH_SECOND, start_instance, in);
    instance_start(in);
}

static instance *some_instance(world *w, const plan *p)
{
    return &w->instances[between(w, 0, p->instances - 1)];
}

static void kill_one(world *w, void *subject)
{
    instance *in = some_instance(w, subject);
    instance_kill(in);
    world_at(w, w->now + some_delay(w, MINUTE), start_instance, in);
}

static void stop_one(world *w, void *subject)
{
    instance *in = some_instance(w, subject);
    instance_stop(in);
    world_at(w, w->now + some_delay(w, MINUTE), start_instance, in);
}

static void break_some_destination(world *w, outage_kind kind, place last)
{
    place destination = chance(w, 50) ? TARGET_TABLE : (unsigned)between(w, 0, last);
    if (w->server.outages[destination].until < w->now)
        server_break(w, destination, kind, some_delay(w, LONGEST_OUTAGE) + PH_SECOND);
}

static void break_server(world *w, void *subject)
{
    (void)subject;
    break_some_destination(w, chance(w, 70) ? REFUSES : NEVER_ANSWERS, DEAD_LETTER_TOPIC);
}

static void break_replica(world *w, void *subject)
{
    (void)subject;
    unsigned index = PICK(w, 0, 0, 0, 1);
    replica_trouble trouble = PICK(w, KILLED, FROZEN, FROZEN, READ_ONLY);
    replica_break(w, index, trouble, between(w, 1, PICK(w, 5, 15, 60, 300) * PH_SECOND));
}

/* Left to chance, few troubles would begin during a request. */
static void break_replica_at_request(world *w, void *subject)
{
    (void)subject;
    w->server.requests_until_trouble = (unsigned)between(w, 1, chance(w, 50) ? 5 : 40);
    w->server.trouble = break_replica;
}

/* An outage that passes for a fault of the rows. Several in step with the probes could not be
 * told from one, so a history has one at most. */
static void break_server_deceptively(world *w, void *subject)
{
    (void)subject;
    break_some_destination(w, PICK(w, FAILS_OBSCURELY, BLAMES_ROWS, HAS_NO_MEMORY),
                           DEAD_LETTER_TABLE);
}

static void break_subscription(world *w, void *subject)
{
    (void)subject;
    ph_ms until = w->now + between(w, 1, 3 * w->config.ack_deadline_seconds * PH_SECOND / 2);
    w->subscription.down_until = PH_MAX(w->subscription.down_until, until);
}

/* The INSERT is committed long after its leases were last extended. */
static void cut_off_insert(world *w, void *subject)
{
    unsigned index = w->server.last_attempt->replica == &w->server.replicas[1];
    replica_break(w, index, FROZEN, between(w, 1, 5 * MINUTE));
    break_subscription(w, subject);
}

static void cut_off_next_insert(world *w, void *subject)
{
    (void)subject;
    w->server.at_next_insert = cut_off_insert;
}

static void revoke_leases(world *w, void *subject)
{
    (void)subject;
    for (unsigned i = 0; i < w->subscription.count; i++)
        if (chance(w, 30))
            subscription_revoke(w, &w->subscription.messages[i]);
}

static void alter_table(world *w, void *subject)
{
    plan *p = subject;
    if (!p->widened && chance(w, 50)) {
        server_alter(w, "qty", "UInt64");
        p->widened = true;
    } else if (chance(w, 20)) {
        inflate_rows(w);
    } else {
        server_alter(w, chance(w, 70) ? "n" : "extra", chance(w, 50) ? "UInt32" : "UInt64");
    }
}

static void change_table(world *w, void *subject)
{
    (void)subject;
    if (chance(w, 45))
        server_rename_column(w);
    else if (chance(w, 80))
        server_remake_view(w, some_delay(w, 4 * PH_SECOND));
    else if (!needs_tokens(w))
        server_add_view_that_token_starves(w);
}

/* Left to chance, few changes would fall between an INSERT and its ack. */
static void change_table_at_next_insert(world *w, void *subject)
{
    (void)subject;
    w->server.at_next_insert = change_table;
}

/* ---- The history ---- */

/* In `percent` of histories, up to `most` times. */
static bool sprinkle(world *w, plan *p, unsigned percent, int64_t most, event_fn *happen)
{
    if (!chance(w, percent))
        return false;
    for (int64_t left = between(w, 1, most); left; left--)
        world_at(w, between(w, 0, p->troubled_until), happen, p);
    return true;
}

static void draw_events(world *w, plan *p)
{
    for (int i = 0; i < 2; i++)
        sprinkle(w, p, 100, 10, publish_burst);
    if (w->server.has_replicas) {
        sprinkle(w, p, 40, 4, break_replica);
        sprinkle(w, p, 90, 10, break_replica_at_request);
        p->redelivers |= sprinkle(w, p, 25, 3, cut_off_next_insert);
    }
    if (!p->is_calm) {
        sprinkle(w, p, 50, 5, break_server);
        p->rebatches |= sprinkle(w, p, 30, 1, break_server_deceptively);
        p->rebatches |= sprinkle(w, p, 40, 6, alter_table);
        p->changes |= sprinkle(w, p, 15, 4, change_table);
        p->changes |= sprinkle(w, p, 30, 8, change_table_at_next_insert);
    }
    p->redelivers |= sprinkle(w, p, 40, 10, kill_one);
    p->redelivers |= sprinkle(w, p, 30, 10, stop_one);
    p->redelivers |= sprinkle(w, p, 30, 4, break_subscription);
    /* deduplicateMessages relies on the service to honour a lease. */
    if (!w->config.deduplicate_messages)
        p->redelivers |= sprinkle(w, p, 25, 4, revoke_leases);
}

static void calm_down(world *w)
{
    end_failures(&w->server);
    w->subscription.longest_delay = PH_MIN(w->subscription.longest_delay, 200);
    w->subscription.lost_acks = w->subscription.dead_ack_ids = 0;
}

static unsigned count_unsettled(const world *w)
{
    const subscription *s = &w->subscription;
    unsigned count = 0;
    for (const model_message *r = s->messages; r < s->messages + s->count; r++)
        count += !r->acked && !stays_for_good(w, r->records[0].nature);
    return count;
}

static bool is_settled(const world *w)
{
    return count_unsettled(w) == 0;
}

/* Batches that close by count alone are left open in the end; only a stop sends them. */
static void flush_by_stopping(world *w, const plan *p)
{
    for (int round = 0; round < 40 && !world_run_until(w, is_settled, 15 * MINUTE); round++) {
        w->config.shutdown_seconds = 10 * HOUR / PH_SECOND;
        for (instance *in = w->instances; in < w->instances + p->instances; in++) {
            instance_stop(in);
            world_at(w, w->now, start_instance, in);
        }
    }
}

/* Where the log may say that rows repeat, and mean it. An outage is no such case. */
static bool may_need_new_token(const world *w, const plan *p)
{
    const server *s = &w->server;
    bool fans_out =
        s->tables[TARGET_TABLE].fans_out || (w->config.routes && s->tables[SECOND_TABLE].fans_out);
    bool has_views = s->tables[TARGET_TABLE].has_views ||
                     (w->config.routes && s->tables[SECOND_TABLE].has_views);
    if ((p->changes && s->tables[TARGET_TABLE].has_views) || (adds_columns(w) && has_views))
        return true;
    if (w->config.deduplicate_messages)
        return has_views || (fans_out && s->tables[TARGET_TABLE].deduplicates);
    bool is_slow = s->most_rows_in_time || s->late_writes ||
                   2 * s->longest_delay >= w->config.insert_timeout_seconds * PH_SECOND;
    return is_slow || s->layouts[TARGET_TABLE] == TWO_SHARDS ||
           s->layouts[SECOND_TABLE] == TWO_SHARDS;
}

void simulate(world *w, bool deduplicate_messages)
{
    plan *p = world_alloc(w, sizeof *p);
    p->troubled_until = PICK(w, 5, 60, 400) * PH_SECOND;
    p->instances = deduplicate_messages ? MAX_INSTANCES : PICK(w, 1, MAX_INSTANCES);
    p->bad_percent = PICK(w, 0, 5, 20, 90);
    /* Whether a row is too big shows only while other INSERTs pass, which the last of them cannot.
     */
    p->bad_natures = (unsigned)ph_random(&w->random) & ~(1U << BREAKS_MEMORY_LIMIT);
    p->most_padding = PICK(w, 20, 300, 3000);
    w->config.deduplicate_messages = deduplicate_messages;
    draw_settings(w);
    draw_services(w, p);
    if (w->server.has_replicas)
        draw_replicas(w, p);
    draw_events(w, p);
    w->promises_one_copy = deduplicate_messages || (w->server.tables[0].deduplicates &&
                                                    !p->redelivers && !p->rebatches && !p->changes);

    w->repeats_if_warned = may_need_new_token(w, p);

    for (unsigned i = 0; i < p->instances; i++)
        instance_start(&w->instances[i]);
    world_run(w, p->troubled_until + MINUTE);
    calm_down(w);
    if (!p->redelivers) {
        /* Here a message can be many times its window, and then no room is kept for it. */
        expect(w, !w->subscription.expiries || w->subscription.sends_ahead, "a lease ran out");
        expect(w, !w->subscription.acks_out_of_order, "a key's acks came out of order");
    }
    if (w->config.batch_row_count && !w->config.window_seconds)
        flush_by_stopping(w, p);
    world_run_until(w, is_settled, 6 * HOUR);
    expect(w, is_settled(w), "%u messages are never acked", count_unsettled(w));
    world_run(w, w->config.insert_timeout_seconds * PH_SECOND); /* for INSERTs that still run */
    for (size_t i = 0; i < REPLICA_COUNT; i++)
        world_run(w, PH_MAX(w->server.replicas[i].until - w->now, 0));
    storage_check_late_warnings(w);
}
