#include "schemas.h"

#include "pubhouse/service/settings.h"

#include <stdlib.h>

static bool connect_to_pubsub(cli_schemas *schemas, ph_error *error)
{
    if (!schemas->loop)
        schemas->loop = schemas->owned.loop = ph_loop_new();
    if (!schemas->http)
        schemas->http = schemas->owned.http = ph_http_new(schemas->loop);
    ph_pubsub_settings settings = ph_pubsub_settings_of(schemas->config);
    if (!schemas->pubsub)
        schemas->pubsub = schemas->owned.pubsub =
            ph_pubsub_new(schemas->loop, schemas->http, &settings, error);
    if (schemas->pubsub && !schemas->client)
        schemas->client = ph_schema_client_new(schemas->pubsub);
    return schemas->client != NULL;
}

void cli_schemas_done(cli_schemas *schemas)
{
    ph_schema_client_free(schemas->client);
    if (schemas->owned.pubsub)
        ph_pubsub_free(schemas->owned.pubsub);
    if (schemas->owned.http)
        ph_http_free(schemas->owned.http);
    if (schemas->owned.loop)
        ph_loop_free(schemas->owned.loop);
    *schemas = (cli_schemas){.config = schemas->config};
}

/* ---- The pipeline's port ---- */

static void fetch_revision(void *context, ph_str name, ph_str revision, ph_revision_fn *done,
                           void *caller)
{
    cli_schemas *schemas = context;
    ph_error error;
    if (!connect_to_pubsub(schemas, &error)) {
        done(caller, &(ph_revision_answer){PH_REVISION_UNAVAILABLE, .error = error.text});
        return;
    }
    ph_schema_port port = ph_schema_client_port(schemas->client);
    port.fetch(port.context, name, revision, done, caller);
}

/* ---- Fetching and waiting ---- */

typedef struct {
    ph_decoder *decoder;
    ph_schema_tag tag;
    ph_refusal *refusal;
    bool is_answered;
    bool is_added;
} wanted_revision;

static void add_revision(void *context, const ph_revision_answer *answer)
{
    wanted_revision *wanted = context;
    wanted->is_answered = true;
    wanted->is_added = answer->kind != PH_REVISION_UNAVAILABLE;
    if (answer->kind == PH_REVISION_FOUND) {
        ph_decoder_add_schema(wanted->decoder, &wanted->tag, answer->definition,
                              answer->root_message);
    } else if (wanted->is_added) {
        ph_decoder_add_missing_schema(wanted->decoder, &wanted->tag, answer->error);
    } else {
        ph_buf line = {0};
        ph_buf_add_printable(&line, ph_str_cut(ph_str_of(answer->error), 700));
        *wanted->refusal = (ph_refusal){.summary = "cannot fetch the schema"};
        snprintf(wanted->refusal->message, sizeof wanted->refusal->message,
                 "cannot fetch the schema: %s", ph_buf_text(&line));
        ph_buf_done(&line);
    }
}

ph_open_result cli_open_message(cli_schemas *schemas, ph_decoder *decoder,
                                const ph_message *message, ph_refusal *refusal)
{
    ph_schema_tag tag = ph_schema_tag_of(message);
    if (tag.name.size) {
        ph_decoder_expire_failures(decoder, ph_now());
        ph_decoder_recall_schema(decoder, &tag);
    }
    size_t room = ph_max_unpacked(schemas->config->max_buffered_bytes);
    ph_open_result result = ph_decoder_open(decoder, message, room, refusal);
    if (result != PH_OPEN_NEEDS_SCHEMA)
        return result;
    wanted_revision wanted = {.decoder = decoder, .tag = tag, .refusal = refusal};
    fetch_revision(schemas, wanted.tag.name, wanted.tag.revision, add_revision, &wanted);
    ph_loop_run_until(schemas->loop, &wanted.is_answered);
    return wanted.is_added ? ph_decoder_open(decoder, message, room, refusal) : result;
}
