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

/* ---- Finding ----
 * By a list, since an error for a missing table would be a reason to leave the server. */

static bool may_be_missing(const struct checks *checks)
{
    return checks_have_example(checks) || ph_table_settings_of(handle_of(checks))->definition;
}

static bool is_to_find(const struct checks *checks)
{
    return checks_have_no_error(checks) && may_be_missing(checks);
}

static bool is_to_find_all_the_same(const struct checks *checks)
{
    return checks_may_reach_server(checks) && may_be_missing(checks);
}

static void on_listed(void *context, const ph_table_list *list, const ph_outcome *outcome)
{
    struct checks *checks = context;
    checks_take_answer(checks, outcome);
    if (!list)
        return;
    checks->listed.tables.size = checks->listed.of_views.size = 0;
    ph_buf_add_str(&checks->listed.tables, ph_buf_str(&list->tables));
    ph_buf_add_str(&checks->listed.of_views, ph_buf_str(&list->of_views));
    checks->table->is_listed = true;
    checks->table->is_missing =
        !checks_have_example(checks) && !list->tables.size && !list->of_views.size;
}

static void list_tables(struct checks *checks)
{
    const ph_destination *destination = checks->table->destination;
    ph_table_name *own = &checks->table->name;
    if (!checks_have_example(checks) && !own->texts)
        *own = ph_table_name_of(ph_table_settings_of(destination->table)->name);
    ph_table_list_by_name(destination->table, own->texts ? own : &destination->target->name,
                          on_listed, checks);
}

const struct step steps_to_find_table[] = {
    {.applies = is_to_find, .ask = list_tables, .judge = require_success},
    {0},
};

const struct step steps_to_find_table_all_the_same[] = {
    {.applies = is_to_find_all_the_same, .ask = list_tables, .judge = require_success},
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
    return checks_have_example(checks) && checks->table->is_listed;
}

/* Warns of one that is. */
static bool is_reserved(const struct checks *checks, const char *name)
{
    bool is_of_dead_letters = ph_texts_equal(
        name, ph_dead_letter_table_beside(checks->config, checks->table->destination->target));
    const char *reason = ph_why_table_is_reserved(name, is_of_dead_letters,
                                                  ph_names_have(&checks->listed.of_views, name));
    if (!reason)
        return false;
    char *subject = ph_format("table %s", name);
    char *problem = ph_format(REFUSED_TABLE ": %s", reason);
    checks_report(checks, PH_LOG_WARN, subject, problem, NULL);
    free(problem);
    free(subject);
    return true;
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* The clients keep the first maxTables of them. Returns how many there are. */
static size_t keep_listed_tables(const struct checks *checks)
{
    const ph_buf *list = &checks->listed.tables;
    const char **names = NULL;
    size_t count = 0;
    for (const char *each = NULL; (each = ph_names_next(list, each));)
        if (!is_reserved(checks, each))
            PH_APPEND(names, count, each);
    if (names)
        qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count && i < checks->config->max_tables; i++)
        ph_clients_keep_table(checks->clients, checks->table->destination->target, names[i]);
    free(names);
    return count;
}

static void show_name(struct checks *checks)
{
    const ph_target *target = checks->table->destination->target;
    size_t count = keep_listed_tables(checks);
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

static void show_definition(struct checks *checks)
{
    const char *definition = ph_table_settings_of(handle_of(checks))->definition;
    if (!definition)
        return;
    char *text = ph_format("a new one is made by CREATE TABLE, its name, and: %s", definition);
    report(checks, PH_LOG_INFO, text, NULL);
    free(text);
}

const struct step steps_to_show_name[] = {
    {.applies = is_listed_example, .judge = show_name},
    {.applies = is_listed_example, .judge = show_definition},
    {0},
};
