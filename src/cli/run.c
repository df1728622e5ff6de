/* pubhouse run: connects the pipeline to Pub/Sub and ClickHouse, and turns the loop. */
#include "commands.h"
#include "pubhouse/base/heap.h"
#include "pubhouse/monitor.h"
#include "pubhouse/service/settings.h"
#include "schemas.h"
#include "wiring.h"

#include <malloc.h>
#include <stdlib.h>

/* For the last acks and nacks to be answered, once shutdownSeconds are over. */
#define SHUTDOWN_GRACE (3 * PH_SECOND)
#define TIME_FOR_LAST_DEAD_LETTERS (5 * PH_SECOND)
#define TRIM_PERIOD (10 * PH_SECOND)

typedef struct {
    cli_session session;
    cli_destinations destinations;
    ph_monitor *monitor;
    ph_pubsub *pubsub;
    cli_pubsub_clients clients;
    cli_schemas schemas;
    ph_pipeline *pipeline;
    ph_budget budget;
    size_t taken_at_last_step;

    cli_pubsub_check check;
    ph_ms stalled_since; /* by Pub/Sub; 0 while it works */
    ph_ms next_trim;
} service;

/* ---- Events ---- */

static void on_started(void *self, const ph_error *error)
{
    cli_pubsub_check_ended(&((service *)self)->check, error);
}

static void on_delivery(void *self, const ph_delivery *delivery)
{
    ph_pipeline_receive(((service *)self)->pipeline, delivery);
}

static void on_properties(void *self, ph_properties properties)
{
    ph_pipeline_set_properties(((service *)self)->pipeline, properties);
}

static ph_window on_stream_opening(void *self, unsigned stream, size_t buffer_room)
{
    return ph_pipeline_open_stream(((service *)self)->pipeline, stream, buffer_room);
}

static void on_stream_closed(void *self, unsigned stream)
{
    ph_pipeline_close_stream(((service *)self)->pipeline, stream);
}

static void on_ack_answered(void *self, ph_str ack_id, bool accepted)
{
    ph_pipeline_ack_answered(((service *)self)->pipeline, ack_id, accepted);
}

static void read_stats(void *context, ph_stats *stats)
{
    const service *self = context;
    ph_pipeline_stats(self->pipeline, stats);
    if (self->stalled_since && !stats->stall) {
        stats->stall = ph_subscriber_stall(self->clients.subscriber);
        stats->stalled_for = ph_now() - self->stalled_since;
    }
}

/* ---- Start-up ---- */

static bool open_services(service *self, const ph_config *config)
{
    cli_session *session = &self->session;
    ph_error error;
    bool opened = cli_session_open(session, config, &error);
    cli_catch_signals(session);
    if (!opened)
        return cli_refuse(cli_log_finding, "ClickHouse", error.text, NULL);
    ph_log_never_block();
    ph_monitor_settings monitoring = ph_monitor_settings_of(config);
    self->monitor = ph_monitor_new(session->loop, &monitoring, read_stats, self, &error);
    if (!self->monitor)
        return cli_refuse(cli_log_finding, "metrics", error.text, NULL);
    ph_pubsub_settings settings = ph_pubsub_settings_of(config);
    self->pubsub = ph_pubsub_new(session->loop, session->http, &settings, &error);
    return self->pubsub || cli_refuse(cli_log_finding, "Pub/Sub", error.text, NULL);
}

static bool try_destinations(service *self)
{
    cli_session *session = &self->session;
    const ph_config *config = session->config;
    cli_destinations_init(&self->destinations, session);
    const cli_destination *dead_letters = &self->destinations.dead_letters;
    if (!cli_prepare_targets(session, &self->destinations, cli_log_finding))
        return false;
    if (dead_letters->table.handle &&
        !cli_prepare_destination(session, dead_letters, cli_log_finding))
        return false;
    if (!config->dead_letter_topic)
        return true;
    self->clients.publisher = ph_publisher_new(self->pubsub);
    ph_publisher_check(self->clients.publisher, cli_pubsub_check_ended, &self->check);
    return cli_await_pubsub_check(session, &self->check, "dead-letter topic", cli_log_finding);
}

