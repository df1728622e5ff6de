/* The client of the schema service. */
#include "fields.h"
#include "pubhouse/base/protobuf.h"
#include "service.h"

#include <fnmatch.h>
#include <stdlib.h>

#define VIEWER_ROLE "roles/pubsub.viewer"
#define MAX_NAME_SIZE 512

/* One fetch of a schema, or one look-up of the topic's. */
typedef struct lookup {
    struct lookup *next;
    ph_schema_client *client;
    char *name;           /* of what the current call reads */
    ph_resource resource; /* the same, for routing and for errors */
    ph_buf request;
    ph_call *call;
    ph_timer *timer; /* for an answer that needs no call */
    ph_error error;  /* that answer */
    ph_fetched_schema_fn *fetched;
    ph_topic_schema_fn *found;
    ph_revision_fn *done;
    ph_any_revision_fn *done_any;
    ph_topic_fn *topic_read;
    void *caller;
    void *context;
} lookup;

struct ph_schema_client {
    ph_pubsub *pubsub;
    lookup *lookups;
};

static lookup *new_lookup(ph_schema_client *client, void *context)
{
    lookup *item = PH_NEW(lookup);
    *item = (lookup){.next = client->lookups, .client = client, .context = context};
    return client->lookups = item;
}

static void free_lookup(lookup *item)
{
    lookup **link = &item->client->lookups;
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    ph_call_cancel(item->call);
    ph_timer_free(item->timer);
    ph_buf_done(&item->request);
    free(item->name);
    free(item);
}

/* Begins the request to read the resource `name`. */
static void begin_request(lookup *item, const char *kind, const char *field, ph_str name)
{
    free(item->name);
    item->name = ph_str_copy(name);
    item->resource = (ph_resource){.kind = kind, .field = field, .name = item->name};
    item->request.size = 0;
    ph_proto_add_bytes(&item->request, REQUEST_RESOURCE, name);
}

static void send_request(lookup *item, const char *method, ph_call_ended_fn *ended)
{
    ph_call_spec spec = {
        .method = method,
        .resource = &item->resource,
        .request = ph_buf_str(&item->request),
        .timeout = PH_CHECK_TIMEOUT,
        .context = item,
        .ended = ended,
    };
    item->call = ph_pubsub_call(item->client->pubsub, PH_CHANNEL_SCHEMA, &spec);
}

/* Describes a failed call in `item->error`. */
static void explain(lookup *item, const ph_status *status)
{
    const ph_resource *resource = &item->resource;
    if (status->code == PH_GRPC_PERMISSION_DENIED)
        ph_fail(&item->error,
                "no permission to read the %s %s (%s); grant " VIEWER_ROLE
                " on it, or set schemaFile",
                resource->kind, resource->name, status->cause.text);
    else
        ph_fail(&item->error, "cannot read the %s %s: %s", resource->kind, resource->name,
                status->cause.text);
}

ph_schema_client *ph_schema_client_new(ph_pubsub *pubsub)
{
    ph_schema_client *client = PH_NEW(ph_schema_client);
    client->pubsub = pubsub;
    return client;
}

void ph_schema_client_free(ph_schema_client *client)
{
    if (!client)
        return;
    for (lookup *item = client->lookups, *next; item; item = next) {
        next = item->next;
        free_lookup(item);
    }
    free(client);
}

/* ---- Fetching a schema ---- */

static void fail_fetch(lookup *item, ph_fetch_result result)
{
    item->fetched(item->context, result, NULL, &item->error);
    free_lookup(item);
}

/* Reports the Schema message `encoded`. */
static void report_schema(lookup *item, ph_str encoded)
{
    uint64_t type = ph_proto_find(encoded, SCHEMA_TYPE).integer;
    ph_str compiled = ph_proto_find(encoded, SCHEMA_COMPILED).bytes;
    ph_str descriptors = ph_proto_find(compiled, COMPILED_DESCRIPTORS).bytes;
    ph_str definition = descriptors.size ? descriptors : ph_proto_find(encoded, SCHEMA_TEXT).bytes;
    if ((type != PH_TOPIC_PROTOBUF && type != PH_TOPIC_AVRO) || definition.size == 0) {
        ph_fail(&item->error,
                "the schema %s came without an Avro or Protobuf definition; set schemaFile",
                item->name);
        fail_fetch(item, PH_FETCH_FAILED);
        return;
    }
    char *root_message = ph_str_copy(ph_proto_find(compiled, COMPILED_ROOT_MESSAGE).bytes);
    ph_fetched_schema schema = {
        .format = (ph_topic_format)type,
        .definition = definition,
        .root_message = *root_message ? root_message : NULL,
    };
    item->fetched(item->context, PH_FETCH_FOUND, &schema, NULL);
    free(root_message);
    free_lookup(item);
}

