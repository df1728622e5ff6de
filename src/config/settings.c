/* Every setting, described once. */
#include "settings.h"

#define FIELD(name) offsetof(ph_config, name)

enum {
    DAY = 24 * 60 * 60,
    MANY = INT32_MAX,
};

const value_kind name_kind = {read_text, .placeholder = "NAME", .owns_text = true,
                              .verbatim = true};
static const value_kind secret_kind = {read_text,        .placeholder = "TEXT", .owns_text = true,
                                       .verbatim = true, .may_be_empty = true,  .secret = true};
const value_kind constant_kind = {read_text, .verbatim = true, .may_be_empty = true};
const value_kind zone_kind = {read_zone, .placeholder = "ZONE|server"};
static const value_kind pointers_kind = {read_records_at, .placeholder = "POINTER",
                                         .verbatim = true, .may_be_empty = true,
                                         .takes_list = true};
static const value_kind type_name_kind = {read_text, .placeholder = "NAME", .owns_text = true};
static const value_kind file_kind = {read_text, .placeholder = "FILE", .owns_text = true};
static const value_kind url_kind = {read_url, .placeholder = "URL", .owns_text = true};
static const value_kind subscription_kind = {
    read_subscription, .placeholder = "projects/P/subscriptions/S", .owns_text = true};
static const value_kind topic_kind = {read_topic, .placeholder = "projects/P/topics/T",
                                      .owns_text = true};
static const value_kind endpoint_kind = {read_endpoint, .placeholder = "HOST:PORT",
                                         .owns_text = true};
static const value_kind listener_kind = {read_listener, .placeholder = "HOST:PORT",
                                         .owns_text = true};
static const value_kind quorum_kind = {read_quorum, .placeholder = "N|auto", .owns_text = true};
const value_kind number_kind = {read_number, .placeholder = "N"};
static const value_kind size_kind = {read_size, .placeholder = "SIZE"};
const value_kind switch_kind = {read_switch, .placeholder = "true|false"};
const value_kind choice_kind = {read_choice, .placeholder = NULL};
const value_kind mapping_kind = {.placeholder = "a mapping"};
const value_kind list_kind = {.placeholder = "a list"};

const char *const missing_fields[] = {"strict", "columnDefault", "typeDefault", NULL};
const char *const epoch_units[] = {"auto", "s", "ms", "us", "ns", NULL};
const char *const field_names[] = {"exact", "loose", NULL};
const char *const empty_strings[] = {"value", "missing", NULL};
const char *const unknown_fields[] = {"warn", "deadLetter", "ignore", NULL};

