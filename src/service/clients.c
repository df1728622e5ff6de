#include "pubhouse/service/clients.h"

#include "definitions.h"
#include "pubhouse/pipeline/settings.h"

#include <stdlib.h>

struct ph_clients {
    ph_loop *loop;
    ph_http *http;
    ph_http *own_http; /* the same, or NULL */
    const ph_config *config;

    ph_clickhouse *clickhouse;
    ph_destination *targets;
    ph_destination dead_letters;
    ph_destination **kept;
    size_t kept_count;
    ph_server_in_use last_server; /* when it was closed */
    uint64_t tables_created;

    ph_pubsub *pubsub;
    ph_publisher *publisher;
    ph_schema_client *schemas;
};

static ph_http *http_of(ph_clients *clients)
{
    if (!clients->http)
        clients->http = clients->own_http = ph_http_new(clients->loop);
    return clients->http;
}

/* ---- ClickHouse ---- */

static char *read_password(const void *config, ph_error *error)
{
    return ph_config_password(config, error);
}

static ph_clickhouse_settings clickhouse_settings_of(const ph_config *config)
{
    return (ph_clickhouse_settings){
        .urls = config->clickhouse_urls,
        .review_seconds = config->schema_refresh_seconds,
        .username = config->clickhouse_username,
        .read_password = read_password,
        .password_source = config,
        .ca_file = config->clickhouse_ca_file,
        .cert_file = config->clickhouse_cert_file,
        .key_file = config->clickhouse_key_file,
        .timeout_seconds = config->insert_timeout_seconds,
        .compress = config->insert_compression == PH_COMPRESSION_ZSTD,
        .deduplicate = config->insert_deduplicate,
        .distributed_sync = config->insert_distributed_sync,
        .server_enforces_timeout = config->deduplicate_messages,
        .max_block_rows = config->max_insert_block_size,
        .quorum = config->insert_quorum,
        .extra = config->clickhouse_settings,
    };
}

/* Takes over `definition`. */
static ph_table *open_table(const ph_clients *clients, ph_table_settings settings, char *definition)
{
    settings.definition = definition;
    ph_table *table = ph_clickhouse_table(clients->clickhouse, &settings);
    free(definition);
    return table;
}

static ph_table *open_for_target(const ph_clients *clients, const ph_target *target,
                                 const char *name)
{
    const ph_config *config = clients->config;
    bool is_default =
        config->clickhouse_table && target == &config->targets[config->target_count - 1];
    ph_table_settings settings = {
        .database = target->database,
        .name = name,
        .setting = is_default ? "clickHouseTable" : "routes",
    };
    return open_table(clients, settings, definition_of_target(config, target));
}

static ph_destination open_target(const ph_clients *clients, const ph_target *target)
{
    char *name = ph_table_name_example(&target->name);
    ph_destination destination = {
        .table = open_for_target(clients, target, name),
        .subject = clients->config->route_count ? ph_format("table %s", target->table)
                                                : ph_strdup("table"),
        .target = target,
    };
    if (ph_target_has_placeholders(target))
        ph_table_imagine(destination.table);
    free(name);
    return destination;
}

static ph_destination open_dead_letters(const ph_clients *clients)
{
    ph_table_settings settings = {
        .database = clients->config->clickhouse_database,
        .name = clients->config->clickhouse_dead_letter_table,
        .setting = "clickHouseDeadLetterTable",
    };
    return (ph_destination){
        .table = open_table(clients, settings, definition_of_dead_letters(clients->config)),
        .subject = "dead-letter table",
    };
}

bool ph_clients_open_clickhouse(ph_clients *clients, ph_error *error)
{
    const ph_config *config = clients->config;
    ph_clickhouse_settings settings = clickhouse_settings_of(config);
    clients->clickhouse = ph_clickhouse_new(http_of(clients), &settings, error);
    if (!clients->clickhouse)
        return false;
    clients->targets = ph_alloc_zero(config->target_count, sizeof *clients->targets);
    for (size_t i = 0; i < config->target_count; i++)
        clients->targets[i] = open_target(clients, &config->targets[i]);
    if (config->clickhouse_dead_letter_table)
        clients->dead_letters = open_dead_letters(clients);
    return true;
}

static void close_clickhouse(ph_clients *clients)
{
    if (!clients->clickhouse)
        return;
    clients->last_server = ph_clickhouse_server(clients->clickhouse);
    ph_clickhouse_free(clients->clickhouse);
    for (size_t i = 0; i < clients->config->target_count; i++)
        free((void *)clients->targets[i].subject);
    while (clients->kept_count) {
        ph_destination *kept = clients->kept[--clients->kept_count];
        free((void *)kept->subject);
        free(kept);
    }
    free(clients->kept);
    free(clients->targets);
    clients->kept = NULL;
    clients->clickhouse = NULL;
    clients->targets = NULL;
    clients->dead_letters = (ph_destination){0};
}

ph_clickhouse *ph_clients_clickhouse(const ph_clients *clients)
{
    return clients->clickhouse;
}

ph_server_in_use ph_clients_server(const ph_clients *clients)
{
    return clients->clickhouse ? ph_clickhouse_server(clients->clickhouse) : clients->last_server;
}

const ph_destination *ph_clients_targets(const ph_clients *clients)
{
    return clients->targets;
}

const ph_destination *ph_clients_dead_letters(const ph_clients *clients)
{
    return clients->dead_letters.table ? &clients->dead_letters : NULL;
}

