/* A row is one record in the form that one sink takes. A dead letter is a row too, of another sink.
 * Each is a block of its own, so a batch is a list that can be split or merged without copying. */
#pragma once

#include "message.h"
#include "pipeline/common/queue.h"

enum row_state {
    ROW_WAITING,
    ROW_IN_DOUBT, /* an INSERT of it may be running, or may have stored it */

    /* How it leaves its sink: */
    ROW_STORED,
    ROW_FOUND,    /* a lookup shows that it was stored earlier */
    ROW_REJECTED, /* the destination will never take it */
    ROW_RELEASED, /* not sent, since another instance may have its message */
    ROW_OUTDATED, /* the schema has changed, so the record has to be converted again */
};

struct row {
    struct message *message; /* to which it holds a reference */
    uint32_t record;
    uint32_t size;
    uint16_t values_dropped;
    enum row_state state : 8;
    bool has_unknown_fields : 1;
    bool needs_fresh_schema : 1; /* it leaves out a value that a newer schema might take */
    /* A failed INSERT may have left it in the table, but not in a view or a replica. So it is sent
     * again even if a lookup finds it, in whatever batch it then is. */
    bool must_resend : 1;
    bool has_failed_alone : 1; /* on a shard, with an error that we do not know */
    bool ends_batch : 1;       /* it is the last of a closed batch */
    bool ends_part : 1;        /* it is the last of a batch within a series; see sink/batch.h */
    char bytes[];
};

/* Empties `scratch`, but for the room that row_new() needs. The row's bytes are added after it. */
void row_prepare(ph_buf *scratch);
/* Takes the bytes out of `scratch`. */
struct row *row_new(struct message *message, uint32_t record, ph_buf *scratch, ph_budget *budget);
/* Returns its message, with the reference that it held. */
PH_MUST_CHECK struct message *row_free(struct row *row, ph_budget *budget);
/* For the pipeline's end: their messages are not settled. */
void rows_free(struct queue *rows, ph_budget *budget);

/* The only way to change the state. It asserts that the row has not left its sink. */
void row_set_state(struct row *row, enum row_state state);

/* For rows of closed batches that go back to be converted again: they need not wait anew. */
void rows_mark_overdue(const struct queue *rows);

static inline struct row *row_at(const struct queue *rows, size_t index)
{
    return rows->items[index];
}
