/* The integers and strings of Avro's binary encoding. Each function takes one off the front of
 * `input`. */
#pragma once

#include "pubhouse/base/cursor.h"
#include "pubhouse/json/scanner.h"

#define AVRO_TRUNCATED "the data ends too early"
#define AVRO_MAX_LONG_SIZE 10

/* Nulls and empty records take no bytes, so a few bytes could announce any number of them. */
#define AVRO_MAX_EMPTY_VALUES 65536

struct avro_input {
    ph_cursor rest;
    ph_error *error;
    bool has_run_out; /* after a failure: more bytes might have prevented it */
};

/* Unlike ph_fail(), this lets the compiler see that it is false. */
static inline bool avro_refuse(ph_error *error, const char *problem)
{
    ph_fail(error, "%s", problem);
    return false;
}

static inline bool avro_run_out(struct avro_input *input)
{
    input->has_run_out = true;
    return avro_refuse(input->error, AVRO_TRUNCATED);
}

/* A varint whose lowest bit is the sign. */
PH_INLINE bool avro_take_long(struct avro_input *input, int64_t *value)
{
    size_t size = 0;
    uint64_t bits;
    if (PH_UNLIKELY(
            !ph_read_varint((ph_str){input->rest.at, ph_cursor_left(&input->rest)}, &size, &bits)))
        return ph_cursor_left(&input->rest) < AVRO_MAX_LONG_SIZE
                   ? avro_run_out(input)
                   : avro_refuse(input->error, "an integer has more than 64 bits");
    input->rest.at += size;
    *value = (int64_t)((bits >> 1) ^ -(bits & 1));
    return true;
}

PH_INLINE bool avro_take_fixed(struct avro_input *input, size_t size, ph_str *bytes)
{
    if (PH_UNLIKELY(size > ph_cursor_left(&input->rest)))
        return avro_run_out(input);
    *bytes = (ph_str){input->rest.at, size};
    input->rest.at += size;
    return true;
}

/* A length, then so many bytes. */
PH_INLINE bool avro_take_bytes(struct avro_input *input, ph_str *bytes)
{
    int64_t size;
    if (!avro_take_long(input, &size))
        return false;
    if (PH_UNLIKELY(size < 0))
        return avro_refuse(input->error, "a length is negative");
    return avro_take_fixed(input, (size_t)size, bytes);
}

/* The start of a block of an array's items or a map's entries. */
struct avro_block {
    uint64_t count;  /* 0 after the last block */
    const char *end; /* NULL if the writer has not given the size */
};

PH_INLINE bool avro_take_block(struct avro_input *input, struct avro_block *block)
{
    int64_t count;
    if (!avro_take_long(input, &count))
        return false;
    *block = (struct avro_block){.count = count < 0 ? -(uint64_t)count : (uint64_t)count};
    if (count >= 0)
        return true;

    ph_str items;
    if (!avro_take_bytes(input, &items))
        return false;
    block->end = input->rest.at;
    input->rest.at = items.data;
    return true;
}
