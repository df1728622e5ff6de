#include "queue.h"

#include "pubhouse/base.h"

#include <stdlib.h>

static void make_room(struct queue *queue, size_t extra)
{
    size_t dropped = queue->block ? (size_t)(queue->items - queue->block) : 0;
    if (queue->block && dropped + queue->count + extra <= queue->capacity)
        return;
    /* Twice the need, so that sliding to the front is rare. */
    size_t capacity = 2 * (queue->count + extra);
    void **block = ph_resize(NULL, capacity, sizeof *block);
    if (queue->count)
        memcpy(block, queue->items, queue->count * sizeof *block);
    free(queue->block);
    *queue =
        (struct queue){.items = block, .count = queue->count, .block = block, .capacity = capacity};
}

static void drop_front(struct queue *queue, size_t count)
{
    queue->count -= count;
    queue->items = queue->count ? queue->items + count : queue->block;
}

void queue_push(struct queue *queue, void *item)
{
    make_room(queue, 1);
    queue->items[queue->count++] = item;
}

void *queue_pop(struct queue *queue)
{
    void *item = queue->items[0];
    drop_front(queue, 1);
    return item;
}

void *queue_remove(struct queue *queue, size_t index)
{
    void **place = queue->items + index;
    void *item = *place;
    queue->count--;
    memmove(place, place + 1, (queue->count - index) * sizeof *place);
    return item;
}

void queue_move(struct queue *to, struct queue *from, size_t count)
{
    if (count == 0)
        return;
    make_room(to, count);
    memcpy(to->items + to->count, from->items, count * sizeof *from->items);
    to->count += count;
    drop_front(from, count);
}

void queue_done(struct queue *queue)
{
    free(queue->block);
    *queue = (struct queue){0};
}
