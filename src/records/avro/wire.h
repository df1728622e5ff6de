/* The integers and strings of Avro's binary encoding. Each function takes one off the front of
 * `input`, and returns NULL, or else what is wrong. */
#pragma once

#include "pubhouse/base.h"

#define PH_AVRO_TRUNCATED "the data ends too early"
#define PH_AVRO_MAX_LONG_SIZE 10

/* Nulls and empty records take no bytes, so a few bytes could announce any number of them. */
#define PH_AVRO_MAX_EMPTY_VALUES 65536

typedef struct {
    const char *at;
    const char *end;
} ph_avro_input;

static inline ph_avro_input ph_avro_input_of(ph_str bytes)
{
    const char *start = bytes.data ? bytes.data : "";
    return (ph_avro_input){start, start + bytes.size};
}

static inline size_t ph_avro_left(const ph_avro_input *input)
{
    return (size_t)(input->end - input->at);
}

/* A varint whose lowest bit is the sign. */
static inline const char *ph_avro_take_long(ph_avro_input *input, int64_t *value)
{
    size_t size = 0;
    uint64_t bits;
    if (!ph_read_varint((ph_str){input->at, ph_avro_left(input)}, &size, &bits))
        return ph_avro_left(input) < PH_AVRO_MAX_LONG_SIZE ? PH_AVRO_TRUNCATED
                                                           : "an integer has more than 64 bits";
    input->at += size;
    *value = (int64_t)((bits >> 1) ^ -(bits & 1));
    return NULL;
}

static inline const char *ph_avro_take_fixed(ph_avro_input *input, size_t size, ph_str *bytes)
{
    if (size > ph_avro_left(input))
        return PH_AVRO_TRUNCATED;
    *bytes = (ph_str){input->at, size};
    input->at += size;
    return NULL;
}

/* A length, then so many bytes. */
static inline const char *ph_avro_take_bytes(ph_avro_input *input, ph_str *bytes)
{
    int64_t size;
    const char *problem = ph_avro_take_long(input, &size);
    if (problem)
        return problem;
    return size < 0 ? "a length is negative" : ph_avro_take_fixed(input, (size_t)size, bytes);
}

/* The start of a block of an array's items or a map's entries. */
typedef struct {
    uint64_t count;  /* 0 after the last block */
    const char *end; /* NULL if the writer has not given the size */
} ph_avro_block;

static inline const char *ph_avro_take_block(ph_avro_input *input, ph_avro_block *block)
{
    int64_t count;
    const char *problem = ph_avro_take_long(input, &count);
    if (problem)
        return problem;
    *block = (ph_avro_block){.count = count < 0 ? -(uint64_t)count : (uint64_t)count};
    if (count >= 0)
        return NULL;

    ph_str items;
    problem = ph_avro_take_bytes(input, &items);
    if (problem)
        return problem;
    block->end = input->at;
    input->at = items.data;
    return NULL;
}
