/* The integers and strings of Avro's binary encoding. Each function takes one off the front of
 * `input`. */
#pragma once

#include "pubhouse/base/cursor.h"
#include "pubhouse/json/scanner.h"

#define AVRO_TRUNCATED "the data ends too early"
#define AVRO_MAX_LONG_SIZE 10

/* Nulls and empty records take no bytes, so a few bytes could announce any number of them. */
#define AVRO_MAX_EMPTY_VALUES 65536

/* Unlike ph_fail(), this lets the compiler see that it is false. */
static inline bool avro_refuse(ph_error *error, const char *problem)
{
    ph_fail(error, "%s", problem);
    return false;
}

/* A varint whose lowest bit is the sign. */
PH_INLINE bool avro_take_long(ph_cursor *input, int64_t *value, ph_error *error)
{
    size_t size = 0;
    uint64_t bits;
    if (PH_UNLIKELY(!ph_read_varint((ph_str){input->at, ph_cursor_left(input)}, &size, &bits)))
        return avro_refuse(error, ph_cursor_left(input) < AVRO_MAX_LONG_SIZE
                                      ? AVRO_TRUNCATED
                                      : "an integer has more than 64 bits");
    input->at += size;
    *value = (int64_t)((bits >> 1) ^ -(bits & 1));
    return true;
}

PH_INLINE bool avro_take_fixed(ph_cursor *input, size_t size, ph_str *bytes, ph_error *error)
{
    if (PH_UNLIKELY(size > ph_cursor_left(input)))
        return avro_refuse(error, AVRO_TRUNCATED);
    *bytes = (ph_str){input->at, size};
    input->at += size;
    return true;
}

/* A length, then so many bytes. */
PH_INLINE bool avro_take_bytes(ph_cursor *input, ph_str *bytes, ph_error *error)
{
    int64_t size;
    if (!avro_take_long(input, &size, error))
        return false;
    if (PH_UNLIKELY(size < 0))
        return avro_refuse(error, "a length is negative");
    return avro_take_fixed(input, (size_t)size, bytes, error);
}

/* The start of a block of an array's items or a map's entries. */
struct avro_block {
    uint64_t count;  /* 0 after the last block */
    const char *end; /* NULL if the writer has not given the size */
};

PH_INLINE bool avro_take_block(ph_cursor *input, struct avro_block *block, ph_error *error)
{
    int64_t count;
    if (!avro_take_long(input, &count, error))
        return false;
    *block = (struct avro_block){.count = count < 0 ? -(uint64_t)count : (uint64_t)count};
    if (count >= 0)
        return true;

    ph_str items;
    if (!avro_take_bytes(input, &items, error))
        return false;
    block->end = input->at;
    input->at = items.data;
    return true;
}
