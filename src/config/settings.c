#include "settings.h"

#include <ctype.h>

#define FIELD(name) offsetof(ph_config, name)

enum {
    DAY = 24 * 60 * 60,
    MANY = INT32_MAX,
};

const char *const settings_missing_fields[] = {"strict", "columnDefault", "typeDefault", NULL};
const char *const settings_field_names[] = {"exact", "loose", NULL};
const char *const settings_unknown_fields[] = {"warn", "deadLetter", "ignore", "addColumn", NULL};

const struct setting settings_table[] = {
    {"inputSubscription", &value_subscription, FIELD(input_subscription),
     "the subscription to pull from, as projects/P/subscriptions/S",
     .required_by = PH_NEEDS_PIPELINE, .group = PH_GROUP_SUBSCRIPTION},
    {"clickHouseUrl", &value_urls, FIELD(clickhouse_urls),
     "the server, as http://HOST:8123 or https://HOST:8443; or several, to fail over",
     .required_by = PH_NEEDS_TABLE, .group = PH_GROUP_CLICKHOUSE},
    {"clickHouseDatabase", &value_name, FIELD(clickhouse_database), "the database of the tables",
     .required_by = PH_NEEDS_TABLE},
    {"clickHouseTable", &value_name, FIELD(clickhouse_table), "the table to fill",
     .required_by = PH_NEEDS_TABLE},
    {"clickHouseUsername", &value_name, FIELD(clickhouse_username), "the ClickHouse user",
     .required_by = PH_NEEDS_TABLE, .group = PH_GROUP_CLICKHOUSE_ACCESS},
    {"clickHousePassword", &value_secret, FIELD(clickhouse_password),
     .help = "the user's password, which may be empty", .group = PH_GROUP_CLICKHOUSE_ACCESS},
    {"clickHousePasswordFile", &value_file, FIELD(clickhouse_password_file),
     .help = "a file that holds the password, in place of clickHousePassword",
     .group = PH_GROUP_CLICKHOUSE_ACCESS},
    {"clickHouseDeadLetterTable", &value_name, FIELD(clickhouse_dead_letter_table),
     .help = "a table for bad messages; this, deadLetterTopic or both are required"},
    {"deadLetterTopic", &value_topic, FIELD(dead_letter_topic), .help = "a topic for bad messages",
     .group = PH_GROUP_TOPIC},

    {"createTable", &value_definition, FIELD(create_table),
     "creates a missing table: true, or all that follows the name in CREATE TABLE",
     .fallback = "false"},
    {"maxTables", &value_number, FIELD(max_tables),
     "the most tables that one name with a placeholder stands for", "100", .min = 1, .max = 10000},
    {"windowSeconds", &value_number, FIELD(window_seconds),
     "closes a batch by time; 30 if batchRowCount is unset too", .min = 1, .max = MANY,
     .group = PH_GROUP_STORING},
    {"batchRowCount", &value_number, FIELD(batch_row_count),
     "closes a batch by rows; 1000 if windowSeconds is unset too", .min = 1, .max = MANY,
     .group = PH_GROUP_STORING},
    {"maxInsertBlockSize", &value_number, FIELD(max_insert_block_size),
     "the most rows in one INSERT", "1000000", .min = 1, .max = MANY, .group = PH_GROUP_STORING},
    {"maxRetries", &value_number, FIELD(max_retries),
     "retries of a failed INSERT before pulling pauses", "5", .max = MANY,
     .group = PH_GROUP_STORING},
    {"insertDeduplicate", &value_switch, FIELD(insert_deduplicate),
     "lets the server drop an INSERT that it has stored already", .fallback = "true",
     .group = PH_GROUP_STORING},
    {"insertQuorum", &value_quorum, FIELD(insert_quorum),
     "replicas that must confirm an INSERT; 0 turns quorum off", .max = MANY,
     .group = PH_GROUP_STORING},
    {"insertDistributedSync", &value_switch, FIELD(insert_distributed_sync),
     "waits until the shards of a Distributed table have the rows", .fallback = "true",
     .group = PH_GROUP_STORING},
    {"insertConcurrency", &value_number, FIELD(insert_concurrency), "INSERTs under way at once",
     "2", .min = 1, .max = 256, .group = PH_GROUP_STORING},
    {"insertCompression", &value_choice, FIELD(insert_compression), "how INSERTs are compressed",
     "zstd", CHOICES("none", "zstd"), .group = PH_GROUP_STORING},
    {"insertTimeoutSeconds", &value_number, FIELD(insert_timeout_seconds),
     "how long one try of an INSERT may take", "120", .min = 1, .max = DAY,
     .group = PH_GROUP_CLICKHOUSE},
    {"clickHouseSettings", &value_mapping, FIELD(clickhouse_settings),
     .help = "further server settings for each INSERT", .group = PH_GROUP_CLICKHOUSE},

    {"payloadFormat", &value_choice, FIELD(payload.format),
     "what a message holds; unset, JSON or what its schema says; raw is not parsed",
     .min = PH_FORMAT_JSON, CHOICES("json", "raw", "avro", "protobuf")},
    {"payloadCompression", &value_choice, FIELD(payload.compression),
     "how payloads are compressed; auto goes by content-encoding, or JSON's first bytes", "auto",
     CHOICES("auto", "none", "gzip", "zlib", "zstd", "lz4", "snappy")},
    {"splitMessages", &value_switch, FIELD(payload.split),
     "takes several records from a message: lines, or the elements of an array",
     .fallback = "false"},
    {"recordsAt", &value_records_at, FIELD(payload),
     .help = "where the records are in a message; the file may give a list of pointers"},
    {"emptyMessage", &value_choice, FIELD(payload.empty_message),
     "what becomes of a JSON payload that is empty or null", "deadLetter",
     CHOICES("deadLetter", "drop")},
    {"routes", &value_list, FIELD(routes),
     .help = "conditions that send a record to a table of their own, or drop it"},
    {"schemaFile", &value_file, FIELD(payload.schema_file),
     .help = "an Avro schema, a .proto file or a descriptor set, in place of Pub/Sub's schema"},
    {"protobufMessage", &value_type_name, FIELD(payload.protobuf_message),
     .help = "the full name of the message type, in place of the schema's first"},
    {"payloadEncoding", &value_choice, FIELD(payload.encoding),
     "the encoding of Avro or Protobuf; unset, the message's attribute, else binary",
     .min = PH_PAYLOAD_ENCODING_BINARY, CHOICES("binary", "json", "container", "delimited")},

    {"columns", &value_mapping, FIELD(mapping),
     .help = "for a column, where its value comes from and how it is read"},
    {"missingField", &value_choice, FIELD(mapping.missing_field),
     "what a column gets without its field", "columnDefault", .choices = settings_missing_fields},
    {"unknownFields", &value_choice, FIELD(mapping.unknown_fields),
     "what a field without a column leads to; addColumn with createTable", "warn",
     .choices = settings_unknown_fields},
    {"maxColumns", &value_number, FIELD(mapping.max_columns),
     "no column is added to a table that has this many", "500", .min = 1, .max = 10000},
    {"fieldNames", &value_choice, FIELD(mapping.field_names),
     "loose also matches names that differ in case, _, - or spaces", "exact",
     .choices = settings_field_names},
    {"emptyString", &value_choice, FIELD(mapping.empty_string),
     "what \"\" counts as, in a column that is no string", "value",
     .choices = ph_empty_string_words},
    {"epochUnit", &value_choice, FIELD(mapping.epoch_unit),
     "the unit of a time that is given as a number", "auto", .choices = ph_epoch_unit_words},
    {"timeZone", &value_zone, FIELD(mapping.time_zone),
     "the zone of a time without an offset, where the column's type names none", "UTC",
     .stays_unset = true},
    {"deduplicateMessages", &value_switch, FIELD(deduplicate_messages),
     "skips messages whose id is in the table already", .fallback = "false"},
    {"schemaRefreshSeconds", &value_number, FIELD(schema_refresh_seconds),
     "how often the schema is read; 0: on SIGHUP and on a mismatch", "60", .max = MANY},

    {"maxBufferedBytes", &value_size, FIELD(max_buffered_bytes),
     "memory for unacknowledged messages, in KiB, MiB or GiB", "128MiB", .min = 32 * PH_MIB},
    {"pullStreams", &value_number, FIELD(pull_streams), "streams to pull on, each good for 10 MB/s",
     "4", .min = 1, .max = 64, .group = PH_GROUP_SUBSCRIPTION},
    {"ackDeadlineSeconds", &value_number, FIELD(ack_deadline_seconds),
     "the lease, renewed for as long as a message is held", "60", .min = 10, .max = 600,
     .group = PH_GROUP_SUBSCRIPTION},
    {"shutdownSeconds", &value_number, FIELD(shutdown_seconds),
     "how long a stop may take before messages are nacked", "30", .max = DAY,
     .group = PH_GROUP_PROCESS},

    {"clickHouseCaFile", &value_file, FIELD(clickhouse_ca_file),
     .help = "the CA of the server's certificate, in place of the system's",
     .group = PH_GROUP_CLICKHOUSE_ACCESS},
    {"clickHouseCertFile", &value_file, FIELD(clickhouse_cert_file), .help = "a client certificate",
     .group = PH_GROUP_CLICKHOUSE_ACCESS},
    {"clickHouseKeyFile", &value_file, FIELD(clickhouse_key_file),
     .help = "the key of the client certificate", .group = PH_GROUP_CLICKHOUSE_ACCESS},
    {"credentialsFile", &value_file, FIELD(credentials_file),
     .help = "Google credentials, in place of the default search for them",
     .group = PH_GROUP_PUBSUB_ACCESS},
    {"pubsubEndpoint", &value_endpoint, FIELD(pubsub_endpoint),
     "where Pub/Sub is, always over TLS; PUBSUB_EMULATOR_HOST wins",
     .fallback = "pubsub.googleapis.com:443", .group = PH_GROUP_PUBSUB},
    {"pubsubCaFile", &value_file, FIELD(pubsub_ca_file),
     .help = "the CA of that endpoint's certificate, in place of the system's",
     .group = PH_GROUP_PUBSUB_ACCESS},

    {"pipelines", &value_mapping,
     .help = "several pipelines by name, each with the settings in which it differs",
     .group = PH_GROUP_PROCESS},
    {"logLevel", &value_choice, FIELD(log_level), "the least that is logged", "info",
     CHOICES("debug", "info", "warn", "error"), .group = PH_GROUP_PROCESS},
    {"logFormat", &value_choice, FIELD(log_format), "logfmt or JSON lines", "text",
     CHOICES("text", "json"), .group = PH_GROUP_PROCESS},
    {"logValues", &value_switch, FIELD(log_values),
     "lets the log of run quote values from messages", .fallback = "false",
     .group = PH_GROUP_PROCESS},
    {"metricsIntervalSeconds", &value_number, FIELD(metrics_interval_seconds),
     "how often metrics are logged; 0: on SIGUSR1 and at exit", "30", .max = MANY,
     .group = PH_GROUP_METRICS},
    {"metricsListen", &value_listener, FIELD(metrics_listen),
     "where to serve /metrics, /status, /healthz and /readyz", .fallback = "off",
     .group = PH_GROUP_METRICS},
};

