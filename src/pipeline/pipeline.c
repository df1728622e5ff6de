/* Connects the parts, steps them, and decides in settle() when a message is acknowledged.
 *
 *     inflight --> convert queue --> a sink for each target -------> ack
 *                        |                    |
 *                        +-- failed records --+--> dead letters --> ack
 *
 * What a failure leads to is decided for a record in take_conversion() of convert_queue.c, and for
 * a write in retry_decide() of sink/retry.c. */
#include "pubhouse/pipeline.h"

#include "convert_queue.h"

#include <stdlib.h>

#define REMINDER_PERIOD (60 * PH_SECOND) /* of a stall */

struct ph_pipeline {
    struct context context;
    bool clock_is_stale;
    ph_stop_stage stage; /* 0 while it runs */

    struct inflight *inflight;
    struct targets *targets;
    struct dead_letter_queue *dead_letters;
    struct convert_queue *convert_queue;

    struct stall stall;
    ph_ms remind_at;
};

/* ---- The end of a message ---- */

/* The one place that decides that a message has earned its ack. It has lost its last reference: no
 * record of it is queued, and no row is in a sink. inflight.c then sends the ack in the order of
 * its key, and repeats it for a later delivery. */
static void settle(void *owner, struct message *message)
{
    ph_pipeline *p = owner;
    switch (message->state) {
    case MESSAGE_OPEN:
        /* Each record is stored or dropped, or else the source has a dead letter for it. If one
         * is sent, the message is settled again when the destinations have answered. */
        if (!message_has_failed(message) ||
            dead_letter_queue_add(p->dead_letters, message) == DEAD_LETTER_STAYS_WITH_SOURCE)
            inflight_ack(p->inflight, message);
        break;
    case MESSAGE_DEAD_LETTER_STORED: /* by at least one of them */
        dead_letter_queue_remove(p->dead_letters, message);
        inflight_ack(p->inflight, message);
        break;
    case MESSAGE_DEAD_LETTER: /* that none has taken */
        dead_letter_queue_hold(p->dead_letters, message);
        break;
    default: /* another instance may have it */
        assert(message->state == MESSAGE_RELEASED);
        dead_letter_queue_remove(p->dead_letters, message);
        inflight_forget(p->inflight, message);
    }
}

/* ---- Setting up ---- */

static void read_clock(ph_pipeline *p)
{
    const ph_clock_port *port = &p->context.settings.clock;
    p->context.clock.now = port->now(port->context);
    p->context.clock.wall = port->wall_now(port->context);
    p->clock_is_stale = false;
}

/* Once for all the events between two steps. */
static void read_clock_if_stale(ph_pipeline *p)
{
    if (p->clock_is_stale)
        read_clock(p);
}

static bool make_parts(ph_pipeline *p, ph_error *error)
{
    struct context *context = &p->context;
    p->inflight = inflight_new(context, settle, p);
    p->targets = targets_new(context, p->inflight, error);
    if (!p->targets)
        return false;
    p->dead_letters = dead_letter_queue_new(context, p->inflight, p->targets, error);
    if (!p->dead_letters)
        return false;
    p->convert_queue = convert_queue_new(context, p->inflight, p->targets, p->dead_letters, error);
    return p->convert_queue != NULL;
}

ph_pipeline *ph_pipeline_new(const ph_pipeline_settings *settings, ph_error *error)
{
    ph_pipeline *p = PH_NEW(ph_pipeline);
    p->context.budget = settings->budget;
    p->context.random = settings->seed;
    p->context.settings = *settings;
    p->stall.since = PH_NEVER;
    read_clock(p);
    p->clock_is_stale = true;
    if (make_parts(p, error))
        return p;
    ph_pipeline_free(p);
    return NULL;
}

void ph_pipeline_free(ph_pipeline *p)
{
    if (!p)
        return;
    convert_queue_free(p->convert_queue);
    dead_letter_queue_free(p->dead_letters);
    targets_free(p->targets);
    inflight_free(p->inflight);
    free(p);
}

/* ---- Events ---- */

