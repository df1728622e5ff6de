#include "replay_start.h"

#include <stdlib.h>

bool replay_looks_up(const cli_call *call, const cli_destinations *destinations)
{
    return call->config->deduplicate_messages &&
           cli_has_identity(destinations->dead_letters.table.handle);
}

/* ---- Warnings ---- */

static void warn_of_repeats(const cli_call *call, const cli_destinations *destinations)
{
    if (!replay_looks_up(call, destinations) && !call->deletes)
        ph_warn("a second replay of the same dead letters would repeat their rows",
                PH_TEXT("fix", "give --delete; or set deduplicateMessages, and give both tables"
                               " the columns _message_id and _publish_time"));
    if (call->include_view_failures)
        ph_warn("the rows of view failures are inserted even if the table has them",
                PH_TEXT("reason", "only an INSERT takes them to the view that lacks them"));
}

/* The column of the dead-letter table that keeps what `column` is filled from, if that is not the
 * payload. */
static const char *keeper_of(const ph_mapping *mapping, const char *column)
{
    for (size_t i = 0; i < mapping->column_count; i++) {
        const ph_column_settings *each = &mapping->columns[i];
        if (strcmp(each->name, column) != 0 || (!each->source_count && !each->value))
            continue;
        for (size_t j = 0; j < each->source_count; j++)
            if (each->sources[j].kind == PH_SOURCE_ATTRIBUTE)
                return PH_ATTRIBUTES_COLUMN;
        return NULL;
    }
    const ph_metadata_column *metadata = ph_metadata_column_named(column);
    return metadata && metadata->is_of_message ? metadata->name : NULL;
}

static void warn_of_lost_metadata(const cli_destination *target, const ph_table *dead_letters)
{
    const ph_schema *wanted = &ph_table_info_of(target->table.handle)->schema;
    const ph_schema *kept = &ph_table_info_of(dead_letters)->schema;
    for (size_t i = 0; i < wanted->count; i++) {
        const char *keeper = keeper_of(&target->target->mapping, wanted->columns[i].name);
        if (!keeper || ph_schema_find(kept, keeper))
            continue;
        bool may_be_in_trace = strcmp(keeper, PH_ATTRIBUTES_COLUMN) == 0;
        ph_warn("the dead-letter table has not kept what this column is filled from",
                PH_TEXT("column", wanted->columns[i].name), PH_TEXT("lacks", keeper),
                may_be_in_trace ? PH_TEXT("unless", "stack_trace or --attribute gives it")
                                : PH_NO_FIELD);
    }
}

/* ---- What --delete needs ---- */

/* Earlier servers also ask for the grant to update the column that marks a deleted row. */
#define DELETE_IS_NO_UPDATE_VERSION 2607

static bool is_allowed(const cli_session *session, const cli_table *table,
                       const ph_outcome *outcome, const char *privilege)
{
    if (outcome->kind == PH_DONE || session->stop_asked)
        return outcome->kind == PH_DONE;
    if (!outcome->needs_operator || !outcome->code) /* an outage, which no grant cures */
        return cli_refuse(cli_log_finding, table->subject, outcome->error.text, outcome->advice);
    char *grant = ph_table_grant(table->handle, privilege);
    char *fix = ph_format("leave out --delete, which needs a MergeTree table and: %s", grant);
    cli_refuse(cli_log_finding, table->subject, outcome->error.text, fix);
    free(fix);
    free(grant);
    return false;
}

/* A dead letter is replaced when some of its records are stored, or a view fails on its row. */
static bool may_replace(const ph_config *config, const cli_destinations *destinations)
{
    for (size_t i = 0; i < destinations->target_count; i++)
        if (ph_table_info_of(destinations->targets[i].table.handle)->has_views)
            return true;
    return config->payload.split;
}

static bool can_delete(cli_session *session, const cli_destinations *destinations,
                       const ph_row_layout *layout)
{
    const cli_table *table = &destinations->dead_letters.table;
    ph_outcome outcome = cli_try_delete(session, table->handle);
    bool is_update = ph_table_info_of(table->handle)->version < DELETE_IS_NO_UPDATE_VERSION;
    if (!is_allowed(session, table, &outcome,
                    is_update ? "ALTER DELETE, ALTER UPDATE(_row_exists)" : "ALTER DELETE"))
        return false;
    if (!may_replace(session->config, destinations))
        return true;
    outcome = cli_probe(session, table->handle, layout);
    return is_allowed(session, table, &outcome, "INSERT");
}

ph_converter *replay_prepare(const cli_call *call, cli_session *session,
                             const cli_destinations *destinations)
{
    if (!cli_prepare_targets(session, destinations, cli_log_finding))
        return NULL;
    ph_converter *converter =
        cli_read_destination(session, &destinations->dead_letters, cli_log_finding);
    if (!converter)
        return NULL;
    if (call->deletes && !call->dry_run &&
        !can_delete(session, destinations, ph_converter_layout(converter))) {
        ph_converter_free(converter);
        return NULL;
    }
    for (size_t i = 0; i < destinations->target_count; i++)
        warn_of_lost_metadata(&destinations->targets[i], destinations->dead_letters.table.handle);
    warn_of_repeats(call, destinations);
    return converter;
}
