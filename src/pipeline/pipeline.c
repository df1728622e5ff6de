/* Connects the parts, and decides what becomes of a message when its last row has left.
 *
 *     inflight --> convert queue --> a sink for each target --> ack
 *                        |                    |
 *                        +-- failed records --+--> dead letters --> ack */
#include "pubhouse/pipeline.h"

#include "convert_queue.h"
#include "dead_letters/dead_letters.h"
#include "row_results.h"
#include "targets.h"

#include <stdlib.h>

enum {
    LEASE_REQUEST_SHARE = 64 /* a lease request takes at most this part of the budget */
};

struct ph_pipeline {
    enum {
        SOURCE_SUBSCRIPTION,
        SOURCE_REPLAY,
    } source;
    ph_subscription_port subscription;
    ph_replay_port replay;

    enum {
        RUNNING,
        DRAINING,
        GIVING_UP, /* only dead letters are still written */
        NACKING,
    } phase;
    bool is_pulling;
    bool deduplicates_messages;

    ph_clock_port clock_port;
    struct clock clock;
    bool clock_is_stale;
    ph_budget *budget;
    uint64_t random;

    struct inflight inflight;
    struct convert_queue convert_queue;
    struct targets targets;
    struct row_results row_results;
    struct dead_letters dead_letters; /* in a replay it has no destination */

    ph_stats stats;
    struct stall_log stall_log;
};

static void read_clock(ph_pipeline *p)
{
    p->clock.now = p->clock_port.now(p->clock_port.context);
    p->clock.wall = p->clock_port.wall_now(p->clock_port.context);
    p->clock_is_stale = false;
}

/* ---- The end of a message ---- */

static void report_to_replay(ph_pipeline *p, const struct message *message)
{
    ph_dead_letter letter = message_dead_letter(message);
    ph_buf trace = {0};
    trace_write_failure(&p->dead_letters.encoder.trace, message, &trace);
    for (const struct old_ack_id *old = message->old_ack_ids; old; old = old->next)
        p->replay.failed(p->replay.context, (ph_str){old->text, old->size}, &letter,
                         ph_buf_str(&trace));
    p->replay.failed(p->replay.context, message->ack_id, &letter, ph_buf_str(&trace));
    ph_buf_done(&trace);
}

/* Each of its records is stored, dropped, failed or released. */
static void finish_message(void *context, struct message *message)
{
    ph_pipeline *p = context;
    if (message->state == MESSAGE_RELEASED) {
        inflight_forget(&p->inflight, message);
        return;
    }
    if (message_has_failed(message)) {
        records_conclude(message->records, message->record_count, p->budget);
        if (p->source == SOURCE_SUBSCRIPTION) {
            dead_letters_add(&p->dead_letters, message);
            return;
        }
        report_to_replay(p, message);
    }
    inflight_ack(&p->inflight, message);
}

static void give_back(void *context, struct message *message)
{
    ph_pipeline *p = context;
    inflight_nack(&p->inflight, message);
}

static bool has_stuck_messages(void *context)
{
    const ph_pipeline *p = context;
    return p->dead_letters.stuck.count > 0;
}

static bool has_rows_in_progress(void *context)
{
    const ph_pipeline *p = context;
    return !targets_are_empty(&p->targets) || !dead_letters_are_idle(&p->dead_letters);
}

/* ---- Setting up ---- */

static struct sink_surroundings surroundings_of(ph_pipeline *p)
{
    return (struct sink_surroundings){&p->clock, p->budget, &p->inflight.leases, &p->inflight.flow,
                                      &p->random};
}

static bool init(ph_pipeline *p, const ph_pipeline_settings *settings,
                 struct inflight_settings inflight, ph_error *error)
{
    p->clock_port = settings->clock;
    p->budget = settings->budget;
    p->random = settings->seed;
    p->deduplicates_messages = settings->writes.deduplicate_messages;
    p->stall_log.current.since = PH_NEVER;
    read_clock(p);
    p->clock_is_stale = true;

    inflight.window = ph_window_of(p->budget->limit, inflight.streams);
    inflight.seed = ph_random(&p->random);
    inflight_init(&p->inflight, &inflight, &p->clock, p->budget);
    p->row_results = (struct row_results){&p->inflight,
                                          &p->convert_queue,
                                          &p->stats,
                                          finish_message,
                                          p,
                                          .last_insert_at = p->clock.now};
    struct sink_surroundings around = surroundings_of(p);
    if (!targets_init(&p->targets, settings, &around, &p->row_results, row_results_take, error))
        return false;

