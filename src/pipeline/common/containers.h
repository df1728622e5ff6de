/* A queue and a hash table of pointers. Neither owns what they point to. */
#pragma once

#include "pubhouse/base.h"

/* ---- First in, first out ---- */

/* All zero is an empty queue. */
struct queue {
    void **items; /* from the front on */
    size_t count;
    void **block;
    size_t capacity;
};

void queue_push(struct queue *queue, void *item);
void *queue_pop(struct queue *queue);
void *queue_remove(struct queue *queue, size_t index);
/* Moves the first `count` items of `from` to the end of `to`. */
void queue_move(struct queue *to, struct queue *from, size_t count);

static inline void queue_move_all(struct queue *to, struct queue *from)
{
    queue_move(to, from, from->count);
}

void queue_done(struct queue *queue);

/* ---- Finding items by one of their texts ---- */

struct index_slot {
    uint64_t hash;
    void *item; /* NULL: the slot is free */
};

/* Set the first two members, and leave the rest zero. */
struct index {
    size_t key_offset; /* of a ph_str within an item */
    uint64_t seed;     /* of the hash, since publishers choose ordering keys */
    struct index_slot *slots;
    size_t capacity; /* a power of two */
    size_t count;
};

/* Puts `item` in the place of the one with the same key, and returns that one, or NULL.
 * `key` is any copy of its key. */
void *index_put(struct index *index, ph_str key, void *item);
void *index_get(const struct index *index, ph_str key);
/* Does nothing if `item` is not the one that its key finds. */
void index_remove(struct index *index, const void *item);
void index_prefetch(const struct index *index, ph_str key);
void index_done(struct index *index);
