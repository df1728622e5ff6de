#include "deleter.h"

#include <stdlib.h>

/* Each DELETE is a mutation, so it waits for more to do: this long, or for this many. */
#define LONGEST_WAIT (2 * PH_SECOND)
#define ENOUGH_IDS ((size_t)40000)

#define CHARGE_OF_ID (sizeof(ph_dead_letter_id) + sizeof(uint64_t))

struct deleter {
    ph_table *table;
    const ph_schema *columns;
    ph_budget *budget;

    ph_dead_letter_id *ids; /* oldest first */
    uint64_t *copies;       /* of each */
    size_t count;
    ph_ms due_at; /* of those that are in no DELETE yet */

    /* The DELETE. Each try is for the same ids, since one that has failed may have removed them. */
    size_t sent_count; /* 0 if there is none */
    uint64_t found;
    bool awaits_answer;
    struct outage outage;

    struct deletions counts;
};

/* ---- Outages ---- */

void outage_note(struct outage *outage, const ph_outcome *failure, const char *warning)
{
    ph_ms now = ph_now();
    uint64_t random = ph_random_seed();
    if (!outage->failures)
        outage->since = now;
    outage->failures++;
    ph_job_problem_set(&outage->problem, failure->error.text, failure->advice);
    outage->retry_at = now + ph_backoff(PH_SECOND / 4, 10 * PH_SECOND, outage->failures, &random);
    outage->is_final = ph_outcome_is_lasting(failure) || now - outage->since >= LONGEST_OUTAGE;
    if (!outage->is_final)
        ph_warn_counted(warning, PH_TEXT("command", "replay"),
                        PH_TEXT("error", failure->error.text));
}

/* ---- The deleter ---- */

struct deleter *deleter_new(ph_table *table, const ph_schema *columns, ph_budget *budget)
{
    struct deleter *deleter = PH_NEW(struct deleter);
    *deleter = (struct deleter){.table = table, .columns = columns, .budget = budget};
    return deleter;
}

void deleter_free(struct deleter *deleter)
{
    if (!deleter)
        return;
    ph_budget_refund(deleter->budget, deleter->count * CHARGE_OF_ID);
    free(deleter->ids);
    free(deleter->copies);
    free(deleter);
}

void deleter_add(struct deleter *deleter, const ph_dead_letter_id *id, uint64_t copies)
{
    size_t count = deleter->count;
    if (count == deleter->sent_count)
        deleter->due_at = ph_now() + LONGEST_WAIT;
    PH_APPEND(deleter->copies, count, copies);
    PH_APPEND(deleter->ids, deleter->count, *id);
    ph_budget_charge(deleter->budget, CHARGE_OF_ID);
}

static void end_delete(struct deleter *deleter)
{
    size_t count = deleter->sent_count;
    uint64_t expected = 0;
    for (size_t i = 0; i < count; i++)
        expected += deleter->copies[i];
    uint64_t deleted = PH_MIN(deleter->found, expected); /* more copies may have come since */
    deleter->counts.deleted += deleted;
    deleter->counts.not_found += expected - deleted;
    deleter->sent_count = 0;
    deleter->found = 0;
    deleter->outage = (struct outage){0};

    deleter->count -= count;
    memmove(deleter->ids, deleter->ids + count, deleter->count * sizeof *deleter->ids);
    memmove(deleter->copies, deleter->copies + count, deleter->count * sizeof *deleter->copies);
    ph_budget_refund(deleter->budget, count * CHARGE_OF_ID);
}

static void on_deleted(void *context, const ph_outcome *outcome)
{
    struct deleter *deleter = context;
    deleter->awaits_answer = false;
    if (outcome->kind == PH_DONE)
        end_delete(deleter);
    else
        outage_note(&deleter->outage, outcome, "cannot change the dead letters; trying again");
}

static ph_ms next_request_at(const struct deleter *deleter, bool flush)
{
    if (!deleter->count || deleter->awaits_answer || deleter->outage.is_final)
        return PH_NEVER;
    if (deleter->outage.failures)
        return deleter->outage.retry_at;
    return flush || deleter->count >= ENOUGH_IDS ? 0 : deleter->due_at;
}

ph_ms deleter_step(struct deleter *deleter, bool flush)
{
    ph_ms due = next_request_at(deleter, flush);
    if (due > ph_now())
        return due;
    size_t count = deleter->sent_count ? deleter->sent_count : deleter->count;
    deleter->awaits_answer = true;
    deleter->sent_count =
        ph_table_delete_dead_letters(deleter->table, deleter->columns, deleter->ids, count,
                                     &deleter->found, on_deleted, deleter);
    return PH_NEVER;
}

struct deletions deleter_counts(const struct deleter *deleter)
{
    return deleter->counts;
}

size_t deleter_backlog(const struct deleter *deleter)
{
    return deleter->count;
}

const struct outage *deleter_outage(const struct deleter *deleter)
{
    return &deleter->outage;
}
