#include "pubhouse/base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LARGE_BLOCK (2 * PH_MIB)
#define SMALL_BLOCK (4 * PH_KIB)    /* which as a rule fits a hole */
#define BESIDE_BUDGET (24 * PH_MIB) /* what the process usually takes, with a margin */

static size_t most_resident; /* 0 unless the heap is tuned */

void ph_heap_tune(size_t budget)
{
    mallopt(M_MMAP_THRESHOLD, (int)LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 16 * (int)PH_MIB);
    mallopt(M_TOP_PAD, (int)PH_MIB);
    most_resident = budget + BESIDE_BUDGET;
}

/* False also if that cannot be told. */
static bool fits_beside_heap(size_t size)
{
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return false;
    char line[128];
    const char *resident = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    fclose(file);
    return resident &&
           strtoul(resident, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) + size <= most_resident;
}

/* Freed blocks leave holes that later ones may not fit. Near the bound, those are returned. */
static void make_room_for(size_t size)
{
    static _Thread_local size_t unchecked;
    if (size <= SMALL_BLOCK || !most_resident || (unchecked += size) < LARGE_BLOCK)
        return;
    unchecked = 0;
    if (!fits_beside_heap(size))
        malloc_trim(0);
}

void *ph_must(void *allocated)
{
    if (allocated)
        return allocated;
    fputs("level=error msg=\"out of memory\" fix=\"lower maxBufferedBytes\"\n", stderr);
    _Exit(EXIT_FAILURE);
}

void *ph_alloc(size_t size)
{
    make_room_for(size);
    return ph_must(malloc(size ? size : 1));
}

void *ph_alloc_zero(size_t count, size_t size)
{
    return ph_must(calloc(count ? count : 1, size));
}

void *ph_resize(void *block, size_t count, size_t size)
{
    make_room_for(count * size);
    return ph_must(reallocarray(block, count ? count : 1, size));
}

void *ph_grow(void *array, size_t count, size_t size)
{
    bool is_full = (count & (count - 1)) == 0; /* at each power of two */
    return is_full ? ph_resize(array, PH_MAX(2 * count, 1), size) : array;
}

char *ph_strdup(const char *text)
{
    return ph_must(strdup(text));
}

char *ph_strdup_or_null(const char *text)
{
    return text ? ph_strdup(text) : NULL;
}

char *ph_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return ph_must(size < 0 ? NULL : text);
}
