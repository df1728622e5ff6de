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

static bool refuse_outcome(const cli_session *session, const cli_table *table,
                           const ph_outcome *outcome, cli_finding_fn *report)
{
    return !session->stop_asked &&
           cli_refuse(report, table->subject, outcome->error.text, outcome->advice);
}

bool cli_read_table(cli_session *session, const cli_table *table, cli_finding_fn *report)
{
    ph_outcome outcome = cli_describe(session, table->handle);
    return outcome.kind == PH_DONE || refuse_outcome(session, table, &outcome, report);
}

/* What passes by itself, such as a replica that is read-only, is no reason not to start. */
static bool tolerate(const cli_session *session, const cli_table *table, const ph_outcome *outcome,
                     cli_finding_fn *report)
{
    if (outcome->kind == PH_DONE)
        return true;
    if (outcome->needs_operator)
        return refuse_outcome(session, table, outcome, report);
    report(&(cli_finding){PH_LOG_WARN, table->subject, outcome->error.text, NULL});
    return true;
}

bool cli_has_identity(const ph_table *table)
{
    const ph_schema *schema = &ph_table_info_of(table)->schema;
    return ph_schema_find(schema, PH_MESSAGE_ID_COLUMN) &&
           ph_schema_find(schema, PH_PUBLISH_TIME_COLUMN);
}

static bool try_lookup(cli_session *session, const cli_table *table, cli_finding_fn *report)
{
    if (table->remaps_identity)
        return cli_refuse(report, table->subject,
                          "deduplicateMessages needs " PH_MESSAGE_ID_COLUMN
                          " and " PH_PUBLISH_TIME_COLUMN " to come from Pub/Sub",
                          "make them ordinary columns, which the setting `columns` does not name");
    ph_buf fix = {0};
    ph_error error;
    bool good = ph_table_can_look_up(table->handle, &fix, &error) ||
                cli_refuse(report, table->subject, error.text, ph_buf_text(&fix));
    ph_buf_done(&fix);
    if (!good)
        return false;
    ph_outcome outcome = cli_try_lookup(session, table->handle);
    return tolerate(session, table, &outcome, report);
}

static void warn_of_engine(const cli_session *session, const cli_table *table,
                           cli_finding_fn *report)
{
    const char *engine = ph_table_engine(table->handle);
    const char *subject = table->subject;
    if (strcmp(engine, "Buffer") == 0 || strcmp(engine, "Memory") == 0)
        report(&(cli_finding){PH_LOG_WARN, subject,
                              "its engine keeps rows in memory, where a crash of the server loses"
                              " them after their messages are acknowledged",
                              "insert into a MergeTree table; pubhouse does the batching"});
    if (session->config->insert_deduplicate && ph_table_shards_at_random(table->handle))
        report(&(cli_finding){
            PH_LOG_WARN, subject,
            "its sharding key is random, so INSERTs carry no token and a retry can repeat rows",
            "shard by a value of the row"});
}

bool cli_try_table(cli_session *session, const cli_table *table, const ph_row_layout *layout,
                   cli_finding_fn *report)
{
    ph_outcome outcome = cli_probe(session, table->handle, layout);
    if (!outcome.advice)
        outcome.advice = "check clickHouseSettings, the table's engine and its materialized views";
    bool good = tolerate(session, table, &outcome, report);
    warn_of_engine(session, table, report);
    if (table->lookup == CLI_LOOKUP_IF_POSSIBLE ? cli_has_identity(table->handle)
                                                : table->lookup != CLI_NO_LOOKUP)
        good &= try_lookup(session, table, report);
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