void ph_pipeline_receive(ph_pipeline *p, const ph_delivery *delivery)
{
    if (p->stage == PH_STOP_NACK) {
        leases_nack(inflight_leases(p->inflight), &delivery->ack_id, 1);
        return;
    }
    read_clock_if_stale(p);
    ph_stats *stats = &p->context.stats;
    stats->messages_received++;
    ph_distribution_add(&stats->payload_bytes, delivery->message.data.size);
    struct message *to_convert = inflight_add(p->inflight, delivery);
    if (to_convert)
        convert_queue_add(p->convert_queue, to_convert);
    else
        dead_letter_queue_note_redelivery(p->dead_letters, delivery->message.id);
}

bool ph_pipeline_wants_more(const ph_pipeline *p)
{
    return convert_queue_state(p->convert_queue) == CONVERT_IDLE && !targets_are_down(p->targets);
}

ph_window ph_pipeline_open_stream(ph_pipeline *p, unsigned stream, size_t buffer_room)
{
    if (convert_queue_state(p->convert_queue) != CONVERT_IDLE) /* those that are here go first */
        return (ph_window){0};
    read_clock(p);
    return flow_open_stream(inflight_flow(p->inflight), stream, buffer_room);
}

void ph_pipeline_close_stream(ph_pipeline *p, unsigned stream)
{
    flow_close_stream(inflight_flow(p->inflight), stream);
}

void ph_pipeline_set_properties(ph_pipeline *p, ph_properties properties)
{
    inflight_set_properties(p->inflight, properties);
}

void ph_pipeline_ack_answered(ph_pipeline *p, ph_str ack_id, bool accepted)
{
    read_clock_if_stale(p);
    inflight_take_ack_answer(p->inflight, ack_id, accepted);
}

void ph_pipeline_refresh_schemas(ph_pipeline *p)
{
    read_clock(p);
    convert_queue_refresh_revisions(p->convert_queue);
    targets_refresh_schemas(p->targets);
    dead_letter_queue_refresh_schema(p->dead_letters);
}

/* ---- A step ---- */

static ph_ms step_writing(ph_pipeline *p)
{
    flow_reserve(inflight_flow(p->inflight));
    ph_ms wake_at = convert_queue_step(p->convert_queue);
    enum convert_state converting = convert_queue_state(p->convert_queue);
    bool flush = converting == CONVERT_NEEDS_ROOM ||
                 (p->stage == PH_STOP_DRAIN && converting == CONVERT_IDLE);
    if (p->stage == PH_STOP_GIVE_UP)
        targets_give_up(p->targets);
    else
        wake_at = earlier(wake_at, targets_step(p->targets, flush));
    wake_at = earlier(wake_at, dead_letter_queue_step(p->dead_letters, p->stage >= PH_STOP_DRAIN));
    return inflight_has_ready(p->inflight) ? p->context.clock.now : wake_at;
}

/* Pulling pauses only when all targets are down. Good messages do not wait for dead letters. */
static ph_ms step_pulling(ph_pipeline *p)
{
    struct flow *flow = inflight_flow(p->inflight);
    flow_set_pulling(flow, p->stage < PH_STOP_DRAIN && !targets_are_down(p->targets));
    struct demand demand = {
        .conversion_needs_room = convert_queue_state(p->convert_queue) == CONVERT_NEEDS_ROOM,
        .has_idle_target = targets_have_empty_one(p->targets),
    };
    return flow_step(flow, demand);
}

/* It logs a stall's beginning, each further minute and its end. */
static ph_ms log_stall(ph_pipeline *p)
{
    const struct clock *clock = &p->context.clock;
    struct stall found;
    found.since = PH_NEVER;
    targets_find_stall(p->targets, &found);
    convert_queue_find_stall(p->convert_queue, &found);
    dead_letter_queue_find_stall(p->dead_letters, &found);

    bool was_stalled = p->stall.since != PH_NEVER;
    if (found.since == PH_NEVER) {
        if (was_stalled && !dead_letter_queue_has_stuck(p->dead_letters)) { /* a replay ends so */
            ph_log_flush_counts(PH_NEVER); /* or failures would be logged after their end */
            ph_info("recovered",
                    PH_INT("stalled-seconds", (clock->now - p->stall.since) / PH_SECOND));
        }
        p->stall.since = PH_NEVER;
        return PH_NEVER;
    }
    p->stall.since = earlier(p->stall.since, found.since);
    p->stall.cause = found.cause;
    if (!was_stalled || p->remind_at <= clock->now) {
        ph_timestamp since = ph_format_time(clock_wall_at(clock, p->stall.since));
        ph_alert(was_stalled ? "still stalled" : "stalled: retries are used up",
                 PH_ERROR(&found.cause), PH_TEXT("since", since.text),
                 PH_INT("messages-held", flow_messages_held(inflight_flow(p->inflight))));
        p->remind_at = clock->now + REMINDER_PERIOD;
    }
    return p->remind_at;
}

