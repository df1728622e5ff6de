/* The fields that a binary message holds, gathered and put in order of number.
 *
 * On the wire, fields come in any order and any number of times. Gathering them first lets a reader
 * write each field once, and costs nothing for the fields that the message lacks. */
#pragma once

#include "output.h"

#define PROTO_UNKNOWN (1u << 30) /* added to a number that the type lacks, which sorts it last */

struct proto_occurrence {
    const struct proto_field *field; /* NULL if it is unknown */
    ph_proto_value value; /* of a repeated field, the bytes of a run of it, with their tags */
    uint32_t number;
    uint32_t order : 29; /* on the wire; set for sorting */
    uint32_t wire : 3;
};

/* Indexes into the stack, which may move as it grows. */
struct proto_range {
    size_t from;
    size_t to;
};

/* The occurrences of a message, above those of the messages around it. */
struct proto_stack {
    struct proto_occurrence *items;
    size_t count;
    size_t capacity;
    const struct proto_field *
        *oneofs;         /* room for each oneof of any message; all NULL between uses */
    size_t limit;        /* of the document, and of the working memory; see proto_set_scratch() */
    size_t scratch;      /* the working memory that the record has taken */
    bool has_overridden; /* a value was passed over unread, since a later one took its place */
};

/* Notes the working memory that the record takes. What is over 16 MiB is taken from the document's
 * share. False if they do not fit. */
PH_MUST_CHECK bool proto_set_scratch(struct proto_stack *stack, struct decoding *out, size_t size);

/* False if the stack would pass its limit. */
PH_MUST_CHECK bool proto_grow_stack(struct proto_stack *stack, struct decoding *out);

/* Pushes the bytes of a message, or a run of a repeated field. */
PH_MUST_CHECK static inline bool proto_push_part(struct proto_stack *stack, struct decoding *out,
                                                 ph_str part)
{
    if (stack->count == stack->capacity && !proto_grow_stack(stack, out))
        return false;
    stack->items[stack->count++].value.bytes = part;
    return true;
}

/* Pushes the fields of a message whose bytes are in `parts`. Of a oneof, only the last member is
 * kept. Unknown fields are kept only in the outermost record. */
PH_MUST_CHECK bool proto_gather(struct proto_stack *stack, struct decoding *out,
                                const struct proto_type *type, struct proto_range parts);

/* A repeated number may be packed or not, whatever its declaration says. */
PH_INLINE bool proto_takes_wire(const struct proto_field *field, ph_proto_wire wire)
{
    return PH_LIKELY(wire == field->wire) ||
           (field->label == PROTO_REPEATED && wire == PH_PROTO_BYTES &&
            field->wire != PH_PROTO_GROUP);
}

/* Checks every field of a message, at any depth, even those that a later one overrides. */
PH_MUST_CHECK bool proto_check_wire_types(struct decoding *out, const struct proto_type *type,
                                          ph_str bytes);
