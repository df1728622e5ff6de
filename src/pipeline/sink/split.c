#include "split.h"

/* When one shard rejects its rows the others may store theirs, so each failed sub-batch makes
 * copies. With this many parts, one bad row costs little more than the copies of the first try. */
enum {
    PARTS_IF_SHARDED = 32
};

static struct batch *cut(struct batch *batch, size_t count, uint64_t *random)
{
    if (count == 0)
        return NULL;
    struct batch *part = batch_new(batch->version, &batch->rows, count, random);
    part->is_sub_batch = true;
    part->history = retry_inherit(batch->history);
    part->others = batch->others;
    part->failing_since = batch->failing_since;
    return part;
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

    struct batch *list = NULL;
    for (; parts; parts--)
        batch_list_append(&list, cut(batch, (batch->rows.count - has_bad_row) / parts, random));
    batch_list_append(&list, cut(batch, batch->rows.count, random));
    return list;
}

struct batch *split_rest(struct batch *batch, uint64_t *random)
{
    return cut(batch, batch->rows.count, random);
}

struct batch *split_checked(struct batch *batch, uint64_t *random)
{
    struct batch *list = NULL;
    for (struct batch **end = &list; batch->rows.count; end = &(*end)->next) {
        size_t count = PH_MIN(batch->rows.count, batch->part_rows);
        *end = batch_new(batch->version, &batch->rows, count, random);
        (*end)->checks.deliveries = batch->checks.deliveries;
        (*end)->checks.have_passed = true;
    }
    return list;
}