    p->dead_letters = (struct dead_letters){
        .inflight = &p->inflight,
        .stats = &p->stats,
        .target_name = settings->targets[settings->target_count - 1].table.name,
        .encoder.trace = {settings->subscription, settings->rules, &p->targets},
    };
    p->convert_queue = (struct convert_queue){
        .clock = &p->clock,
        .budget = p->budget,
        .stats = &p->stats,
        .listener = {p, finish_message, has_rows_in_progress, has_stuck_messages,
                     p->source == SOURCE_SUBSCRIPTION ? give_back : NULL},
        .targets = p->targets.all,
        .target_count = p->targets.count,
    };
    /* A replay keeps the dead letter whose schema is not found, so it need not wait. */
    ph_ms schema_patience = p->source == SOURCE_REPLAY ? 0 : REVISIONS_PATIENCE;
    return convert_queue_init(&p->convert_queue, settings, schema_patience, &p->random, error);
}

ph_pipeline *ph_pipeline_for_subscription(const ph_pipeline_settings *settings,
                                          const ph_subscription_settings *subscription,
                                          ph_error *error)
{
    ph_pipeline *p = PH_NEW(ph_pipeline);
    p->source = SOURCE_SUBSCRIPTION;
    p->subscription = subscription->port;
    p->is_pulling = true;
    struct inflight_settings inflight = {
        .leases =
            {
                .policy =
                    settings->writes.deduplicate_messages ? LEASES_OUTLAST_INSERTS : LEASES_RENEWED,
                .port = subscription->port,
                .ack_deadline_seconds = subscription->ack_deadline_seconds,
                .insert_timeout_seconds = settings->writes.timeout_seconds,
                .request_size = settings->budget->limit / LEASE_REQUEST_SHARE,
            },
        .streams = subscription->streams,
        .acks = {subscription->port.context, subscription->port.ack,
                 subscription->port.ack_superseded},
    };
    if (init(p, settings, inflight, error)) {
        /* What kind of subscription it is may be said only after the first messages. */
        inflight_set_properties(&p->inflight,
                                (ph_properties){.exactly_once = true, .ordered = true});
        struct sink_surroundings around = surroundings_of(p);
        if (dead_letters_init(&p->dead_letters, subscription, &settings->writes, &around,
                              &p->targets.group.pool, error))
            return p;
    }
    ph_pipeline_free(p);
    return NULL;
}

ph_pipeline *ph_pipeline_for_replay(const ph_pipeline_settings *settings,
                                    const ph_replay_port *port, ph_error *error)
{
    ph_pipeline *p = PH_NEW(ph_pipeline);
    p->source = SOURCE_REPLAY;
    p->replay = *port;
    struct inflight_settings inflight = {
        .leases = {.policy = LEASES_NONE,
                   .insert_timeout_seconds = settings->writes.timeout_seconds},
        .streams = 1,
        .acks = {port->context, port->finished, port->finished},
    };
    if (init(p, settings, inflight, error))
        return p;
    ph_pipeline_free(p);
    return NULL;
}

void ph_pipeline_free(ph_pipeline *p)
{
    if (!p)
        return;
    convert_queue_done(&p->convert_queue);
    dead_letters_done(&p->dead_letters);
    targets_done(&p->targets);
    inflight_done(&p->inflight);
    free(p);
}

/* ---- Events ---- */

static void receive(ph_pipeline *p, struct message *message)
{
    if (p->clock_is_stale) /* once for all the messages between two steps */
        read_clock(p);
    p->stats.messages_received++;
    ph_distribution_add(&p->stats.payload_bytes, message->content.data.size);
    struct admission admitted = inflight_add(&p->inflight, message);
    if (!admitted.is_new)
        p->stats.duplicates_skipped++;
    if (admitted.to_convert)
        convert_queue_add(&p->convert_queue, admitted.to_convert);
}

