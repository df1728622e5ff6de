#include "backlog.h"

#include <stdlib.h>

#define PACE PH_SECOND
#define SHORTEST_LIMIT (600 * PH_SECOND)

/* Of batches that go as one, as the server holds them. From 10 MiB it writes a wide part, with
 * buffers of some MiB for each column, and a table of 150 columns then takes it a gigabyte. */
#define LARGEST_MERGE (8 * PH_MIB)
/* Under a backlog several INSERTs are in memory at once, and larger ones save the server little. */
#define LARGEST_MERGE_IF_BEHIND (5 * PH_MIB)
#define SIZE_OF_CELL 8 /* on the server, beyond its bytes in the row: a string's offset */

enum {
    /* Finding the limit again takes several timeouts, so it lasts for many. */
    TIMEOUTS_IN_SLOW_LIMIT = 20,
    MOST_ROWS_CHECKED_TOGETHER = 100000,
    MOST_ROWS_PUBLISHED = 1000,
    MOST_BYTES_PUBLISHED = 1024 * 1024,
};

/* The open batch, or the paced ones. */
struct gathering {
    size_t rows, bytes;
    struct batch_load load;
    struct flow_share share;
    bool is_overdue; /* one of its messages is, so it closes at the next step */
};

/* On the rows of a write, for a while. */
struct limit {
    size_t rows;
    ph_ms until;
};

struct backlog {
    const struct destination *destination;
    const struct clock *clock;
    ph_batching batching;
    size_t max_rows;
    struct batch_pool *pool;

    struct queue rows; /* the closed ones, then the paced, and then those of the open batch */
    size_t closed;     /* how many of `rows` */
    bool had_to_wait;  /* closed batches have found no free slot */
    struct gathering paced, open;
    ph_ms turn;                         /* when the latest INSERT is a second ago */
    const struct message *last_message; /* only to compare with, since it may be gone */

