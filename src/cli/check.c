/* pubhouse check: tries all that `run` needs, and prints every finding. */
#include "check_fields.h"
#include "check_output.h"
#include "check_sample.h"
#include "check_schema.h"
#include "check_tables.h"
#include "commands.h"
#include "pubhouse/monitor.h"
#include "pubhouse/service/settings.h"

#include <stdlib.h>

#define NACK_TIME (5 * PH_SECOND)

typedef struct {
    cli_session session;
    cli_destinations destinations; /* all zero if ClickHouse's client cannot be made */
    ph_decoder *decoder;           /* NULL if schemaFile is unusable */
    ph_pubsub *pubsub;
    unsigned sample_size; /* 0: no sample is taken */
    cli_sample sample;
    cli_schemas schemas;
} checker;

/* ---- Pub/Sub ---- */

typedef struct {
    cli_pubsub_check check;
    ph_subscriber *subscriber;
} test_pull;

static void on_started(void *context, const ph_error *error)
{
    test_pull *pull = context;
    cli_pubsub_check_ended(&pull->check, error);
    ph_subscriber_set_pulling(pull->subscriber, false);
}

static void nack(void *context, const ph_delivery *delivery)
{
    ph_subscriber_lease(((test_pull *)context)->subscriber, &delivery->ack_id, 1, 0, NULL, NULL);
}

/* Each message that is nacked has spent a delivery attempt. */
static ph_window window_of_one(void *context, unsigned stream, size_t buffer_room)
{
    (void)context, (void)stream, (void)buffer_room;
    return (ph_window){1, PH_MIB};
}

static bool check_subscription(cli_session *session, ph_pubsub *pubsub)
{
    test_pull pull = {0};
    ph_budget budget = {.limit = session->config->max_buffered_bytes};
    ph_subscriber_events events = {&pull, on_started, nack, .opening = window_of_one};
    pull.subscriber = ph_subscriber_new(pubsub, &budget, &events);
    bool good = cli_await_pubsub_check(session, &pull.check, "subscription", check_print_finding);
    ph_ms deadline = ph_now() + NACK_TIME;
    while (good && !ph_subscriber_is_idle(pull.subscriber) && ph_now() < deadline)
        cli_turn(session, deadline);
    ph_subscriber_free(pull.subscriber);
    if (good)
        check_print_line("ok", "subscription", session->config->input_subscription);
    return good;
}

static bool check_topic(cli_session *session, ph_pubsub *pubsub)
{
    cli_pubsub_check check = {0};
    ph_publisher *publisher = ph_publisher_new(pubsub);
    ph_publisher_check(publisher, cli_pubsub_check_ended, &check);
    bool good = cli_await_pubsub_check(session, &check, "dead-letter topic", check_print_finding);
    ph_publisher_free(publisher);
    if (good)
        check_print_line("ok", "dead-letter topic", session->config->dead_letter_topic);
    return good;
}

static bool pull_sample(checker *self)
{
    cli_session *session = &self->session;
    ph_error text;
    ph_fail(&text, "up to %u messages are nacked, which spends one delivery attempt of each",
            self->sample_size);
    check_print_line("using", "sample", text.text);
    cli_catch_signals(session);
    if (!cli_sample_pull(&self->sample, self->sample_size, session, self->pubsub, &text))
        return cli_refuse(check_print_finding, "subscription", text.text, NULL);
    check_print_line("ok", "subscription", session->config->input_subscription);
    if (!self->sample.count)
        check_warn("sample", "no message came", CLI_EMPTY_SAMPLE_ADVICE);
    return true;
}

/* ---- Schemas and messages ---- */

/* That of schemaFile, or else that of the first sampled message that can be read; or NULL. */
static const ph_shape *shape_of_messages(checker *self)
{
    const ph_shape *shape = ph_decoder_shape(self->decoder);
    for (size_t i = 0; !shape && i < self->sample.count; i++) {
        ph_refusal refusal;
        ph_open_result result =
            cli_open_message(&self->schemas, self->decoder, &self->sample.messages[i], &refusal);
        if (result == PH_OPEN_NEEDS_SCHEMA)
            return NULL;
        if (result == PH_OPENED) {
            shape = ph_decoder_shape(self->decoder);
            ph_decoder_close(self->decoder);
        }
    }
    return shape;
}

static void warn_of_named_schema(const cli_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++) {
        if (ph_schema_tag_of(&sample->messages[i]).name.size) {
            check_warn("sample", "its messages name a schema, but payloadFormat is json",
                       "set payloadFormat to avro or protobuf");
            return;
        }
    }
}

