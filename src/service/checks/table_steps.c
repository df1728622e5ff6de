#include "table_steps.h"

#include "pubhouse/pipeline/dead_letter.h"
#include "pubhouse/pipeline/settings.h"

#include <stdlib.h>

/* ---- The table in hand ---- */

static ph_table *handle_of(const struct checks *checks)
{
    return checks->table->destination->table;
}

static const ph_target *target_of(const struct checks *checks)
{
    return checks->table->destination->target;
}

static const ph_table_info *info_of(const struct checks *checks)
{
    return ph_table_info_of(handle_of(checks));
}

static const ph_row_layout *layout_of(const struct checks *checks)
{
    return ph_converter_layout(checks->table->converter);
}

static ph_review review_of(const struct checks *checks)
{
    return (ph_review){
        .table = handle_of(checks),
        .key = checks->table->key,
        .subject = checks->table->destination->subject,
        .reporter = checks->reporter,
    };
}

static void report(const struct checks *checks, ph_log_level level, const char *problem,
                   const char *fix)
{
    checks_report(checks, level, checks->table->destination->subject, problem, fix);
}

static bool is_described(const struct checks *checks)
{
    return checks->table->is_described;
}

static bool is_compiled(const struct checks *checks)
{
    return checks->table->converter != NULL;
}

static bool is_good(const struct checks *checks)
{
    return is_compiled(checks) && !checks->table->has_error;
}

static bool is_first_target(const struct checks *checks)
{
    return target_of(checks) == checks->config->targets;
}

/* A transient failure, such as a replica that is read-only, is no reason not to start. */
static void tolerate_outage(struct checks *checks)
{
    const ph_outcome *answer = &checks->answer;
    if (answer->kind != PH_DONE)
        report(checks, answer->needs_operator ? PH_LOG_ERROR : PH_LOG_WARN, answer->error.text,
               answer->advice);
}

/* ---- Describing ---- */

bool table_has_identity(const ph_table *table)
{
    const ph_schema *schema = &ph_table_info_of(table)->schema;
    return ph_schema_find(schema, PH_MESSAGE_ID_COLUMN) &&
           ph_schema_find(schema, PH_PUBLISH_TIME_COLUMN);
}

/* The dead-letter table may do without the columns. */
static ph_lookup_key lookup_key_of(const struct checks *checks)
{
    if (!checks->config->deduplicate_messages)
        return PH_NO_LOOKUP;
    if (!target_of(checks))
        return table_has_identity(handle_of(checks)) ? PH_LOOKUP_BY_MESSAGE : PH_NO_LOOKUP;
    return checks->config->payload.split ? PH_LOOKUP_BY_RECORD : PH_LOOKUP_BY_MESSAGE;
}

/* Only the server could tell the columns of some that are imagined. */
static bool can_be_described(const struct checks *checks)
{
    return !checks->table->has_error &&
           (!ph_table_is_imagined(handle_of(checks)) || ph_table_imagine(handle_of(checks)));
}

static bool is_to_describe(const struct checks *checks)
{
    return checks_have_no_error(checks) && can_be_described(checks);
}

static bool is_to_describe_all_the_same(const struct checks *checks)
{
    return checks_may_reach_server(checks) && can_be_described(checks);
}

static void on_described(void *checks, const ph_table_info *info, const ph_outcome *outcome)
{
    (void)info;
    checks_take_answer(checks, outcome);
}

static void describe(struct checks *checks)
{
    ph_table_port port = ph_table_port_of(handle_of(checks));
    port.describe(port.context, PH_NEVER, on_described, checks);
}

static void judge_description(struct checks *checks)
{
    checks->table->is_described = checks->answer.kind == PH_DONE;
    if (is_described(checks))
        checks->table->key = lookup_key_of(checks);
    else
        report(checks, PH_LOG_ERROR, checks->answer.error.text, checks->answer.advice);
}

const struct step steps_to_describe[] = {
    {.applies = is_to_describe, .ask = describe, .judge = judge_description},
    {0},
};

const struct step steps_to_describe_all_the_same[] = {
    {.applies = is_to_describe_all_the_same, .ask = describe, .judge = judge_description},
    {0},
};

/* ---- The columns ---- */

