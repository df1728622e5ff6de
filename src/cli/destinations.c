#include "destinations.h"

static bool remaps_identity(const ph_config *config)
{
    for (size_t i = 0; i < config->columns.count; i++) {
        const char *name = config->columns.pairs[i].name;
        if (strcmp(name, PH_MESSAGE_ID_COLUMN) == 0 || strcmp(name, PH_PUBLISH_TIME_COLUMN) == 0)
            return true;
    }
    return false;
}

cli_table cli_destination(cli_session *session, ph_destination which)
{
    const ph_config *config = session->config;
    bool is_target = which == PH_TARGET_TABLE;
    ph_table_settings settings = {
        .database = config->clickhouse_database,
        .name = is_target ? config->clickhouse_table : config->clickhouse_dead_letter_table,
        .setting = is_target ? "clickHouseTable" : "clickHouseDeadLetterTable",
    };
    if (!session->tables[which])
        session->tables[which] = ph_clickhouse_table(session->clickhouse, &settings);
    cli_lookup lookup = is_target ? CLI_LOOKUP_BY_MESSAGE : CLI_LOOKUP_IF_POSSIBLE;
    return (cli_table){
        .handle = session->tables[which],
        .subject = is_target ? "table" : "dead-letter table",
        .lookup = config->deduplicate_messages ? lookup : CLI_NO_LOOKUP,
        .remaps_identity = is_target && remaps_identity(config),
    };
}

ph_converter *cli_read_destination(cli_session *session, ph_destination which,
                                   cli_finding_fn *report)
{
    cli_table table = cli_destination(session, which);
    if (!cli_read_table(session, &table, report))
        return NULL;
    ph_error error;
    ph_converter *converter =
        ph_converter_for(session->config, which, ph_table_info_of(table.handle), &error);
    if (!converter)
        cli_refuse(report, table.subject, error.text,
                   which == PH_TARGET_TABLE
                       ? "alter the table, or correct clickHouseTable or columns"
                       : "alter the table, or correct clickHouseDeadLetterTable");
    return converter;
}

bool cli_prepare_destination(cli_session *session, ph_destination which, cli_finding_fn *report)
{
    cli_table table = cli_destination(session, which);
    ph_converter *converter = cli_read_destination(session, which, report);
    bool good = converter && cli_try_table(session, &table, ph_converter_layout(converter), report);
    ph_converter_free(converter);
    return good;
}

char *cli_batching_in_words(const ph_config *config)
{
    ph_batching batching = ph_batching_of(config);
    unsigned seconds = (unsigned)(batching.window / PH_SECOND);
    if (!batching.window)
        return ph_format("at %zu rows, and never by time", batching.rows);
    if (batching.on_clock)
        return ph_format("at each multiple of %u s on the clock", seconds);
    return ph_format("at %zu rows, or %u s after the first", batching.rows, seconds);
}

/* ---- Ports ---- */

static ph_ms now(void *session)
{
    (void)session;
    return ph_now();
}

static ph_ms wall_now(void *session)
{
    (void)session;
    return ph_wall_now();
}

static void describe(void *session, ph_destination table, ph_described_fn *done, void *asker)
{
    ph_table_describe(((cli_session *)session)->tables[table], done, asker);
}

static void insert(void *session, ph_destination table, const ph_insert *request,
                   ph_outcome_fn *done, void *asker)
{
    ph_table_insert(((cli_session *)session)->tables[table], request, done, asker);
}

static void look_up(void *session, ph_destination table, const ph_lookup *request,
                    ph_outcome_fn *done, void *asker)
{
    ph_table_look_up(((cli_session *)session)->tables[table], request, done, asker);
}

ph_pipeline_ports cli_ports(cli_session *session)
{
    return (ph_pipeline_ports){
        .context = session,
        .now = now,
        .wall_now = wall_now,
        .describe = describe,
        .insert = insert,
        .look_up = look_up,
    };
}