const setting settings[] = {
    {"inputSubscription", &subscription_kind, FIELD(input_subscription),
     "the subscription to pull from, as projects/P/subscriptions/S",
     .required_by = PH_NEEDS_PIPELINE},
    {"clickHouseUrl", &url_kind, FIELD(clickhouse_url),
     "the server, as http://HOST:8123 or https://HOST:8443", .required_by = PH_NEEDS_TABLE},
    {"clickHouseDatabase", &name_kind, FIELD(clickhouse_database), "the database of the tables",
     .required_by = PH_NEEDS_TABLE},
    {"clickHouseTable", &name_kind, FIELD(clickhouse_table), "the table to fill, which must exist",
     .required_by = PH_NEEDS_TABLE},
    {"clickHouseUsername", &name_kind, FIELD(clickhouse_username), "the ClickHouse user",
     .required_by = PH_NEEDS_TABLE},
    {"clickHousePassword", &secret_kind, FIELD(clickhouse_password),
     .help = "the user's password, which may be empty"},
    {"clickHousePasswordFile", &file_kind, FIELD(clickhouse_password_file),
     .help = "a file that holds the password, in place of clickHousePassword"},
    {"clickHouseDeadLetterTable", &name_kind, FIELD(clickhouse_dead_letter_table),
     .help = "a table for bad messages; this, deadLetterTopic or both are required"},
    {"deadLetterTopic", &topic_kind, FIELD(dead_letter_topic), .help = "a topic for bad messages"},

    {"windowSeconds", &number_kind, FIELD(window_seconds),
     "closes a batch by time; 30 if batchRowCount is unset too", .min = 1, .max = MANY},
    {"batchRowCount", &number_kind, FIELD(batch_row_count),
     "closes a batch by rows; 1000 if windowSeconds is unset too", .min = 1, .max = MANY},
    {"maxInsertBlockSize", &number_kind, FIELD(max_insert_block_size),
     "the most rows in one INSERT", "1000000", .min = 1, .max = MANY},
    {"maxRetries", &number_kind, FIELD(max_retries),
     "retries of a failed INSERT before pulling pauses", "5", .max = MANY},
    {"insertDeduplicate", &switch_kind, FIELD(insert_deduplicate),
     "lets the server drop an INSERT that it has stored already", .fallback = "true"},
    {"insertQuorum", &quorum_kind, FIELD(insert_quorum),
     "replicas that must confirm an INSERT; 0 turns quorum off", .max = MANY},
    {"insertDistributedSync", &switch_kind, FIELD(insert_distributed_sync),
     "waits until the shards of a Distributed table have the rows", .fallback = "true"},
    {"insertConcurrency", &number_kind, FIELD(insert_concurrency), "INSERTs under way at once", "2",
     .min = 1, .max = 256},
    {"insertCompression", &choice_kind, FIELD(insert_compression), "how INSERTs are compressed",
     "zstd", CHOICES("none", "zstd")},
    {"insertTimeoutSeconds", &number_kind, FIELD(insert_timeout_seconds),
     "how long one try of an INSERT may take", "120", .min = 1, .max = DAY},
    {"clickHouseSettings", &mapping_kind, FIELD(clickhouse_settings),
     .help = "further server settings for each INSERT"},

    {"payloadFormat", &choice_kind, FIELD(payload.format),
     "what a message holds; raw is not parsed", "json", CHOICES("json", "raw", "avro", "protobuf")},
    {"payloadCompression", &choice_kind, FIELD(payload.compression),
     "how payloads are compressed; auto goes by a JSON payload's first bytes", "auto",
     CHOICES("auto", "none", "gzip", "zlib", "zstd", "lz4", "snappy")},
    {"splitMessages", &switch_kind, FIELD(payload.split),
     "takes several records from a message: lines, or the elements of an array",
     .fallback = "false"},
    {"recordsAt", &pointers_kind, FIELD(payload),
     .help = "where the records are in a message; the file may give a list of pointers"},
    {"emptyMessage", &choice_kind, FIELD(payload.empty_message),
     "what becomes of a JSON payload that is empty or null", "deadLetter",
     CHOICES("deadLetter", "drop")},
    {"routes", &list_kind, FIELD(routes),
     .help = "conditions that send a record to a table of their own, or drop it"},
    {"schemaFile", &file_kind, FIELD(payload.schema_file),
     .help = "an Avro schema, a .proto file or a descriptor set, in place of Pub/Sub's schema"},
    {"protobufMessage", &type_name_kind, FIELD(payload.protobuf_message),
     .help = "the full name of the message type, in place of the schema's first"},
    {"payloadEncoding", &choice_kind, FIELD(payload.encoding),
     "the encoding of Avro or Protobuf; unset, the message's attribute, else binary",
     .min = PH_PAYLOAD_ENCODING_BINARY, CHOICES("binary", "json", "container", "delimited")},

    {"columns", &mapping_kind, FIELD(mapping),
     .help = "for a column, where its value comes from and how it is read"},
    {"missingField", &choice_kind, FIELD(mapping.missing_field),
     "what a column gets without its field", "columnDefault", .choices = missing_fields},
    {"unknownFields", &choice_kind, FIELD(mapping.unknown_fields),
     "what a field without a column leads to", "warn", .choices = unknown_fields},
    {"fieldNames", &choice_kind, FIELD(mapping.field_names),
     "loose also matches names that differ in case, _, - or spaces", "exact",
     .choices = field_names},
    {"emptyString", &choice_kind, FIELD(mapping.empty_string),
     "what \"\" counts as, in a column that is no string", "value", .choices = empty_strings},
    {"epochUnit", &choice_kind, FIELD(mapping.epoch_unit),
     "the unit of a time that is given as a number", "auto", .choices = epoch_units},
    {"timeZone", &zone_kind, FIELD(mapping.time_zone),
     "the zone of a time without an offset, where the column's type names none", "UTC",
     .stays_unset = true},
    {"deduplicateMessages", &switch_kind, FIELD(deduplicate_messages),
     "skips messages whose id is in the table already", .fallback = "false"},
    {"schemaRefreshSeconds", &number_kind, FIELD(schema_refresh_seconds),
     "how often the schema is read; 0: on SIGHUP and on a mismatch", "60", .max = MANY},

    {"maxBufferedBytes", &size_kind, FIELD(max_buffered_bytes),
     "memory for unacknowledged messages, in KiB, MiB or GiB", "128MiB", .min = 32 * PH_MIB},
    {"pullStreams", &number_kind, FIELD(pull_streams), "streams to pull on, each good for 10 MB/s",
     "4", .min = 1, .max = 64},
    {"ackDeadlineSeconds", &number_kind, FIELD(ack_deadline_seconds),
     "the lease, renewed for as long as a message is held", "60", .min = 10, .max = 600},
    {"shutdownSeconds", &number_kind, FIELD(shutdown_seconds),
     "how long a stop may take before messages are nacked", "30", .max = DAY},

    {"clickHouseCaFile", &file_kind, FIELD(clickhouse_ca_file),
     .help = "the CA of the server's certificate, in place of the system's"},
    {"clickHouseCertFile", &file_kind, FIELD(clickhouse_cert_file), .help = "a client certificate"},
    {"clickHouseKeyFile", &file_kind, FIELD(clickhouse_key_file),
     .help = "the key of the client certificate"},
    {"credentialsFile", &file_kind, FIELD(credentials_file),
     .help = "Google credentials, in place of the default search for them"},
    {"pubsubEndpoint", &endpoint_kind, FIELD(pubsub_endpoint),
     "where Pub/Sub is, always over TLS; PUBSUB_EMULATOR_HOST wins",
     .fallback = "pubsub.googleapis.com:443"},
    {"pubsubCaFile", &file_kind, FIELD(pubsub_ca_file),
     .help = "the CA of that endpoint's certificate, in place of the system's"},

    {"logLevel", &choice_kind, FIELD(log_level), "the least that is logged", "info",
     CHOICES("debug", "info", "warn", "error")},
    {"logFormat", &choice_kind, FIELD(log_format), "logfmt or JSON lines", "text",
     CHOICES("text", "json")},
    {"logValues", &switch_kind, FIELD(log_values), "lets the log of run quote values from messages",
     .fallback = "false"},
    {"metricsIntervalSeconds", &number_kind, FIELD(metrics_interval_seconds),
     "how often metrics are logged; 0: on SIGUSR1 and at exit", "30", .max = MANY},
    {"metricsListen", &listener_kind, FIELD(metrics_listen),
     "where to serve /metrics, /healthz and /readyz", .fallback = "off"},
};