static void compile(struct checks *checks)
{
    const ph_target *target = target_of(checks);
    ph_record_rules rules = ph_record_rules_of(checks->config);
    ph_error error;
    checks->table->converter = target
                                   ? ph_table_converter(&target->mapping, &rules, info_of(checks),
                                                        PH_CONVERTER_AT_START, &error)
                                   : ph_dead_letter_converter(info_of(checks), &error);
    if (is_compiled(checks))
        return;
    char *fix =
        ph_format("alter the table, or correct %s%s",
                  ph_table_settings_of(handle_of(checks))->setting, target ? " or columns" : "");
    report(checks, PH_LOG_ERROR, error.text, fix);
    free(fix);
}

static void warn_of_narrow_columns(struct checks *checks)
{
    if (target_of(checks))
        return;
    const ph_schema *schema = &info_of(checks)->schema;
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++) {
        if (!ph_dead_letter_column_may_refuse(each))
            continue;
        ph_error problem;
        ph_fail(&problem,
                "column \"%s\" (%s) cannot take every value; a dead letter is then stored without"
                " that value, and a replay cannot restore it",
                each->name, each->type);
        bool is_map = strcmp(each->name, PH_ATTRIBUTES_COLUMN) == 0;
        report(checks, PH_LOG_WARN, problem.text,
               is_map ? "give it the type Map(String, String)" : "give it the type String");
    }
}

static bool is_utc(const char *zone)
{
    static const char *const names[] = {"UTC",  "UCT",   "Universal", "Zulu",     "GMT",
                                        "GMT0", "GMT+0", "GMT-0",     "Greenwich"};
    ph_str name = ph_str_of(zone);
    ph_str_take_prefix(&name, PH_STR("Etc/"));
    return ph_str_is_one_of(name, names, PH_COUNT(names));
}

static void warn_of_time_zone(struct checks *checks)
{
    const char *zone = info_of(checks)->time_zone;
    if (!is_first_target(checks) || checks->config->mapping.time_zone || is_utc(zone))
        return;
    char *problem = ph_format("the server is in %s, but a time without an offset is read as UTC"
                              " where its column names no zone",
                              zone);
    checks_report(checks, PH_LOG_WARN, "ClickHouse", problem,
                  "set timeZone to server, to read such times as ClickHouse does, or to UTC");
    free(problem);
}

const struct step steps_to_compile[] = {
    {.applies = is_described, .judge = compile},
    {.applies = is_described, .judge = warn_of_narrow_columns},
    {.applies = is_described, .judge = warn_of_time_zone},
    {0},
};

/* Only `check` looks at the tables that a name with placeholders stands for. */
static bool has_unseen_tables(const struct checks *checks, const ph_target *target)
{
    const ph_destination *each;
    for (size_t i = checks->config->target_count; (each = ph_clients_table_at(checks->clients, i));
         i++)
        if (each->target == target)
            return false;
    return ph_target_has_placeholders(target);
}

static bool some_table_may_have(const struct checks *checks, const char *column)
{
    const ph_destination *each;
    for (size_t i = 0; (each = ph_clients_table_at(checks->clients, i)); i++)
        if (ph_schema_find(&ph_table_info_of(each->table)->schema, column) ||
            ph_target_adds_columns(each->target) || has_unseen_tables(checks, each->target))
            return true;
    return false;
}

static void match_shared_columns(struct checks *checks)
{
    const ph_mapping *shared = &checks->config->mapping;
    for (size_t i = 0; i < shared->column_count; i++) {
        if (some_table_may_have(checks, shared->columns[i].name))
            continue;
        ph_error error;
        ph_fail(&error, "column \"%s\": `columns` names it, but no table has it",
                shared->columns[i].name);
        checks_report(checks, PH_LOG_ERROR, "tables", error.text,
                      "alter a table, or correct columns");
        return;
    }
}

const struct step steps_to_match_shared_columns[] = {
    {.applies = checks_have_no_error, .judge = match_shared_columns},
    {0},
};

/* ---- Writing ---- */

static void review_losses(struct checks *checks)
{
    ph_review review = review_of(checks);
    checks->table->has_error |= !ph_review_losses(&review, layout_of(checks));
}

static void review_views(struct checks *checks)
{
    ph_review review = review_of(checks);
    ph_review_views(&review, checks_take_answer, checks);
}

static bool is_good_and_real(const struct checks *checks)
{
    return is_good(checks) && !ph_table_is_imagined(handle_of(checks));
}

static bool may_be_changed(const struct checks *checks)
{
    if (!ph_table_is_imagined(handle_of(checks)))
        return is_good(checks);
    return !checks->table->has_error && ph_table_settings_of(handle_of(checks))->definition &&
           ph_clickhouse_version(ph_clients_clickhouse(checks->clients));
}