void ph_pipeline_receive(ph_pipeline *p, const ph_delivery *delivery)
{
    if (p->source == SOURCE_REPLAY) {
        ph_pipeline_receive_part(p, delivery,
                                 delivery->part ? delivery->part : &(ph_replay_part){0});
        return;
    }
    if (p->phase == NACKING) {
        p->subscription.lease(p->subscription.context, &delivery->ack_id, 1, 0, NULL, NULL);
        return;
    }
    index_prefetch(&p->inflight.by_id, delivery->message.id);
    receive(p, message_new(delivery, p->budget));
}

void ph_pipeline_receive_part(ph_pipeline *p, const ph_delivery *delivery,
                              const ph_replay_part *part)
{
    struct message *message = message_new(delivery, p->budget);
    message->is_replayed = true;
    message->must_resend = part->must_resend;
    if (part->records.size) {
        struct records *records = message_records(message, p->budget);
        records->selection = ph_str_copy(part->records);
        records->expected_count = part->record_count;
        records->takes_unknown = part->takes_unknown;
    }
    receive(p, message);
}

ph_window ph_pipeline_open_stream(ph_pipeline *p, unsigned stream, size_t buffer_room)
{
    if (p->convert_queue.state != CONVERT_IDLE) /* the messages that are here go first */
        return (ph_window){0};
    read_clock(p);
    return windows_open(&p->inflight.flow.windows, stream, buffer_room);
}

void ph_pipeline_close_stream(ph_pipeline *p, unsigned stream)
{
    windows_close(&p->inflight.flow.windows, stream);
}

void ph_pipeline_set_properties(ph_pipeline *p, ph_properties properties)
{
    inflight_set_properties(&p->inflight, properties);
}

void ph_pipeline_ack_answered(ph_pipeline *p, ph_str ack_id, bool accepted)
{
    if (p->clock_is_stale)
        read_clock(p);
    receipts_take_answer(&p->inflight.receipts, ack_id, accepted);
}

void ph_pipeline_refresh_schemas(ph_pipeline *p)
{
    read_clock(p);
    revisions_refresh(&p->convert_queue.revisions);
    for (size_t i = 0; i < p->targets.count; i++)
        table_schema_request(sink_schema(&p->targets.all[i].sink), p->clock.now, READ_SOON);
    if (p->dead_letters.table)
        table_schema_request(sink_schema(p->dead_letters.table), p->clock.now, READ_SOON);
}

/* ---- A step ---- */

static ph_ms step_parts(ph_pipeline *p)
{
    windows_reserve(&p->inflight.flow.windows);
    ph_ms wake_at = convert_queue_step(&p->convert_queue);
    bool flush = p->convert_queue.state == CONVERT_NEEDS_ROOM ||
                 (p->phase == DRAINING && p->convert_queue.state == CONVERT_IDLE);
    if (p->phase == GIVING_UP)
        targets_give_up(&p->targets);
    else
        wake_at = earlier(wake_at, targets_step(&p->targets, flush));
    if (p->source == SOURCE_SUBSCRIPTION)
        wake_at = earlier(wake_at, dead_letters_step(&p->dead_letters, p->phase >= DRAINING));
    return wake_at;
}

/* Pulling pauses only when all targets are down. Good messages do not wait for dead letters. */
static void steer_pulling(ph_pipeline *p)
{
    bool pulling = p->phase == RUNNING && !targets_are_down(&p->targets);
    if (p->source == SOURCE_SUBSCRIPTION && pulling != p->is_pulling)
        p->subscription.set_pulling(p->subscription.context, pulling);
    p->is_pulling = pulling;
}

static bool has_idle_target(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (sink_is_empty(&targets->all[i].sink))
            return true;
    return false;
}

static ph_ms replace_streams(ph_pipeline *p)
{
    struct windows *windows = &p->inflight.flow.windows;
    windows_reserve(windows);
    if (!p->is_pulling)
        return PH_NEVER;
    struct demand demand = {
        .conversion_needs_room = p->convert_queue.state == CONVERT_NEEDS_ROOM,
        .has_idle_target = has_idle_target(&p->targets),
    };
    uint64_t replace = 0;
    ph_ms wake_at = windows_step(windows, demand, &replace);
    for (unsigned stream = 0; stream < windows->count; stream++)
        if (replace >> stream & 1)
            p->subscription.reopen(p->subscription.context, stream);
    return wake_at;
}

