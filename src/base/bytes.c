#include "pubhouse/base/bytes.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

char *ph_str_copy(ph_str text)
{
    char *copy = ph_alloc(text.size + 1);
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

/* XXH3 mixes the seed into every multiplication. XXH64 and MurmurHash only start from it, and so
 * have keys that collide whatever the seed is. */
uint64_t ph_hash(ph_str key, uint64_t seed)
{
    return XXH3_64bits_withSeed(key.data, key.size, seed);
}

void ph_buf_grow(ph_buf *buf, size_t extra)
{
    size_t needed = buf->size + extra + 1;
    size_t doubled = PH_MAX(buf->capacity * 2, 64);
    buf->capacity = PH_MAX(needed, doubled);
    buf->data = ph_resize(buf->data, buf->capacity, 1);
}

void ph_buf_done(ph_buf *buf)
{
    free(buf->data);
    *buf = (ph_buf){0};
}

char *ph_buf_text(ph_buf *buf)
{
    *ph_buf_reserve(buf, 0) = '\0';
    return buf->data;
}

void ph_buf_printf(ph_buf *buf, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    ph_buf_add(buf, ph_must(size < 0 ? NULL : text), (size_t)size);
    free(text);
}
