#include "containers.h"

#include <stdlib.h>

#define LARGEST_KEPT 16384 /* slots; a larger index is freed when it is empty */

/* ---- The queue ---- */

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

/* ---- The index: open addressing with linear probing, at most half full ---- */

static ph_str key_of(const struct index *index, const void *item)
{
    return *(const ph_str *)((const char *)item + index->key_offset);
}

/* Message ids mostly count up, so keys that differ only in their last two bits are put side by
 * side. They then share a line of the cache, which costs more to fetch than all the rest. */
static uint64_t hash_of(const struct index *index, ph_str key)
{
    uint8_t last = key.size ? (uint8_t)key.data[--key.size] : 0;
    return ph_hash(key, index->seed + last / 4) * 4 + last % 4;
}

static size_t wrap(const struct index *index, uint64_t position)
{
    return (size_t)position & (index->capacity - 1);
}

static void grow(struct index *index)
{
    struct index old = *index;
    index->capacity = PH_MAX(old.capacity * 2, 256);
    index->slots = ph_alloc_zero(index->capacity, sizeof *index->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (!old.slots[i].item)
            continue;
        size_t at = wrap(index, old.slots[i].hash);
        while (index->slots[at].item)
            at = wrap(index, at + 1);
        index->slots[at] = old.slots[i];
    }
    free(old.slots);
}

/* The slot that has the key, or else the free one that it would get. */
static struct index_slot *find_slot(const struct index *index, ph_str key, uint64_t hash)
{
    for (size_t at = wrap(index, hash);; at = wrap(index, at + 1)) {
        struct index_slot *slot = &index->slots[at];
        if (!slot->item || (slot->hash == hash && ph_str_equal(key_of(index, slot->item), key)))
            return slot;
    }
}

void *index_put(struct index *index, ph_str key, void *item)
{
    if (2 * index->count >= index->capacity)
        grow(index);
    uint64_t hash = hash_of(index, key);
    struct index_slot *slot = find_slot(index, key, hash);
    void *former = slot->item;
    *slot = (struct index_slot){.hash = hash, .item = item};
    index->count += !former;
    return former;
}

void *index_get(const struct index *index, ph_str key)
{
    return index->count ? find_slot(index, key, hash_of(index, key))->item : NULL;
}

void index_prefetch(const struct index *index, ph_str key)
{
    if (index->slots)
        __builtin_prefetch(&index->slots[wrap(index, hash_of(index, key))]);
}

void index_remove(struct index *index, const void *item)
{
    if (index->count == 0)
        return;
    size_t gap = wrap(index, hash_of(index, key_of(index, item)));
    for (; index->slots[gap].item != item; gap = wrap(index, gap + 1))
        if (!index->slots[gap].item)
            return;
    /* Close the gap with each later entry whose probe would have had to cross it. */
    for (size_t at = wrap(index, gap + 1); index->slots[at].item; at = wrap(index, at + 1)) {
        if (wrap(index, at - index->slots[at].hash) >= wrap(index, at - gap)) {
            index->slots[gap] = index->slots[at];
            gap = at;
        }
    }
    index->slots[gap].item = NULL;
    if (--index->count == 0 && index->capacity > LARGEST_KEPT)
        index_done(index);
}

void index_done(struct index *index)
{
    free(index->slots);
    *index = (struct index){.key_offset = index->key_offset, .seed = index->seed};
}
