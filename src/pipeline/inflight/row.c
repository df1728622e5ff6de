#include "row.h"

#include <assert.h>
#include <stdlib.h>

#define HEAD_SIZE offsetof(struct row, bytes)

enum {
    /* What a row costs beside its bytes: its head, the allocator's, and its places in lists. */
    BOOKKEEPING_SIZE = 96,
    LARGE_ROW = 64 * 1024, /* it is moved rather than copied */
};

void row_prepare(ph_buf *scratch)
{
    scratch->size = 0;
    ph_buf_reserve(scratch, sizeof(struct row));
    scratch->size = HEAD_SIZE;
}

struct row *row_new(struct message *message, uint32_t record, ph_buf *scratch, ph_budget *budget)
{
    size_t size = scratch->size - HEAD_SIZE;
    struct row *row;
    if (size >= LARGE_ROW) {
        row = ph_resize(scratch->data, scratch->size, 1);
        *scratch = (ph_buf){0};
    } else {
        row = ph_alloc(sizeof *row + size);
        memcpy(row->bytes, scratch->data + HEAD_SIZE, size);
    }
    /* Not an assignment, which could write the struct's padding over the first bytes. */
    memcpy(row, &(struct row){.message = message, .record = record, .size = (uint32_t)size},
           HEAD_SIZE);
    message_keep(message);
    ph_budget_charge(budget, size + BOOKKEEPING_SIZE);
    return row;
}

struct message *row_free(struct row *row, ph_budget *budget)
{
    struct message *message = row->message;
    ph_budget_refund(budget, row->size + BOOKKEEPING_SIZE);
    free(row);
    return message;
}

void rows_free(struct queue *rows, ph_budget *budget)
{
    for (size_t i = 0; i < rows->count; i++)
        row_free(row_at(rows, i), budget)->references--;
    queue_done(rows);
}

void row_set_state(struct row *row, enum row_state state)
{
    assert(row->state == ROW_WAITING || row->state == ROW_IN_DOUBT);
    /* Converting a row again says nothing about its INSERT, so its message stays in doubt. */
    if (row->state == ROW_IN_DOUBT && state != ROW_OUTDATED)
        row->message->rows_in_doubt--;
    if (state == ROW_IN_DOUBT)
        row->message->rows_in_doubt++;
    row->state = state;
}

void rows_mark_overdue(const struct queue *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        row_at(rows, i)->message->is_overdue = true;
}