ph_ms ph_pipeline_step(ph_pipeline *p)
{
    const struct clock *clock = &p->context.clock;
    ph_ms wake_at;
    convert_queue_begin_slice(p->convert_queue);
    do {
        read_clock(p);
        wake_at = inflight_step(p->inflight);
        if (p->stage != PH_STOP_NACK)
            wake_at = earlier(wake_at, step_writing(p));
    } while (wake_at <= clock->now);

    wake_at = earlier(wake_at, step_pulling(p));
    p->clock_is_stale = true;
    if (p->stage == PH_STOP_NACK)
        return wake_at;
    wake_at = earlier(wake_at, log_stall(p));
    return convert_queue_state(p->convert_queue) == CONVERT_BUSY ? clock->now : wake_at;
}

/* ---- Stopping ---- */

void ph_pipeline_stop(ph_pipeline *p, ph_stop_stage stage)
{
    if (stage <= p->stage)
        return;
    p->stage = stage;
    if (stage == PH_STOP_GIVE_UP) {
        read_clock(p);
        if (p->context.settings.writes.deduplicate_messages)
            inflight_give_up_view_failures(p->inflight);
        targets_give_up(p->targets);
    } else if (stage == PH_STOP_NACK) {
        const char *subscription = p->context.settings.subscription;
        if (inflight_has_given_up(p->inflight))
            ph_alert("the last dead letters could not be stored, so a view may lack their rows",
                     *subscription ? PH_TEXT("subscription", subscription) : PH_NO_FIELD);
        read_clock(p);
        inflight_nack_all(p->inflight);
    }
}

bool ph_pipeline_has_stopped(const ph_pipeline *p)
{
    switch (p->stage) {
    case PH_STOP_GIVE_UP:
        return !inflight_has_given_up(p->inflight);
    case PH_STOP_NACK:
        return leases_have_nacked_all(inflight_leases(p->inflight));
    default:
        return convert_queue_is_drained(p->convert_queue);
    }
}

bool ph_pipeline_is_writing_dead_letters(const ph_pipeline *p)
{
    return !dead_letter_queue_is_idle(p->dead_letters) &&
           !dead_letter_queue_is_failing(p->dead_letters);
}

/* ---- Statistics ---- */

void ph_pipeline_stats(ph_pipeline *p, ph_stats *stats)
{
    const ph_clock_port *clock = &p->context.settings.clock;
    ph_ms now = clock->now(clock->context);
    const struct message *oldest = inflight_oldest(p->inflight);
    *stats = p->context.stats;
    stats->messages_held = flow_messages_held(inflight_flow(p->inflight));
    stats->bytes_held = p->context.budget->used;
    stats->bytes_limit = p->context.budget->limit;
    if (oldest) {
        ph_ms published = oldest->content.publish_time_ns / 1000000;
        stats->oldest_held_age = now - oldest->received_at;
        stats->lag = PH_MAX(published ? clock->wall_now(clock->context) - published : 0,
                            stats->oldest_held_age);
    }
    if (p->stall.since != PH_NEVER) {
        stats->stall = ph_error_for_log(&p->stall.cause);
        stats->stall_summary = ph_error_summary(&p->stall.cause);
        stats->stalled_for = now - p->stall.since;
    }
    targets_add_stats(p->targets, now, stats);
    dead_letter_queue_add_stats(p->dead_letters, stats);
}
