#include "pubsub_steps.h"

#include <stdlib.h>

#define NACK_TIME (5 * PH_SECOND)

void pubsub_requests_done(struct pubsub_requests *requests)
{
    ph_subscriber_free(requests->subscriber);
    ph_publisher_free(requests->publisher);
    ph_schema_client_free(requests->schemas);
    free(requests->schema_name);
    free(requests->schema_revision);
}

/* Pub/Sub's answers are borrowed, so each is judged as it comes. None is asked for again. */
static void end_request(struct checks *checks)
{
    checks_take_answer(checks, &(ph_outcome){.kind = PH_DONE});
}

static void open_pubsub(struct checks *checks)
{
    ph_error error;
    if (!ph_clients_open_pubsub(checks->clients, checks->config->pull_streams, &error))
        checks_report(checks, PH_LOG_ERROR, "Pub/Sub", error.text, NULL);
}

const struct step steps_to_open_pubsub[] = {
    {.judge = open_pubsub},
    {0},
};

/* ---- The dead-letter topic ---- */

static void on_topic_checked(void *checks, const ph_outcome *outcome)
{
    if (outcome->kind != PH_DONE)
        checks_report(checks, PH_LOG_ERROR, "dead-letter topic", outcome->error.text, NULL);
    end_request(checks);
}

static void check_topic(struct checks *checks)
{
    checks->pubsub.publisher = ph_publisher_new(ph_clients_pubsub(checks->clients));
    ph_publisher_check(checks->pubsub.publisher, on_topic_checked, checks);
}

const struct step steps_to_try_topic[] = {
    {.applies = checks_have_no_error, .ask = check_topic},
    {0},
};

static void approve_topic(struct checks *checks)
{
    checks_report(checks, PH_LOG_INFO, "dead-letter topic", checks->config->dead_letter_topic,
                  NULL);
}

const struct step steps_to_show_topic[] = {
    {.applies = checks_have_no_error, .judge = approve_topic},
    {0},
};

/* ---- The subscription ---- */

static void on_pull_started(void *context, const ph_outcome *outcome)
{
    struct checks *checks = context;
    if (outcome->kind != PH_DONE)
        checks_report(checks, PH_LOG_ERROR, "subscription", outcome->error.text, NULL);
    ph_subscriber_set_pulling(checks->pubsub.subscriber, false);
    checks->pubsub.nacked_by = ph_now() + NACK_TIME;
    end_request(checks);
}

static void nack(void *context, const ph_delivery *delivery)
{
    const struct checks *checks = context;
    ph_subscriber_lease(checks->pubsub.subscriber, &delivery->ack_id, 1, 0, NULL, NULL);
}

/* Each message that is nacked has spent a delivery attempt. */
static ph_window window_of_one(void *context, unsigned stream, size_t buffer_room)
{
    (void)context, (void)stream, (void)buffer_room;
    return (ph_window){.messages = 1, .bytes = PH_MIB};
}

static void pull(struct checks *checks)
{
    ph_subscriber_events events = {
        .context = checks,
        .started = on_pull_started,
        .delivered = nack,
        .opening = window_of_one,
    };
    checks->pubsub.budget.limit = checks->config->max_buffered_bytes;
    checks->pubsub.subscriber =
        ph_subscriber_new(ph_clients_pubsub(checks->clients), &checks->pubsub.budget, &events);
}

static ph_ms await_nacks(struct checks *checks)
{
    const struct pubsub_requests *pubsub = &checks->pubsub;
    bool is_over = ph_subscriber_is_idle(pubsub->subscriber) || ph_now() >= pubsub->nacked_by;
    return is_over ? PH_ENDED : pubsub->nacked_by;
}

static void approve_subscription(struct checks *checks)
{
    checks_report(checks, PH_LOG_INFO, "subscription", checks->config->input_subscription, NULL);
}

const struct step steps_to_try_subscription[] = {
    {.ask = pull},
    {.applies = checks_have_no_error, .wait = await_nacks, .judge = approve_subscription},
    {0},
};

/* ---- The schema of the subscription's topic ---- */

static void report_schema(const struct checks *checks, ph_log_level level, const char *problem,
                          const char *fix)
{
    checks_report(checks, level, "schema", problem, fix);
}

