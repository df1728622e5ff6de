#include "pubhouse/service/sources/subscription.h"

#include <stdlib.h>

struct subscription {
    ph_message_source source;
    ph_subscriber *subscriber;
    size_t taken_at_last_step; /* of the budget */
    ph_ms stalled_since;       /* 0 while Pub/Sub works */
    bool has_delivered;
};

/* ---- The subscriber's events ---- */

static const char *or_none(const char *text)
{
    return text ? text : "none";
}

/* That of the last target, and then of each that differs from it. The caller frees it. */
static char *batching_of_all(const ph_config *config)
{
    char *usual = ph_batching_in_words(&config->targets[config->target_count - 1]);
    ph_buf words = {0};
    ph_buf_add_text(&words, usual);
    for (size_t i = 0; i < config->target_count; i++) {
        char *own = ph_batching_in_words(&config->targets[i]);
        if (strcmp(own, usual) != 0)
            ph_buf_printf(&words, "; for %s %s", config->targets[i].table, own);
        free(own);
    }
    free(usual);
    return ph_buf_text(&words);
}

static void log_start(const ph_clients *clients)
{
    const ph_config *config = ph_clients_config(clients);
    char *batching = batching_of_all(config);
    ph_info("started", PH_TEXT("version", PH_VERSION),
            PH_TEXT("subscription", config->input_subscription),
            PH_TEXT("pubsub", ph_pubsub_description(ph_clients_pubsub(clients))),
            PH_TEXT("clickhouse", ph_clickhouse_version(ph_clients_clickhouse(clients))),
            PH_TEXT("database", config->clickhouse_database),
            PH_TEXT("table", or_none(config->clickhouse_table)),
            PH_INT("routes", config->route_count), PH_TEXT("batch-closes", batching),
            PH_TEXT("dead-letter-table", or_none(config->clickhouse_dead_letter_table)),
            PH_TEXT("dead-letter-topic", or_none(config->dead_letter_topic)),
            PH_TEXT("deduplicate-messages", config->deduplicate_messages ? "true" : "false"));
    free(batching);
}

/* Or a new user would watch a silent log and an empty table for a whole window. */
static void log_first_delivery(const ph_config *config)
{
    char *batching = batching_of_all(config);
    ph_info("the first messages have arrived", PH_TEXT("batch-closes", batching));
    free(batching);
}

static void on_started(void *context, const ph_outcome *outcome)
{
    ph_message_source *source = context;
    if (outcome->kind != PH_DONE) {
        ph_report_finding(source->reporter, PH_LOG_ERROR, "subscription", outcome->error.text,
                          NULL);
        source->state = PH_SOURCE_CANNOT_START;
    } else {
        log_start(source->clients);
        source->state = PH_SOURCE_IS_OPEN;
    }
}

static ph_pipeline *pipeline_of(void *context)
{
    return ((ph_message_source *)context)->pipeline;
}

static void on_delivery(void *context, const ph_delivery *delivery)
{
    struct subscription *self = context;
    if (!self->has_delivered)
        log_first_delivery(ph_clients_config(self->source.clients));
    self->has_delivered = true;
    ph_pipeline_receive(pipeline_of(context), delivery);
}

static void on_properties(void *context, ph_properties properties)
{
    ph_pipeline_set_properties(pipeline_of(context), properties);
}

static ph_window on_stream_opening(void *context, unsigned stream, size_t buffer_room)
{
    return ph_pipeline_open_stream(pipeline_of(context), stream, buffer_room);
}

static void on_stream_closed(void *context, unsigned stream)
{
    ph_pipeline_close_stream(pipeline_of(context), stream);
}

static void on_ack_answered(void *context, ph_str ack_id, bool accepted)
{
    ph_pipeline_ack_answered(pipeline_of(context), ack_id, accepted);
}

/* ---- Starting ---- */

static ph_preflight *plan_checks(ph_message_source *source)
{
    return ph_preflight_run(source->clients, source->reporter);
}

/* The subscriber's events come from the loop, and so when there is a pipeline. */
static ph_source_port connect_port(ph_message_source *source, ph_pipeline_target *targets)
{
    (void)targets;
    struct subscription *self = (struct subscription *)source;
    ph_subscriber_events events = {
        .context = source,
        .started = on_started,
        .delivered = on_delivery,
        .properties = on_properties,
        .opening = on_stream_opening,
        .closed = on_stream_closed,
        .ack_answered = on_ack_answered,
    };
    self->subscriber =
        ph_subscriber_new(ph_clients_pubsub(source->clients), source->budget, &events);
    return ph_subscriber_source(self->subscriber);
}

/* ---- Running ---- */

/* The pipeline reports its own stalls, but does not know of those that are Pub/Sub's. */
static void log_stall(struct subscription *self)
{
    const char *cause = ph_subscriber_stall(self->subscriber);
    if (cause && !self->stalled_since) {
        ph_timestamp since = ph_format_time(ph_wall_now());
        ph_alert("stalled: Pub/Sub keeps failing", PH_TEXT("error", cause),
                 PH_TEXT("since", since.text));
        self->stalled_since = ph_now();
    } else if (!cause && self->stalled_since) {
        ph_log_flush_counts(PH_NEVER); /* or the last word would be that it fails */
        if (!self->source.is_asked_to_stop)
            ph_info("recovered",
                    PH_INT("stalled-seconds", (ph_now() - self->stalled_since) / PH_SECOND));
        self->stalled_since = 0;
    }
}

static ph_ms step(ph_message_source *source)
{
    struct subscription *self = (struct subscription *)source;
    size_t taken = source->budget->used + source->budget->reserved;
    if (taken != self->taken_at_last_step) /* or a full budget would make us spin */
        ph_subscriber_room_made(self->subscriber);
    self->taken_at_last_step = taken;
    log_stall(self);
    source->is_busy = source->stage && source->stage != PH_STOP_GIVE_UP &&
                      !ph_subscriber_is_idle(self->subscriber);
    return PH_NEVER;
}

static void add_stall(const ph_message_source *source, ph_stats *stats)
{
    const struct subscription *self = (const struct subscription *)source;
    if (!self->stalled_since)
        return;
    stats->stall = ph_subscriber_stall(self->subscriber);
    stats->stalled_for = ph_now() - self->stalled_since;
}

/* ---- Stopping ---- */

static void finish(ph_message_source *source)
{
    const struct subscription *self = (const struct subscription *)source;
    ph_stats stats;
    ph_pipeline_stats(source->pipeline, &stats);
    if (stats.messages_held)
        ph_warn("not all was stored in time; the rest will be delivered again",
                PH_INT("messages", stats.messages_held));
    if (!ph_subscriber_is_idle(self->subscriber))
        ph_warn("Pub/Sub has not answered the last requests; stored messages may come again",
                PH_TEXT("subscription", ph_clients_config(source->clients)->input_subscription));
}

static void free_source(ph_message_source *source)
{
    ph_subscriber_free(((struct subscription *)source)->subscriber);
    free(source);
}

ph_message_source *ph_subscription_source_new(void)
{
    struct subscription *self = PH_NEW(struct subscription);
    self->source = (ph_message_source){
        .plan_checks = plan_checks,
        .connect = connect_port,
        .step = step,
        .add_stall = add_stall,
        .finish = finish,
        .free = free_source,
    };
    return &self->source;
}