static void on_schema(void *context, const ph_status *status, ph_str response)
{
    lookup *item = context;
    item->call = NULL;
    if (status->code == PH_GRPC_OK) {
        report_schema(item, response);
    } else if (status->code == PH_GRPC_NOT_FOUND || status->code == PH_GRPC_INVALID_ARGUMENT) {
        ph_fail(&item->error, "the schema %s does not exist (%s)", item->name, status->cause.text);
        fail_fetch(item, PH_FETCH_NOT_FOUND);
    } else {
        explain(item, status);
        fail_fetch(item, PH_FETCH_FAILED);
    }
}

/* Whether `text` has only characters that names and revisions can have. */
static bool is_name_text(ph_str text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~' || text.data[i] == '@')
            return false;
    return text.size <= MAX_NAME_SIZE;
}

/* Fails for a schema that cannot exist. Its name is from a message, and the service's answer to a
 * malformed one could be taken for an outage. */
static bool check_name(ph_str name, ph_str revision, const char *full_name, ph_error *error)
{
    if (ph_str_equal(name, PH_STR("_deleted-schema_")))
        return ph_fail(error, "the schema has been deleted");
    if (!is_name_text(name) || !is_name_text(revision) ||
        fnmatch("projects/?*/schemas/[!@]*", full_name, FNM_PATHNAME) != 0)
        return ph_fail(error, "the schema's name is not of the form projects/P/schemas/S@REVISION");
    if (ph_str_equal(revision, PH_STR("_deleted-schema-revision_")))
        return ph_fail(error, "the revision of the schema %.*s has been deleted", (int)name.size,
                       name.data);
    return true;
}

static void report_bad_name(void *item)
{
    fail_fetch(item, PH_FETCH_MISNAMED);
}

void ph_schema_client_fetch(ph_schema_client *client, ph_str name, ph_str revision,
                            ph_fetched_schema_fn *done, void *context)
{
    lookup *item = new_lookup(client, context);
    item->fetched = done;
    ph_buf full_name = {0};
    ph_buf_add_str(&full_name, name);
    if (revision.size)
        ph_buf_add_byte(&full_name, '@');
    ph_buf_add_str(&full_name, revision);
    if (check_name(name, revision, ph_buf_text(&full_name), &item->error)) {
        begin_request(item, "schema", "name", ph_buf_str(&full_name));
        ph_proto_add_integer(&item->request, GET_SCHEMA_VIEW, VIEW_FULL);
        send_request(item, "SchemaService/GetSchema", on_schema);
    } else {
        item->timer = ph_timer_new(client->pubsub->loop, report_bad_name, item);
        ph_timer_set(item->timer, 0);
    }
    ph_buf_done(&full_name);
}

/* ---- Finding the topic's schema ---- */

static void fail_find(lookup *item, ph_fetch_result result)
{
    item->found(item->context, result, NULL, &item->error);
    free_lookup(item);
}

static void on_topic(void *context, const ph_status *status, ph_str response)
{
    lookup *item = context;
    item->call = NULL;
    ph_str settings = ph_proto_find(response, TOPIC_SCHEMA_SETTINGS).bytes;
    ph_topic_schema schema = {
        .name = ph_proto_find(settings, SETTINGS_SCHEMA).bytes,
        .revision = ph_proto_find(settings, SETTINGS_LAST_REVISION).bytes,
        .is_json = ph_proto_find(settings, SETTINGS_ENCODING).integer == ENCODING_JSON,
    };
    if (status->code != PH_GRPC_OK) {
        explain(item, status);
        fail_find(item, PH_FETCH_FAILED);
    } else if (schema.name.size == 0) {
        ph_fail(&item->error, "the topic %s has no schema", item->name);
        fail_find(item, PH_FETCH_NOT_FOUND);
    } else {
        item->found(item->context, PH_FETCH_FOUND, &schema, NULL);
        free_lookup(item);
    }
}

