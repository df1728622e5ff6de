#include "preflight.h"

#include <stdlib.h>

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

/* A transient failure, such as a replica that is read-only, is no reason not to start. */
static bool tolerate(const cli_session *session, const cli_table *table, const ph_outcome *outcome,
                     cli_finding_fn *report)
{
    if (outcome->kind == PH_DONE)
        return true;
    if (outcome->needs_operator)
        return refuse_outcome(session, table, outcome, report);
    report(&(cli_finding){PH_LOG_WARN, table->subject, outcome->error.text, outcome->advice});
    return true;
}

bool cli_has_identity(const ph_table *table)
{
    const ph_schema *schema = &ph_table_info_of(table)->schema;
    return ph_schema_find(schema, PH_MESSAGE_ID_COLUMN) &&
           ph_schema_find(schema, PH_PUBLISH_TIME_COLUMN);
}

static ph_lookup_key lookup_key_of(const cli_table *table)
{
    switch (table->lookup) {
    case CLI_NO_LOOKUP:
        return PH_NO_LOOKUP;
    case CLI_LOOKUP_IF_POSSIBLE:
        return cli_has_identity(table->handle) ? PH_LOOKUP_BY_MESSAGE : PH_NO_LOOKUP;
    case CLI_LOOKUP_BY_MESSAGE:
        return PH_LOOKUP_BY_MESSAGE;
    default:
        return PH_LOOKUP_BY_RECORD;
    }
}

/* Passes what the client finds on to `report`. */
typedef struct {
    const cli_table *table;
    cli_finding_fn *report;
    bool has_error;
} relay;

static void relay_finding(void *context, ph_log_level level, const char *problem, const char *fix)
{
    relay *to = context;
    to->has_error |= level == PH_LOG_ERROR;
    to->report(&(cli_finding){level, to->table->subject, problem, fix});
}

static bool try_insert(cli_session *session, const cli_table *table, const ph_row_layout *layout,
                       cli_finding_fn *report)
{
    ph_outcome outcome = cli_probe(session, table->handle, layout);
    if (!outcome.advice && outcome.needs_operator)
        outcome.advice = "check clickHouseSettings, the table's engine and its materialized views";
    return tolerate(session, table, &outcome, report);
}

static bool try_views(cli_session *session, const cli_table *table, cli_finding_fn *report)
{
    relay to = {.table = table, .report = report};
    ph_outcome outcome =
        cli_review_views(session, table->handle, &(ph_findings){&to, relay_finding});
    return tolerate(session, table, &outcome, report) && !to.has_error;
}

static bool try_lookup(cli_session *session, const cli_table *table, cli_finding_fn *report)
{
    ph_findings findings = {&(relay){.table = table, .report = report}, relay_finding};
    ph_lookup_key key = lookup_key_of(table);
    if (!ph_table_can_look_up(table->handle, key, &findings))
        return false;
    if (table->remaps_identity)
        return cli_refuse(
            report, table->subject,
            "deduplicateMessages needs the columns that identify a message to come from Pub/Sub",
            "take " PH_MESSAGE_ID_COLUMN ", " PH_PUBLISH_TIME_COLUMN " and " PH_RECORD_INDEX_COLUMN
            " out of the setting `columns`");
    ph_outcome outcome = cli_try_lookup(session, table->handle, key);
    if (outcome.kind == PH_DONE)
        ph_table_review_lookup(table->handle, key, &findings);
    return tolerate(session, table, &outcome, report);
}

bool cli_try_table(cli_session *session, const cli_table *table, const ph_row_layout *layout,
                   cli_finding_fn *report)
{
    ph_findings findings = {&(relay){.table = table, .report = report}, relay_finding};
    ph_lookup_key key = lookup_key_of(table);
    bool good = ph_table_review(table->handle, layout, key, &findings) &&
                try_views(session, table, report) && try_insert(session, table, layout, report);
    if (key != PH_NO_LOOKUP)
        good &= try_lookup(session, table, report);
    return good;
}

static void relay_as_uncovered(void *context, ph_log_level level, const char *problem,
                               const char *fix)
{
    (void)level, (void)problem;
    relay_finding(context, PH_LOG_WARN,
                  "deduplicateMessages does not cover it, so dead letters can repeat", fix);
}

void cli_warn_of_repeats(const cli_table *table, cli_finding_fn *report)
{
    relay to = {.table = table, .report = report};
    if (table->lookup != CLI_LOOKUP_IF_POSSIBLE ||
        ph_table_can_look_up(table->handle, PH_LOOKUP_BY_MESSAGE,
                             &(ph_findings){&to, relay_as_uncovered}))
        ph_table_review_repeats(table->handle, lookup_key_of(table),
                                &(ph_findings){&to, relay_finding});
}

void cli_warn_of_hidden_mutations(cli_session *session, const cli_table *table,
                                  cli_finding_fn *report)
{
    relay to = {.table = &(cli_table){.subject = "ClickHouse"}, .report = report};
    cli_review_mutations(session, table->handle, &(ph_findings){&to, relay_finding});
}

void cli_warn_of_settings(const ph_config *config, cli_finding_fn *report)
{
    for (size_t i = 0; i < config->warnings.count; i++) {
        const ph_pair *warning = &config->warnings.pairs[i];
        report(&(cli_finding){PH_LOG_WARN, warning->name, warning->value, NULL});
    }
}

static bool is_utc(const char *zone)
{
    static const char *const names[] = {"UTC",  "UCT",   "Universal", "Zulu",     "GMT",
                                        "GMT0", "GMT+0", "GMT-0",     "Greenwich"};
    zone += strncmp(zone, "Etc/", 4) == 0 ? 4 : 0;
    for (size_t i = 0; i < PH_COUNT(names); i++)
        if (strcmp(zone, names[i]) == 0)
            return true;
    return false;
}

void cli_warn_of_time_zone(const cli_table *table, cli_finding_fn *report)
{
    const char *zone = ph_table_info_of(table->handle)->time_zone;
    if (is_utc(zone))
        return;
    char *problem = ph_format("the server is in %s, but a time without an offset is read as UTC"
                              " where its column names no zone",
                              zone);
    report(
        &(cli_finding){PH_LOG_WARN, "ClickHouse", problem,
                       "set timeZone to server, to read such times as ClickHouse does, or to UTC"});
    free(problem);
}

void cli_pubsub_check_ended(void *check, const ph_error *error)
{
    *(cli_pubsub_check *)check =
        (cli_pubsub_check){true, error != NULL, error ? *error : (ph_error){.text = ""}};
}

bool cli_await_pubsub_check(cli_session *session, const cli_pubsub_check *check,
                            const char *subject, cli_finding_fn *report)
{
    return cli_wait(session, &check->ended) &&
           (!check->failed || cli_refuse(report, subject, check->error.text, NULL));
}
