#include "backlog.h"

#include <stdlib.h>

#define SHORTEST_SLOW_LIMIT (600 * PH_SECOND)

enum {
    /* Finding the limit again takes several timeouts, so it lasts for many. */
    TIMEOUTS_IN_SLOW_LIMIT = 20,
    MOST_ROWS_CHECKED_TOGETHER = 100000,
    MOST_ROWS_PUBLISHED = 1000,
    MOST_BYTES_PUBLISHED = 1024 * 1024,
};

struct open_batch {
    struct batch_load load;
    struct flow_share share;
    bool is_overdue; /* one of its messages is, so it closes at the next step */
};

struct backlog {
    const struct destination *destination;
    const struct clock *clock;
    ph_batching batching;
    size_t max_rows;
    struct batch_pool *pool;

    struct queue rows; /* those of closed batches, then those of the open one */
    size_t closed;     /* how many of `rows` */
    bool had_to_wait;  /* closed batches have found no free slot */
    struct open_batch open;
    const struct message *last_message; /* only to compare with, since it may be gone */

    struct batch *series;
    bool new_rows_are_next; /* they take turns with sub-batches */
    struct {
        size_t rows;
        ph_ms until;
    } slow_limit;
};

void batch_pool_init(struct batch_pool *pool, const ph_budget *budget, struct flow *flow)
{
    ph_window total = flow_total_window(flow);
    ph_window half = {.messages = total.messages / 2, .bytes = total.bytes / 2};
    *pool =
        (struct batch_pool){.flow = flow, .limit = {.charge = budget->limit / 2, .window = half}};
}

struct backlog *backlog_new(const struct destination *destination, ph_batching batching,
                            struct batch_pool *pool)
{
    size_t max_rows = destination->context->settings.writes.max_rows;
    bool has_fixed_size = batching.rows && !batching.merges;
    struct backlog *backlog = PH_NEW(struct backlog);
    *backlog = (struct backlog){
        .destination = destination,
        .clock = &destination->context->clock,
        .batching = batching,
        .max_rows = has_fixed_size ? PH_MIN(batching.rows, max_rows) : max_rows,
        .pool = pool,
    };
    pool->backlogs++;
    return backlog;
}

void backlog_free(struct backlog *backlog)
{
    if (!backlog)
        return;
    backlog->pool->backlogs--;
    batch_list_free(backlog->series);
    rows_free(&backlog->rows, backlog->destination->context->budget);
    free(backlog);
}

bool backlog_is_empty(const struct backlog *backlog)
{
    return !backlog->rows.count && !backlog->series;
}

size_t backlog_row_count(const struct backlog *backlog)
{
    return backlog->rows.count + batch_list_row_count(backlog->series);
}

size_t backlog_series_count(const struct backlog *backlog)
{
    return batch_list_length(backlog->series);
}

/* ---- The open batch ---- */

static size_t open_rows(const struct backlog *backlog)
{
    return backlog->rows.count - backlog->closed;
}

static void open_batch(struct backlog *backlog, ph_ms time)
{
    struct flow_share *share = &backlog->open.share;
    ph_ms window = backlog->batching.window;
    share->since = time;
    share->closes_at = window ? time + window : PH_NEVER;
    if (window && backlog->batching.on_clock)
        share->closes_at -= clock_wall_at(backlog->clock, time) % window;
}

void backlog_close(struct backlog *backlog)
{
    struct batch_load *used = &backlog->pool->used;
    const struct batch_load *load = &backlog->open.load;
    if (open_rows(backlog))
        row_at(&backlog->rows, backlog->rows.count - 1)->ends_batch = true;
    backlog->closed = backlog->rows.count;
    used->charge -= load->charge;
    used->window.bytes -= load->window.bytes;
    used->window.messages -= load->window.messages;
    backlog->open = (struct open_batch){0};
}

/* A message counts with the first of its rows, and not again in the next batch. A large one would
 * otherwise close a batch at each row. */