static void on_subscription(void *context, const ph_status *status, ph_str response)
{
    lookup *item = context;
    item->call = NULL;
    ph_str topic = ph_proto_find(response, SUBSCRIPTION_TOPIC).bytes;
    if (status->code != PH_GRPC_OK) {
        explain(item, status);
        fail_find(item, PH_FETCH_FAILED);
    } else if (topic.size == 0 || ph_str_equal(topic, PH_STR("_deleted-topic_"))) {
        ph_fail(&item->error, "the topic of %s has been deleted", item->name);
        fail_find(item, PH_FETCH_FAILED);
    } else {
        begin_request(item, "topic", "topic", topic);
        send_request(item, "Publisher/GetTopic", on_topic);
    }
}

void ph_schema_client_find(ph_schema_client *client, ph_topic_schema_fn *done, void *context)
{
    lookup *item = new_lookup(client, context);
    item->found = done;
    begin_request(item, "subscription", "subscription",
                  ph_str_of(client->pubsub->subscription.name));
    send_request(item, "Subscriber/GetSubscription", on_subscription);
}

static void on_fetched(void *context, ph_fetch_result result, const ph_fetched_schema *schema,
                       const ph_error *error)
{
    lookup *item = context;
    ph_revision_answer answer = {.kind = PH_REVISION_UNAVAILABLE};
    bool is_avro = schema && schema->format == PH_TOPIC_AVRO;
    bool wants_avro = item->client->pubsub->settings.payload_format == PH_FORMAT_AVRO;
    if (result == PH_FETCH_NOT_FOUND)
        answer.kind = PH_REVISION_NOT_FOUND;
    else if (result == PH_FETCH_MISNAMED)
        answer.kind = PH_REVISION_MISNAMED;
    if (!schema)
        answer.error = error->text;
    else if (item->done && is_avro != wants_avro)
        answer.error = is_avro ? "the topic's schema needs payloadFormat: avro"
                               : "the topic's schema needs payloadFormat: protobuf";
    else
        answer = (ph_revision_answer){.kind = PH_REVISION_FOUND,
                                      .definition = schema->definition,
                                      .root_message = schema->root_message};
    if (item->done)
        item->done(item->caller, &answer);
    else
        item->done_any(item->caller, &answer, is_avro ? PH_FORMAT_AVRO : PH_FORMAT_PROTOBUF);
}

static lookup *latest(ph_schema_client *client, void *caller)
{
    client->lookups->context = client->lookups;
    client->lookups->caller = caller;
    return client->lookups;
}

static void fetch(void *client, ph_str name, ph_str revision, ph_revision_fn *done, void *caller)
{
    ph_schema_client_fetch(client, name, revision, on_fetched, NULL);
    latest(client, caller)->done = done;
}

ph_schema_port ph_schema_client_port(ph_schema_client *client)
{
    return (ph_schema_port){.context = client, .fetch = fetch};
}

void ph_schema_client_fetch_any(ph_schema_client *client, ph_str name, ph_str revision,
                                ph_any_revision_fn *done, void *context)
{
    ph_schema_client_fetch(client, name, revision, on_fetched, NULL);
    latest(client, context)->done_any = done;
}

static void on_found(void *context, ph_fetch_result result, const ph_topic_schema *schema,
                     const ph_error *error)
{
    lookup *item = context;
    ph_topic_answer answer = {.kind = result == PH_FETCH_NOT_FOUND ? PH_TOPIC_HAS_NO_SCHEMA
                                                                   : PH_TOPIC_UNREADABLE};
    if (schema)
        answer = (ph_topic_answer){
            .name = schema->name, .revision = schema->revision, .is_json = schema->is_json};
    else
        answer.error = error->text;
    item->topic_read(item->caller, &answer);
}

void ph_schema_client_read_topic(ph_schema_client *client, ph_topic_fn *done, void *context)
{
    ph_schema_client_find(client, on_found, NULL);
    latest(client, context)->topic_read = done;
}
