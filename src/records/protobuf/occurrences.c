#include "occurrences.h"

#include <stdlib.h>

#define FIRST_CAPACITY 64
#define FREE_SCRATCH (16 * PH_MIB)
/* One level of a Struct is three messages: the Struct, its entry and the Value. */
#define MAX_DEPTH (3 * (PH_JSON_MAX_DEPTH + 1))

/* ---- Fields that the schema does not take ---- */

static const char *const wire_names[] = {
    [PH_PROTO_VARINT] = "0 (varint)",          [PH_PROTO_64_BITS] = "1 (64-bit)",
    [PH_PROTO_BYTES] = "2 (length-delimited)", [PH_PROTO_GROUP] = "3 (group)",
    [PH_PROTO_32_BITS] = "5 (32-bit)",
};

/* For an item that cannot be taken off the wire. */
__attribute__((cold)) static bool refuse_item(struct decoding *out, const struct proto_type *type,
                                              uint32_t number, const char *problem)
{
    ph_fail(out->error, "%s", problem);
    if (number == 0)
        return false;
    const struct proto_field *field = proto_find_field(type, number);
    if (field)
        return proto_fail_in_field(out, field->name);
    ph_buf step = {0};
    ph_buf_printf(&step, ".#%u", number); /* which may be any bytes of a value */
    return decoding_fail_in(out, step, ".#*");
}

__attribute__((cold)) static bool refuse_wire(struct decoding *out, const struct proto_field *field,
                                              ph_proto_wire wire)
{
    ph_fail(out->error, "it has wire type %s, but the schema's %s has wire type %s",
            wire_names[wire], proto_is_map(field) ? "map" : proto_kinds[field->kind].name,
            wire_names[field->wire]);
    return proto_fail_in_field(out, field->name);
}

/* `before` is the part of the message that comes before the occurrence. */
static bool fail_in_occurrence(struct decoding *out, const struct proto_field *field, ph_str before)
{
    size_t index = 0;
    ph_proto_reader input = {.rest = before};
    for (ph_proto_item item; input.rest.size && ph_proto_take_item(&input, &item);)
        index += item.number == field->number;
    if (field->label == PROTO_REPEATED)
        decoding_fail_in_item(out, index);
    return proto_fail_in_field(out, field->name);
}

static bool check_message(struct decoding *out, const struct proto_type *type, ph_str bytes,
                          unsigned depth)
{
    if (depth > MAX_DEPTH)
        return ph_fail(out->error, PH_JSON_TOO_DEEP);
    for (ph_proto_reader input = {.rest = bytes}; input.rest.size;) {
        ph_str before = {bytes.data, bytes.size - input.rest.size};
        ph_proto_item item;
        if (!ph_proto_take_item(&input, &item))
            return refuse_item(out, type, item.number, input.problem);
        const struct proto_field *field = proto_find_field(type, item.number);
        if (!field)
            continue;
        if (!proto_takes_wire(field, item.wire))
            return refuse_wire(out, field, item.wire);
        if (proto_holds_message(field) &&
            !check_message(out, field->type, item.value.bytes, depth + 1))
            return fail_in_occurrence(out, field, before);
    }
    return true;
}

bool proto_check_wire_types(struct decoding *out, const struct proto_type *type, ph_str bytes)
{
    return check_message(out, type, bytes, 0);
}

/* ---- Gathering ---- */

/* What gathering has found so far. */
struct progress {
    uint32_t last_number;
    size_t oneof_members;
    bool is_out_of_order;
};

bool proto_set_scratch(struct proto_stack *stack, struct decoding *out, size_t size)
{
    size_t excess = size - PH_MIN(size, FREE_SCRATCH);
    if (size > stack->limit || !ph_build_set_limit(&out->builder, stack->limit - excess))
        return ph_fail(out->error, "it is too large once decoded");
    stack->scratch = size;
    return true;
}