static void add_load(struct batch_load *load, const struct row *row, bool is_first)
{
    load->charge += sizeof *row + row->size;
    if (!is_first)
        return;
    load->charge += row->message->charge;
    load->window.bytes += row->message->content.data.size;
    load->window.messages++;
}

static bool reaches(struct batch_load load, size_t times, struct batch_load limit)
{
    return load.charge * times >= limit.charge || load.window.bytes * times >= limit.window.bytes ||
           load.window.messages * times >= limit.window.messages;
}

/* When the pool is full, the batches that have more than an even share of it close. */
static bool must_close_for_room(const struct backlog *backlog)
{
    const struct batch_pool *pool = backlog->pool;
    return reaches(pool->used, 1, pool->limit) &&
           reaches(backlog->open.load, pool->backlogs, pool->limit);
}

void backlog_add(struct backlog *backlog, struct row *row, ph_ms since)
{
    const struct message *message = row->message;
    assert(message);
    struct open_batch *open = &backlog->open;
    if (open_rows(backlog) && open->share.closes_at <= since)
        backlog_close(backlog);
    if (!open_rows(backlog))
        open_batch(backlog, since);

    bool is_first = backlog->last_message != message || row->record == 0;
    queue_push(&backlog->rows, row);
    add_load(&open->load, row, is_first);
    add_load(&backlog->pool->used, row, is_first);
    backlog->last_message = message;
    open->is_overdue |= message->is_overdue;
    open->share.streams |= UINT64_C(1) << message->stream;
    open->share.has_ordering_key |= message->content.ordering_key.size > 0;
    if (open_rows(backlog) == backlog->batching.rows || must_close_for_room(backlog))
        backlog_close(backlog);
}

/* While other batches are being stored, closing early gains nothing: their acks will let Pub/Sub
 * deliver more, and the open batch would have to wait for them anyway. */
static ph_ms early_close_time(const struct backlog *backlog, bool is_storing)
{
    const struct flow *flow = backlog->pool->flow;
    ph_ms time = flow_ordering_deadline(flow, &backlog->open.share);
    if (is_storing || backlog_has_batch(backlog))
        return time;
    return earlier(time, flow_silence_deadline(flow, &backlog->open.share));
}

ph_ms backlog_step(struct backlog *backlog, bool flush, bool is_storing)
{
    if (!open_rows(backlog))
        return PH_NEVER;
    ph_ms closes_at = backlog->open.share.closes_at;
    if (closes_at <= backlog->clock->now) {
        flow_note_timed_close(backlog->pool->flow);
    } else if (!flush && !backlog->open.is_overdue) {
        ph_ms early = early_close_time(backlog, is_storing);
        if (early > backlog->clock->now)
            return earlier(early, closes_at);
        flow_note_early_close(backlog->pool->flow);
    }
    backlog_close(backlog);
    return PH_NEVER;
}

/* ---- The size of a write ---- */

size_t backlog_row_limit(const struct backlog *backlog)
{
    bool is_limited = backlog->clock->now < backlog->slow_limit.until;
    return is_limited ? backlog->slow_limit.rows : backlog->max_rows;
}

void backlog_note_slow_batch(struct backlog *backlog, size_t rows, ph_ms took)
{
    backlog->slow_limit.rows = PH_MIN(backlog_row_limit(backlog), (rows + 1) / 2);
    backlog->slow_limit.until =
        backlog->clock->now + PH_MAX(TIMEOUTS_IN_SLOW_LIMIT * took, SHORTEST_SLOW_LIMIT);
}

bool backlog_has_had_slow_batch(const struct backlog *backlog)
{
    return backlog->slow_limit.rows > 0;
}

/* A view that throws takes its whole batch if it cannot be tried, so there batches stay as small as
 * they closed. */
