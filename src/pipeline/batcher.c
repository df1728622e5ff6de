#include "internal.h"

#include <stdlib.h>

/* Silence for this long means that the service is waiting for acks. */
#define FULL_WINDOW_SILENCE ((ph_ms)200)
#define ORDERED_SILENCE ((ph_ms)100)
/* One key can be kept waiting while others still flow. */
#define LONGEST_ORDERED_WAIT PH_SECOND

enum {
    MAX_PUBLISH_COUNT = 1000
};
#define MAX_PUBLISH_BYTES PH_MIB

ph_batching ph_batching_of(const ph_config *config)
{
    if (!config->window_seconds && !config->batch_row_count)
        return (ph_batching){.rows = 1000, .window = 30 * PH_SECOND, .merges = true};
    return (ph_batching){
        .rows = config->batch_row_count,
        .window = config->window_seconds * PH_SECOND,
        .on_clock = !config->batch_row_count,
        .merges = !config->batch_row_count,
    };
}

/* The service counts only payloads. Rows and ack ids take about as much again, and it is better
 * that the service stops first: what waits unread in a socket cannot have its lease renewed. */
ph_window ph_window_of(const ph_config *config)
{
    size_t share = config->max_buffered_bytes / config->pull_streams;
    return (ph_window){.messages = share / 640, .bytes = share * 2 / 5};
}

static size_t open_count(const lane *l)
{
    return l->rows.count - l->closed;
}

static void close_batch(lane *l)
{
    if (open_count(l))
        l->rows.items[l->rows.count - 1]->ends_batch = true;
    l->closed = l->rows.count;
    memset(&l->open, 0, sizeof l->open);
}

static void open_batch(lane *l, ph_ms time)
{
    const ph_pipeline *p = l->pipeline;
    ph_ms window = l->batching.window;
    ph_ms wall = p->wall_now - (p->now - time);
    l->open.opened_at = time;
    l->open.closes_at = PH_NEVER;
    if (window)
        l->open.closes_at = time + window - (l->batching.on_clock ? wall % window : 0);
    step_again(l->pipeline);
}

/* Half of everything, so that one batch can fill while another is inserted. */
static bool has_its_share(const lane *l)
{
    const ph_pipeline *p = l->pipeline;
    size_t streams = p->config->pull_streams;
    return l->open.charge >= p->budget->limit / 2 ||
           l->open.payload_bytes >= p->window.bytes * streams / 2 ||
           open_count(l) >= p->window.messages * streams / 2;
}

void batcher_add(lane *l, held *message)
{
    /* Waiting for room, or being converted again, does not start its time anew. */
    ph_ms since = is_target(l) ? message->received_at : l->pipeline->now;
    if (open_count(l) && l->open.closes_at <= since)
        close_batch(l);
    if (!open_count(l))
        open_batch(l, since);
    l->open.overdue |= message->overdue;
    message->overdue = false;
    if (is_target(l))
        message->ends_batch = false;
    queue_push(&l->rows, message);
    l->open.charge += message->charge + message->row.size;
    l->open.payload_bytes += message->message.data.size;
    l->open.streams |= UINT64_C(1) << message->stream;
    l->open.has_ordering_key |= message->message.ordering_key.size > 0;
    if (open_count(l) == l->batching.rows || has_its_share(l))
        close_batch(l);
}

/* We can only estimate what the service counts, so three quarters pass for full. */
static bool blocks_a_stream(const lane *l)
{
    ph_pipeline *p = l->pipeline;
    for (unsigned i = 0; i < p->config->pull_streams; i++) {
        const stream_load *stream = &p->ledger.streams[i];
        bool full = stream->held.messages >= p->window.messages / 4 * 3 ||
                    stream->held.bytes >= p->window.bytes / 4 * 3;
        if (full && (l->open.streams >> i & 1) &&
            is_due(p, stream->last_delivery + FULL_WINDOW_SILENCE))
            return true;
    }
    return false;
}

static bool blocks_delivery(const lane *l)
{
    ph_pipeline *p = l->pipeline;
    bool ordered = p->ledger.ordered && l->open.has_ordering_key;
    if (ordered && is_due(p, l->open.opened_at + LONGEST_ORDERED_WAIT))
        return true;
    if (l->closed || l->pieces)
        return false; /* their acks will set things going, and these rows could not go yet */
    for (const batch *b = l->active; b; b = b->next)
        if (b->failures == 0)
            return false;
    return p->budget->starved || blocks_a_stream(l) ||
           (ordered && is_due(p, p->ledger.last_delivery + ORDERED_SILENCE));
}

void batcher_step(lane *l)
{
    ph_pipeline *p = l->pipeline;
    bool hurried = l->open.overdue || l->waiting.count || p->phase != RUNNING;
    if (open_count(l) && (hurried || is_due(p, l->open.closes_at) || blocks_delivery(l)))
        close_batch(l);
}

static size_t next_insert_count(const lane *l)
{
    size_t most = PH_MIN(l->closed, l->pipeline->config->max_insert_block_size);
    if (!is_target(l) || (l->batching.merges && l->had_to_wait))
        return most;
    size_t count = 1;
    while (count < most && !l->rows.items[count - 1]->ends_batch)
        count++;
    return count;
}

static size_t next_publish_count(const lane *l)
{
    size_t count = 0;
    for (size_t bytes = 0; count < PH_MIN(l->closed, MAX_PUBLISH_COUNT); count++) {
        const held *message = l->rows.items[count];
        bytes += message->wire_size + strlen(message->cause->reason);
        if (count && bytes > MAX_PUBLISH_BYTES)
            break;
    }
    return count;
}

static int compare_shapes(const void *a, const void *b, void *shape_size)
{
    const held *left = *(held *const *)a;
    const held *right = *(held *const *)b;
    return memcmp(left->row.data, right->row.data, *(size_t *)shape_size);
}

/* Without DEFAULT markers, an INSERT can only leave whole columns to the server. */
static void cut_by_shape(lane *l, size_t count, size_t shape_size)
{
    qsort_r(l->rows.items, count, sizeof *l->rows.items, compare_shapes, &shape_size);
    while (count) {
        size_t alike = 1;
        while (alike < count && !compare_shapes(l->rows.items, l->rows.items + alike, &shape_size))
            alike++;
        batch_new(l, l->table.version, &l->rows, alike);
        count -= alike;
    }
}

void batcher_cut(lane *l)
{
    if (!l->closed)
        return;
    table_version *version = l->table.version;
    size_t count = version ? next_insert_count(l) : next_publish_count(l);
    size_t shape_size = version ? ph_converter_layout(version->converter)->shape_size : 0;
    if (shape_size)
        cut_by_shape(l, count, shape_size);
    else
        batch_new(l, version, &l->rows, count);
    l->closed -= count;
    l->had_to_wait &= l->closed > 0;
}

void batcher_reset(lane *l)
{
    intake_take_back(l, &l->rows, l->closed, true);
    intake_take_back(l, &l->rows, l->rows.count, false);
    memset(&l->open, 0, sizeof l->open);
    l->closed = 0;
    l->had_to_wait = false;
}
