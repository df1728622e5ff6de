#include "pubhouse/base/memory.h"

#include "pubhouse/base/heap.h"

#include <stdio.h>
#include <stdlib.h>

void *ph_must(void *allocated)
{
    if (allocated)
        return allocated;
    fputs("level=error msg=\"out of memory\" fix=\"lower maxBufferedBytes\"\n", stderr);
    _Exit(EXIT_FAILURE);
}

void *ph_alloc(size_t size)
{
    return ph_must(ph_heap_alloc(size ? size : 1));
}

void *ph_alloc_zero(size_t count, size_t size)
{
    ph_heap_make_room(count * size);
    return ph_must(calloc(count ? count : 1, size));
}

void *ph_resize(void *block, size_t count, size_t size)
{
    ph_heap_make_room(count * size);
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
