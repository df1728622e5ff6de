#include "destinations.h"

#include "pubhouse/service/settings.h"

#include <stdlib.h>

static bool remaps_identity(const ph_mapping *mapping, bool by_record)
{
    for (size_t i = 0; i < mapping->column_count; i++) {
        const char *name = mapping->columns[i].name;
        if (strcmp(name, PH_MESSAGE_ID_COLUMN) == 0 || strcmp(name, PH_PUBLISH_TIME_COLUMN) == 0 ||
            (by_record && strcmp(name, PH_RECORD_INDEX_COLUMN) == 0))
            return true;
    }
    return false;
}

static cli_destination target_of(cli_session *session, const ph_target *target)
{
    const ph_config *config = session->config;
    bool is_default =
        config->clickhouse_table && strcmp(config->clickhouse_table, target->table) == 0;
    ph_table_settings settings = {target->database, target->table,
                                  is_default ? "clickHouseTable" : "routes"};
    cli_lookup lookup = config->payload.split ? CLI_LOOKUP_BY_RECORD : CLI_LOOKUP_BY_MESSAGE;
    cli_table table = {
        .handle = ph_clickhouse_table(session->clickhouse, &settings),
        .subject = config->route_count ? ph_format("table %s", target->table) : ph_strdup("table"),
        .lookup = config->deduplicate_messages ? lookup : CLI_NO_LOOKUP,
        .remaps_identity = remaps_identity(&target->mapping, config->payload.split),
    };
    return (cli_destination){table, target};
}

static cli_destination dead_letters_of(cli_session *session)
{
    const ph_config *config = session->config;
    ph_table_settings settings = {config->clickhouse_database, config->clickhouse_dead_letter_table,
                                  "clickHouseDeadLetterTable"};
    cli_table table = {
        .handle = settings.name ? ph_clickhouse_table(session->clickhouse, &settings) : NULL,
        .subject = "dead-letter table",
        .lookup = config->deduplicate_messages ? CLI_LOOKUP_IF_POSSIBLE : CLI_NO_LOOKUP,
    };
    return (cli_destination){table, NULL};
}

void cli_destinations_init(cli_destinations *destinations, cli_session *session)
{
    const ph_config *config = session->config;
    destinations->target_count = config->target_count;
    destinations->targets = ph_alloc_zero(config->target_count, sizeof *destinations->targets);
    for (size_t i = 0; i < config->target_count; i++)
        destinations->targets[i] = target_of(session, &config->targets[i]);
    destinations->dead_letters = dead_letters_of(session);
}

void cli_destinations_done(cli_destinations *destinations)
{
    for (size_t i = 0; i < destinations->target_count; i++)
        free((void *)destinations->targets[i].table.subject);
    free(destinations->targets);
}

static void warn_of_narrow_columns(const cli_table *dead_letters, cli_finding_fn *report)
{
    const ph_schema *schema = &ph_table_info_of(dead_letters->handle)->schema;
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++) {
        if (!ph_dead_letter_column_may_refuse(each))
            continue;
        ph_error problem;
        ph_fail(&problem,
                "column \"%s\" (%s) cannot take every value; a dead letter is then stored without"
                " that value, and a replay cannot restore it",
                each->name, each->type);
        bool is_map = strcmp(each->name, PH_ATTRIBUTES_COLUMN) == 0;
        report(&(cli_finding){PH_LOG_WARN, dead_letters->subject, problem.text,
                              is_map ? "give it the type Map(String, String)"
                                     : "give it the type String"});
    }
}

ph_converter *cli_read_destination(cli_session *session, const cli_destination *destination,
                                   cli_finding_fn *report)
{
    const cli_table *table = &destination->table;
    if (!cli_read_table(session, table, report))
        return NULL;
    const ph_table_info *info = ph_table_info_of(table->handle);
    ph_record_rules rules = ph_record_rules_of(session->config);
    ph_error error;
    ph_converter *converter =
        destination->target
            ? ph_target_converter(&destination->target->mapping, &rules, info, &error)
            : ph_dead_letter_converter(info, &error);
    if (!converter) {
        char *fix = ph_format("alter the table, or correct %s%s",
                              ph_table_settings_of(table->handle)->setting,
                              destination->target ? " or columns" : "");
        cli_refuse(report, table->subject, error.text, fix);
        free(fix);
    }
    if (!destination->target)
        warn_of_narrow_columns(table, report);
    if (destination->target == session->config->targets && !session->config->mapping.time_zone)
        cli_warn_of_time_zone(table, report);
    return converter;
}

bool cli_prepare_destination(cli_session *session, const cli_destination *destination,
                             cli_finding_fn *report)
{
    ph_converter *converter = cli_read_destination(session, destination, report);
    bool good = converter &&
                cli_try_table(session, &destination->table, ph_converter_layout(converter), report);
    ph_converter_free(converter);
    return good;
}

static bool some_target_has(const cli_destinations *destinations, const char *column)
{
    for (size_t i = 0; i < destinations->target_count; i++)
        if (ph_schema_find(&ph_table_info_of(destinations->targets[i].table.handle)->schema,
                           column))
            return true;
    return false;
}

bool cli_check_shared_columns(const cli_session *session, const cli_destinations *destinations,
                              cli_finding_fn *report)
{
    const ph_mapping *shared = &session->config->mapping;
    for (size_t i = 0; i < shared->column_count; i++) {
        if (some_target_has(destinations, shared->columns[i].name))
            continue;
        ph_error error;
        ph_fail(&error, "column \"%s\": `columns` names it, but no table has it",
                shared->columns[i].name);
        return cli_refuse(report, "tables", error.text, "alter a table, or correct columns");
    }
    return true;
}

bool cli_prepare_targets(cli_session *session, const cli_destinations *destinations,
                         cli_finding_fn *report)
{
    cli_warn_of_settings(session->config, report);
    for (size_t i = 0; i < destinations->target_count; i++)
        if (!cli_prepare_destination(session, &destinations->targets[i], report))
            return false;
    return cli_check_shared_columns(session, destinations, report);
}

char *cli_batching_in_words(const ph_target *target)
{
    ph_batching batching = ph_batching_of(target->window_seconds, target->batch_row_count);
    unsigned seconds = (unsigned)(batching.window / PH_SECOND);
    if (!batching.window)
        return ph_format("at %zu rows, and never by time", batching.rows);
    if (batching.on_clock)
        return ph_format("at each multiple of %u s on the clock", seconds);
    return ph_format("at %zu rows, or %u s after the first", batching.rows, seconds);
}
