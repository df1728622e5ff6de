/* Gathers a sink's rows, and decides where one batch ends and the next begins. */
#pragma once

#include "pipeline/inflight/flow.h"
#include "pubhouse/pipeline/batching.h"
#include "row.h"

/* What some open batches hold. */
struct batch_load {
    size_t charge; /* to the budget */
    ph_window window;
};

/* The open batches of all target tables. Together they take at most half of the budget and of the
 * flow-control windows, so that they can fill while the other half is being inserted. */
struct batch_pool {
    struct batch_load limit;
    struct batch_load used;
    size_t batchers;
};

/* Set the first three members, and leave the rest zero. */
struct batcher {
    ph_batching batching;
    const struct clock *clock;
    struct batch_pool *pool;

    struct queue rows; /* those of closed batches, then those of the open one */
    size_t closed;     /* how many of `rows` */
    bool had_to_wait;  /* closed batches have found no free slot */
    struct {
        struct batch_load load;
        struct flow_share share;
        const struct message *last_message;
        bool is_overdue;
    } open;
};

/* `since` is when the row's wait began. If it is overdue, its batch closes at the next step. */
void batcher_add(struct batcher *batcher, struct row *row, ph_ms since, bool is_overdue);
void batcher_close(struct batcher *batcher);

static inline bool batcher_has_open_rows(const struct batcher *batcher)
{
    return batcher->rows.count > batcher->closed;
}

/* How many of the closed rows the next write should have, at most `limit`. */
size_t batcher_next_count(const struct batcher *batcher, size_t limit, bool may_merge);
/* Moves that many to `to`. */
void batcher_take(struct batcher *batcher, size_t count, struct queue *to);