ph_destination ph_clients_open_table(ph_clients *clients, const ph_target *target, const char *name)
{
    return (ph_destination){
        .table = open_for_target(clients, target, name),
        .subject = ph_format("table %s", name),
        .target = target,
    };
}

void ph_clients_close_table(ph_clients *clients, ph_destination *destination)
{
    ph_clickhouse_close_table(clients->clickhouse, destination->table);
    free((void *)destination->subject);
}

const ph_destination *ph_clients_keep_table(ph_clients *clients, const ph_target *target,
                                            const char *name)
{
    ph_destination *kept = PH_NEW(ph_destination);
    *kept = ph_clients_open_table(clients, target, name);
    PH_APPEND(clients->kept, clients->kept_count, kept);
    return kept;
}

const ph_destination *ph_clients_table_at(const ph_clients *clients, size_t index)
{
    size_t own = clients->targets ? clients->config->target_count : 0;
    if (index < own)
        return &clients->targets[index];
    return index - own < clients->kept_count ? clients->kept[index - own] : NULL;
}

void ph_clients_note_creation(ph_clients *clients)
{
    clients->tables_created++;
}

uint64_t ph_clients_tables_created(const ph_clients *clients)
{
    return clients->tables_created;
}

/* ---- Pub/Sub ---- */

static ph_pubsub_settings pubsub_settings_of(const ph_config *config, unsigned streams)
{
    return (ph_pubsub_settings){
        .subscription = config->input_subscription,
        .dead_letter_topic = config->dead_letter_topic,
        .credentials_file = config->credentials_file,
        .endpoint = config->pubsub_endpoint,
        .ca_file = config->pubsub_ca_file,
        .streams = streams,
        .ack_deadline_seconds = config->ack_deadline_seconds,
        .payload_format = config->payload.format,
    };
}

bool ph_clients_open_pubsub(ph_clients *clients, unsigned streams, ph_error *error)
{
    ph_str problems = ph_buf_str(&clients->config->pubsub_problems);
    if (problems.size)
        return ph_fail(error, "%.*s", (int)problems.size - 1, problems.data);
    ph_pubsub_settings settings = pubsub_settings_of(clients->config, streams);
    clients->pubsub = ph_pubsub_new(clients->loop, http_of(clients), &settings, error);
    if (clients->pubsub && clients->config->dead_letter_topic)
        clients->publisher = ph_publisher_new(clients->pubsub);
    return clients->pubsub != NULL;
}

ph_pubsub *ph_clients_pubsub(const ph_clients *clients)
{
    return clients->pubsub;
}

ph_publisher *ph_clients_publisher(const ph_clients *clients)
{
    return clients->publisher;
}

static void fetch_revision(void *context, ph_str name, ph_str revision, ph_revision_fn *done,
                           void *caller)
{
    ph_clients *clients = context;
    ph_error error;
    if (!clients->pubsub && !ph_clients_open_pubsub(clients, 1, &error)) {
        done(caller, &(ph_revision_answer){.kind = PH_REVISION_UNAVAILABLE, .error = error.text});
        return;
    }
    if (!clients->schemas)
        clients->schemas = ph_schema_client_new(clients->pubsub);
    ph_schema_port port = ph_schema_client_port(clients->schemas);
    port.fetch(port.context, name, revision, done, caller);
}

ph_schema_port ph_clients_schema_port(ph_clients *clients)
{
    return (ph_schema_port){.context = clients, .fetch = fetch_revision};
}

/* ---- All of them ---- */

ph_clients *ph_clients_new(ph_loop *loop, ph_http *http, const ph_config *config)
{
    ph_clients *clients = PH_NEW(ph_clients);
    *clients = (ph_clients){.loop = loop, .http = http, .config = config};
    return clients;
}

const ph_config *ph_clients_config(const ph_clients *clients)
{
    return clients->config;
}

ph_loop *ph_clients_loop(const ph_clients *clients)
{
    return clients->loop;
}

void ph_clients_reload(ph_clients *clients)
{
    ph_error error;
    if (clients->clickhouse && !ph_clickhouse_reload(clients->clickhouse, &error))
        ph_warn("cannot reload the password; keeping the old one", PH_TEXT("error", error.text));
    if (clients->pubsub && !ph_pubsub_reload(clients->pubsub, &error))
        ph_warn("cannot reload the credentials; keeping the old ones",
                PH_TEXT("error", error.text));
}

void ph_clients_hang_up(ph_clients *clients)
{
    close_clickhouse(clients);
    ph_publisher_free(clients->publisher);
    ph_schema_client_free(clients->schemas);
    clients->publisher = NULL;
    clients->schemas = NULL;
}

void ph_clients_free(ph_clients *clients)
{
    if (!clients)
        return;
    ph_clients_hang_up(clients);
    ph_pubsub_free(clients->pubsub);
    ph_http_free(clients->own_http);
    free(clients);
}

char *ph_batching_in_words(const ph_target *target)
{
    ph_batching batching = ph_batching_of(target->window_seconds, target->batch_row_count);
    unsigned seconds = (unsigned)(batching.window / PH_SECOND);
    if (!batching.window)
        return ph_format("at %zu rows, and never by time", batching.rows);
    if (batching.on_clock)
        return ph_format("at each multiple of %u s on the clock", seconds);
    return ph_format("at %zu rows, or %u s after the first", batching.rows, seconds);
}
