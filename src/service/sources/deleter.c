#include "deleter.h"

#include "pubhouse/pipeline/dead_letter.h"

#include <inttypes.h>
#include <stdlib.h>

/* Each DELETE is a mutation, so a round waits for more to do: this long, or for this much. */
#define LONGEST_WAIT (2 * PH_SECOND)
#define FULL_ROUND_SIZE PH_MIB

struct round {
    ph_str *rows; /* each owned */
    size_t row_count;
    size_t rows_inserted;
    ph_dead_letter_id *ids;
    size_t id_count;
    size_t ids_deleted;
    size_t size; /* charged to the budget; 0 if it is empty */
    ph_ms first_added_at;
};

struct deleter {
    ph_table *table;
    ph_converter *converter;
    ph_budget *budget;

    struct round next;
    struct round current;
    bool awaits_answer;
    ph_insert insert; /* with rows from its first try until it has succeeded */
    char token[48];
    size_t ids_sent; /* in the DELETE that is under way */

    struct outage outage;
    uint64_t deleted;
};

/* ---- Outages ---- */

/* A failure without one of the server's codes is in the way to it, which has worked before. */
static bool may_be_transient(const ph_outcome *failure)
{
    bool is_about_rows = failure->kind == PH_TABLE_CHANGED || failure->kind == PH_ROWS_REJECTED ||
                         failure->kind == PH_VIEW_REJECTED || failure->kind == PH_TOO_BIG;
    return !is_about_rows && (!failure->code || !failure->needs_operator);
}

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
    outage->is_final = !may_be_transient(failure) || now - outage->since >= LONGEST_OUTAGE;
    if (!outage->is_final)
        ph_warn_counted(warning, PH_TEXT("command", "replay"),
                        PH_TEXT("error", failure->error.text));
}

/* ---- The deleter ---- */

static void round_done(struct round *round, ph_budget *budget)
{
    for (size_t i = 0; i < round->row_count; i++)
        free((void *)round->rows[i].data);
    free(round->rows);
    free(round->ids);
    ph_budget_refund(budget, round->size);
    *round = (struct round){0};
}

struct deleter *deleter_new(ph_table *table, ph_budget *budget)
{
    ph_error checked_at_start;
    struct deleter *deleter = PH_NEW(struct deleter);
    deleter->table = table;
    deleter->converter =
        ph_must(ph_dead_letter_converter(ph_table_info_of(table), &checked_at_start));
    deleter->budget = budget;
    return deleter;
}

void deleter_free(struct deleter *deleter)
{
    if (!deleter)
        return;
    round_done(&deleter->next, deleter->budget);
    round_done(&deleter->current, deleter->budget);
    ph_converter_free(deleter->converter);
    free(deleter);
}

const ph_row_layout *deleter_layout(const struct deleter *deleter)
{
    return ph_converter_layout(deleter->converter);
}

uint64_t deleter_deleted(const struct deleter *deleter)
{
    return deleter->deleted;
}

size_t deleter_backlog(const struct deleter *deleter)
{
    return deleter->next.id_count + deleter->current.id_count - deleter->current.ids_deleted;
}

const struct outage *deleter_outage(const struct deleter *deleter)
{
    return &deleter->outage;
}

/* ---- Adding ---- */

static void charge(struct deleter *deleter, size_t size)
{
    if (!deleter->next.size)
        deleter->next.first_added_at = ph_now();
    deleter->next.size += size;
    ph_budget_charge(deleter->budget, size);
}

bool deleter_add_replacement(struct deleter *deleter, const ph_dead_letter *replacement,
                             ph_str trace)
{
    ph_buf bytes = {0};
    ph_refusal refusal;
    if (ph_dead_letter_convert(deleter->converter, replacement, trace, SIZE_MAX / 2, &bytes,
                               &refusal) != PH_CONVERTED) {
        ph_alert_counted("cannot replace a dead letter; it stays as it is",
                         PH_TEXT("error", refusal.message));
        ph_buf_done(&bytes);
        return false;
    }
    ph_str row = {ph_resize(bytes.data, bytes.size, 1), bytes.size};
    PH_APPEND(deleter->next.rows, deleter->next.row_count, row);
    charge(deleter, sizeof row + row.size);
    return true;
}

void deleter_add(struct deleter *deleter, const ph_dead_letter_id *id)
{
    PH_APPEND(deleter->next.ids, deleter->next.id_count, *id);
    charge(deleter, sizeof *id);
}

/* ---- A round ---- */

static void on_answer(void *context, const ph_outcome *outcome)
{
    struct deleter *deleter = context;
    struct round *round = &deleter->current;
    deleter->awaits_answer = false;
    if (outcome->kind != PH_DONE) {
        outage_note(&deleter->outage, outcome, "cannot change the dead letters; trying again");
        return;
    }
    deleter->outage = (struct outage){0};
    if (deleter->insert.count) {
        round->rows_inserted += deleter->insert.count;
        deleter->insert.count = 0;
    } else {
        round->ids_deleted += deleter->ids_sent;
        deleter->deleted += deleter->ids_sent;
    }
    if (round->rows_inserted == round->row_count && round->ids_deleted == round->id_count)
        round_done(round, deleter->budget);
}

/* The next rows that omit the same columns, since only those can share an INSERT. */
static void plan_insert(struct deleter *deleter)
{
    const ph_row_layout *layout = deleter_layout(deleter);
    const struct round *round = &deleter->current;
    const ph_str *rows = round->rows + round->rows_inserted;
    size_t count = 1;
    while (round->rows_inserted + count < round->row_count &&
           memcmp(rows[count].data, rows[0].data, layout->bitmap_size) == 0)
        count++;
    snprintf(deleter->token, sizeof deleter->token, "pubhouse-replay-%016" PRIx64,
             ph_random_seed());
    deleter->insert =
        (ph_insert){.layout = layout, .rows = rows, .count = count, .token = deleter->token};
}

static void send_request(struct deleter *deleter)
{
    const struct round *round = &deleter->current;
    deleter->awaits_answer = true;
    if (round->rows_inserted == round->row_count) {
        deleter->ids_sent =
            ph_table_delete_dead_letters(deleter->table, round->ids + round->ids_deleted,
                                         round->id_count - round->ids_deleted, on_answer, deleter);
        return;
    }
    if (!deleter->insert.count)
        plan_insert(deleter);
    ph_table_port port = ph_table_port_of(deleter->table);
    port.insert(port.context, &deleter->insert, on_answer, deleter);
}

static ph_ms next_request_at(const struct deleter *deleter, bool flush)
{
    const struct round *next = &deleter->next;
    if (deleter->awaits_answer || deleter->outage.is_final)
        return PH_NEVER;
    if (deleter->current.size)
        return deleter->outage.retry_at;
    if (!next->size)
        return PH_NEVER;
    return flush || next->size >= FULL_ROUND_SIZE ? 0 : next->first_added_at + LONGEST_WAIT;
}

ph_ms deleter_step(struct deleter *deleter, bool flush)
{
    ph_ms due = next_request_at(deleter, flush);
    if (due > ph_now())
        return due;
    if (!deleter->current.size) {
        deleter->current = deleter->next;
        deleter->next = (struct round){0};
    }
    send_request(deleter);
    return next_request_at(deleter, flush); /* an INSERT may be answered during the call */
}
