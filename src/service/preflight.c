#include "pubhouse/service/preflight.h"

#include "checks/creation_steps.h"
#include "checks/pubsub_steps.h"
#include "checks/server_steps.h"
#include "checks/table_steps.h"

#include <stdlib.h>

struct planned_step {
    const struct step *step;
    struct checked_table *table;
};

struct ph_preflight {
    struct checks checks;
    ph_reporter reporter;
    struct checked_table *tables; /* the targets, and then the dead-letter table */
    struct checked_table *named;  /* as the clients keep them */
    size_t named_count;

    struct planned_step *plan;
    size_t step_count;
    size_t current;
    void (*plan_rest)(ph_preflight *preflight); /* once those steps are done; or NULL */
    enum {
        STEP_IS_NEW,
        STEP_IS_DUE_TO_ASK, /* at `ask_at` */
        STEP_AWAITS_ANSWER,
        STEP_IS_DUE_TO_JUDGE,
    } state;
    ph_ms ask_at;
    ph_ms patience; /* with a server that may be waking */
    ph_ms patience_ends;
    ph_outcome failure; /* by the first error */
};

/* ---- The machine ---- */

static void next_step(ph_preflight *preflight)
{
    preflight->current++;
    preflight->state = STEP_IS_NEW;
}

static void begin_step(ph_preflight *preflight, const struct planned_step *planned)
{
    const struct step *step = planned->step;
    preflight->checks.table = planned->table;
    preflight->patience_ends = ph_now() + preflight->patience;
    if (step->applies && !step->applies(&preflight->checks))
        next_step(preflight);
    else
        preflight->state = step->ask ? STEP_IS_DUE_TO_ASK : STEP_IS_DUE_TO_JUDGE;
}

/* A gateway answers 502 to 504 for as long as the service behind it sleeps. */
static bool may_be_waking(const ph_outcome *answer)
{
    return answer->kind != PH_DONE && !answer->needs_operator && !answer->code;
}

static void take_answer(ph_preflight *preflight)
{
    const struct checks *checks = &preflight->checks;
    preflight->state = STEP_IS_DUE_TO_JUDGE;
    bool is_outage = checks->answer.kind != PH_DONE && !checks->answer.blames_table &&
                     !ph_outcome_is_lasting(&checks->answer);
    bool waits = may_be_waking(&checks->answer) || checks->answer.fails_over ||
                 (is_outage && preflight->plan[preflight->current].step->waits_out_outages);
    if (!waits || ph_now() >= preflight->patience_ends)
        return;
    if (!checks->answer.fails_over)
        ph_warn_counted("waiting for ClickHouse",
                        PH_TEXT("url", ph_clients_server(checks->clients).url),
                        PH_TEXT("error", checks->answer.error.text),
                        PH_TEXT_IF_ANY("fix", checks->answer.advice));
    preflight->state = STEP_IS_DUE_TO_ASK;
    preflight->ask_at = ph_now() + PH_SECOND;
}

/* Returns 0 if it has moved on, and else when it may. */
static ph_ms advance(ph_preflight *preflight)
{
    const struct planned_step *planned = &preflight->plan[preflight->current];
    const struct step *step = planned->step;
    struct checks *checks = &preflight->checks;
    switch (preflight->state) {
    case STEP_IS_NEW:
        begin_step(preflight, planned);
        break;
    case STEP_IS_DUE_TO_ASK:
        if (ph_now() < preflight->ask_at)
            return preflight->ask_at;
        preflight->state = STEP_AWAITS_ANSWER;
        checks->is_answered = false;
        step->ask(checks);
        break;
    case STEP_AWAITS_ANSWER:
        if (!checks->is_answered)
            return PH_NEVER;
        take_answer(preflight);
        break;
    case STEP_IS_DUE_TO_JUDGE: {
        ph_ms wake_at = step->wait ? step->wait(checks) : PH_ENDED;
        if (wake_at != PH_ENDED)
            return wake_at;
        if (step->judge)
            step->judge(checks);
        next_step(preflight);
        break;
    }
    }
    return 0;
}