bool proto_grow_stack(struct proto_stack *stack, struct decoding *out)
{
    size_t more = PH_MAX(stack->capacity / 8, FIRST_CAPACITY);
    if (!proto_set_scratch(stack, out, stack->scratch + more * sizeof *stack->items))
        return false;
    stack->capacity += more;
    stack->items = ph_resize(stack->items, stack->capacity, sizeof *stack->items);
    return true;
}

PH_INLINE bool gather_part(struct proto_stack *stack, struct decoding *out,
                           const struct proto_type *type, ph_str part, bool keeps_unknown,
                           struct progress *seen)
{
    for (ph_proto_reader input = {.rest = part}; input.rest.size;) {
        const char *start = input.rest.data;
        ph_proto_item item;
        if (PH_UNLIKELY(!ph_proto_take_item(&input, &item)))
            return refuse_item(out, type, item.number, input.problem);
        const struct proto_field *field = proto_find_field(type, item.number);
        if (PH_UNLIKELY(!field)) {
            if (!keeps_unknown)
                continue;
            item.number += PROTO_UNKNOWN;
        } else if (!proto_takes_wire(field, item.wire)) {
            return refuse_wire(out, field, item.wire);
        } else if (field->label == PROTO_REPEATED) {
            input.rest = ph_proto_after_run(input.rest, item.number, item.wire);
            item.value.bytes = (ph_str){start, (size_t)(input.rest.data - start)};
        } else {
            seen->oneof_members += field->oneof != 0;
        }
        if (PH_UNLIKELY(stack->count == stack->capacity) && !proto_grow_stack(stack, out))
            return false;
        stack->items[stack->count++] = (struct proto_occurrence){
            .field = field,
            .value = item.value,
            .number = item.number,
            .wire = item.wire & 7,
        };
        seen->is_out_of_order |= item.number < seen->last_number;
        seen->last_number = item.number;
    }
    return true;
}

/* A member of a oneof clears the others. So going back from the end, the first member met stays,
 * until another is met. Returns how many occurrences are left. */
static size_t drop_cleared_members(struct proto_occurrence *items, size_t count,
                                   const struct proto_field **last)
{
    static const struct proto_field cleared;
    for (size_t i = count; i-- > 0;) {
        const struct proto_field *field = items[i].field;
        if (!field || !field->oneof)
            continue;
        bool stays = !last[field->oneof] || last[field->oneof] == field;
        last[field->oneof] = stays ? field : &cleared;
        if (!stays)
            items[i].number = 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (items[i].field)
            last[items[i].field->oneof] = NULL;
        if (items[i].number)
            items[kept++] = items[i];
    }
    return kept;
}

static int compare_occurrences(const void *left, const void *right)
{
    const struct proto_occurrence *a = left;
    const struct proto_occurrence *b = right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (int)a->order - (int)b->order;
}

/* qsort() works on a copy. */
static bool sort(struct proto_stack *stack, struct decoding *out, struct proto_occurrence *items,
                 size_t count)
{
    size_t scratch = stack->scratch;
    if (!proto_set_scratch(stack, out, scratch + count * sizeof *items))
        return false;
    for (size_t i = 0; i < count; i++)
        items[i].order = i & PH_PROTO_MAX_NUMBER;
    qsort(items, count, sizeof *items, compare_occurrences);
    return proto_set_scratch(stack, out, scratch);
}

bool proto_gather(struct proto_stack *stack, struct decoding *out, const struct proto_type *type,
                  struct proto_range parts)
{
    size_t first = stack->count;
    bool keeps_unknown = out->builder.depth == 0 && proto_is_record(type);
    struct progress seen = {0};
    for (size_t i = parts.from; i < parts.to; i++)
        if (!gather_part(stack, out, type, stack->items[i].value.bytes, keeps_unknown, &seen))
            return false;
    if (seen.oneof_members > 1) {
        size_t count = stack->count - first;
        size_t kept = drop_cleared_members(stack->items + first, count, stack->oneofs);
        stack->count = first + kept;
        stack->has_overridden |= kept < count;
    }
    return !seen.is_out_of_order || sort(stack, out, stack->items + first, stack->count - first);
}
