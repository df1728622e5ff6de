/* Allocation. These never return NULL: running out ends the process, which loses nothing, because
 * what is not acknowledged is delivered again. Release with free(). */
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

#define PH_ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

PH_ALLOCATES void *ph_alloc(size_t size);                    /* not cleared */
PH_ALLOCATES void *ph_alloc_zero(size_t count, size_t size); /* cleared */
PH_ALLOCATES void *ph_resize(void *block, size_t count, size_t size);
PH_ALLOCATES char *ph_strdup(const char *text);
char *ph_strdup_or_null(const char *text); /* NULL stays NULL */
PH_ALLOCATES PH_PRINTF(1, 2) char *ph_format(const char *format, ...);
/* For a library's constructor that fails only for lack of memory. */
PH_ALLOCATES void *ph_must(void *allocated);

/* For blocks that come and go by the thousand, in any order. free() would merge each with its
 * neighbours, which have long left the cache, and malloc() would sort the pieces. So a small one is
 * kept whole for the next of its size, until the heap is trimmed or nears its bound. */
PH_ALLOCATES void *ph_alloc_recycled(size_t size); /* not cleared */
void ph_recycle(void *block, size_t size);         /* in place of free(), with that size */

#define PH_NEW(type) ((type *)ph_alloc_zero(1, sizeof(type)))

/* Makes room for an item after the `count` of `array`. The capacity is implied by the count, so the
 * array must have started as NULL, and have been grown by nothing else. The count may fall. */
PH_ALLOCATES void *ph_grow(void *array, size_t count, size_t size);

/* Adds an item to such an array, and counts it. It evaluates `array` and `count` repeatedly. */
#define PH_APPEND(array, count, ...)                                                               \
    do {                                                                                           \
        (array) = ph_grow(array, count, sizeof *(array));                                          \
        (array)[count] = (__VA_ARGS__);                                                            \
        (count)++;                                                                                 \
    } while (0)

/* Tunes the allocator for a process that has a budget. A batch frees as much as the next one takes,
 * so the heap keeps what is freed. Large blocks stay out of it, where their holes would add up. Its
 * free pages are returned only when new blocks would not fit beside them in `budget`. */
void ph_heap_tune(size_t budget);
/* Returns all that is free to the system. */
void ph_heap_trim(void);
/* Blocks that stay for long keep the pages around them, whose holes larger blocks cannot use. This
 * is how much of a `budget` those holes take: at most half, and 0 until the process nears its
 * bound. It is up to a second old. */
size_t ph_heap_stranded(size_t budget);
