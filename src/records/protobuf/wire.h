/* Protobuf's wire format, a field at a time. */
#pragma once

#include "pubhouse/base.h"

#define PH_PB_MAX_NUMBER 536870911
#define PH_PB_MAX_DEPTH 100 /* of groups on the wire, and of declarations in text */

typedef enum {
    PH_PB_WIRE_VARINT,
    PH_PB_WIRE_FIXED64,
    PH_PB_WIRE_SIZED,
    PH_PB_WIRE_GROUP,
    PH_PB_WIRE_GROUP_END,
    PH_PB_WIRE_FIXED32,
} ph_pb_wire;

typedef union {
    ph_str bytes;  /* of a sized field, or between the ends of a group */
    uint64_t bits; /* of any other */
    double float64;
    float float32;
} ph_pb_value;

typedef struct {
    uint32_t number; /* 0 if the tag could not be read */
    ph_pb_wire wire;
    ph_pb_value value;
} ph_pb_item;

/* What is left of `rest` after the items at its start that have this tag. */
ph_str ph_pb_after_run(ph_str rest, uint32_t number, ph_pb_wire wire);

/* These take something off the front of `input`. They return NULL, or what is wrong. */

const char *ph_pb_take_group(ph_str *input, uint32_t number, ph_str *content);

static inline const char *ph_pb_take_varint(ph_str *input, uint64_t *value)
{
    size_t size = 0;
    if (__builtin_expect(!ph_read_varint(*input, &size, value), 0))
        return input->size < 10 ? "the message ends inside a number" : "a varint is over 64 bits";
    *input = (ph_str){input->data + size, input->size - size};
    return NULL;
}

static inline const char *ph_pb_take_fixed(ph_str *input, size_t size, uint64_t *bits)
{
    if (input->size < size)
        return "the message ends inside a number";
    *bits = 0;
    memcpy(bits, input->data, size);
    *input = (ph_str){input->data + size, input->size - size};
    return NULL;
}

/* Not of a group. */
static inline const char *ph_pb_take_value(ph_str *input, ph_pb_wire wire, ph_pb_value *value)
{
    if (wire == PH_PB_WIRE_VARINT)
        return ph_pb_take_varint(input, &value->bits);
    if (wire == PH_PB_WIRE_SIZED) {
        uint64_t size;
        const char *problem = ph_pb_take_varint(input, &size);
        if (problem)
            return problem;
        if (size > input->size)
            return "its length reaches past the end of the message";
        value->bytes = (ph_str){input->data, size};
        *input = (ph_str){input->data + size, input->size - size};
        return NULL;
    }
    if (wire == PH_PB_WIRE_FIXED64)
        return ph_pb_take_fixed(input, 8, &value->bits);
    if (wire == PH_PB_WIRE_FIXED32)
        return ph_pb_take_fixed(input, 4, &value->bits);
    return wire == PH_PB_WIRE_GROUP_END ? "a group ends that has not begun"
                                        : "its wire type is not one of Protobuf's";
}

static inline const char *ph_pb_take_tag(ph_str *input, ph_pb_item *item)
{
    uint64_t tag;
    item->number = 0;
    const char *problem = ph_pb_take_varint(input, &tag);
    if (problem)
        return problem;
    if ((tag >> 3) - 1 >= PH_PB_MAX_NUMBER)
        return "a field's number is 0 or too large";
    item->number = (uint32_t)(tag >> 3);
    item->wire = (ph_pb_wire)(tag & 7);
    return NULL;
}

static inline __attribute__((always_inline)) const char *ph_pb_take_item(ph_str *input,
                                                                         ph_pb_item *item)
{
    const char *problem = ph_pb_take_tag(input, item);
    if (problem)
        return problem;
    if (__builtin_expect(item->wire != PH_PB_WIRE_GROUP, 1))
        return ph_pb_take_value(input, item->wire, &item->value);
    ph_str rest = *input; /* a copy, so that the caller's can stay in registers */
    problem = ph_pb_take_group(&rest, item->number, &item->value.bytes);
    *input = rest;
    return problem;
}