    struct batch *series;
    bool new_rows_are_next; /* they take turns with sub-batches */
    struct limit slow_limit, merge_limit;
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

/* ---- The size of a write ---- */

static size_t within(const struct backlog *backlog, struct limit limit, size_t rows)
{
    return backlog->clock->now < limit.until ? PH_MIN(limit.rows, rows) : rows;
}

size_t backlog_row_limit(const struct backlog *backlog)
{
    return within(backlog, backlog->slow_limit, backlog->max_rows);
}

void backlog_note_slow_batch(struct backlog *backlog, size_t rows, ph_ms took)
{
    backlog->slow_limit.rows = PH_MIN(backlog_row_limit(backlog), (rows + 1) / 2);
    backlog->slow_limit.until =
        backlog->clock->now + PH_MAX(TIMEOUTS_IN_SLOW_LIMIT * took, SHORTEST_LIMIT);
}

bool backlog_has_had_slow_batch(const struct backlog *backlog)
{
    return backlog->slow_limit.rows > 0;
}

/* 0 if no batches merge. */
static size_t most_rows_merged(const struct backlog *backlog)
{
    return backlog->batching.merges
               ? within(backlog, backlog->merge_limit, backlog_row_limit(backlog))
               : 0;
}

void backlog_limit_merges(struct backlog *backlog, size_t rows)
{
    backlog->merge_limit = (struct limit){.rows = within(backlog, backlog->merge_limit, rows),
                                          .until = backlog->clock->now + SHORTEST_LIMIT};
}

static size_t size_on_server(const struct backlog *backlog, size_t rows, size_t bytes)
{
    return bytes + rows * destination_info(backlog->destination)->schema.count * SIZE_OF_CELL;
}

/* How many of the closed rows the next write should have. */
static size_t rows_of_next_write(const struct backlog *backlog)
{
    size_t most_merged = backlog->had_to_wait ? most_rows_merged(backlog) : 0;
    size_t most = PH_MIN(backlog->closed, backlog_row_limit(backlog));
    size_t count = 0;
    for (size_t rows = 1, bytes = 0; rows <= most; rows++) {
        const struct row *row = row_at(&backlog->rows, rows - 1);
        bytes += row->size;
        if (count && (rows > most_merged || size_on_server(backlog, rows, bytes) > LARGEST_MERGE))
            break;
        if (row->ends_batch || rows == most)
            count = rows;
    }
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

/* ---- Open and paced rows ---- */

static void add_load(struct batch_load *load, struct batch_load more)
{
    load->charge += more.charge;
    load->window.bytes += more.window.bytes;
    load->window.messages += more.window.messages;
}

/* Makes them one closed batch. */
static void close_paced(struct backlog *backlog)
{
    struct gathering *paced = &backlog->paced;
    if (!paced->rows)
        return;
    backlog->closed += paced->rows;
    row_at(&backlog->rows, backlog->closed - 1)->ends_batch = true;
    backlog->turn = backlog->clock->now + PACE;

    struct batch_load *used = &backlog->pool->used;
    used->charge -= paced->load.charge;
    used->window.bytes -= paced->load.window.bytes;
    used->window.messages -= paced->load.window.messages;
    *paced = (struct gathering){0};
}

static void pace_open_batch(struct backlog *backlog)
{
    struct gathering *paced = &backlog->paced, *open = &backlog->open;
    paced->rows += open->rows;
    paced->bytes += open->bytes;
    paced->is_overdue |= open->is_overdue;
    add_load(&paced->load, open->load);
    flow_share_join(&paced->share, &open->share);
    *open = (struct gathering){0};
}

void backlog_close(struct backlog *backlog)
{
    pace_open_batch(backlog);
    close_paced(backlog);
}

/* It waits only if one more of its size could join it. */
static void end_full_batch(struct backlog *backlog)
{
    const struct gathering *paced = &backlog->paced, *open = &backlog->open;
    size_t rows = paced->rows + 2 * open->rows;
    size_t size = size_on_server(backlog, rows, paced->bytes + 2 * open->bytes);
    bool waits = backlog->turn > backlog->clock->now && rows <= most_rows_merged(backlog) &&
                 size <= (open->share.is_behind ? LARGEST_MERGE_IF_BEHIND : LARGEST_MERGE);
    pace_open_batch(backlog);
    if (!waits)
        close_paced(backlog);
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

/* A message counts with the first of its rows, and not again in the next batch. A large one would
 * otherwise close a batch at each row. */
static struct batch_load load_of(const struct row *row, bool is_first)
{
    struct batch_load load = {.charge = sizeof *row + row->size};
    if (is_first) {
        load.charge += row->message->charge;
        load.window = (ph_window){.messages = 1, .bytes = row->message->content.data.size};
    }
    return load;
}

static bool reaches(struct batch_load load, size_t times, struct batch_load limit)
{
    return load.charge * times >= limit.charge || load.window.bytes * times >= limit.window.bytes ||
           load.window.messages * times >= limit.window.messages;
}

/* When the pool is full, those that have more than an even share of it give way. */
static void make_room(struct backlog *backlog)
{
    const struct batch_pool *pool = backlog->pool;
    if (!reaches(pool->used, 1, pool->limit))
        return;
    struct batch_load own = backlog->open.load;
    add_load(&own, backlog->paced.load);
    if (!reaches(own, pool->backlogs, pool->limit))
        return;
    if (backlog->paced.rows)
        close_paced(backlog);
    else
        backlog_close(backlog);
}

void backlog_add(struct backlog *backlog, struct row *row, ph_ms since)
{
    const struct message *message = row->message;
    assert(message);
    struct gathering *open = &backlog->open;
    if (open->rows && open->share.closes_at <= since)
        backlog_close(backlog);
    if (!open->rows)
        open_batch(backlog, since);

    struct batch_load load = load_of(row, backlog->last_message != message || row->record == 0);
    queue_push(&backlog->rows, row);
    add_load(&open->load, load);
    add_load(&backlog->pool->used, load);
    backlog->last_message = message;
    open->rows++;
    open->bytes += row->size;
    open->is_overdue |= message->is_overdue;
    flow_share_add(backlog->pool->flow, &open->share, message);
    if (open->rows == backlog->batching.rows)
        end_full_batch(backlog);
    make_room(backlog);
}

/* While other batches are being stored, closing early gains nothing: their acks will let Pub/Sub
 * deliver more, and the open batch would have to wait for them anyway. */
static ph_ms early_close_time(const struct backlog *backlog, bool is_storing)
{
    const struct flow *flow = backlog->pool->flow;
    ph_ms time = flow_ordering_deadline(flow, &backlog->open.share);
    if (is_storing || backlog->paced.rows || backlog_has_batch(backlog))
        return time;
    return earlier(time, flow_silence_deadline(flow, &backlog->open.share));
}

/* Whether either time has come. The flow learns from what follows. */
static bool is_time(const struct backlog *backlog, ph_ms regular, ph_ms early)
{
    ph_ms now = backlog->clock->now;
    if (regular <= now)
        flow_note_timed_close(backlog->pool->flow);
    else if (early <= now)
        flow_note_early_close(backlog->pool->flow);
    return earlier(regular, early) <= now;
}

static ph_ms step_open_batch(struct backlog *backlog, bool flush, bool is_storing)
{
    const struct gathering *open = &backlog->open;
    if (!open->rows)
        return PH_NEVER;
    ph_ms early = flush || open->is_overdue ? PH_NEVER : early_close_time(backlog, is_storing);
    if (!is_time(backlog, open->share.closes_at, early) && !flush && !open->is_overdue)
        return earlier(open->share.closes_at, early);
    backlog_close(backlog);
    return PH_NEVER;
}

/* Where closed rows wait for a slot anyway, the paced ones can go with them. */
static ph_ms step_paced_rows(struct backlog *backlog, bool flush)
{
    struct gathering *paced = &backlog->paced;
    if (!paced->rows)
        return PH_NEVER;
    const struct flow *flow = backlog->pool->flow;
    bool is_due = flush || paced->is_overdue || backlog->had_to_wait ||
                  flow_is_held_up_by(flow, &paced->share);
    paced->share.closes_at = backlog->turn;
    ph_ms early = flow_pacing_deadline(flow, &paced->share);
    if (!is_due && !is_time(backlog, backlog->turn, early))
        return earlier(backlog->turn, early);
    close_paced(backlog);
    return PH_NEVER;
}

ph_ms backlog_step(struct backlog *backlog, bool flush, bool is_storing)
{
    ph_ms wake_at = step_open_batch(backlog, flush, is_storing);
    return earlier(wake_at, step_paced_rows(backlog, flush));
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
    } else if (!most_rows_merged(backlog) && backlog->batching.rows &&
               destination_has_lookups(backlog->destination)) {
        part_rows = PH_MIN(backlog->batching.rows, backlog_row_limit(backlog));
        assert(part_rows > 0);
        size_t most = MOST_ROWS_CHECKED_TOGETHER / part_rows * part_rows;
        count = PH_MAX(count, PH_MIN(backlog->closed, most));
    }
    struct queue rows = {0};
    take_closed(backlog, count, &rows);
    backlog->turn = backlog->clock->now + PACE;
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
    close_paced(backlog);
    take_closed(backlog, backlog->closed, rows);
}

void backlog_take_series_rows(struct backlog *backlog, struct queue *rows)
{
    batch_list_take_rows(backlog->series, rows);
}
