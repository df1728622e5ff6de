#include "pubhouse/service/settings.h"

static char *read_password(const void *config, ph_error *error)
{
    return ph_config_password(config, error);
}

ph_clickhouse_settings ph_clickhouse_settings_of(const ph_config *config)
{
    return (ph_clickhouse_settings){
        .url = config->clickhouse_url,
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

ph_monitor_settings ph_monitor_settings_of(const ph_config *config)
{
    return (ph_monitor_settings){
        .listen = config->metrics_listen,
        .log_interval_seconds = config->metrics_interval_seconds,
        .shutdown_seconds = config->shutdown_seconds,
    };
}

ph_pubsub_settings ph_pubsub_settings_of(const ph_config *config)
{
    return (ph_pubsub_settings){
        .subscription = config->input_subscription,
        .dead_letter_topic = config->dead_letter_topic,
        .credentials_file = config->credentials_file,
        .endpoint = config->pubsub_endpoint,
        .ca_file = config->pubsub_ca_file,
        .streams = config->pull_streams,
        .ack_deadline_seconds = config->ack_deadline_seconds,
        .payload_format = config->payload.format,
    };
}

ph_record_rules ph_record_rules_of(const ph_config *config)
{
    return (ph_record_rules){&config->payload, config->routes, config->route_count};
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
