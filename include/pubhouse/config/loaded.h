/* The settings once they are loaded. */
#pragma once

#include "pubhouse/convert/mapping.h"
#include "pubhouse/records/settings.h"

typedef struct {
    char *name;
    char *value;
} ph_pair;

typedef struct {
    ph_pair *pairs;
    size_t count;
} ph_pairs;

void ph_pairs_add(ph_pairs *pairs, ph_str name, ph_str value); /* copies both */
/* The value of the first pair with that name, or NULL. */
const char *ph_pairs_find(const ph_pairs *pairs, const char *name);
void ph_pairs_done(ph_pairs *pairs);

typedef struct {
    char **urls; /* no trailing slash, user, password or query */
    size_t count;
} ph_urls;

enum {
    PH_SETTING_COUNT = 57
};

typedef enum {
    PH_COMPRESSION_NONE,
    PH_COMPRESSION_ZSTD,
} ph_compression;

/* A table that records go to, with all that it inherits filled in. Two targets can name one table,
 * if their routes' settings differ. */
typedef struct {
    char *database; /* this and `table` are NULL where the command does not require them */
    char *table;    /* as the settings spell it, if it has placeholders */
    ph_table_name name;
    char *create_table; /* PH_STANDARD_TABLE, or what follows the name in CREATE TABLE; or NULL */
    unsigned window_seconds; /* this and the next: 0 if unset */
    unsigned batch_row_count;
    ph_mapping mapping;
} ph_target;

static inline bool ph_target_adds_columns(const ph_target *target)
{
    return target->mapping.unknown_fields == PH_UNKNOWN_FIELDS_ADD_COLUMN;
}

#define PH_STANDARD_TABLE "true"

static inline bool ph_target_has_placeholders(const ph_target *target)
{
    return target->name.placeholder_count > 0;
}

/* One pipeline's settings, and those of the process. They are validated, with the defaults filled
 * in. What is unset and has no default is NULL or 0. */
typedef struct {
    char *name; /* NULL if the file has no `pipelines` */

    char *input_subscription;
    char *dead_letter_topic;
    char *credentials_file;
    char *pubsub_endpoint; /* HOST:PORT */
    char *pubsub_ca_file;
    ph_buf pubsub_problems; /* a line for each of those three that could not be read */
    unsigned pull_streams;
    unsigned ack_deadline_seconds;

    ph_urls clickhouse_urls;
    char *clickhouse_database;
    char *clickhouse_table;
    char *clickhouse_dead_letter_table;
    char *clickhouse_username;
    char *clickhouse_password;
    char *clickhouse_password_file;
    char *clickhouse_ca_file;
    char *clickhouse_cert_file;
    char *clickhouse_key_file;
    ph_pairs clickhouse_settings;
    char *create_table; /* which the targets inherit */
    unsigned max_tables;

    unsigned window_seconds;
    unsigned batch_row_count;
    unsigned max_insert_block_size;
    unsigned max_retries;
    bool insert_deduplicate;
    char *insert_quorum; /* digits or "auto" */
    bool insert_distributed_sync;
    unsigned insert_concurrency;
    ph_compression insert_compression;
    unsigned insert_timeout_seconds;

    ph_payload_settings payload;
    ph_mapping mapping; /* the top-level settings, which the targets inherit */
    /* With no routes, every record goes to the only target. With routes, the last one leads to
     * clickHouseTable if that is set; a record that takes none is a dead letter. A name with
     * placeholders always has a route. */
    ph_route *routes;
    size_t route_count;
    ph_target *targets; /* at least one; that of clickHouseTable is the last */
    size_t target_count;

    bool deduplicate_messages;
    unsigned schema_refresh_seconds;

    size_t max_buffered_bytes;

    unsigned shutdown_seconds;
    ph_log_level log_level;
    ph_log_format log_format;
    bool log_values;
    unsigned metrics_interval_seconds;
    char *metrics_listen; /* HOST:PORT */

    /* What is valid but unlikely to do what was meant. Each name is a place, such as
     * "pubhouse.yaml:9: columns.raw", and its value is the advice. Both are printable lines. */
    ph_pairs warnings;
    uint64_t digests[PH_SETTING_COUNT]; /* of each value, to tell whether it has changed */
} ph_config;

/* What /status and --pipeline call it. */
static inline const char *ph_pipeline_name(const char *name)
{
    return name ? name : "default";
}

/* NULL unless there is one in the target's database. */
static inline const char *ph_dead_letter_table_beside(const ph_config *config,
                                                      const ph_target *target)
{
    bool is_beside = ph_texts_equal(target->database, config->clickhouse_database);
    return is_beside ? config->clickhouse_dead_letter_table : NULL;
}

/* Whether some target has `createTable: true`, so that the dead-letter table is created too. */
bool ph_config_creates_standard_tables(const ph_config *config);
ph_record_rules ph_record_rules_of(const ph_config *config); /* which borrow from it */
/* The password: the setting's, or what its file holds now. The caller frees it. */
char *ph_config_password(const ph_config *config, ph_error *error);

/* What a command works with, which decides the settings that are required. */
typedef enum {
    PH_NEEDS_NOTHING,
    PH_NEEDS_MESSAGES, /* from a file or from the subscription, if that is set; no ClickHouse */
    PH_NEEDS_TABLE,
    PH_NEEDS_DEAD_LETTERS, /* and somewhere for those to go */
    PH_NEEDS_PIPELINE,
} ph_config_needs;
