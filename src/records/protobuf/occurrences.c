#include "occurrences.h"

#include "wire_types.h"

#include <stdlib.h>

#define FIRST_CAPACITY 64

/* What gathering has found so far. */
typedef struct {
    uint32_t last_number;
    size_t oneof_members;
    bool is_out_of_order;
} progress;

bool ph_pb_grow_stack(ph_pb_stack *stack, ph_pb_output *out)
{
    size_t more = PH_MAX(stack->capacity / 8, FIRST_CAPACITY);
    if (!ph_pb_set_scratch(out, out->scratch + more * sizeof *stack->items))
        return false;
    stack->capacity += more;
    stack->items = ph_resize(stack->items, stack->capacity, sizeof *stack->items);
    return true;
}

PH_INLINE bool gather_part(ph_pb_stack *stack, ph_pb_output *out, const ph_pb_type *type,
                           ph_str rest, bool keeps_unknown, progress *seen)
{
    while (rest.size) {
        const char *start = rest.data;
        ph_pb_item item;
        const char *problem = ph_pb_take_item(&rest, &item);
        if (PH_UNLIKELY(problem))
            return ph_pb_refuse_item(out, type, item.number, problem);
        const ph_pb_field *field = ph_pb_find_field(type, item.number);
        if (PH_UNLIKELY(!field)) {
            if (!keeps_unknown)
                continue;
            item.number += PH_PB_UNKNOWN;
        } else if (!ph_pb_takes_wire(field, item.wire)) {
            return ph_pb_refuse_wire(out, field, item.wire);
        } else if (field->label == PH_PB_REPEATED) {
            rest = ph_pb_after_run(rest, item.number, item.wire);
            item.value.bytes = (ph_str){start, (size_t)(rest.data - start)};
        } else {
            seen->oneof_members += field->oneof != 0;
        }
        if (PH_UNLIKELY(stack->count == stack->capacity) && !ph_pb_grow_stack(stack, out))
            return false;
        stack->items[stack->count++] =
            (ph_pb_occurrence){field, item.value, item.number, .wire = item.wire & 7};
        seen->is_out_of_order |= item.number < seen->last_number;
        seen->last_number = item.number;
    }
    return true;
}

/* A member of a oneof clears the others. So going back from the end, the first member met stays,
 * until another is met. Returns how many occurrences are left. */
static size_t drop_cleared_members(ph_pb_occurrence *items, size_t count, const ph_pb_field **last)
{
    static const ph_pb_field cleared;
    for (size_t i = count; i-- > 0;) {
        const ph_pb_field *field = items[i].field;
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
    const ph_pb_occurrence *a = left;
    const ph_pb_occurrence *b = right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (int)a->order - (int)b->order;
}

/* qsort() works on a copy. */
static bool sort(ph_pb_output *out, ph_pb_occurrence *items, size_t count)
{
    size_t scratch = out->scratch;
    if (!ph_pb_set_scratch(out, scratch + count * sizeof *items))
        return false;
    for (size_t i = 0; i < count; i++)
        items[i].order = i & PH_PB_MAX_NUMBER;
    qsort(items, count, sizeof *items, compare_occurrences);
    return ph_pb_set_scratch(out, scratch);
}

bool ph_pb_gather(ph_pb_stack *stack, ph_pb_output *out, const ph_pb_type *type, ph_pb_range parts)
{
    size_t first = stack->count;
    bool keeps_unknown = out->builder.depth == 0 && ph_pb_is_record(type);
    progress seen = {0};
    for (size_t i = parts.from; i < parts.to; i++)
        if (!gather_part(stack, out, type, stack->items[i].value.bytes, keeps_unknown, &seen))
            return false;
    if (seen.oneof_members > 1) {
        size_t count = stack->count - first;
        size_t kept = drop_cleared_members(stack->items + first, count, stack->oneofs);
        stack->count = first + kept;
        out->has_overridden |= kept < count;
    }
    return !seen.is_out_of_order || sort(out, stack->items + first, stack->count - first);
}
