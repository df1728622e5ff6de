/* Finds held messages by one of their texts. It owns none of them. */
#pragma once

#include "held.h"

typedef struct {
    uint64_t hash;
    held *message; /* NULL: the slot is free */
} index_slot;

typedef struct {
    size_t key_offset; /* of a ph_str within `held`; the rest starts as zero */
    index_slot *slots;
    size_t capacity; /* a power of two */
    size_t count;
} message_index;

/* Puts `message` in the place of the one with the same key, and returns that one, or NULL.
 * `key` is any copy of its key. */
held *index_put(message_index *index, ph_str key, held *message);
void index_prefetch(const message_index *index, ph_str key);
/* Does nothing if `message` is not the one that its key finds. */
void index_remove(message_index *index, const held *message);
void index_done(message_index *index);
