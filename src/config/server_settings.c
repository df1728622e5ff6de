#include "server_settings.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

static const struct {
    const char *names;    /* a pattern for fnmatch(3) */
    const char *harmless; /* the value that pubhouse works with anyway, if there is one */
    const char *reason;
} refusals[] = {
    {"async_insert", "0", "a message could be acknowledged before its row is stored"},
    {"wait_for_async_insert", "1", "a message could be acknowledged before its row is stored"},
    {"insert_deduplication_token", NULL,
     "each INSERT needs a token of its own, or the server drops all but the first"},
    {"@(insert_deduplicate|deduplicate_insert|deduplicate_blocks_in_dependent_materialized_views)",
     NULL, "use the setting insertDeduplicate"},
    {"insert_quorum", NULL, "use the setting insertQuorum"},
    {"@(insert_distributed_sync|distributed_foreground_insert)", NULL,
     "use the setting insertDistributedSync"},
    {"max_insert_block_size?(_rows)", NULL, "use the setting maxInsertBlockSize"},
    {"@(max_insert_block_size_bytes|min_insert_block_size_@(rows|bytes)|input_format_max_block_*|"
     "use_strict_insert_block_limits)",
     NULL, "an INSERT that is cut into blocks can be stored in part"},
    {"input_format_connection_handling", "0", "an INSERT that is cut off would be stored in part"},
    {"materialized_views_ignore_errors", "0", "a view that fails would lose its rows unnoticed"},
    {"@(send_progress_in_http_headers|http_write_exception_in_output_format)", "0",
     "a failure could be answered as a success"},
    {"?(http_)wait_end_of_query", NULL, "pubhouse sets it, so that no failure looks like success"},
    {"input_format_with_@(names|types)_use_header", "1",
     "after an ALTER, rows would be misread instead of refused"},
    {"input_format_defaults_for_omitted_fields", "1", "a column would get zero for its DEFAULT"},
    {"input_format_allow_errors_*", "0", "bad rows would be dropped instead of dead-lettered"},
    {"@(input|output)_format_binary_@(*_json_as_string|*_types_in_binary_format)", NULL,
     "it changes the encoding that pubhouse and the server agree on"},
    {"skip_unavailable_shards", "0", "a shard that is down would be passed over unnoticed"},
    {"*_overflow_mode?(_leaf)", "throw", "a query that is cut short would look complete"},
    {"@(limit|offset)", "0", "a query that is cut short would look complete"},
    {"replace_running_query", "0", "a retry would cancel an INSERT that is half done"},
    {"@(user|password)", NULL, "use the settings clickHouseUsername and clickHousePassword"},
    {"database", NULL, "use the setting clickHouseDatabase"},
    {"@(compress|decompress)", NULL, "use the setting insertCompression"},
    {"@(query|query_id|param_*|default_format|session_id|session_timeout|session_check|"
     "close_session|buffer_size|stacktrace|role|quota_key|client_protocol_version|*_structure)",
     NULL, "it is a parameter of the HTTP interface, not a setting"},
};

/* Settings of the server's own parsers, which get no text to parse. The first match counts. */
static const struct {
    const char *names;
    const char *instead;
} parser_settings[] = {
    {"date_time_input_format",
     "the common forms need no setting, and a column's timeFormat reads others"},
    {"session_timezone", "use the setting timeZone"},
    {"input_format_@(skip_unknown_fields|json_ignore_unknown_keys_in_named_tuple)",
     "use the setting unknownFields"},
    {"input_format_@(null_as_default|force_null_for_omitted_fields|json_defaults_for_missing_*)",
     "use the setting missingField"},
    {"input_format_*empty_as_default", "use the setting emptyString"},
    {"input_format_*@(case_insensitive|column_name_matching)*", "use the setting fieldNames"},
    {"@(date_time_overflow_behavior|input_format_*_default_on_conversion_error)",
     "use a column's onError, under the setting columns"},
    {"input_format_@(import_nested_json|json_read_*|json_named_tuples_as_objects)",
     "such values are read without a setting, and the setting columns has further ways"},
    {"format_@(schema|schema_source|avro_schema_registry_url)", "use the setting schemaFile"},
    {"@(input_format_@(avro|protobuf|csv|tsv|tskv|values)|format_@(csv|tsv|regexp))_*",
     "use the setting payloadFormat"},
};

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool is_identifier(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return *name && !isdigit((unsigned char)*name);
}

static bool means_the_same(const char *a, const char *b)
{
    bool a_on;
    bool b_on;
    if (value_parse_switch(a, &a_on) && value_parse_switch(b, &b_on))
        return a_on == b_on;
    return strcasecmp(a, b) == 0;
}

/* Whether to send it. One that is not sent is reported, unless leaving it out changes nothing. */
static bool is_accepted(const struct place *at, const char *name, const char *value)
{
    if (!is_identifier(name))
        return place_report(at, "the name of a server setting has only letters, digits and _");
    for (size_t i = 0; i < PH_COUNT(refusals); i++) {
        if (!matches(refusals[i].names, name))
            continue;
        if (!refusals[i].harmless || !means_the_same(value, refusals[i].harmless))
            place_report(at, "is refused: %s", refusals[i].reason);
        return false;
    }
    return true;
}

static void warn_if_for_parsing(const struct place *at, const char *name)
{
    for (size_t i = 0; i < PH_COUNT(parser_settings); i++) {
        if (matches(parser_settings[i].names, name)) {
            char *advice = ph_format(
                "does not change how messages are read, since pubhouse converts them itself; %s",
                parser_settings[i].instead);
            place_warn(at, advice);
            free(advice);
            return;
        }
    }
}

/* ClickHouse knows true and false, but not YAML's other words for them. */
static const char *as_server_spells(const struct node *member, const char *text)
{
    bool on;
    if (member->quoted || !isalpha((unsigned char)*text) || !value_parse_switch(text, &on))
        return text;
    return on ? "true" : "false";
}

void server_settings_load(struct entry *mapping, ph_pairs *accepted)
{
    const struct node *first = entry_members(mapping);
    for (const struct node *member = first; member; member = member->next) {
        struct place at = place_within(&mapping->at, member->name, member->line);
        char *text =
            member_check_name(&at, first, member) ? member_text(&at, &value_mapping, member) : NULL;
        if (text && *text && is_accepted(&at, member->name, text)) {
            warn_if_for_parsing(&at, member->name);
            ph_pairs_add(accepted, ph_str_of(member->name),
                         ph_str_of(as_server_spells(member, text)));
        }
        free(text);
    }
}
