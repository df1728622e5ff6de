#include "split.h"

#include <stdlib.h>

/* When one shard rejects its rows the others may store theirs, so each failed sub-batch makes
 * copies. With this many parts, one bad row costs little more than the copies of the first try. */
enum {
    PARTS_IF_SHARDED = 32
};

/* Ends a batch after the first `count` rows, unless the series ends there. */
static void mark_end(const struct queue *rows, size_t count)
{
    if (count > 0 && count < rows->count)
        row_at(rows, count - 1)->ends_part = true;
}

static int by_omitted_columns(const void *a, const void *b, void *bitmap_size)
{
    const struct row *left = *(void *const *)a;
    const struct row *right = *(void *const *)b;
    return memcmp(left->bytes, right->bytes, *(size_t *)bitmap_size);
}

/* With PH_DEFAULTS_OMITTED an INSERT can leave only whole columns to their DEFAULT. Each row
 * begins with a bitmap of the columns that it omits, and rows that differ in it go apart. */
struct batch *split_rows(struct schema_version *version, struct queue *rows, size_t limit,
                         uint64_t *random)
{
    size_t bitmap_size = version ? ph_converter_layout(version->converter)->bitmap_size : 0;
    if (bitmap_size)
        qsort_r(rows->items, rows->count, sizeof *rows->items, by_omitted_columns, &bitmap_size);
    for (size_t first = 0, i = 1; i < rows->count; i++) {
        if (i - first == limit ||
            (bitmap_size &&
             by_omitted_columns(rows->items + first, rows->items + i, &bitmap_size))) {
            mark_end(rows, i);
            first = i;
        }
    }
    return batch_new(version, rows, rows->count, random);
}

static void move_to_end(struct queue *rows, size_t index)
{
    void *row = rows->items[index];
    memmove(rows->items + index, rows->items + index + 1,
            (rows->count - index - 1) * sizeof *rows->items);
    rows->items[rows->count - 1] = row;
}

/* A row that the server names goes alone, and at first the rest goes whole, since one bad row is
 * the common case. From then on it is halved too, or many bad rows would take quadratic time. */
struct batch *split_batch(struct batch *batch, uint64_t *random)
{
    size_t bad_row = batch->failure.row;
    bool has_bad_row = bad_row >= 1 && bad_row <= batch->rows.count;
    size_t parts = has_bad_row && !batch->is_sub_batch ? 1 : 2;
    if (batch->failure.in_shard)
        parts = PARTS_IF_SHARDED;
    if (has_bad_row)
        move_to_end(&batch->rows, bad_row - 1);

    for (size_t end = 0; parts; parts--) {
        end += (batch->rows.count - has_bad_row - end) / parts;
        mark_end(&batch->rows, end);
    }
    return split_rest(batch, random);
}

struct batch *split_rest(struct batch *batch, uint64_t *random)
{
    if (batch->rows.count == 0)
        return NULL;
    struct batch *rest = batch_new(batch->version, &batch->rows, batch->rows.count, random);
    rest->is_sub_batch = true;
    rest->history = retry_inherit(batch->history);
    rest->changes = batch->changes;
    rest->others = batch->others;
    rest->failing_since = batch->failing_since;
    return rest;
}

struct batch *split_checked(struct batch *batch, uint64_t *random)
{
    for (size_t end = batch->part_rows; end < batch->rows.count; end += batch->part_rows)
        mark_end(&batch->rows, end);
    struct batch *series = batch_new(batch->version, &batch->rows, batch->rows.count, random);
    series->checks.deliveries = batch->checks.deliveries;
    series->checks.have_passed = true;
    return series;
}

/* A series has made no request, so it owns nothing but its rows and a reference to its version. */
static struct batch *cut(struct batch *series, size_t count, uint64_t *random)
{
    struct batch *batch = PH_NEW(struct batch);
    *batch = *series;
    batch->version = schema_version_keep(series->version);
    batch->rows = (struct queue){0};
    queue_move(&batch->rows, &series->rows, count);
    batch_renew_token(series, random);
    return batch;
}

struct batch *split_take_first(struct batch **list, size_t limit, uint64_t *random)
{
    struct batch *batch = *list;
    size_t count = 1;
    while (count < PH_MIN(batch->rows.count, limit) && !row_at(&batch->rows, count - 1)->ends_part)
        count++;
    row_at(&batch->rows, count - 1)->ends_part = false;
    if (count < batch->rows.count)
        batch = cut(batch, count, random);
    else
        *list = batch->next;
    batch->next = NULL;
    return batch;
}
