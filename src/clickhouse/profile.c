#include "profile.h"

#include "pubhouse/sql/quoting.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define HIDES_FAILURE "a failure can look like success"
#define MISREADS "rows can be misread after an ALTER"
#define CUTS_INSERT "a large INSERT that fails can be stored in part, and its rows then repeat"
#define CUTS_VIEW "when a view throws on a row, the others of its batch repeat"
#define CUTS_RESULT "a lookup can miss rows, which then repeat"
#define CHANGES_STRINGS "a string can be stored as another value"
#define CHANGES_ARRAYS "an array's elements can be stored as other values"

const struct forced_setting forced_settings[] = {
    {"send_progress_in_http_headers", "0", FOR_DESCRIBE | FOR_INSERT | FOR_SELECT, HIDES_FAILURE},
    {"materialized_views_ignore_errors", "0", FOR_INSERT, "a view that fails loses its rows"},
    {"input_format_connection_handling", "0", FOR_INSERT, CUTS_INSERT},
    {"skip_unavailable_shards", "0", FOR_INSERT | FOR_SELECT, "a shard that is down is left out"},
    {"replace_running_query", "0", FOR_INSERT | FOR_SELECT, "a retry can cancel a running INSERT"},
    {"timeout_overflow_mode", "throw", FOR_INSERT | FOR_SELECT, HIDES_FAILURE},
    {"wait_for_async_insert", "1", FOR_INSERT, NULL}, /* a table can turn async_insert on */

    /* Types must be spelt as the server expects them in a header, and the header be checked. */
    {"print_pretty_type_names", "0", FOR_DESCRIBE, NULL},
    {"describe_compact_output", "0", FOR_DESCRIBE, NULL},
    {"describe_include_subcolumns", "0", FOR_DESCRIBE, NULL},
    {"describe_include_virtual_columns", "0", FOR_DESCRIBE, NULL},
    {"input_format_with_names_use_header", "1", FOR_INSERT, MISREADS},
    {"input_format_with_types_use_header", "1", FOR_INSERT, MISREADS},
    {"input_format_binary_decode_types_in_binary_format", "0", FOR_INSERT, MISREADS},
    {"input_format_defaults_for_omitted_fields", "1", FOR_INSERT,
     "a column gets zero in place of its DEFAULT"},

    /* JSON is sent as text. The server would force a value in it into the type of its neighbours,
     * or of an earlier row's. */
    {JSON_AS_STRING, "1", FOR_INSERT, NULL},
    {"input_format_try_infer_dates", "0", FOR_ROWS | UNLESS_SET, CHANGES_STRINGS},
    {"input_format_try_infer_datetimes", "0", FOR_ROWS | UNLESS_SET, CHANGES_STRINGS},
    {"input_format_json_try_infer_numbers_from_strings", "0", FOR_ROWS | UNLESS_SET,
     CHANGES_STRINGS},
    {"input_format_try_infer_variants", "0", FOR_ROWS | UNLESS_SET, CHANGES_ARRAYS},
    {"input_format_json_infer_array_of_dynamic_from_array_of_different_types", "1",
     FOR_ROWS | UNLESS_SET, CHANGES_ARRAYS},
    {"type_json_skip_duplicated_paths", "0", FOR_JSON | UNLESS_SET,
     "a repeated name loses a value"},
    {"input_format_json_read_bools_as_numbers", "0", FOR_ROWS, CHANGES_ARRAYS},
    {"input_format_json_read_bools_as_strings", "0", FOR_ROWS, CHANGES_ARRAYS},
    {"input_format_json_read_numbers_as_strings", "0", FOR_ROWS, CHANGES_ARRAYS},
    {"input_format_null_as_default", "0", FOR_JSON, CHANGES_ARRAYS},

    /* An INSERT must be one block, so that a rejected row leaves nothing stored. */
    {"max_insert_block_size", NULL, 0, NULL},
    {"min_insert_block_size_bytes", "0", FOR_INSERT | FOR_VIEWS, CUTS_INSERT},
    {"max_insert_block_size_bytes", "0", FOR_INSERT, CUTS_INSERT},
    {"input_format_max_block_size_bytes", "0", FOR_INSERT, CUTS_INSERT},
    {"input_format_max_block_wait_ms", "0", FOR_INSERT, CUTS_INSERT},

    /* So must all that a view makes of it, or a token would not fit the same rows less one. */
    {"min_insert_block_size_rows", "4294967295", FOR_VIEWS, CUTS_VIEW},
    {"min_insert_block_size_rows_for_materialized_views", "0", FOR_VIEWS, CUTS_VIEW},
    {"min_insert_block_size_bytes_for_materialized_views", "0", FOR_VIEWS, CUTS_VIEW},

    /* A result must be whole and current. */
    {"use_query_cache", "0", FOR_SELECT, CUTS_RESULT},
    {"limit", "0", FOR_SELECT, CUTS_RESULT},
    {"offset", "0", FOR_SELECT, CUTS_RESULT},
    {"read_overflow_mode", "throw", FOR_SELECT, CUTS_RESULT},
    {"result_overflow_mode", "throw", FOR_SELECT, CUTS_RESULT},
    {"set_overflow_mode", "throw", FOR_SELECT, CUTS_RESULT},
    {"sort_overflow_mode", "throw", FOR_SELECT, NULL},
    {"distinct_overflow_mode", "throw", FOR_SELECT, CUTS_RESULT},
    {"select_sequential_consistency", NULL, 0, NULL},
    {"max_replica_delay_for_distributed_queries", NULL, 0, NULL},
    {"fallback_to_stale_replicas_for_distributed_queries", NULL, 0, NULL},

    {"max_query_size", "4000000", FOR_LONG_QUERY, NULL},
    {"max_ast_elements", "4000000", FOR_LONG_QUERY, NULL},
    {"max_expanded_ast_elements", "40000000", FOR_LONG_QUERY, NULL},

    {"async_insert", NULL, 0, NULL},
    {"insert_deduplication_token", NULL, 0, NULL},
    {"deduplicate_insert", NULL, 0, NULL},
    {"deduplicate_insert_select", NULL, 0, NULL},
    {"deduplicate_blocks_in_dependent_materialized_views", NULL, 0, NULL},
    {"distributed_foreground_insert", NULL, 0, NULL},
    {"insert_quorum", NULL, 0, NULL},
    {"insert_keeper_max_retries", NULL, 0, NULL},
    {"max_partitions_per_insert_block", NULL, 0, NULL},
    {"lightweight_deletes_sync", NULL, 0, NULL},
    {"receive_timeout", NULL, 0, NULL},
    {"max_execution_time", NULL, 0, NULL},
    {NULL, NULL, 0, NULL},
};

