#include "preflight.h"

void cli_log_finding(const cli_finding *finding)
{
    ph_log(finding->level,
           finding->level == PH_LOG_ERROR ? "cannot start" : "starting all the same",
           PH_TEXT("subject", finding->subject), PH_TEXT("error", finding->problem),
           finding->fix ? PH_TEXT("fix", finding->fix) : PH_NO_FIELD, PH_NO_FIELD);
}

bool cli_refuse(cli_finding_fn *report, const char *subject, const char *problem, const char *fix)
{
    report(&(cli_finding){PH_LOG_ERROR, subject, problem, fix});
    return false;
}

const char *cli_table_subject(ph_destination table)
{
    return table == PH_TARGET_TABLE ? "table" : "dead-letter table";
}

static bool refuse_outcome(const cli_session *session, ph_destination table,
                           const ph_outcome *outcome, cli_finding_fn *report)
{
    return !session->stop_asked &&
           cli_refuse(report, cli_table_subject(table), outcome->error.text, outcome->advice);
}

ph_converter *cli_read_table(cli_session *session, ph_destination table, cli_finding_fn *report)
{
    ph_outcome outcome = cli_describe(session, table);
    if (outcome.kind != PH_DONE) {
        refuse_outcome(session, table, &outcome, report);
        return NULL;
    }
    ph_error error;
    ph_converter *converter = ph_converter_for(
        session->config, table, ph_clickhouse_table_info(session->clickhouse, table), &error);
    if (!converter)
        cli_refuse(report, cli_table_subject(table), error.text,
                   table == PH_TARGET_TABLE
                       ? "alter the table, or correct clickHouseTable or columns"
                       : "alter the table, or correct clickHouseDeadLetterTable");
    return converter;
}

/* What passes by itself, such as a replica that is read-only, is no reason not to start. */
static bool tolerate(const cli_session *session, ph_destination table, const ph_outcome *outcome,
                     cli_finding_fn *report)
{
    if (outcome->kind == PH_DONE)
        return true;
    if (outcome->needs_operator)
        return refuse_outcome(session, table, outcome, report);
    report(&(cli_finding){PH_LOG_WARN, cli_table_subject(table), outcome->error.text, NULL});
    return true;
}

bool cli_has_identity(const cli_session *session, ph_destination table)
{
    const ph_schema *schema = &ph_clickhouse_table_info(session->clickhouse, table)->schema;
    return ph_schema_find(schema, PH_MESSAGE_ID_COLUMN) &&
           ph_schema_find(schema, PH_PUBLISH_TIME_COLUMN);
}

static bool try_lookup(cli_session *session, ph_destination table, cli_finding_fn *report)
{
    ph_buf fix = {0};
    ph_error error;
    bool good = ph_clickhouse_can_look_up(session->clickhouse, table, &fix, &error) ||
                cli_refuse(report, cli_table_subject(table), error.text, ph_buf_text(&fix));
    ph_buf_done(&fix);
    if (!good)
        return false;
    ph_outcome outcome = cli_try_lookup(session, table);
    return tolerate(session, table, &outcome, report);
}

static void warn_of_engine(const cli_session *session, ph_destination table, cli_finding_fn *report)
{
    const char *engine = ph_clickhouse_engine(session->clickhouse, table);
    const char *subject = cli_table_subject(table);
    if (strcmp(engine, "Buffer") == 0 || strcmp(engine, "Memory") == 0)
        report(&(cli_finding){PH_LOG_WARN, subject,
                              "its engine keeps rows in memory, where a crash of the server loses"
                              " them after their messages are acknowledged",
                              "insert into a MergeTree table; pubhouse does the batching"});
    if (session->config->insert_deduplicate &&
        ph_clickhouse_shards_at_random(session->clickhouse, table))
        report(&(cli_finding){
            PH_LOG_WARN, subject,
            "its sharding key is random, so INSERTs carry no token and a retry can repeat rows",
            "shard by a value of the row"});
}

bool cli_try_table(cli_session *session, ph_destination table, const ph_converter *converter,
                   cli_finding_fn *report)
{
    const ph_config *config = session->config;
    ph_outcome outcome = cli_probe(session, table, ph_converter_layout(converter));
    if (!outcome.advice)
        outcome.advice = "check clickHouseSettings, the table's engine and its materialized views";
    bool good = tolerate(session, table, &outcome, report);
    warn_of_engine(session, table, report);
    if (config->deduplicate_messages &&
        (table == PH_TARGET_TABLE || cli_has_identity(session, table)))
        good &= try_lookup(session, table, report);
    return good;
}

bool cli_prepare_table(cli_session *session, ph_destination table, cli_finding_fn *report)
{
    ph_converter *converter = cli_read_table(session, table, report);
    bool good = converter && cli_try_table(session, table, converter, report);
    ph_converter_free(converter);
    return good;
}

void cli_trial_ended(void *trial, const ph_error *error)
{
    *(cli_trial *)trial = (cli_trial){true, error != NULL, error ? *error : (ph_error){""}};
}

bool cli_await_trial(cli_session *session, const cli_trial *trial, const char *subject,
                     cli_finding_fn *report)
{
    return cli_wait(session, &trial->ended) &&
           (!trial->failed || cli_refuse(report, subject, trial->error.text, NULL));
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
