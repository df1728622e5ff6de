#include "batcher.h"

static void open_batch(struct batcher *batcher, ph_ms time)
{
    ph_ms window = batcher->batching.window;
    batcher->open.share.since = time;
    batcher->open.share.closes_at = window ? time + window : PH_NEVER;
    if (window && batcher->batching.on_clock)
        batcher->open.share.closes_at -= clock_wall_at(batcher->clock, time) % window;
}

void batcher_close(struct batcher *batcher)
{
    struct batch_load *used = &batcher->pool->used;
    if (batcher_has_open_rows(batcher))
        row_at(&batcher->rows, batcher->rows.count - 1)->ends_batch = true;
    batcher->closed = batcher->rows.count;
    used->charge -= batcher->open.load.charge;
    used->window.bytes -= batcher->open.load.window.bytes;
    used->window.messages -= batcher->open.load.window.messages;
    memset(&batcher->open, 0, sizeof batcher->open);
}

/* A message counts with the first of its rows. */
static void add_load(struct batch_load *load, const struct row *row, bool is_first)
{
    load->charge += sizeof *row + row->size + (is_first ? row->message->charge : 0);
    load->window.bytes += is_first ? row->message->content.data.size : 0;
    load->window.messages += is_first;
}

static bool reaches(struct batch_load load, size_t times, struct batch_load limit)
{
    return load.charge * times >= limit.charge || load.window.bytes * times >= limit.window.bytes ||
           load.window.messages * times >= limit.window.messages;
}

/* When the pool is full, the batches that have more than an even share of it close. */
static bool must_close_for_room(const struct batcher *batcher)
{
    const struct batch_pool *pool = batcher->pool;
    return reaches(pool->used, 1, pool->limit) &&
           reaches(batcher->open.load, pool->batchers, pool->limit);
}

void batcher_add(struct batcher *batcher, struct row *row, ph_ms since, bool is_overdue)
{
    const struct message *message = row->message;
    struct queue *rows = &batcher->rows;
    if (batcher_has_open_rows(batcher) && batcher->open.share.closes_at <= since)
        batcher_close(batcher);
    bool is_first = !batcher_has_open_rows(batcher) || batcher->open.last_message != message;
    if (!batcher_has_open_rows(batcher))
        open_batch(batcher, since);

    queue_push(rows, row);
    add_load(&batcher->open.load, row, is_first);
    add_load(&batcher->pool->used, row, is_first);
    batcher->open.last_message = message;
    batcher->open.is_overdue |= is_overdue;
    batcher->open.share.streams |= UINT64_C(1) << message->stream;
    batcher->open.share.has_ordering_key |= message->content.ordering_key.size > 0;
    if (rows->count - batcher->closed == batcher->batching.rows || must_close_for_room(batcher))
        batcher_close(batcher);
}

size_t batcher_next_count(const struct batcher *batcher, size_t limit, bool may_merge)
{
    size_t most = PH_MIN(batcher->closed, limit);
    if (may_merge && batcher->had_to_wait)
        return most;
    size_t count = 1;
    while (count < most && !row_at(&batcher->rows, count - 1)->ends_batch)
        count++;
    return count;
}

void batcher_take(struct batcher *batcher, size_t count, struct queue *to)
{
    queue_move(to, &batcher->rows, count);
    batcher->closed -= count;
    batcher->had_to_wait &= batcher->closed > 0;
}
