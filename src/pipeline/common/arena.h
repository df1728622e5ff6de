/* Memory for blocks that are freed in about the order in which they were made, as a sink's rows
 * are. They lie side by side in chunks, so that a pass over them runs along the memory.
 *
 * A chunk is freed with its last block. The budget is charged for chunks, so it also counts those
 * that one block keeps.
 *
 * Messages are not kept in one, since a message that waits for a slow table would keep a whole
 * chunk. Their blocks are recycled instead; see base/heap.h. */
#pragma once

#include "pubhouse/base/budget.h"

/* Set `budget`, and leave the rest zero. It must outlive its blocks, and needs no clean-up. */
struct arena {
    ph_budget *budget;
    size_t size;           /* of all its chunks */
    struct chunk *filling; /* or NULL */
};

/* It is aligned for a pointer, and not cleared. */
PH_ALLOCATES void *arena_alloc(struct arena *arena, size_t size);
void arena_free(void *block);
