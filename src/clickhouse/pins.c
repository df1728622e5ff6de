/* A setting that the server does not know, or that the user's profile locks, fails the whole
 * request. So those here are sent only where a survey has shown that they can be. */
#include "internal.h"

enum {
    PINS_ALL = PINS_DESCRIBE | PINS_INSERT | PINS_SELECT
};

static const struct {
    const char *name;
    const char *value; /* NULL: job_pin() gives it */
    unsigned groups;
} pins[] = {
    /* A failure must not look like success. */
    {"send_progress_in_http_headers", "0", PINS_ALL},
    {"materialized_views_ignore_errors", "0", PINS_INSERT},
    {"input_format_connection_handling", "0", PINS_INSERT},
    {"skip_unavailable_shards", "0", PINS_INSERT | PINS_SELECT},
    {"replace_running_query", "0", PINS_INSERT | PINS_SELECT},

    /* Types must be spelt as the header check expects them, and the header be heeded. */
    {"print_pretty_type_names", "0", PINS_DESCRIBE},
    {"describe_compact_output", "0", PINS_DESCRIBE},
    {"describe_include_subcolumns", "0", PINS_DESCRIBE},
    {"describe_include_virtual_columns", "0", PINS_DESCRIBE},
    {"input_format_with_names_use_header", "1", PINS_INSERT},
    {"input_format_with_types_use_header", "1", PINS_INSERT},
    {"input_format_binary_decode_types_in_binary_format", "0", PINS_INSERT},
    {"input_format_binary_read_json_as_string", "1", PINS_INSERT},
    {"input_format_defaults_for_omitted_fields", "1", PINS_INSERT},

    /* An INSERT must be one block, so that a rejected row leaves nothing stored. */
    {"min_insert_block_size_rows", NULL, 0},
    {"min_insert_block_size_bytes", "0", PINS_INSERT},
    {"max_insert_block_size_bytes", "0", PINS_INSERT},
    {"input_format_max_block_size_bytes", "0", PINS_INSERT},
    {"input_format_max_block_wait_ms", "0", PINS_INSERT},

    /* A result must be whole and current. */
    {"use_query_cache", "0", PINS_SELECT},
    {"limit", "0", PINS_SELECT},
    {"offset", "0", PINS_SELECT},
    {"read_overflow_mode", "throw", PINS_SELECT},
    {"result_overflow_mode", "throw", PINS_SELECT},
    {"timeout_overflow_mode", "throw", PINS_INSERT | PINS_SELECT},
    {"set_overflow_mode", "throw", PINS_SELECT},
    {"sort_overflow_mode", "throw", PINS_SELECT},
    {"distinct_overflow_mode", "throw", PINS_SELECT},
    {"select_sequential_consistency", NULL, 0},
    {"max_replica_delay_for_distributed_queries", NULL, 0},
    {"fallback_to_stale_replicas_for_distributed_queries", NULL, 0},

    {"deduplicate_insert", NULL, 0},
    {"deduplicate_blocks_in_dependent_materialized_views", NULL, 0},
    {"max_partitions_per_insert_block", NULL, 0},
    {"max_execution_time", NULL, 0},
    {"allow_suspicious_low_cardinality_types", NULL, 0},
};

_Static_assert(PH_COUNT(pins) <= 64, "allowed_pins has a bit for each");

void pins_add_survey(ph_buf *sql)
{
    sql_add(sql, "(SELECT groupBitOr(bitShiftLeft(toUInt64(1), indexOf([");
    for (size_t i = 0; i < PH_COUNT(pins); i++)
        ph_buf_printf(sql, "%s'%s'", i ? ", " : "", pins[i].name);
    sql_add(sql, "] AS pins, name) - 1)) FROM system.settings"
                 " WHERE has(pins, name) AND readonly = 0 AND min IS NULL AND max IS NULL)");
}

static bool is_allowed(const ph_clickhouse *clickhouse, size_t pin)
{
    return clickhouse->allowed_pins >> pin & 1;
}

void job_pin_group(job *self, pin_group group)
{
    for (size_t i = 0; i < PH_COUNT(pins); i++)
        if (pins[i].groups & group && is_allowed(self->clickhouse, i))
            job_parameter(self, pins[i].name, pins[i].value);
}

bool can_pin(const ph_clickhouse *clickhouse, const char *name)
{
    for (size_t i = 0; i < PH_COUNT(pins); i++)
        if (strcmp(pins[i].name, name) == 0)
            return is_allowed(clickhouse, i);
    return false;
}

bool job_pin(job *self, const char *name, const char *value)
{
    if (!can_pin(self->clickhouse, name))
        return false;
    job_parameter(self, name, value);
    return true;
}
