#include "creation_steps.h"

#include "pubhouse/sql/query.h"

#include <stdlib.h>

static ph_table *handle_of(const struct checks *checks)
{
    return checks->table->destination->table;
}

static void report(const struct checks *checks, ph_log_level level, const char *problem,
                   const char *fix)
{
    checks_report(checks, level, checks->table->destination->subject, problem, fix);
}

static void require_success(struct checks *checks)
{
    if (checks->answer.kind != PH_DONE)
        report(checks, PH_LOG_ERROR, checks->answer.error.text, checks->answer.advice);
}

/* Whether it is the imagined table of a name with placeholders. */
static bool is_example(const struct checks *checks)
{
    const ph_destination *destination = checks->table->destination;
    const ph_target *target = destination->target;
    return target && ph_target_has_placeholders(target) &&
           destination == &ph_clients_targets(checks->clients)[target - checks->config->targets];
}

/* ---- Finding ----
 * By a list, since an error for a missing table would be a reason to leave the server. */

static bool may_be_missing(const struct checks *checks)
{
    return !checks->has_error &&
           (is_example(checks) || ph_table_settings_of(handle_of(checks))->definition);
}

static void on_listed(void *context, const ph_table_list *list, const ph_outcome *outcome)
{
    struct checks *checks = context;
    checks_take_answer(checks, outcome);
    checks->listed_count = 0;
    for (size_t at = 0; list && at < list->tables.size; at += strlen(list->tables.data + at) + 1)
        checks->listed_count += !ph_names_have(&list->of_views, list->tables.data + at);
    checks->table->is_missing =
        list && !is_example(checks) && !list->tables.size && !list->of_views.size;
}

static void list_tables(struct checks *checks)
{
    const ph_destination *destination = checks->table->destination;
    ph_table_name *own = &checks->table->name;
    if (!is_example(checks) && !own->texts)
        *own = ph_table_name_of(ph_table_settings_of(destination->table)->name);
    ph_table_list_by_name(destination->table, own->texts ? own : &destination->target->name,
                          on_listed, checks);
}

const struct step steps_to_find_table[] = {
    {.applies = may_be_missing, .ask = list_tables, .judge = require_success},
    {0},
};

/* ---- Creating ---- */

static bool is_missing(const struct checks *checks)
{
    return checks->table->is_missing;
}

static void create(struct checks *checks)
{
    ph_table_create(handle_of(checks), checks_take_answer, checks);
}

static void judge_creation(struct checks *checks)
{
    ph_outcome *answer = &checks->answer;
    if (answer->kind == PH_DONE) {
        ph_clients_note_creation(checks->clients);
        return;
    }
    ph_fail_within(&answer->error, "cannot create it");
    if (!answer->advice || answer->is_missing)
        answer->advice = answer->needs_operator ? "correct createTable" : NULL;
    require_success(checks);
}

const struct step steps_to_create_table[] = {
    {.applies = is_missing, .ask = create, .judge = judge_creation, .waits_out_outages = true},
    {0},
};

/* ---- For `check` ---- */

static bool is_listed_example(const struct checks *checks)
{
    return is_example(checks) && !checks->table->has_error;
}

static void show_name(struct checks *checks)
{
    const ph_target *target = checks->table->destination->target;
    size_t count = checks->listed_count;
    char *text = ph_format("it stands for %zu table%s so far, of at most %u", count,
                           count == 1 ? "" : "s", checks->config->max_tables);
    if (count == 0 && !target->create_table)
        report(checks, PH_LOG_WARN, "no table has such a name, so its records are dead letters",
               "create the tables, or set createTable");
    else if (count > checks->config->max_tables ||
             (count == checks->config->max_tables && target->create_table))
        report(checks, PH_LOG_WARN, text,
               "raise maxTables, or the records of others are dead letters");
    else
        report(checks, PH_LOG_INFO, text, NULL);
    free(text);
}

const struct step steps_to_show_name[] = {
    {.applies = is_listed_example, .judge = show_name},
    {0},
};
