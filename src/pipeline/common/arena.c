#include "arena.h"

#include "pubhouse/base/heap.h"

#include <stdlib.h>

#define LARGEST_CHUNK (64 * PH_KIB)

enum {
    /* A new chunk is this part of the arena, and a block that is larger than this part of the chunk
     * gets one of its own. So neither leaves much unused. */
    PART = 8,
};

struct chunk {
    struct arena *arena;
    size_t size, used; /* with this head */
    size_t blocks;     /* that have not been freed */
};

/* What precedes each block. */
struct head {
    struct chunk *chunk;
};

static struct chunk *chunk_new(struct arena *arena, size_t room)
{
    size_t size = sizeof(struct chunk) + room;
    struct chunk *chunk = ph_alloc(size);
    *chunk = (struct chunk){.arena = arena, .size = size, .used = sizeof *chunk};
    PH_POISON(chunk + 1, room);
    arena->size += size;
    ph_budget_charge(arena->budget, size);
    return chunk;
}

static struct chunk *chunk_with_room(struct arena *arena, size_t room)
{
    struct chunk *filling = arena->filling;
    if (PH_LIKELY(filling && filling->size - filling->used >= room))
        return filling;
    size_t usual = PH_MIN(arena->size / PART, LARGEST_CHUNK);
    if (room > usual / PART)
        return chunk_new(arena, room);
    return arena->filling = chunk_new(arena, usual);
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size_t room =
        (1 + (size + sizeof(struct head) - 1) / sizeof(struct head)) * sizeof(struct head);
    struct chunk *chunk = chunk_with_room(arena, room);
    struct head *head = (void *)((char *)chunk + chunk->used);
    PH_UNPOISON(head, sizeof *head + size);
    head->chunk = chunk;
    chunk->used += room;
    chunk->blocks++;
    ph_prefetch((ph_str){(char *)head + 2 * room, room}); /* with many arenas, nothing else does */
    return head + 1;
}

void arena_free(void *block)
{
    struct head *head = (struct head *)block - 1;
    struct chunk *chunk = head->chunk;
    PH_POISON(head, 2 * sizeof *head);
    if (--chunk->blocks)
        return;
    struct arena *arena = chunk->arena;
    if (arena->filling == chunk)
        arena->filling = NULL;
    arena->size -= chunk->size;
    ph_budget_refund(arena->budget, chunk->size);
    free(chunk);
}