_Static_assert(PH_COUNT(forced_settings) <= MOST_FORCED_SETTINGS, "a profile has room for each");

struct setting_number setting_number_of(unsigned value)
{
    struct setting_number number;
    snprintf(number.text, sizeof number.text, "%u", value);
    return number;
}

/* For any other name, the index of the list's end. */
static size_t index_of(ph_str name)
{
    size_t i = 0;
    while (forced_settings[i].name && !ph_str_is(name, forced_settings[i].name))
        i++;
    return i;
}

void profile_add_query(ph_buf *sql)
{
    ph_sql_add(sql,
               "groupArray((name, value, toUInt64(readonly), ifNull(min, ''), ifNull(max, '')))"
               " FROM system.settings WHERE name IN (");
    for (size_t i = 0; forced_settings[i].name; i++) {
        if (i > 0)
            ph_sql_add(sql, ", ");
        ph_sql_add_literal(sql, forced_settings[i].name);
    }
    ph_sql_add(sql, ")");
}

static double read_bound(struct row_reader *reader, double none)
{
    char *text = ph_str_copy(row_read_string(reader));
    double bound = *text ? strtod(text, NULL) : none;
    free(text);
    return bound;
}

void profile_read(struct profile *profile, struct row_reader *reader)
{
    *profile = (struct profile){0};
    for (uint64_t count = row_read_length(reader); count && !reader->ran_out; count--) {
        size_t index = index_of(row_read_string(reader));
        struct profile_entry *entry = &profile->entries[index];
        row_read_text(reader, entry->value, sizeof entry->value);
        entry->is_known = forced_settings[index].name != NULL;
        entry->is_locked = row_read_uint64(reader);
        entry->min = read_bound(reader, -INFINITY);
        entry->max = read_bound(reader, INFINITY);
    }
}

bool profile_allows(const struct profile *profile, const char *name, const char *value)
{
    const struct profile_entry *entry = &profile->entries[index_of(ph_str_of(name))];
    double number = strtod(value, NULL);
    return entry->is_known && !entry->is_locked && number >= entry->min && number <= entry->max;
}

const char *profile_result(const struct profile *profile, const char *name, const char *value)
{
    if (value && profile_allows(profile, name, value))
        return value;
    return profile->entries[index_of(ph_str_of(name))].value;
}

bool profile_overrides(const struct profile *profile, const char *name, const char *value)
{
    const char *result = profile_result(profile, name, value);
    return *result && strcmp(result, value) != 0;
}

bool profile_allows_all(const struct profile *profile, enum statement_kind kind)
{
    for (const struct forced_setting *each = forced_settings; each->name; each++)
        if (each->statements & kind && profile_overrides(profile, each->name, each->value))
            return false;
    return true;
}

const char *profile_value_for_rows(const struct profile *profile,
                                   const struct forced_setting *setting, bool has_json,
                                   const ph_pairs *users_own)
{
    unsigned kinds = has_json ? FOR_ROWS | FOR_JSON : FOR_ROWS;
    if (!(setting->statements & kinds) || !profile->entries[setting - forced_settings].is_known)
        return NULL;
    const char *own =
        setting->statements & UNLESS_SET ? ph_pairs_find(users_own, setting->name) : NULL;
    return own ? own : setting->value;
}
