/* Keeps malloc()'s heap quick, and within the bound on memory. All but the thread that has tuned it
 * get plain malloc() and free(). */
#pragma once

#include "pubhouse/base/macros.h"

/* For an allocator of our own to tell AddressSanitizer which bytes may not be used. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define PH_POISON(start, size) ASAN_POISON_MEMORY_REGION(start, size)
#define PH_UNPOISON(start, size) ASAN_UNPOISON_MEMORY_REGION(start, size)
#else
#define PH_POISON(start, size) ((void)0)
#define PH_UNPOISON(start, size) ((void)0)
#endif

/* Tunes the allocator for a process that has a budget. A batch frees as much as the next one takes,
 * so the heap keeps what is freed. Large blocks stay out of it, where their holes would add up. Its
 * free pages are returned only when new blocks would not fit beside them in `budget`. */
void ph_heap_tune(size_t budget);
/* For a process that is calm: returns all that is free to the system. */
void ph_heap_trim(void);
/* Blocks that stay for long keep the pages around them, whose holes larger blocks cannot use. This
 * is how much of a `budget` those holes take: at most half, and 0 unless the process has neared its
 * bound since it was last calm. It is up to five seconds old. */
size_t ph_heap_stranded(size_t budget);

/* Before `size` bytes are allocated. Freed blocks leave holes that later ones may not fit. Near the
 * bound, those are returned. */
void ph_heap_make_room(size_t size);
/* Makes room, and is otherwise like malloc(). */
PH_MUST_CHECK void *ph_heap_alloc(size_t size);

/* The same for blocks that come and go by the thousand, in any order. free() would merge each with
 * its neighbours, which have long left the cache, and malloc() would sort the pieces. So a small
 * one is kept whole for the next of its size, until the heap is trimmed or nears its bound. */
PH_MUST_CHECK void *ph_heap_reuse(size_t size);
void ph_heap_recycle(void *block, size_t size); /* in place of free(), with that size */
