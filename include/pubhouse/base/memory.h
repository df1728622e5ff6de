/* Allocation. These never return NULL: running out ends the process, which loses nothing, because
 * what is not acknowledged is delivered again. Release with free(). */
#pragma once

#include "pubhouse/base/macros.h"

#define PH_ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

PH_ALLOCATES void *ph_alloc(size_t size);                    /* not cleared */
PH_ALLOCATES void *ph_alloc_zero(size_t count, size_t size); /* cleared */
PH_ALLOCATES void *ph_resize(void *block, size_t count, size_t size);
PH_ALLOCATES char *ph_strdup(const char *text);
char *ph_strdup_or_null(const char *text); /* NULL stays NULL */
PH_ALLOCATES PH_PRINTF(1, 2) char *ph_format(const char *format, ...);
/* For a library's constructor that fails only for lack of memory. */
PH_ALLOCATES void *ph_must(void *allocated);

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
