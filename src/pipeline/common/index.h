/* A hash table that finds items by one of their texts. It owns none of them. */
#pragma once

#include "pubhouse/base.h"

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