static void review_changes(struct checks *checks)
{
    const ph_target *target = target_of(checks);
    ph_review review = review_of(checks);
    ph_review_changes(&review, target && ph_target_adds_columns(target), checks_take_answer,
                      checks);
}

static void find_elsewhere(struct checks *checks)
{
    ph_clickhouse_find_elsewhere(ph_clients_clickhouse(checks->clients), handle_of(checks),
                                 checks_take_answer, checks);
}

static void admit(struct checks *checks)
{
    ph_error error;
    if (target_of(checks) &&
        !ph_clickhouse_admit(ph_clients_clickhouse(checks->clients), handle_of(checks), &error))
        report(checks, PH_LOG_ERROR, error.text, NULL);
}

static void insert_no_rows(struct checks *checks)
{
    ph_table_port port = ph_table_port_of(handle_of(checks));
    checks->request.insert = (ph_insert){.layout = layout_of(checks)};
    port.insert(port.context, &checks->request.insert, checks_take_answer, checks);
}

static void judge_insert(struct checks *checks)
{
    ph_outcome *answer = &checks->answer;
    if (!answer->advice && answer->needs_operator)
        answer->advice = "check clickHouseSettings, the table's engine and its materialized views";
    tolerate_outage(checks);
}

static bool needs_lookup(const struct checks *checks)
{
    return is_compiled(checks) && checks->table->key != PH_NO_LOOKUP;
}

/* Whether `columns` gives a source to a column that a lookup reads. */
static bool remaps_identity(const ph_mapping *mapping, ph_lookup_key key)
{
    for (size_t i = 0; i < mapping->column_count; i++) {
        const char *name = mapping->columns[i].name;
        if (strcmp(name, PH_MESSAGE_ID_COLUMN) == 0 || strcmp(name, PH_PUBLISH_TIME_COLUMN) == 0 ||
            (key == PH_LOOKUP_BY_RECORD && strcmp(name, PH_RECORD_INDEX_COLUMN) == 0))
            return true;
    }
    return false;
}

static void review_key_columns(struct checks *checks)
{
    ph_review review = review_of(checks);
    if (!ph_review_key_columns(&review))
        return;
    if (target_of(checks) && remaps_identity(&target_of(checks)->mapping, review.key))
        report(checks, PH_LOG_ERROR,
               "deduplicateMessages needs the columns that identify a message to come from Pub/Sub",
               "take " PH_MESSAGE_ID_COLUMN ", " PH_PUBLISH_TIME_COLUMN
               " and " PH_RECORD_INDEX_COLUMN " out of the setting `columns`");
    else
        checks->table->can_look_up = true;
}

/* A server that hangs can commit an INSERT after the next one has looked for its rows. */
static void require_token(struct checks *checks)
{
    if (!info_of(checks)->has_several_servers || info_of(checks)->deduplicates)
        return;
    report(
        checks, target_of(checks) ? PH_LOG_ERROR : PH_LOG_WARN,
        "with several servers, deduplicateMessages needs a table that stores a repeated INSERT"
        " once, and this one is not known to",
        "if a warning says why its INSERTs carry no token, mend that; else leave insertDeduplicate"
        " on and give the table a deduplication window, or name only one server");
}

static bool can_look_up(const struct checks *checks)
{
    return checks->table->can_look_up;
}

static void look_up_one_message(struct checks *checks)
{
    struct table_request *request = &checks->request;
    bool is_by_record = checks->table->key == PH_LOOKUP_BY_RECORD;
    *request = (struct table_request){
        .message = {.id = PH_STR("0"), .publish_time_ns = ph_wall_now() * 1000000},
        .messages = {&request->message},
        .lookup = {.messages = request->messages,
                   .record_numbers = is_by_record ? &request->record_number : NULL,
                   .count = 1,
                   .found = &request->is_found},
    };
    ph_table_port port = ph_table_port_of(handle_of(checks));
    port.look_up(port.context, &request->lookup, checks_take_answer, checks);
}

static void judge_lookup(struct checks *checks)
{
    ph_review review = review_of(checks);
    if (checks->answer.kind == PH_DONE)
        ph_review_last_lookup(&review);
    else
        tolerate_outage(checks);
}

const struct step steps_to_try_writing[] = {
    {.applies = is_compiled, .judge = review_losses},
    {.applies = is_good_and_real, .ask = review_views, .judge = tolerate_outage},
    {.applies = may_be_changed, .ask = review_changes, .judge = tolerate_outage},
    {.applies = is_good, .ask = insert_no_rows, .judge = judge_insert},
    {.applies = needs_lookup, .judge = review_key_columns},
    {.applies = needs_lookup, .judge = require_token},
    {.applies = can_look_up, .ask = look_up_one_message, .judge = judge_lookup},
    {.applies = is_good_and_real, .ask = find_elsewhere, .judge = tolerate_outage},
    {.applies = is_good, .judge = admit},
    {0},
};