const setting *key_named(ph_str name, const setting *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ph_str_equal(name, ph_str_of(keys[i].name)))
            return &keys[i];
    return NULL;
}

const setting *setting_named(ph_str name)
{
    return key_named(name, settings, SETTING_COUNT);
}

ph_flag_kind ph_config_flag_kind(ph_str name)
{
    const setting *found = setting_named(name);
    if (!found)
        return PH_FLAG_UNKNOWN;
    return found->kind == &switch_kind ? PH_FLAG_SWITCH : PH_FLAG_VALUE;
}

static void print_form(const setting *self, FILE *out)
{
    if (!self->kind->read) {
        fprintf(out, "  %s: %s, in the file only", self->name, self->kind->placeholder);
        return;
    }
    fprintf(out, "  --%s=%s", self->name, self->choices ? "" : self->kind->placeholder);
    for (size_t i = 0; self->choices && self->choices[i]; i++)
        fprintf(out, "%s%s", i ? "|" : "", self->choices[i]);
}

void ph_config_print_help(FILE *out)
{
    for (const setting *self = settings; self < settings + SETTING_COUNT; self++) {
        print_form(self, out);
        if (self->fallback)
            fprintf(out, "  (default: %s)", self->fallback);
        fprintf(out, "%s\n        %s\n", self->required_by ? "  (required)" : "", self->help);
    }
}
