#include "replay_deleter.h"

#include "pubhouse/pipeline/dead_letter.h"

#include <inttypes.h>
#include <stdlib.h>

/* Each DELETE is a mutation, so a round waits for more to do: this long, or for this much. */
#define LONGEST_WAIT (2 * PH_SECOND)
#define FULL_ROUND_SIZE PH_MIB

static size_t id_count(const replay_changes *changes)
{
    return changes->ids.size / sizeof(ph_dead_letter_id);
}

static size_t row_count(const replay_changes *changes)
{
    return changes->rows.size / sizeof(ph_str);
}

static void changes_done(replay_changes *changes, ph_budget *budget)
{
    const ph_str *rows = (const void *)changes->rows.data;
    for (size_t i = 0; i < row_count(changes); i++)
        free((void *)rows[i].data);
    ph_buf_done(&changes->rows);
    ph_buf_done(&changes->ids);
    if (changes->size)
        ph_budget_refund(budget, changes->size);
    changes->size = 0;
}

void replay_deleter_done(replay_deleter *deleter)
{
    changes_done(&deleter->waiting, deleter->budget);
    changes_done(&deleter->round, deleter->budget);
    ph_converter_free(deleter->converter);
}

/* ---- Adding ---- */

static void charge(replay_deleter *self, size_t size)
{
    if (!self->waiting.size)
        self->waiting_since = ph_now();
    self->waiting.size += size;
    ph_budget_charge(self->budget, size);
}

bool replay_deleter_add_replacement(replay_deleter *deleter, const ph_dead_letter *letter,
                                    ph_str trace)
{
    ph_buf bytes = {0};
    ph_refusal refusal;
    if (ph_dead_letter_row(deleter->converter, letter, trace, &bytes, &refusal) != PH_CONVERTED) {
        ph_alert_counted("cannot replace a dead letter; it stays as it is",
                         PH_TEXT("error", refusal.message));
        ph_buf_done(&bytes);
        return false;
    }
    ph_str row = {ph_resize(bytes.data, bytes.size, 1), bytes.size};
    ph_buf_add(&deleter->waiting.rows, &row, sizeof row);
    charge(deleter, sizeof row + row.size);
    return true;
}

void replay_deleter_add(replay_deleter *deleter, const ph_dead_letter_id *id)
{
    ph_buf_add(&deleter->waiting.ids, id, sizeof *id);
    charge(deleter, sizeof *id);
}

size_t replay_deleter_backlog(const replay_deleter *deleter)
{
    return id_count(&deleter->waiting) + id_count(&deleter->round) - deleter->ids_deleted;
}

/* ---- A round ---- */

static size_t ids_left(const replay_deleter *self)
{
    return id_count(&self->round) - self->ids_deleted;
}

/* The next rows that omit the same columns, since only those can share an INSERT. */
static void plan_insert(replay_deleter *self, size_t first)
{
    const ph_row_layout *layout = ph_converter_layout(self->converter);
    const ph_str *rows = (const void *)self->round.rows.data;
    size_t end = first;
    while (end < row_count(&self->round) &&
           memcmp(rows[end].data, rows[first].data, layout->bitmap_size) == 0)
        end++;
    self->rows_planned = end;
    self->state = end > first ? DELETER_INSERTING : DELETER_DELETING;
    if (end == first)
        return;
    snprintf(self->token, sizeof self->token, "pubhouse-replay-%016" PRIx64, ph_random_seed());
    self->insert = (ph_insert){layout, rows + first, end - first, self->token};
}

static void start_round(replay_deleter *self)
{
    self->round = self->waiting;
    self->waiting = (replay_changes){0};
    plan_insert(self, 0);
}

static void on_answer(void *context, const ph_outcome *outcome)
{
    replay_deleter *self = context;
    self->awaits_answer = false;
    if (outcome->kind != PH_DONE) {
        replay_outage_note(&self->outage, outcome, "cannot change the dead letters; trying again");
        return;
    }
    self->outage = (replay_outage){0};
    if (self->state == DELETER_INSERTING) {
        plan_insert(self, self->rows_planned);
    } else {
        self->deleted += self->ids_sent;
        self->ids_deleted += self->ids_sent;
    }
    if (self->state == DELETER_DELETING && !ids_left(self)) {
        changes_done(&self->round, self->budget);
        self->ids_deleted = 0;
        self->state = DELETER_IDLE;
    }
}

static void send_request(replay_deleter *self)
{
    const ph_dead_letter_id *ids = (const void *)self->round.ids.data;
    self->awaits_answer = true;
    if (self->state == DELETER_INSERTING)
        ph_table_insert(self->table, &self->insert, on_answer, self);
    else
        self->ids_sent = ph_table_delete_dead_letters(self->table, ids + self->ids_deleted,
                                                      ids_left(self), on_answer, self);
}

static ph_ms next_request_at(const replay_deleter *self, bool flush)
{
    if (self->awaits_answer || self->outage.is_final)
        return PH_NEVER;
    if (self->state != DELETER_IDLE)
        return self->outage.retry_at;
    if (!self->waiting.size)
        return PH_NEVER;
    return flush || self->waiting.size >= FULL_ROUND_SIZE ? 0 : self->waiting_since + LONGEST_WAIT;
}

ph_ms replay_deleter_step(replay_deleter *deleter, bool flush)
{
    ph_ms due = next_request_at(deleter, flush);
    if (due > ph_now())
        return due;
    if (deleter->state == DELETER_IDLE)
        start_round(deleter);
    send_request(deleter);
    return PH_NEVER;
}