static ph_ms step_through_plan(void *context)
{
    ph_preflight *preflight = context;
    while (preflight->current < preflight->step_count) {
        ph_ms wake_at = advance(preflight);
        if (wake_at)
            return wake_at;
        if (preflight->current == preflight->step_count && preflight->plan_rest)
            preflight->plan_rest(preflight);
    }
    return PH_ENDED;
}

ph_task ph_preflight_task(ph_preflight *preflight)
{
    return (ph_task){.context = preflight, .step = step_through_plan};
}

bool ph_preflight_has_passed(const ph_preflight *preflight)
{
    return preflight->current == preflight->step_count && !preflight->checks.has_error;
}

const ph_outcome *ph_preflight_failure(const ph_preflight *preflight)
{
    return &preflight->failure;
}

/* An error is the table's, unless it tells of an answer that says otherwise. */
static ph_outcome failure_of(const ph_preflight *preflight, const ph_finding *finding)
{
    const ph_outcome *answer = &preflight->checks.answer;
    bool is_of_answer = preflight->state == STEP_IS_DUE_TO_JUDGE &&
                        preflight->plan[preflight->current].step->ask && answer->kind != PH_DONE;
    ph_outcome failure =
        is_of_answer ? *answer : (ph_outcome){.kind = PH_TRY_LATER, .blames_table = true};
    failure.advice = NULL;
    ph_fail(&failure.error, "%.700s%s%.300s", finding->problem, finding->fix ? "; " : "",
            finding->fix ? finding->fix : "");
    return failure;
}

static void warn_of_refusal(ph_preflight *preflight, const ph_finding *error)
{
    char *problem = ph_format(REFUSED_TABLE ": %s", error->problem);
    ph_report_finding(preflight->reporter, PH_LOG_WARN, error->subject, problem, error->fix);
    free(problem);
    preflight->checks.table->has_error = true;
}

static void note_finding(void *context, const ph_finding *finding)
{
    ph_preflight *preflight = context;
    const struct checked_table *table = preflight->checks.table;
    if (finding->level == PH_LOG_ERROR && table && table->is_named &&
        failure_of(preflight, finding).blames_table) {
        warn_of_refusal(preflight, finding);
        return;
    }
    if (finding->level == PH_LOG_ERROR && !preflight->checks.has_error)
        preflight->failure = failure_of(preflight, finding);
    if (finding->level == PH_LOG_ERROR) {
        preflight->checks.has_error = true;
        if (preflight->checks.table)
            preflight->checks.table->has_error = true;
    }
    ph_report(preflight->reporter, finding);
}

static ph_preflight *preflight_new(ph_clients *clients, ph_reporter reporter)
{
    const ph_config *config = ph_clients_config(clients);
    ph_preflight *preflight = PH_NEW(ph_preflight);
    preflight->checks = (struct checks){
        .clients = clients,
        .config = config,
        .reporter = {.found = note_finding, .context = preflight},
    };
    preflight->reporter = reporter;
    preflight->patience = PH_WAKING_TIME;
    preflight->tables = ph_alloc_zero(config->target_count + 1, sizeof *preflight->tables);
    return preflight;
}

static void free_tables(struct checked_table *tables, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ph_converter_free(tables[i].converter);
        ph_table_name_done(&tables[i].name);
    }
    free(tables);
}

void ph_preflight_free(ph_preflight *preflight)
{
    if (!preflight)
        return;
    struct checks *checks = &preflight->checks;
    if (preflight->state == STEP_AWAITS_ANSWER && checks->table) {
        ph_table_port port = ph_table_port_of(checks->table->destination->table);
        port.cancel(port.context);
    }
    if (ph_clients_clickhouse(checks->clients))
        ph_clickhouse_cancel_choice(ph_clients_clickhouse(checks->clients));
    pubsub_requests_done(&checks->pubsub);
    ph_table_list_done(&checks->listed);
    free_tables(preflight->tables, checks->config->target_count + 1);
    free_tables(preflight->named, preflight->named_count);
    free(preflight->plan);
    free(preflight);
}