static ph_ms log_stall(ph_pipeline *p)
{
    struct stall stall;
    stall.since = PH_NEVER;
    targets_find_stall(&p->targets, &stall);
    revisions_find_stall(&p->convert_queue.revisions, &stall);
    dead_letters_find_stall(&p->dead_letters, &stall);
    return stall_log_update(&p->stall_log, &stall, &p->clock, p->inflight.flow.held);
}

ph_ms ph_pipeline_step(ph_pipeline *p)
{
    ph_ms wake_at;
    convert_queue_begin_slice(&p->convert_queue);
    do {
        read_clock(p);
        wake_at = inflight_step(&p->inflight);
        if (p->phase != NACKING)
            wake_at = earlier(wake_at, step_parts(p));
    } while (wake_at <= p->clock.now);

    steer_pulling(p);
    wake_at = earlier(wake_at, replace_streams(p));
    p->clock_is_stale = true;
    if (p->phase == NACKING)
        return wake_at;
    wake_at = earlier(wake_at, log_stall(p));
    return p->convert_queue.state == CONVERT_BUSY ? p->clock.now : wake_at;
}

/* ---- Stopping ---- */

void ph_pipeline_drain(ph_pipeline *p)
{
    p->phase = PH_MAX(p->phase, DRAINING);
}

void ph_pipeline_give_up(ph_pipeline *p)
{
    read_clock(p);
    p->phase = PH_MAX(p->phase, GIVING_UP);
    if (p->deduplicates_messages)
        inflight_give_up_view_failures(&p->inflight);
    targets_give_up(&p->targets);
}

bool ph_pipeline_is_drained(const ph_pipeline *p)
{
    if (p->phase == GIVING_UP)
        return !inflight_has_given_up(&p->inflight);
    return convert_queue_is_empty(&p->convert_queue) && !has_rows_in_progress((void *)p);
}

void ph_pipeline_nack_all(ph_pipeline *p)
{
    read_clock(p);
    p->phase = NACKING;
    leases_nack_all(&p->inflight.leases, p->inflight.oldest);
}

bool ph_pipeline_has_nacked_all(const ph_pipeline *p)
{
    return leases_have_nacked_all(&p->inflight.leases);
}

/* ---- Statistics ---- */

void ph_pipeline_stats(ph_pipeline *p, ph_stats *stats)
{
    ph_ms now = p->clock_port.now(p->clock_port.context);
    const struct stall *stall = &p->stall_log.current;
    *stats = p->stats;
    stats->retries = dead_letters_retries(&p->dead_letters);
    stats->messages_held = p->inflight.flow.held;
    stats->messages_unplaceable = p->dead_letters.stuck.count;
    stats->bytes_held = p->budget->used;
    stats->bytes_limit = p->budget->limit;
    stats->oldest_held_age = p->inflight.oldest ? now - p->inflight.oldest->received_at : 0;
    stats->since_last_insert = now - p->row_results.last_insert_at;
    stats->stall = stall->since != PH_NEVER ? stall->cause.text : NULL;
    stats->stalled_for = stall->since != PH_NEVER ? now - stall->since : 0;
    targets_add_stats(&p->targets, now, stats);
}

ph_pipeline *ph_pipeline_new(const ph_pipeline_settings *settings, ph_error *error)
{
    const ph_source_port *source = &settings->source;
    if (source->failed)
        return ph_pipeline_for_replay(
            settings, &(ph_replay_port){source->context, source->ack, source->failed}, error);
    ph_subscription_settings subscription = {
        .port = {source->context, source->ack, source->ack_superseded, source->lease,
                 source->set_pulling, source->reopen},
        .streams = source->streams,
        .ack_deadline_seconds = source->ack_deadline_seconds,
        .dead_letter_table = settings->dead_letters.table,
        .dead_letter_topic = settings->dead_letters.topic,
        .topic_port = settings->dead_letters.topic_port,
    };
    return ph_pipeline_for_subscription(settings, &subscription, error);
}

void ph_pipeline_stop(ph_pipeline *p, ph_stop_stage stage)
{
    if (stage == PH_STOP_DRAIN)
        ph_pipeline_drain(p);
    else if (stage == PH_STOP_GIVE_UP)
        ph_pipeline_give_up(p);
    else
        ph_pipeline_nack_all(p);
}

bool ph_pipeline_has_stopped(const ph_pipeline *p)
{
    return p->phase == NACKING ? ph_pipeline_has_nacked_all(p) : ph_pipeline_is_drained(p);
}
