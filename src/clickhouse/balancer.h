/* One URL can lead to several servers, its backends, and a request cannot say which it wants. So
 * whoever needs a certain one asks again until that answers. A backend is known by a hash of the
 * name in its replies, which is `server` in ph_outcome; 0 is none. */
#pragma once

#include "pubhouse/base.h"

enum {
    MOST_BACKENDS = 32 /* that are remembered */
};

/* All zero is an empty set. */
struct backend_set {
    uint64_t backends[MOST_BACKENDS];
    size_t count;
};

bool backend_set_has(const struct backend_set *set, uint64_t backend);
/* Both do nothing for 0. */
void backend_set_add(struct backend_set *set, uint64_t backend);
void backend_set_remove(struct backend_set *set, uint64_t backend);

/* Where a series of requests has led. All zero is its start. */
struct affinity {
    uint64_t backend; /* that has sent the latest reply */
    /* A balancer may keep each connection on one backend. */
    enum {
        AFFINITY_VARIES,
        AFFINITY_REPEATS, /* the last two have reached the same */
        AFFINITY_LEAVING, /* so the next closes its connection afterwards */
    } state;
    unsigned misses;
};

void affinity_note_reply(struct affinity *affinity, uint64_t backend);
/* The next request should reach another backend than the latest. */
void affinity_leave(struct affinity *affinity);
/* The same, but false once so many requests have missed a backend that it is not worth another.
 * `known` are those that the URL leads to.
 *
 * The caller then makes do with the backends that have answered, and a later request corrects that.
 * So this gives up far sooner than the pipeline, which sends rows again, and may repeat them, when
 * it takes the backend of an INSERT for gone. */
bool affinity_try_another(struct affinity *affinity, const struct backend_set *known);

/* Whether the next request must not leave its connection for others. */
static inline bool affinity_is_leaving(const struct affinity *affinity)
{
    return affinity->state == AFFINITY_LEAVING;
}
