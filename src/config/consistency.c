#include "consistency.h"

#include <errno.h>
#include <unistd.h>

/* A lease lasts 600 s at most, and has to outlast an INSERT with time to spare. */
enum {
    MAX_DEDUPLICATING_TIMEOUT = 500
};

struct entry *entry_named(struct entry *entries, const char *name)
{
    return &entries[setting_named(ph_str_of(name)) - settings_table];
}

static bool is_given(struct entry *entries, const char *name)
{
    return entry_named(entries, name)->given;
}

static void refuse(struct entry *entries, const char *name, const char *problem)
{
    entry_reject(entry_named(entries, name), problem);
}

static void check_required(struct entry *entries, ph_config_needs needs)
{
    const struct entry *optional =
        is_given(entries, "routes") ? entry_named(entries, "clickHouseTable") : NULL;
    for (size_t i = 0; i < PH_SETTING_COUNT; i++) {
        bool is_required = settings_table[i].required_by && needs >= settings_table[i].required_by;
        if (is_required && !entries[i].given && &entries[i] != optional)
            place_report(&entries[i].at, "is required: %s", settings_table[i].help);
    }
    if (needs >= PH_NEEDS_TABLE && !is_given(entries, "clickHousePassword") &&
        !is_given(entries, "clickHousePasswordFile"))
        refuse(entries, "clickHousePassword",
               "is required, unless clickHousePasswordFile is set; it may be empty");
    if (needs >= PH_NEEDS_DEAD_LETTERS && !is_given(entries, "clickHouseDeadLetterTable") &&
        !is_given(entries, "deadLetterTopic"))
        refuse(entries, "clickHouseDeadLetterTable",
               "is required, unless deadLetterTopic is set: bad messages need somewhere to go");
}

static void check_clickhouse(struct entry *entries, const ph_config *config)
{
    if (is_given(entries, "clickHousePassword") && is_given(entries, "clickHousePasswordFile"))
        refuse(entries, "clickHousePasswordFile", "clickHousePassword is set too; keep only one");
    if (config->clickhouse_table &&
        ph_texts_equal(config->clickhouse_table, config->clickhouse_dead_letter_table))
        refuse(entries, "clickHouseDeadLetterTable", "must be another table than clickHouseTable");
    if (config->deduplicate_messages && config->insert_timeout_seconds > MAX_DEDUPLICATING_TIMEOUT)
        refuse(entries, "insertTimeoutSeconds",
               "is at most 500 with deduplicateMessages, since a lease has to outlast an INSERT");
    if (config->deduplicate_messages &&
        ph_pairs_find(&config->clickhouse_settings, "max_execution_time"))
        refuse(entries, "clickHouseSettings",
               "with deduplicateMessages, use insertTimeoutSeconds in place of max_execution_time");
    if (is_given(entries, "clickHouseKeyFile") && !is_given(entries, "clickHouseCertFile"))
        refuse(entries, "clickHouseKeyFile", "needs clickHouseCertFile, the key's certificate");
    if (is_given(entries, "clickHouseCertFile") && !is_given(entries, "clickHouseKeyFile"))
        refuse(entries, "clickHouseCertFile",
               "needs clickHouseKeyFile; name the same file there if it holds the key too");
}

static void check_encoding(struct entry *entries, const ph_payload_settings *payload)
{
    struct entry *encoding = entry_named(entries, "payloadEncoding");
    bool is_container = payload->encoding == PH_PAYLOAD_ENCODING_CONTAINER;
    bool is_delimited = payload->encoding == PH_PAYLOAD_ENCODING_DELIMITED;
    if (is_container && payload->format != PH_FORMAT_AVRO)
        entry_reject(encoding, "container is an encoding of Avro, and needs payloadFormat: avro");
    else if (is_delimited && payload->format != PH_FORMAT_PROTOBUF)
        entry_reject(encoding,
                     "delimited is an encoding of Protobuf, and needs payloadFormat: protobuf");
    else if (payload->encoding != PH_PAYLOAD_ENCODING_UNSET &&
             !ph_format_has_schema(payload->format))
        entry_reject(encoding, "has no effect unless payloadFormat is avro or protobuf");
    if ((is_container || is_delimited) && !payload->split &&
        !entry_named(entries, "splitMessages")->bad)
        entry_reject(encoding,
                     "puts several records in a message, so it needs splitMessages: true");
    if (is_container && payload->schema_file)
        place_warn(&entry_named(entries, "schemaFile")->at,
                   "is not used, since an Avro container brings its own schema");
}

static void check_payload(struct entry *entries, const ph_payload_settings *payload)
{
    if (entry_named(entries, "payloadFormat")->bad)
        return;
    check_encoding(entries, payload);
    if (payload->schema_file && !ph_format_has_schema(payload->format))
        refuse(entries, "schemaFile", "has no effect unless payloadFormat is avro or protobuf");
    if (payload->protobuf_message && payload->format != PH_FORMAT_PROTOBUF)
        refuse(entries, "protobufMessage", "has no effect unless payloadFormat is protobuf");
    if (payload->records_at_count && payload->format == PH_FORMAT_RAW)
        refuse(entries, "recordsAt", "has no effect with payloadFormat: raw, which is not parsed");
    for (size_t i = 0; i < payload->records_at_count; i++)
        if (strcmp(payload->records_at[i], "/") == 0)
            place_warn(&entry_named(entries, "recordsAt")->at,
                       "/ is the field whose name is empty; for the value itself, write ''");
    if (payload->empty_message == PH_EMPTY_MESSAGE_DROP && payload->format == PH_FORMAT_RAW)
        place_warn(&entry_named(entries, "emptyMessage")->at,
                   "has no effect with payloadFormat: raw; to drop empty payloads, use the route "
                   "{when: {record: ''}, drop: true}");
}

static void check_file(struct entry *file, const char *path)
{
    if (path && !file->bad && access(path, R_OK) != 0)
        place_report(&file->at, "cannot read %s: %s", path, strerror(errno));
}

static bool are_all_plain(const ph_urls *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (ph_starts_with(list->urls[i], "https:"))
            return false;
    return list->count > 0;
}

static void check_tls_file(struct entry *file, const char *path, const ph_urls *urls)
{
    if (path && !file->bad && are_all_plain(urls))
        entry_reject(file, "has no effect unless clickHouseUrl begins with https://");
    check_file(file, path);
}

static void check_clickhouse_files(struct entry *entries, const ph_config *config)
{
    const ph_urls *urls = &config->clickhouse_urls;
    check_file(entry_named(entries, "clickHousePasswordFile"), config->clickhouse_password_file);
    check_tls_file(entry_named(entries, "clickHouseCaFile"), config->clickhouse_ca_file, urls);
    check_tls_file(entry_named(entries, "clickHouseCertFile"), config->clickhouse_cert_file, urls);
    check_tls_file(entry_named(entries, "clickHouseKeyFile"), config->clickhouse_key_file, urls);
}

void consistency_check(struct entry *entries, const ph_config *config, ph_config_needs needs)
{
    check_clickhouse(entries, config);
    check_payload(entries, &config->payload);
    check_file(entry_named(entries, "schemaFile"), config->payload.schema_file);
    if (needs >= PH_NEEDS_TABLE)
        check_clickhouse_files(entries, config);
    check_required(entries, needs);
}
