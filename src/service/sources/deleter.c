#include "deleter.h"

#include <stdio.h>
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
    size_t sent_count; /* in the DELETE that is under way; 0 if none is */
    ph_ms due_at;      /* of those that are not in it */

    struct outage outage;
    uint64_t deleted;
};

/* ---- Outages ---- */

void outage_note(struct outage *outage, const ph_outcome *failure, const char *warning)
{
    ph_ms now = ph_now();
    uint64_t random = ph_random_seed();
    if (!outage->failures)
        outage->since = now;
    outage->failures++;
    outage->error = failure->error;
    snprintf(outage->advice, sizeof outage->advice, "%s", failure->advice ? failure->advice : "");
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

static void forget_oldest(struct deleter *deleter, size_t count)
{
    for (size_t i = 0; i < count; i++)
        deleter->deleted += deleter->copies[i];
    deleter->count -= count;
    memmove(deleter->ids, deleter->ids + count, deleter->count * sizeof *deleter->ids);
    memmove(deleter->copies, deleter->copies + count, deleter->count * sizeof *deleter->copies);
    ph_budget_refund(deleter->budget, count * CHARGE_OF_ID);
}

static void on_deleted(void *context, const ph_outcome *outcome)
{
    struct deleter *deleter = context;
    if (outcome->kind == PH_DONE) {
        forget_oldest(deleter, deleter->sent_count);
        deleter->outage = (struct outage){0};
    } else {
        outage_note(&deleter->outage, outcome, "cannot change the dead letters; trying again");
    }
    deleter->sent_count = 0;
}

static ph_ms next_request_at(const struct deleter *deleter, bool flush)
{
    if (!deleter->count || deleter->sent_count || deleter->outage.is_final)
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
    deleter->sent_count = ph_table_delete_dead_letters(
        deleter->table, deleter->columns, deleter->ids, deleter->count, on_deleted, deleter);
    return PH_NEVER;
}

uint64_t deleter_deleted(const struct deleter *deleter)
{
    return deleter->deleted;
}

size_t deleter_backlog(const struct deleter *deleter)
{
    return deleter->count;
}

const struct outage *deleter_outage(const struct deleter *deleter)
{
    return &deleter->outage;
}
