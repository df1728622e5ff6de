#include "pending.h"

#include "split.h"

#define SHORTEST_SLOW_LIMIT (600 * PH_SECOND)

enum {
    /* Finding the limit again takes several timeouts, so it lasts for many. */
    TIMEOUTS_IN_SLOW_LIMIT = 20
};

void pending_init(struct pending *pending, struct destination *destination, size_t max_rows,
                  uint64_t *random)
{
    *pending = (struct pending){.destination = destination, .max_rows = max_rows};
    pending->random = random;
    set_aside_reset(&pending->aside);
}

void pending_done(struct pending *pending, ph_budget *budget)
{
    batch_list_free(pending->batches, budget);
    rows_free(&pending->aside.rows, budget);
}

static ph_ms now_of(const struct pending *pending)
{
    return pending->destination->clock->now;
}

size_t pending_row_limit(const struct pending *pending)
{
    bool is_limited = now_of(pending) < pending->slow_limit.until;
    return is_limited ? pending->slow_limit.rows : pending->max_rows;
}

void pending_note_slow_batch(struct pending *pending, size_t rows, ph_ms took)
{
    pending->slow_limit.rows = PH_MIN(pending_row_limit(pending), (rows + 1) / 2);
    pending->slow_limit.until =
        now_of(pending) + PH_MAX(TIMEOUTS_IN_SLOW_LIMIT * took, SHORTEST_SLOW_LIMIT);
}

bool pending_has_had_slow_batch(const struct pending *pending)
{
    return pending->slow_limit.rows > 0;
}

void pending_add_in_front(struct pending *pending, struct batch *batches)
{
    batch_list_append(&batches, pending->batches);
    pending->batches = batches;
}

static struct batch *make_series(const struct pending *pending, struct queue *rows, size_t limit)
{
    struct batch *series =
        split_rows(pending->destination->table.version, rows, limit, pending->random);
    queue_done(rows);
    return series;
}

void pending_add_rows(struct pending *pending, struct queue *rows, size_t part_rows)
{
    struct batch *series = make_series(pending, rows, SIZE_MAX);
    series->part_rows = part_rows;
    pending_add_in_front(pending, series);
}

struct batch *pending_take(struct pending *pending)
{
    size_t limit = pending->batches->part_rows ? SIZE_MAX : pending_row_limit(pending);
    struct batch *batch = split_take_first(&pending->batches, limit, pending->random);
    batch->part_rows = PH_MIN(batch->part_rows, pending_row_limit(pending));
    if (batch->rows.count <= batch->part_rows)
        batch->part_rows = 0;
    return batch;
}

static void resume(struct pending *pending, struct queue *rows, enum other_writes others)
{
    struct batch *series = make_series(pending, rows, pending_row_limit(pending));
    set_aside_resume(&pending->aside, series, others);
    pending_add_in_front(pending, series);
}

void pending_note_success(struct pending *pending, ph_ms sent_at)
{
    if (sent_at < pending->aside.failing_since)
        return;
    enum other_writes others =
        sent_at < pending->aside.since ? OTHERS_PASSED_SINCE_FAILING : OTHERS_PASSED_SINCE_WAITING;
    if (pending->aside.rows.count)
        resume(pending, &pending->aside.rows, others);
    set_aside_reset(&pending->aside);
}

ph_ms pending_step(struct pending *pending)
{
    ph_ms now = now_of(pending);
    if (set_aside_next_try(&pending->aside) > now)
        return set_aside_next_try(&pending->aside);
    struct queue rows = {0};
    set_aside_take_one(&pending->aside, &rows, now, pending->random);
    resume(pending, &rows, OTHERS_UNKNOWN);
    return now;
}
