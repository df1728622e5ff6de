/* A sink's rows that have yet to be started. It decides where one batch ends and the next begins:
 *
 *     backlog_add() --> the open batch --> paced rows --> closed rows --> series --> backlog_take()
 *                                                      sub-batches ---------^
 *
 * The server's work goes with the number of INSERTs more than with that of rows. So batches that
 * are full soon after the last INSERT are paced: they wait for the next second, and go as one. */
#pragma once

#include "batch.h"
#include "pipeline/inflight/flow.h"

/* What some rows hold that are open or paced. */
struct batch_load {
    size_t charge; /* to the budget */
    ph_window window;
};

/* The open and paced rows of several sinks. Together they take at most half of the budget and of
 * the flow-control windows, so that they can gather while the other half is being inserted. */
struct batch_pool {
    struct flow *flow;
    struct batch_load limit, used;
    size_t backlogs;
};

void batch_pool_init(struct batch_pool *pool, const ph_budget *budget, struct flow *flow);

struct backlog;

struct backlog *backlog_new(const struct destination *destination, ph_batching batching,
                            struct batch_pool *pool);
void backlog_free(struct backlog *backlog);

bool backlog_is_empty(const struct backlog *backlog);
size_t backlog_row_count(const struct backlog *backlog);
size_t backlog_series_count(const struct backlog *backlog);

/* ---- New rows ---- */

/* `since` is when the row's wait began. */
void backlog_add(struct backlog *backlog, struct row *row, ph_ms since);
/* Closes the rows that are due. `is_storing`: the sink has batches that have not failed. */
ph_ms backlog_step(struct backlog *backlog, bool flush, bool is_storing);
void backlog_close(struct backlog *backlog); /* all rows */

/* ---- Batches ---- */

void backlog_add_in_front(struct backlog *backlog, struct batch *series);
void backlog_add_behind(struct backlog *backlog, struct batch *series);
bool backlog_has_batch(const struct backlog *backlog);
/* The next, of which there must be one. Without `may_grow`, no series is made while any is left. */
struct batch *backlog_take(struct backlog *backlog, bool may_grow);
/* No more are taken in this step, so the closed batches that are left have had to wait. */
void backlog_end_step(struct backlog *backlog);

/* The most rows that a write may have. It is lower for a while after a batch was too slow. */
size_t backlog_row_limit(const struct backlog *backlog);
/* `took` is the time of its latest try. */
void backlog_note_slow_batch(struct backlog *backlog, size_t rows, ph_ms took);
bool backlog_has_had_slow_batch(const struct backlog *backlog);
/* For a while, batches go as one only up to so many rows. */
void backlog_limit_merges(struct backlog *backlog, size_t rows);

/* ---- Taking rows back. Each moves them to `rows` ---- */

void backlog_take_closed_rows(struct backlog *backlog, struct queue *rows);
void backlog_take_series_rows(struct backlog *backlog, struct queue *rows);
