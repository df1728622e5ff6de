#include "pubhouse/pubsub/schema_client.h"

#include "fields.h"
#include "pubhouse/base/protobuf.h"
#include "task.h"

#include <fnmatch.h>
#include <stdlib.h>

#define VIEWER_ROLE "roles/pubsub.viewer"
#define MAX_NAME_SIZE 512

struct ph_schema_client {
    struct task_list tasks;
};

ph_schema_client *ph_schema_client_new(ph_pubsub *pubsub)
{
    ph_schema_client *client = PH_NEW(ph_schema_client);
    client->tasks = (struct task_list){.pubsub = pubsub, .channel = CHANNEL_SCHEMA};
    return client;
}

void ph_schema_client_free(ph_schema_client *client)
{
    if (!client)
        return;
    task_list_done(&client->tasks);
    free(client);
}

/* Whether the task's call has succeeded. */
static bool was_read(const struct task *task, const struct grpc_status *status, ph_error *error)
{
    const struct grpc_resource *resource = &task->resource;
    if (status->code == GRPC_OK)
        return true;
    if (status->code == GRPC_PERMISSION_DENIED)
        return ph_fail(error,
                       "no permission to read the %s %s (%s); grant " VIEWER_ROLE
                       " on it, or set schemaFile",
                       resource->kind, resource->name, status->cause.text);
    return ph_fail(error, "cannot read the %s %s: %s", resource->kind, resource->name,
                   status->cause.text);
}

/* ---- Fetching a revision ---- */

struct fetch {
    struct task task;
    ph_error error;
    bool takes_any_format;
    ph_revision_fn *done;
    void *caller;
};

static void end_fetch(struct fetch *fetch, ph_revision_answer answer)
{
    if (answer.kind != PH_REVISION_FOUND)
        answer.error = fetch->error.text;
    fetch->done(fetch->caller, &answer);
    task_free(&fetch->task);
}

static bool read_format(struct fetch *fetch, ph_str schema, ph_str definition,
                        ph_payload_format *format)
{
    uint64_t type = ph_proto_find(schema, SCHEMA_TYPE).integer;
    if ((type != SCHEMA_TYPE_PROTOBUF && type != SCHEMA_TYPE_AVRO) || definition.size == 0)
        return ph_fail(&fetch->error,
                       "the schema %s came without an Avro or Protobuf definition; set schemaFile",
                       fetch->task.resource.name);
    *format = type == SCHEMA_TYPE_AVRO ? PH_FORMAT_AVRO : PH_FORMAT_PROTOBUF;
    ph_payload_format wanted = fetch->task.list->pubsub->settings.payload_format;
    if (fetch->takes_any_format || wanted == PH_FORMAT_UNSET || *format == wanted)
        return true;
    return ph_fail(&fetch->error, "the topic's schema needs payloadFormat: %s",
                   type == SCHEMA_TYPE_AVRO ? "avro" : "protobuf");
}

static void on_schema(struct task *task, const struct grpc_status *status, ph_str schema)
{
    struct fetch *fetch = (struct fetch *)task;
    ph_str compiled = ph_proto_find(schema, SCHEMA_COMPILED).bytes;
    ph_str descriptors = ph_proto_find(compiled, COMPILED_DESCRIPTORS).bytes;
    ph_str definition = descriptors.size ? descriptors : ph_proto_find(schema, SCHEMA_TEXT).bytes;
    char *root_message = ph_str_copy(ph_proto_find(compiled, COMPILED_ROOT_MESSAGE).bytes);

    bool is_denied = status->code == GRPC_PERMISSION_DENIED || status->code == GRPC_UNIMPLEMENTED;
    ph_revision_answer answer = {.kind = is_denied ? PH_REVISION_DENIED : PH_REVISION_UNAVAILABLE};
    ph_payload_format format = PH_FORMAT_UNSET;
    if (status->code == GRPC_NOT_FOUND || status->code == GRPC_INVALID_ARGUMENT) {
        answer.kind = PH_REVISION_NOT_FOUND;
        ph_fail(&fetch->error, "the schema %s does not exist (%s)", task->resource.name,
                status->cause.text);
    } else if (was_read(task, status, &fetch->error) &&
               read_format(fetch, schema, definition, &format)) {
        answer = (ph_revision_answer){
            .kind = PH_REVISION_FOUND,
            .format = format,
            .definition = definition,
            .root_message = *root_message ? root_message : NULL,
        };
    }
    end_fetch(fetch, answer);
    free(root_message);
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
    if (ph_str_is(name, PH_DELETED_SCHEMA))
        return ph_fail(error, "the schema has been deleted");
    if (!is_name_text(name) || !is_name_text(revision) ||
        fnmatch("projects/?*/schemas/[!@]*", full_name, FNM_PATHNAME) != 0)
        return ph_fail(error, "the schema's name is not of the form projects/P/schemas/S@REVISION");
    if (ph_str_is(revision, PH_DELETED_REVISION))
        return ph_fail(error, "the revision of the schema %.*s has been deleted", (int)name.size,
                       name.data);
    return true;
}