static_assert(PH_COUNT(settings_table) == PH_SETTING_COUNT, "that is their number");

const struct setting *setting_among(ph_str name, const struct setting *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ph_str_is(name, keys[i].name))
            return &keys[i];
    return NULL;
}

const struct setting *setting_named(ph_str name)
{
    return setting_among(name, settings_table, PH_SETTING_COUNT);
}

/* ---- Suggestions for a name that is mistyped ---- */

enum {
    MAX_NAME_SIZE = 64
};

struct folded_name {
    char text[MAX_NAME_SIZE + 1];
    size_t size;
};

/* Without case and separators, so that batch_row_count is no step from batchRowCount. */
static struct folded_name fold(ph_str name)
{
    struct folded_name folded = {0};
    for (size_t i = 0; i < name.size && folded.size < MAX_NAME_SIZE; i++)
        if (name.data[i] != '_' && name.data[i] != '-')
            folded.text[folded.size++] = (char)tolower((unsigned char)name.data[i]);
    return folded;
}

static size_t edit_distance(const struct folded_name *a, const struct folded_name *b)
{
    size_t row[MAX_NAME_SIZE + 1];
    for (size_t j = 0; j <= MAX_NAME_SIZE; j++)
        row[j] = j;
    for (size_t i = 0; i < a->size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b->size; j++) {
            size_t replaced = diagonal + (a->text[i] != b->text[j]);
            diagonal = row[j + 1];
            row[j + 1] = PH_MIN(replaced, PH_MIN(row[j], diagonal) + 1);
        }
    }
    return row[b->size];
}

struct search {
    struct folded_name typed;
    const char *best;
    size_t best_distance;
};

static void consider(struct search *state, const char *name)
{
    struct folded_name candidate = fold(ph_str_of(name));
    size_t distance = edit_distance(&state->typed, &candidate);
    bool is_slip = distance <= PH_MAX(candidate.size, state->typed.size) / 2;
    bool is_part = state->typed.size >= 3 && strstr(candidate.text, state->typed.text);
    if (is_part &&
        strcmp(candidate.text + candidate.size - state->typed.size, state->typed.text) == 0)
        distance = PH_MIN(distance, 2); /* so `table` is the first such setting, not the shortest */
    if ((is_slip || is_part) && distance < state->best_distance) {
        state->best = name;
        state->best_distance = distance;
    }
}

const char *setting_nearest(ph_str name, const struct setting *keys, size_t count,
                            const char *const *others)
{
    struct search state = {.typed = fold(name), .best_distance = SIZE_MAX};
    for (; others && *others; others++)
        consider(&state, *others);
    for (size_t i = 0; i < count; i++)
        consider(&state, keys[i].name);
    return state.best;
}
