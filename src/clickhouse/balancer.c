#include "balancer.h"

enum {
    /* A balancer that picks at random misses a backend so often once in ten million times. */
    TRIES_FOR_EACH_BACKEND = 16
};

static size_t index_of(const struct backend_set *set, uint64_t backend)
{
    size_t index = 0;
    while (index < set->count && set->backends[index] != backend)
        index++;
    return index;
}

bool backend_set_has(const struct backend_set *set, uint64_t backend)
{
    return index_of(set, backend) < set->count;
}

void backend_set_add(struct backend_set *set, uint64_t backend)
{
    if (backend && !backend_set_has(set, backend) && set->count < MOST_BACKENDS)
        set->backends[set->count++] = backend;
}

void backend_set_remove(struct backend_set *set, uint64_t backend)
{
    size_t index = index_of(set, backend);
    if (index < set->count)
        set->backends[index] = set->backends[--set->count];
}

void affinity_note_reply(struct affinity *affinity, uint64_t backend)
{
    bool repeats = backend == affinity->backend && affinity->state != AFFINITY_LEAVING;
    affinity->state = repeats ? AFFINITY_REPEATS : AFFINITY_VARIES;
    affinity->backend = backend;
}

void affinity_leave(struct affinity *affinity)
{
    if (affinity->state == AFFINITY_REPEATS)
        affinity->state = AFFINITY_LEAVING;
}

bool affinity_try_another(struct affinity *affinity, const struct backend_set *known)
{
    if (affinity->misses >= TRIES_FOR_EACH_BACKEND * known->count)
        return false;
    affinity->misses++;
    affinity_leave(affinity);
    return true;
}
