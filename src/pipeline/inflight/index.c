/* Open addressing with linear probing, at most half full. */
#include "index.h"

#include <stdlib.h>

enum {
    LARGEST_KEPT = 16384 /* slots; a larger index is freed when it is empty */
};

static ph_str key_of(const struct index *index, const struct message *message)
{
    return *(const ph_str *)((const char *)message + index->key_offset);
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
        if (!old.slots[i].message)
            continue;
        size_t at = wrap(index, old.slots[i].hash);
        while (index->slots[at].message)
            at = wrap(index, at + 1);
        index->slots[at] = old.slots[i];
    }
    free(old.slots);
}

struct message *index_put(struct index *index, ph_str key, struct message *message)
{
    if (2 * index->count >= index->capacity)
        grow(index);
    uint64_t hash = ph_hash(key, index->seed);
    for (size_t at = wrap(index, hash);; at = wrap(index, at + 1)) {
        struct index_slot *slot = &index->slots[at];
        struct message *former = slot->message;
        if (!former || (slot->hash == hash && ph_str_equal(key_of(index, former), key))) {
            *slot = (struct index_slot){hash, message};
            index->count += !former;
            return former;
        }
    }
}

void index_prefetch(const struct index *index, ph_str key)
{
    if (index->slots)
        __builtin_prefetch(&index->slots[wrap(index, ph_hash(key, index->seed))]);
}

void index_remove(struct index *index, const struct message *message)
{
    if (index->count == 0)
        return;
    size_t gap = wrap(index, ph_hash(key_of(index, message), index->seed));
    for (; index->slots[gap].message != message; gap = wrap(index, gap + 1))
        if (!index->slots[gap].message)
            return;
    /* Close the gap with each later entry whose probe would have had to cross it. */
    for (size_t at = wrap(index, gap + 1); index->slots[at].message; at = wrap(index, at + 1)) {
        if (wrap(index, at - index->slots[at].hash) >= wrap(index, at - gap)) {
            index->slots[gap] = index->slots[at];
            gap = at;
        }
    }
    index->slots[gap].message = NULL;
    if (--index->count == 0 && index->capacity > LARGEST_KEPT)
        index_done(index);
}

void index_done(struct index *index)
{
    free(index->slots);
    *index = (struct index){.key_offset = index->key_offset, .seed = index->seed};
}
