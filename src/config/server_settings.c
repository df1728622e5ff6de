/* What clickHouseSettings may not hold, and why. */
#include "settings.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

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
    if (parse_switch(a, &a_on) && parse_switch(b, &b_on))
        return a_on == b_on;
    return strcasecmp(a, b) == 0;
}

member_verdict judge_server_setting(const char *name, const char *value, ph_error *error)
{
    if (!is_identifier(name)) {
        ph_fail(error, "the name of a server setting has only letters, digits and _");
        return MEMBER_REFUSED;
    }
    for (size_t i = 0; i < PH_COUNT(refusals); i++) {
        if (fnmatch(refusals[i].names, name, FNM_EXTMATCH | FNM_CASEFOLD) != 0)
            continue;
        if (refusals[i].harmless && means_the_same(value, refusals[i].harmless))
            return MEMBER_NEEDLESS;
        ph_fail(error, "is refused: %s", refusals[i].reason);
        return MEMBER_REFUSED;
    }
    return MEMBER_KEPT;
}