/* ---- The plans ---- */

void ph_review_settings(const ph_config *config, ph_reporter reporter)
{
    for (size_t i = 0; i < config->warnings.count; i++) {
        const ph_pair *warning = &config->warnings.pairs[i];
        ph_report_finding(reporter, PH_LOG_WARN, warning->name, warning->value, NULL);
    }
}

static void review_settings(struct checks *checks)
{
    ph_review_settings(checks->config, checks->reporter);
}

static const struct step steps_to_review_settings[] = {
    {.applies = checks_have_no_error, .judge = review_settings},
    {0},
};

/* `table` is NULL for steps that are about no single one. */
static void plan(ph_preflight *preflight, const struct step *steps, struct checked_table *table)
{
    for (const struct step *step = steps; step->ask || step->judge; step++)
        PH_APPEND(preflight->plan, preflight->step_count,
                  (struct planned_step){.step = step, .table = table});
}

/* For the only one of its target that the plan has. */
static struct checked_table *table_for(ph_preflight *preflight, const ph_destination *destination)
{
    const ph_config *config = preflight->checks.config;
    const ph_target *target = destination->target;
    struct checked_table *table =
        &preflight->tables[target ? (size_t)(target - config->targets) : config->target_count];
    table->destination = destination;
    return table;
}

static void plan_writing(ph_preflight *preflight, struct checked_table *table)
{
    plan(preflight, steps_to_describe, table);
    plan(preflight, steps_to_compile, table);
    plan(preflight, steps_to_try_writing, table);
}

static void plan_creation(ph_preflight *preflight, struct checked_table *table)
{
    plan(preflight, steps_to_find_table, table);
    plan(preflight, steps_to_create_table, table);
}

static void plan_targets(ph_preflight *preflight, const struct step *steps_to_choose)
{
    const ph_destination *targets = ph_clients_targets(preflight->checks.clients);
    plan(preflight, steps_to_review_settings, NULL);
    plan(preflight, steps_to_choose, NULL);
    for (size_t i = 0; i < preflight->checks.config->target_count; i++) {
        struct checked_table *table = table_for(preflight, &targets[i]);
        plan_creation(preflight, table);
        plan_writing(preflight, table);
    }
    plan(preflight, steps_to_match_shared_columns, NULL);
}

static ph_preflight *preflight_of_writes(ph_clients *clients, ph_reporter reporter,
                                         bool opens_pubsub)
{
    ph_preflight *preflight = preflight_new(clients, reporter);
    if (opens_pubsub)
        plan(preflight, steps_to_open_pubsub, NULL);
    plan_targets(preflight, steps_to_choose_server);
    if (ph_clients_dead_letters(clients)) {
        struct checked_table *table = table_for(preflight, ph_clients_dead_letters(clients));
        plan_creation(preflight, table);
        plan_writing(preflight, table);
    }
    if (ph_clients_config(clients)->dead_letter_topic)
        plan(preflight, steps_to_try_topic, NULL);
    return preflight;
}

ph_preflight *ph_preflight_run(ph_clients *clients, ph_reporter reporter)
{
    return preflight_of_writes(clients, reporter, true);
}

ph_preflight *ph_preflight_load(ph_clients *clients, ph_reporter reporter)
{
    return preflight_of_writes(clients, reporter,
                               ph_clients_config(clients)->dead_letter_topic != NULL);
}

ph_preflight *ph_preflight_replay(ph_clients *clients, ph_reporter reporter, bool deletes)
{
    ph_preflight *preflight = preflight_new(clients, reporter);
    struct checked_table *dead_letters = table_for(preflight, ph_clients_dead_letters(clients));
    plan_targets(preflight, steps_to_choose_server_for_replay);
    plan(preflight, steps_to_describe, dead_letters);
    plan(preflight, steps_to_compile, dead_letters);
    if (deletes)
        plan(preflight, steps_to_try_deleting, dead_letters);
    return preflight;
}