static bool may_merge(const struct backlog *backlog)
{
    const ph_table_info *info = destination_info(backlog->destination);
    return backlog->batching.merges && (!info->has_views || info->view_failure_is_clean);
}

/* How many of the closed rows the next write should have. */
static size_t rows_of_next_write(const struct backlog *backlog)
{
    size_t most = PH_MIN(backlog->closed, backlog_row_limit(backlog));
    if (may_merge(backlog) && backlog->had_to_wait)
        return most;
    size_t count = 1;
    while (count < most && !row_at(&backlog->rows, count - 1)->ends_batch)
        count++;
    return count;
}

/* How many of the first `count` rows one publish call can take. */
static size_t publishable_rows(const struct queue *rows, size_t count)
{
    size_t taken = 0;
    for (size_t bytes = 0; taken < PH_MIN(count, MOST_ROWS_PUBLISHED); taken++) {
        const struct message *message = row_at(rows, taken)->message;
        bytes += message->charge + strlen(message_dead_letter(message).reason);
        if (taken && bytes > MOST_BYTES_PUBLISHED)
            break;
    }
    return taken;
}

/* ---- Batches ---- */

void backlog_add_in_front(struct backlog *backlog, struct batch *series)
{
    series->next = backlog->series;
    backlog->series = series;
}

void backlog_add_behind(struct backlog *backlog, struct batch *series)
{
    batch_list_append(&backlog->series, series);
}

static void take_closed(struct backlog *backlog, size_t count, struct queue *rows)
{
    queue_move(rows, &backlog->rows, count);
    backlog->closed -= count;
    backlog->had_to_wait &= backlog->closed > 0;
}

/* A lookup costs much the same whatever its size, so batches that may not merge share one. */
static struct batch *series_of_closed_rows(struct backlog *backlog)
{
    size_t count = rows_of_next_write(backlog);
    size_t part_rows = 0;
    if (!backlog->destination->table) {
        count = publishable_rows(&backlog->rows, count);
    } else if (!may_merge(backlog) && backlog->batching.rows &&
               destination_has_lookups(backlog->destination)) {
        part_rows = PH_MIN(backlog->batching.rows, backlog_row_limit(backlog));
        size_t most = MOST_ROWS_CHECKED_TOGETHER / part_rows * part_rows;
        count = PH_MAX(count, PH_MIN(backlog->closed, most));
    }
    struct queue rows = {0};
    take_closed(backlog, count, &rows);
    struct batch *series = batch_new_series(backlog->destination, &rows, SIZE_MAX);
    series->part_rows = part_rows;
    return series;
}

bool backlog_has_batch(const struct backlog *backlog)
{
    return backlog->series || backlog->closed;
}

/* Singling out many rejected rows takes many INSERTs, which later rows must not wait for. */
struct batch *backlog_take(struct backlog *backlog, bool may_grow)
{
    const struct batch *next = backlog->series;
    if (!next || (backlog->closed && may_grow && backlog->new_rows_are_next &&
                  next->origin == FROM_FAILED_BATCH))
        backlog_add_in_front(backlog, series_of_closed_rows(backlog));

    size_t limit = backlog_row_limit(backlog);
    struct batch *batch =
        batch_list_take(&backlog->series, backlog->series->part_rows ? SIZE_MAX : limit);
    batch->part_rows = PH_MIN(batch->part_rows, limit);
    if (batch->rows.count <= batch->part_rows)
        batch->part_rows = 0;
    backlog->new_rows_are_next = batch->origin == FROM_FAILED_BATCH;
    return batch;
}

void backlog_end_step(struct backlog *backlog)
{
    backlog->had_to_wait = backlog->closed > 0;
}

void backlog_take_closed_rows(struct backlog *backlog, struct queue *rows)
{
    take_closed(backlog, backlog->closed, rows);
}

void backlog_take_series_rows(struct backlog *backlog, struct queue *rows)
{
    batch_list_take_rows(backlog->series, rows);
}