static bool start_pipeline(service *self)
{
    cli_session *session = &self->session;
    const ph_config *config = session->config;
    self->schemas = (cli_schemas){config, session->loop, session->http, .pubsub = self->pubsub};
    self->budget.limit = config->max_buffered_bytes;
    ph_pipeline_target *targets = cli_pipeline_targets(&self->destinations);
    ph_pipeline_settings settings =
        cli_pipeline_settings(config, targets, cli_schema_port(&self->schemas), &self->budget);
    ph_subscription_settings subscription =
        cli_subscription_settings(config, &self->destinations, &self->clients);
    ph_error error;
    self->pipeline = ph_pipeline_for_subscription(&settings, &subscription, &error);
    free(targets);
    if (!self->pipeline)
        return cli_refuse(cli_log_finding, "pipeline", error.text, NULL);

    ph_subscriber_events events = {
        .context = self,
        .started = on_started,
        .delivered = on_delivery,
        .properties = on_properties,
        .opening = on_stream_opening,
        .closed = on_stream_closed,
        .ack_answered = on_ack_answered,
    };
    self->check.ended = false;
    self->clients.subscriber = ph_subscriber_new(self->pubsub, &self->budget, &events);
    return cli_await_pubsub_check(session, &self->check, "subscription", cli_log_finding);
}

static const char *or_none(const char *text)
{
    return text ? text : "none";
}

static void log_start(const service *self)
{
    const ph_config *config = self->session.config;
    char *batching = cli_batching_in_words(&config->targets[config->target_count - 1]);
    ph_info("started", PH_TEXT("version", PH_VERSION),
            PH_TEXT("subscription", config->input_subscription),
            PH_TEXT("pubsub", ph_pubsub_description(self->pubsub)),
            PH_TEXT("clickhouse", ph_clickhouse_version(self->session.clickhouse)),
            PH_TEXT("database", config->clickhouse_database),
            PH_TEXT("table", or_none(config->clickhouse_table)),
            PH_INT("routes", config->route_count), PH_TEXT("batch-closes", batching),
            PH_TEXT("dead-letter-table", or_none(config->clickhouse_dead_letter_table)),
            PH_TEXT("dead-letter-topic", or_none(config->dead_letter_topic)),
            PH_TEXT("deduplicate-messages", config->deduplicate_messages ? "true" : "false"));
    free(batching);
}

/* ---- Running ---- */

static void reload(service *self)
{
    ph_error error;
    ph_monitor_reloading(self->monitor);
    if (self->session.clickhouse && !ph_clickhouse_reload(self->session.clickhouse, &error))
        ph_warn("cannot reload the password; keeping the old one", PH_TEXT("error", error.text));
    if (!ph_pubsub_reload(self->pubsub, &error))
        ph_warn("cannot reload the credentials; keeping the old ones",
                PH_TEXT("error", error.text));
    ph_pipeline_refresh_schemas(self->pipeline);
    ph_info("reloaded", PH_TEXT("what", "the secret files and the schema"));
    ph_monitor_reloaded(self->monitor);
}

static void trim_heap_if_calm(service *self)
{
    ph_ms now = ph_now();
    if (self->budget.used > 2 * PH_MIB) {
        self->next_trim = now + TRIM_PERIOD;
    } else if (now >= self->next_trim) {
        malloc_trim(0);
        self->next_trim = PH_NEVER;
    }
}

/* The pipeline reports its own stalls, but does not know of those that are Pub/Sub's. */
static void report_stall(service *self)
{
    const char *cause = ph_subscriber_stall(self->clients.subscriber);
    if (cause && !self->stalled_since) {
        ph_timestamp since = ph_format_time(ph_wall_now());
        ph_alert("stalled: Pub/Sub keeps failing", PH_TEXT("error", cause),
                 PH_TEXT("since", since.text));
        self->stalled_since = ph_now();
    } else if (!cause && self->stalled_since) {
        ph_log_flush_counts(PH_NEVER); /* or the last word would be that it fails */
        if (!self->session.stop_asked)
            ph_info("recovered",
                    PH_INT("stalled-seconds", (ph_now() - self->stalled_since) / PH_SECOND));
        self->stalled_since = 0;
    }
}