ph_preflight *ph_preflight_open(ph_clients *clients, const ph_destination *destination,
                                bool creates, ph_reporter reporter)
{
    ph_preflight *preflight = preflight_new(clients, reporter);
    preflight->patience = 0;
    struct checked_table *table = table_for(preflight, destination);
    table->is_missing = creates;
    plan(preflight, steps_to_create_table, table);
    plan_writing(preflight, table);
    return preflight;
}

ph_preflight *ph_preflight_describe(ph_clients *clients, const ph_destination *destination,
                                    ph_reporter reporter)
{
    ph_preflight *preflight = preflight_new(clients, reporter);
    struct checked_table *table = table_for(preflight, destination);
    plan(preflight, steps_to_choose_any_server, NULL);
    plan_creation(preflight, table);
    plan(preflight, steps_to_describe, table);
    return preflight;
}

static void plan_showing(ph_preflight *preflight, struct checked_table *table)
{
    if (!table->is_named) {
        plan(preflight, steps_to_find_table_all_the_same, table);
        plan(preflight, steps_to_create_table, table);
        plan(preflight, steps_to_show_name, table);
    }
    plan(preflight, steps_to_describe_all_the_same, table);
    plan(preflight, steps_to_compile, table);
    plan(preflight, steps_to_try_writing, table);
    plan(preflight, steps_to_show_table, table);
}

/* By now the clients keep the tables that have been listed. */
static void plan_showing_rest(ph_preflight *preflight)
{
    const ph_clients *clients = preflight->checks.clients;
    const ph_destination *each;
    preflight->plan_rest = NULL;
    for (size_t i = preflight->checks.config->target_count;
         (each = ph_clients_table_at(clients, i)); i++)
        PH_APPEND(preflight->named, preflight->named_count,
                  (struct checked_table){.destination = each, .is_named = true});
    for (size_t i = 0; i < preflight->named_count; i++)
        plan_showing(preflight, &preflight->named[i]);
    plan(preflight, steps_to_match_shared_columns, NULL);
    if (ph_clients_dead_letters(clients))
        plan_showing(preflight, table_for(preflight, ph_clients_dead_letters(clients)));
    plan(preflight, steps_to_review_mutations, &preflight->tables[0]);
}

ph_preflight *ph_preflight_tables(ph_clients *clients, ph_reporter reporter,
                                  ph_columns_fn *show_columns)
{
    const ph_destination *targets = ph_clients_targets(clients);
    ph_preflight *preflight = preflight_new(clients, reporter);
    preflight->checks.show_columns = show_columns;
    preflight->checks.caller = reporter.context;
    preflight->plan_rest = plan_showing_rest;
    plan(preflight, steps_to_show_servers, NULL);
    for (size_t i = 0; i < ph_clients_config(clients)->target_count; i++)
        plan_showing(preflight, table_for(preflight, &targets[i]));
    return preflight;
}

ph_preflight *ph_preflight_subscription(ph_clients *clients, ph_reporter reporter)
{
    ph_preflight *preflight = preflight_new(clients, reporter);
    plan(preflight, steps_to_try_subscription, NULL);
    return preflight;
}

ph_preflight *ph_preflight_topic(ph_clients *clients, ph_reporter reporter)
{
    ph_preflight *preflight = preflight_new(clients, reporter);
    plan(preflight, steps_to_try_topic, NULL);
    plan(preflight, steps_to_show_topic, NULL);
    return preflight;
}

ph_preflight *ph_preflight_topic_schema(ph_clients *clients, ph_reporter reporter,
                                        ph_message_schema **schema)
{
    ph_preflight *preflight = preflight_new(clients, reporter);
    preflight->checks.topic_schema = schema;
    plan(preflight, steps_to_compare_topic_schema, NULL);
    return preflight;
}