static bool may_need_topic_schema(const struct checks *checks)
{
    const ph_payload_settings *payload = &checks->config->payload;
    return payload->format != PH_FORMAT_RAW && !payload->schema_file &&
           payload->encoding != PH_PAYLOAD_ENCODING_CONTAINER;
}

/* Finding the topic's schema takes a role that running does not, so a failure is no error. */
static void on_topic_read(void *context, const ph_topic_answer *topic)
{
    struct checks *checks = context;
    if (topic->kind == PH_TOPIC_HAS_SCHEMA) {
        checks->pubsub.schema_name = ph_str_copy(topic->name);
        checks->pubsub.schema_revision = ph_str_copy(topic->revision);
        checks->pubsub.topic_is_json = topic->is_json;
    } else if (ph_format_has_schema(checks->config->payload.format)) {
        report_schema(checks, PH_LOG_WARN, topic->error,
                      topic->kind == PH_TOPIC_HAS_NO_SCHEMA
                          ? "set schemaFile, since a message that names no schema is a dead letter"
                          : "or rely on --sample, which fetches the schemas that messages name");
    }
    end_request(checks);
}

static void read_topic(struct checks *checks)
{
    checks->pubsub.schemas = ph_schema_client_new(ph_clients_pubsub(checks->clients));
    ph_schema_client_read_topic(checks->pubsub.schemas, on_topic_read, checks);
}

static bool topic_has_schema(const struct checks *checks)
{
    return checks->pubsub.schema_name != NULL;
}

static const char *fix_for(ph_payload_format format)
{
    return format == PH_FORMAT_AVRO ? "set payloadFormat: avro" : "set payloadFormat: protobuf";
}

static void warn_of_json(const struct checks *checks, const char *fix)
{
    char *problem =
        ph_format("the topic has the schema %s, but its messages are read as plain JSON",
                  checks->pubsub.schema_name);
    report_schema(checks, PH_LOG_WARN, problem, fix);
    free(problem);
}

static void parse_schema(const struct checks *checks, const ph_revision_answer *revision)
{
    const ph_payload_settings *payload = &checks->config->payload;
    const char *name = checks->pubsub.schema_name;
    ph_payload_format format = revision->format;
    ph_error error;
    if (payload->format != PH_FORMAT_UNSET && format != payload->format) {
        ph_fail(&error, "%s is of another format than payloadFormat says", name);
        report_schema(checks, PH_LOG_ERROR, error.text, fix_for(format));
        return;
    }
    const char *root =
        payload->protobuf_message ? payload->protobuf_message : revision->root_message;
    *checks->topic_schema = ph_message_schema_new(format, revision->definition, root, &error);
    if (*checks->topic_schema) {
        report_schema(checks, PH_LOG_INFO, name, NULL);
    } else {
        ph_fail_within(&error, "%s", name);
        report_schema(checks, PH_LOG_ERROR, error.text, NULL);
    }
}

static void on_schema_fetched(void *context, const ph_revision_answer *revision)
{
    struct checks *checks = context;
    bool is_found = revision->kind == PH_REVISION_FOUND;
    ph_payload_format format = checks->config->payload.format;
    bool can_do_without = format == PH_FORMAT_UNSET && checks->pubsub.topic_is_json;
    if (format == PH_FORMAT_JSON || (can_do_without && revision->format == PH_FORMAT_PROTOBUF))
        warn_of_json(checks, is_found ? fix_for(revision->format)
                                      : "set payloadFormat to avro or protobuf");
    else if (can_do_without && !is_found)
        warn_of_json(checks, revision->error);
    else if (is_found)
        parse_schema(checks, revision);
    else
        report_schema(checks, PH_LOG_ERROR, revision->error, NULL);
    end_request(checks);
}

static void fetch_schema(struct checks *checks)
{
    const struct pubsub_requests *pubsub = &checks->pubsub;
    ph_schema_client_fetch_any(pubsub->schemas, ph_str_of(pubsub->schema_name),
                               ph_str_of(pubsub->schema_revision), on_schema_fetched, checks);
}

const struct step steps_to_compare_topic_schema[] = {
    {.applies = may_need_topic_schema, .ask = read_topic},
    {.applies = topic_has_schema, .ask = fetch_schema},
    {0},
};
