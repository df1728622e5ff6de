#include "pubhouse/base.h"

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
    return ph_must(malloc(size ? size : 1));
}

void *ph_alloc_zero(size_t count, size_t size)
{
    return ph_must(calloc(count ? count : 1, size));
}

void *ph_resize(void *block, size_t count, size_t size)
{
    return ph_must(reallocarray(block, count ? count : 1, size));
}

char *ph_strdup(const char *text)
{
    return ph_must(strdup(text));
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
