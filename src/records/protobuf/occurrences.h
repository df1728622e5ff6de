/* The fields that a binary message holds, gathered and put in order of number.
 *
 * On the wire, fields come in any order and any number of times. Gathering them first lets a reader
 * write each field once, and costs nothing for the fields that the message lacks. */
#pragma once

#include "output.h"

#define PH_PB_UNKNOWN (1u << 30) /* added to a number that the type lacks, which sorts it last */

typedef struct {
    const ph_pb_field *field; /* NULL if it is unknown */
    ph_pb_value value;        /* of a repeated field, the bytes of a run of it, with their tags */
    uint32_t number;
    uint32_t order : 29; /* on the wire; set for sorting */
    uint32_t wire : 3;
} ph_pb_occurrence;

/* Indexes into the stack, which may move as it grows. */
typedef struct {
    size_t from;
    size_t to;
} ph_pb_range;

/* The occurrences of a message, above those of the messages around it. */
typedef struct {
    ph_pb_occurrence *items;
    size_t count;
    size_t capacity;
    const ph_pb_field **oneofs; /* room for each oneof of any message; all NULL between uses */
} ph_pb_stack;

/* False if the stack would pass its limit. */
PH_MUST_CHECK bool ph_pb_grow_stack(ph_pb_stack *stack, ph_pb_output *out);

/* Pushes the bytes of a message, or a run of a repeated field. */
PH_MUST_CHECK static inline bool ph_pb_push_part(ph_pb_stack *stack, ph_pb_output *out, ph_str part)
{
    if (stack->count == stack->capacity && !ph_pb_grow_stack(stack, out))
        return false;
    stack->items[stack->count++].value.bytes = part;
    return true;
}

/* Pushes the fields of a message whose bytes are in `parts`. Of a oneof, only the last member is
 * kept. Unknown fields are kept only in the outermost record. */
PH_MUST_CHECK bool ph_pb_gather(ph_pb_stack *stack, ph_pb_output *out, const ph_pb_type *type,
                                ph_pb_range parts);