static bool check_schema(checker *self, bool reaches_pubsub)
{
    const ph_config *config = self->session.config;
    ph_message_schema *of_topic = NULL;
    bool good = !reaches_pubsub || check_topic_schema(&self->session, self->pubsub, &of_topic);
    if (config->payload.format == PH_FORMAT_JSON)
        warn_of_named_schema(&self->sample);
    if (config->payload.format == PH_FORMAT_JSON || config->payload.format == PH_FORMAT_RAW)
        return good;
    const ph_shape *shape = of_topic ? of_topic->shape : shape_of_messages(self);
    if (shape)
        good &= check_fields(config, &self->destinations, shape);
    if (of_topic)
        of_topic->free(of_topic);
    return good;
}

static bool open_pubsub(checker *self)
{
    cli_session *session = &self->session;
    ph_pubsub_settings one_stream = ph_pubsub_settings_of(session->config);
    one_stream.streams = 1;
    ph_error error;
    self->pubsub = ph_pubsub_new(session->loop, session->http, &one_stream, &error);
    self->schemas =
        (cli_schemas){session->config, session->loop, session->http, .pubsub = self->pubsub};
    if (!self->pubsub)
        return cli_refuse(check_print_finding, "Pub/Sub", error.text, NULL);
    check_print_line("using", "Pub/Sub", ph_pubsub_description(self->pubsub));
    return true;
}

static bool check_messages(checker *self)
{
    cli_session *session = &self->session;
    bool can_pull =
        open_pubsub(self) &&
        (self->sample_size ? pull_sample(self) : check_subscription(session, self->pubsub));
    bool good = can_pull;
    if (self->pubsub && session->config->dead_letter_topic)
        good &= check_topic(session, self->pubsub);
    if (self->decoder && !session->stop_asked)
        good &= check_schema(self, can_pull);
    if (self->sample.count && !session->stop_asked)
        good &= check_sample(&self->sample, session, &self->destinations, self->decoder,
                             &self->schemas);
    return good && !session->stop_asked;
}

/* ---- The rest ---- */

static void check_batching(const ph_config *config, const ph_target *target)
{
    char *subject = config->route_count ? ph_format("batches of %s close", target->table)
                                        : ph_strdup("batches close");
    char *words = cli_batching_in_words(target);
    check_print_line("ok", subject, words);
    free(subject);
    free(words);
    if (!ph_batching_of(target->window_seconds, target->batch_row_count).window)
        check_warn("batches", "on a quiet subscription, rows wait until the batch is full",
                   "set windowSeconds too");
}

/* Only a warning, since the service itself may be what is listening. */
static void check_listening(const cli_session *session)
{
    ph_error error;
    ph_monitor_settings settings = ph_monitor_settings_of(session->config);
    ph_monitor *monitor = ph_monitor_new(session->loop, &settings, NULL, NULL, &error);
    if (monitor)
        check_print_line("ok", "metrics", session->config->metrics_listen);
    else
        check_warn("metrics", error.text, "unless this pipeline is running, change metricsListen");
    ph_monitor_free(monitor);
}

static bool check_clickhouse(checker *self, const ph_config *config)
{
    ph_error error;
    if (!cli_session_open(&self->session, config, &error))
        return cli_refuse(check_print_finding, "ClickHouse", error.text, NULL);
    cli_destinations_init(&self->destinations, &self->session);
    return check_tables(&self->session, &self->destinations);
}

static bool check_decoder(checker *self, const ph_config *config)
{
    ph_error error;
    self->decoder =
        ph_decoder_new(&config->payload, ph_max_unpacked(config->max_buffered_bytes), &error);
    if (!self->decoder)
        return cli_refuse(check_print_finding, "schema", error.text, NULL);
    if (ph_decoder_shape(self->decoder))
        check_print_line("ok", "schema", config->payload.schema_file);
    return true;
}

static void checker_done(checker *self)
{
    cli_schemas_done(&self->schemas);
    if (self->pubsub)
        ph_pubsub_free(self->pubsub);
    ph_decoder_free(self->decoder);
    cli_sample_done(&self->sample);
    cli_destinations_done(&self->destinations);
    cli_session_close(&self->session);
}

int cli_check(const cli_call *call)
{
    const ph_config *config = call->config;
    checker self = {0};
    cli_warn_of_settings(config, check_print_finding);
    check_print_routes(config);
    bool good = check_clickhouse(&self, config);
    good &= check_decoder(&self, config);
    if (good)
        self.sample_size = call->sample;
    else if (call->sample)
        check_warn("sample", "none is taken until the errors above are fixed", NULL);
    good &= check_messages(&self);
    for (size_t i = 0; i < config->target_count; i++)
        check_batching(config, &config->targets[i]);
    if (config->metrics_listen)
        check_listening(&self.session);
    checker_done(&self);
    puts(good ? "\nReady to run." : "\nNot ready: fix the errors above.");
    return good ? CLI_SUCCESS : CLI_FAILURE;
}