/* ---- For `check` ---- */

static void approve(struct checks *checks)
{
    const ph_table_settings *names = ph_table_settings_of(handle_of(checks));
    bool is_new = ph_table_is_imagined(handle_of(checks));
    char *text = ph_format("%s.%s, %s, on ClickHouse %s", names->database,
                           checks_have_example(checks) ? target_of(checks)->table : names->name,
                           is_new ? "as it would be created" : ph_table_engine(handle_of(checks)),
                           ph_clickhouse_version(ph_clients_clickhouse(checks->clients)));
    report(checks, PH_LOG_INFO, text, NULL);
    free(text);
}

static void report_as_uncovered(void *checks, const ph_finding *finding)
{
    report(checks, PH_LOG_WARN, "deduplicateMessages does not cover it, so dead letters can repeat",
           finding->fix);
}

static void warn_of_repeats(struct checks *checks)
{
    ph_review review = review_of(checks);
    if (!target_of(checks) && checks->config->deduplicate_messages) {
        ph_review if_covered = review;
        if_covered.key = PH_LOOKUP_BY_MESSAGE;
        if_covered.reporter = (ph_reporter){.found = report_as_uncovered, .context = checks};
        if (!ph_review_key_columns(&if_covered))
            return;
    }
    ph_review_repeats(&review);
}

static void show_columns(struct checks *checks)
{
    if (target_of(checks))
        checks->show_columns(checks->caller, checks->table->destination->subject,
                             &info_of(checks)->schema, layout_of(checks));
}

const struct step steps_to_show_table[] = {
    {.applies = is_good, .judge = approve},
    {.applies = is_good, .judge = warn_of_repeats},
    {.applies = is_compiled, .judge = show_columns},
    {0},
};

static void review_mutations(struct checks *checks)
{
    ph_review review = review_of(checks);
    review.subject = "ClickHouse";
    ph_review_mutations(&review, checks_take_answer, checks);
}

const struct step steps_to_review_mutations[] = {
    {.applies = checks_have_no_error, .ask = review_mutations},
    {0},
};

/* ---- For `replay --delete` ---- */

/* Earlier servers also ask for the grant to update the column that marks a deleted row. */
#define DELETE_IS_NO_UPDATE_VERSION 2607

static void require_privilege(const struct checks *checks, const char *privilege)
{
    const ph_outcome *answer = &checks->answer;
    if (answer->kind == PH_DONE)
        return;
    if (!ph_outcome_is_lasting(answer)) { /* an outage, which no grant fixes */
        report(checks, PH_LOG_ERROR, answer->error.text, answer->advice);
        return;
    }
    char *grant = ph_table_grant(handle_of(checks), privilege);
    char *fix = ph_format("leave out --delete, which needs a MergeTree table and: %s", grant);
    report(checks, PH_LOG_ERROR, answer->error.text, fix);
    free(fix);
    free(grant);
}

static void delete_no_rows(struct checks *checks)
{
    ph_table_delete_dead_letters(handle_of(checks), &info_of(checks)->schema, NULL, 0, NULL,
                                 checks_take_answer, checks);
}

static void judge_deletion(struct checks *checks)
{
    bool is_update = info_of(checks)->version < DELETE_IS_NO_UPDATE_VERSION;
    require_privilege(checks,
                      is_update ? "ALTER DELETE, ALTER UPDATE(_row_exists)" : "ALTER DELETE");
}

/* A dead letter is replaced when some of its records are stored, or a view fails on its row. */
static bool may_replace(const struct checks *checks)
{
    if (!is_good(checks))
        return false;
    const ph_destination *targets = ph_clients_targets(checks->clients);
    for (size_t i = 0; i < checks->config->target_count; i++)
        if (ph_table_info_of(targets[i].table)->has_views ||
            ph_target_has_placeholders(targets[i].target))
            return true;
    return checks->config->payload.split;
}

static void judge_replacement(struct checks *checks)
{
    require_privilege(checks, "INSERT");
}

const struct step steps_to_try_deleting[] = {
    {.applies = is_good, .ask = delete_no_rows, .judge = judge_deletion},
    {.applies = may_replace, .ask = insert_no_rows, .judge = judge_replacement},
    {0},
};
