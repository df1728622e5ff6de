#include "check_schema.h"

#include "check_output.h"

#include <stdlib.h>

typedef struct {
    const ph_payload_settings *payload;
    ph_schema_client *client;
    char *name; /* of the topic's schema, once that is known */
    ph_message_schema *schema;
    bool has_ended;
    bool has_failed;
} inquiry;

static bool is_read_by_schema(const ph_payload_settings *payload)
{
    return payload->format == PH_FORMAT_AVRO || payload->format == PH_FORMAT_PROTOBUF;
}

static void refuse(inquiry *self, const char *problem, const char *fix)
{
    self->has_failed = !cli_refuse(check_print_finding, "schema", problem, fix);
}

static const char *fix_for(ph_topic_format format)
{
    return format == PH_TOPIC_AVRO ? "set payloadFormat: avro" : "set payloadFormat: protobuf";
}

static void warn_of_json(const inquiry *self, const ph_fetched_schema *fetched)
{
    char *problem = ph_format("the topic has the schema %s, but payloadFormat is json", self->name);
    check_warn("schema", problem,
               fetched ? fix_for(fetched->format) : "set payloadFormat to avro or protobuf");
    free(problem);
}

static void parse(inquiry *self, const ph_fetched_schema *fetched)
{
    const ph_payload_settings *payload = self->payload;
    ph_error error;
    if ((fetched->format == PH_TOPIC_AVRO) != (payload->format == PH_FORMAT_AVRO)) {
        ph_fail(&error, "%s is of another format than payloadFormat says", self->name);
        refuse(self, error.text, fix_for(fetched->format));
        return;
    }
    const char *root =
        payload->protobuf_message ? payload->protobuf_message : fetched->root_message;
    self->schema = fetched->format == PH_TOPIC_AVRO
                       ? ph_avro_schema_new(fetched->definition, &error)
                       : ph_protobuf_schema_new(fetched->definition, root, &error);
    if (self->schema) {
        check_print_line("ok", "schema", self->name);
    } else {
        ph_fail_within(&error, "%s", self->name);
        refuse(self, error.text, NULL);
    }
}

static void on_fetched(void *context, ph_fetch_result result, const ph_fetched_schema *fetched,
                       const ph_error *error)
{
    inquiry *self = context;
    self->has_ended = true;
    if (!is_read_by_schema(self->payload))
        warn_of_json(self, result == PH_FETCH_FOUND ? fetched : NULL);
    else if (result == PH_FETCH_FOUND)
        parse(self, fetched);
    else
        refuse(self, error->text, NULL);
}

/* Finding the topic's schema takes a role that running does not, so a failure is no error. */
static void on_found(void *context, ph_fetch_result result, const ph_topic_schema *topic,
                     const ph_error *error)
{
    inquiry *self = context;
    if (result == PH_FETCH_FOUND) {
        self->name = ph_str_copy(topic->name);
        ph_schema_client_fetch(self->client, topic->name, topic->revision, on_fetched, self);
        return;
    }
    self->has_ended = true;
    if (is_read_by_schema(self->payload))
        check_warn("schema", error->text,
                   result == PH_FETCH_NOT_FOUND
                       ? "set schemaFile, since a message that names no schema is a dead letter"
                       : "or rely on --sample, which fetches the schemas that messages name");
}

bool check_topic_schema(cli_session *session, ph_pubsub *pubsub, ph_message_schema **schema)
{
    const ph_payload_settings *payload = &session->config->payload;
    if (payload->format == PH_FORMAT_RAW || payload->schema_file ||
        payload->encoding == PH_PAYLOAD_ENCODING_CONTAINER)
        return true;
    inquiry self = {payload, .client = ph_schema_client_new(pubsub)};
    ph_schema_client_find(self.client, on_found, &self);
    bool good = cli_wait(session, &self.has_ended) && !self.has_failed;
    ph_schema_client_free(self.client);
    free(self.name);
    *schema = self.schema;
    return good;
}
