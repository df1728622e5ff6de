#include "server_steps.h"

#include <stdlib.h>

static ph_clickhouse *client_of(const struct checks *checks)
{
    return ph_clients_clickhouse(checks->clients);
}

static bool needs_choice(const struct checks *checks)
{
    return !checks->has_error && ph_clickhouse_needs_choice(client_of(checks));
}

static void choose(struct checks *checks, bool writes_dead_letters)
{
    const ph_destination *dead_letters = ph_clients_dead_letters(checks->clients);
    ph_table **tables = NULL;
    size_t count = 0;
    for (size_t i = 0; i < checks->config->target_count; i++) {
        const ph_destination *each = &ph_clients_targets(checks->clients)[i];
        if (!each->target->create_table && !ph_target_has_placeholders(each->target))
            PH_APPEND(tables, count, each->table); /* the others are admitted when they are there */
    }
    size_t target_count = count;
    if (dead_letters)
        PH_APPEND(tables, count, dead_letters->table);
    ph_server_needs needs = {
        .tables = tables,
        .count = count,
        .written_count = writes_dead_letters ? count : target_count,
    };
    ph_clickhouse_choose(client_of(checks), &needs, checks_take_answer, checks);
    free(tables);
}

static void choose_for_run(struct checks *checks)
{
    choose(checks, true);
}

static void choose_for_replay(struct checks *checks)
{
    choose(checks, false);
}

static void choose_any(struct checks *checks)
{
    ph_clickhouse_choose(client_of(checks), &(ph_server_needs){0}, checks_take_answer, checks);
}

static void report_if_wrong(void *context, const ph_finding *finding)
{
    const struct checks *checks = context;
    if (finding->level > PH_LOG_INFO)
        ph_report(checks->reporter, finding);
}

static void report_problems(struct checks *checks)
{
    ph_clickhouse_review_choice(client_of(checks),
                                (ph_reporter){.found = report_if_wrong, .context = checks});
}

static void report_unless_chosen(struct checks *checks)
{
    if (checks->answer.kind != PH_DONE)
        report_problems(checks);
}

static void report_all(struct checks *checks)
{
    ph_clickhouse_review_choice(client_of(checks), checks->reporter);
}

const struct step steps_to_choose_server[] = {
    {.applies = needs_choice, .ask = choose_for_run, .judge = report_problems},
    {0},
};

const struct step steps_to_choose_server_for_replay[] = {
    {.applies = needs_choice, .ask = choose_for_replay, .judge = report_problems},
    {0},
};

const struct step steps_to_choose_any_server[] = {
    {.applies = needs_choice, .ask = choose_any, .judge = report_unless_chosen},
    {0},
};

const struct step steps_to_show_servers[] = {
    {.applies = needs_choice, .ask = choose_for_run, .judge = report_all},
    {0},
};