/* Acts on what the last turn of the loop has brought. Returns when to look again. */
static ph_ms step(service *self)
{
    cli_session *session = &self->session;
    if (session->reload_asked)
        reload(self);
    ph_ms wake_at = ph_pipeline_step(self->pipeline);
    size_t taken = self->budget.used + self->budget.reserved;
    if (taken != self->taken_at_last_step) /* or a full budget would make us spin */
        ph_subscriber_room_made(self->clients.subscriber);
    self->taken_at_last_step = taken;
    report_stall(self);
    if (session->metrics_asked)
        ph_monitor_log_metrics(self->monitor);
    session->reload_asked = session->metrics_asked = false;
    trim_heap_if_calm(self);
    return PH_MIN(wake_at, self->next_trim);
}

static void run_until(service *self, bool (*is_over)(const service *self), ph_ms deadline)
{
    for (ph_ms wake_at = step(self); !is_over(self) && ph_now() < deadline; wake_at = step(self))
        cli_turn(&self->session, PH_MIN(wake_at, deadline));
}

static bool stop_is_asked(const service *self)
{
    return self->session.stop_asked;
}

static bool is_drained(const service *self)
{
    return ph_pipeline_is_drained(self->pipeline) &&
           ph_subscriber_is_idle(self->clients.subscriber);
}

static bool has_given_up(const service *self)
{
    return ph_pipeline_is_drained(self->pipeline);
}

static bool has_nacked_all(const service *self)
{
    return ph_pipeline_has_nacked_all(self->pipeline) &&
           ph_subscriber_is_idle(self->clients.subscriber);
}

/* ---- Stopping ---- */

static void cancel_writes(service *self)
{
    ph_clickhouse_free(self->session.clickhouse);
    ph_publisher_free(self->clients.publisher);
    cli_schemas_done(&self->schemas);
    self->session.clickhouse = NULL;
    self->clients.publisher = NULL;
}

static void stop(service *self)
{
    unsigned grace = self->session.config->shutdown_seconds;
    ph_info("stopping", PH_INT("within-seconds", grace));
    ph_monitor_stopping(self->monitor);
    ph_pipeline_drain(self->pipeline);
    run_until(self, is_drained, ph_now() + grace * PH_SECOND);
    ph_pipeline_give_up(self->pipeline);
    run_until(self, has_given_up, ph_now() + TIME_FOR_LAST_DEAD_LETTERS);
    if (!has_given_up(self))
        ph_alert("the last dead letters could not be stored, so a view may lack their rows",
                 PH_TEXT("subscription", self->session.config->input_subscription));

    cancel_writes(self);
    ph_pipeline_nack_all(self->pipeline);
    run_until(self, has_nacked_all, ph_now() + SHUTDOWN_GRACE);

    ph_stats stats;
    ph_pipeline_stats(self->pipeline, &stats);
    if (stats.messages_held)
        ph_warn("not all was stored in time; the rest will be delivered again",
                PH_INT("messages", stats.messages_held));
    if (!ph_subscriber_is_idle(self->clients.subscriber))
        ph_warn("Pub/Sub has not answered the last requests; stored messages may come again",
                PH_TEXT("subscription", self->session.config->input_subscription));
    ph_log_flush_counts(PH_NEVER);
    ph_monitor_log_metrics(self->monitor);
}

static void close_services(service *self)
{
    cancel_writes(self);
    ph_subscriber_free(self->clients.subscriber);
    ph_pipeline_free(self->pipeline);
    ph_pubsub_free(self->pubsub);
    ph_monitor_free(self->monitor);
    cli_pubsub_clients_done(&self->clients);
    cli_destinations_done(&self->destinations);
    cli_session_close(&self->session);
}

int cli_run(const cli_call *call)
{
    ph_heap_tune(call->config->max_buffered_bytes);
    service self = {.next_trim = PH_NEVER};
    if (open_services(&self, call->config) && try_destinations(&self) && start_pipeline(&self)) {
        log_start(&self);
        ph_monitor_started(self.monitor);
        run_until(&self, stop_is_asked, PH_NEVER);
        stop(&self);
    }
    close_services(&self);
    return self.session.stop_asked ? CLI_SUCCESS : CLI_FAILURE;
}