static void report_bad_name(void *fetch)
{
    end_fetch(fetch, (ph_revision_answer){.kind = PH_REVISION_MISNAMED});
}

/* The answer comes from the loop, never during the call. */
static struct fetch *start_fetch(ph_schema_client *client, ph_str name, ph_str revision,
                                 ph_revision_fn *done, void *caller)
{
    struct fetch *fetch = task_new(&client->tasks, sizeof *fetch);
    fetch->done = done;
    fetch->caller = caller;
    struct task *task = &fetch->task;
    ph_buf full_name = {0};
    ph_buf_add_str(&full_name, name);
    if (revision.size)
        ph_buf_add_byte(&full_name, '@');
    ph_buf_add_str(&full_name, revision);
    struct grpc_resource schema = {
        .kind = "schema", .field = "name", .name = ph_buf_text(&full_name)};
    if (check_name(name, revision, schema.name, &fetch->error)) {
        ph_proto_add_bytes(&task->request, REQUEST_RESOURCE, ph_buf_str(&full_name));
        ph_proto_add_integer(&task->request, GET_SCHEMA_VIEW, VIEW_FULL);
        task_call(task, "SchemaService/GetSchema", schema, CHECK_TIMEOUT, on_schema);
    } else {
        task_wait(task, 0, report_bad_name);
    }
    ph_buf_done(&full_name);
    return fetch;
}

static void fetch_revision(void *client, ph_str name, ph_str revision, ph_revision_fn *done,
                           void *caller)
{
    start_fetch(client, name, revision, done, caller);
}

ph_schema_port ph_schema_client_port(ph_schema_client *client)
{
    return (ph_schema_port){.context = client, .fetch = fetch_revision};
}

void ph_schema_client_fetch_any(ph_schema_client *client, ph_str name, ph_str revision,
                                ph_revision_fn *done, void *context)
{
    struct fetch *fetch = start_fetch(client, name, revision, done, context);
    fetch->takes_any_format = true;
}

/* ---- Reading the topic ---- */

struct topic_query {
    struct task task;
    ph_topic_fn *done;
    void *context;
};

static void end_query(struct task *task, ph_topic_answer answer)
{
    const struct topic_query *query = (struct topic_query *)task;
    query->done(query->context, &answer);
    task_free(task);
}

static void on_topic(struct task *task, const struct grpc_status *status, ph_str topic)
{
    ph_str settings = ph_proto_find(topic, TOPIC_SCHEMA_SETTINGS).bytes;
    ph_topic_answer answer = {
        .kind = PH_TOPIC_HAS_SCHEMA,
        .name = ph_proto_find(settings, SETTINGS_SCHEMA).bytes,
        .revision = ph_proto_find(settings, SETTINGS_LAST_REVISION).bytes,
        .is_json = ph_proto_find(settings, SETTINGS_ENCODING).integer == ENCODING_JSON,
    };
    ph_error error;
    if (!was_read(task, status, &error)) {
        answer = (ph_topic_answer){.kind = PH_TOPIC_UNREADABLE, .error = error.text};
    } else if (answer.name.size == 0) {
        ph_fail(&error, "the topic %s has no schema", task->resource.name);
        answer = (ph_topic_answer){.kind = PH_TOPIC_HAS_NO_SCHEMA, .error = error.text};
    }
    end_query(task, answer);
}

static bool check_topic_name(const struct task *task, ph_str name, ph_error *error)
{
    return (name.size > 0 && !ph_str_is(name, "_deleted-topic_")) ||
           ph_fail(error, "the topic of %s has been deleted", task->resource.name);
}

static void on_subscription(struct task *task, const struct grpc_status *status,
                            ph_str subscription)
{
    ph_str name = ph_proto_find(subscription, SUBSCRIPTION_TOPIC).bytes;
    ph_error error;
    if (!was_read(task, status, &error) || !check_topic_name(task, name, &error)) {
        end_query(task, (ph_topic_answer){.kind = PH_TOPIC_UNREADABLE, .error = error.text});
        return;
    }
    char *terminated = ph_str_copy(name);
    struct grpc_resource topic = {.kind = "topic", .field = "topic", .name = terminated};
    task_get(task, "Publisher/GetTopic", topic, on_topic);
    free(terminated);
}

void ph_schema_client_read_topic(ph_schema_client *client, ph_topic_fn *done, void *context)
{
    struct topic_query *query = task_new(&client->tasks, sizeof *query);
    query->done = done;
    query->context = context;
    task_get(&query->task, "Subscriber/GetSubscription", client->tasks.pubsub->subscription,
             on_subscription);
}
