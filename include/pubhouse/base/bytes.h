/* Bytes, borrowed (ph_str) and owned (ph_buf). */
#pragma once

#include "pubhouse/base/memory.h"

/* Borrowed bytes: not terminated, and they may hold zeros. `data` may be NULL when empty. */
typedef struct {
    const char *data;
    size_t size;
} ph_str;

#define PH_STR(literal) ((ph_str){"" literal, sizeof(literal) - 1})

static inline ph_str ph_str_of(const char *text)
{
    return (ph_str){text, strlen(text)};
}

static inline bool ph_str_equal(ph_str a, ph_str b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* What follows the first `count` bytes, which must be there. */
static inline ph_str ph_str_after(ph_str text, size_t count)
{
    return count ? (ph_str){text.data + count, text.size - count} : text;
}

static inline ph_str ph_str_between(const char *start, const char *end)
{
    return (ph_str){start, (size_t)(end - start)};
}

/* Starts to fetch the first few cache lines of bytes that will soon be read. */
static inline void ph_prefetch(ph_str bytes)
{
    for (size_t at = 0; at < PH_MIN(bytes.size, 512); at += 64)
        __builtin_prefetch(bytes.data + at);
}

PH_ALLOCATES char *ph_str_copy(ph_str text); /* terminated */
/* For qsort(), to bring equal results of ph_hash() together. */
static inline int ph_compare_hashes(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t));
}

/* A hash for tables. Where others choose the keys, `seed` must come from ph_random_seed(), so
 * that they cannot make the keys collide. */
uint64_t ph_hash(ph_str key, uint64_t seed);

/* Reads an unsigned LEB128 number at offset `*at`, and moves `*at` past it. False, with nothing
 * changed, if the input ends first or the number needs more than 64 bits. */
PH_MUST_CHECK static inline bool ph_read_varint(ph_str input, size_t *at, uint64_t *value)
{
    if (PH_LIKELY(*at < input.size && (uint8_t)input.data[*at] < 0x80)) {
        *value = (uint8_t)input.data[(*at)++];
        return true;
    }
    uint64_t number = 0;
    for (size_t next = *at, shift = 0; next < input.size; shift += 7) {
        uint64_t byte = (uint8_t)input.data[next++];
        if (shift == 63 && byte > 1)
            return false;
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            *at = next;
            *value = number;
            return true;
        }
    }
    return false;
}

/* Owned, growing bytes. All zero is an empty buffer. */
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
} ph_buf;

void ph_buf_grow(ph_buf *buf, size_t extra);
void ph_buf_done(ph_buf *buf); /* frees the bytes and leaves an empty buffer */

/* Makes room for `extra` more bytes and returns where they go. The caller advances `size`. */
static inline char *ph_buf_reserve(ph_buf *buf, size_t extra)
{
    if (PH_UNLIKELY(buf->capacity - buf->size <= extra))
        ph_buf_grow(buf, extra);
    return buf->data + buf->size;
}

static inline void ph_buf_add(ph_buf *buf, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(ph_buf_reserve(buf, size), data, size);
    buf->size += size;
}

static inline void ph_buf_add_byte(ph_buf *buf, uint8_t byte)
{
    ph_buf_add(buf, &byte, 1);
}

static inline void ph_buf_add_str(ph_buf *buf, ph_str text)
{
    ph_buf_add(buf, text.data, text.size);
}

static inline void ph_buf_add_text(ph_buf *buf, const char *text)
{
    ph_buf_add(buf, text, strlen(text));
}

/* Unsigned LEB128, which RowBinary and protobuf share. */
static inline void ph_buf_add_varint(ph_buf *buf, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        ph_buf_add_byte(buf, (uint8_t)(value | 0x80));
    ph_buf_add_byte(buf, (uint8_t)value);
}

static inline size_t ph_varint_size(uint64_t value)
{
    size_t size = 1;
    for (; value >= 0x80; value >>= 7)
        size++;
    return size;
}

/* The length as a varint, then the bytes. */
static inline void ph_buf_add_sized(ph_buf *buf, ph_str text)
{
    ph_buf_add_varint(buf, text.size);
    ph_buf_add_str(buf, text);
}

static inline ph_str ph_buf_str(const ph_buf *buf)
{
    return (ph_str){buf->data, buf->size};
}

PH_PRINTF(2, 3) void ph_buf_printf(ph_buf *buf, const char *format, ...);
/* Terminates the bytes, without counting the zero, and returns them. */
char *ph_buf_text(ph_buf *buf);
