#include "held.h"

#include <stdlib.h>

enum {
    /* What a message costs beside its own block: the allocator's headers, its slots in the index
     * and in a queue, and its entry in an INSERT under way. */
    BOOKKEEPING_SIZE = 128,
    WIRE_FRAMING_SIZE = 32,
    USUAL_ID_SIZE = 32,
    /* From this size on, bytes get a block of their own, and are moved rather than copied. */
    LARGE = 64 * 1024,
};

static ph_str copy_to(char **tail, ph_str text)
{
    ph_str copy = {*tail, text.size};
    if (text.size)
        memcpy(*tail, text.data, text.size);
    *tail += text.size;
    return copy;
}

static size_t text_size(const ph_delivery *delivery)
{
    const ph_message *message = &delivery->message;
    size_t size =
        delivery->ack_id.size + message->id.size + message->ordering_key.size + message->data.size;
    for (size_t i = 0; i < message->attribute_count; i++)
        size += message->attributes[i].name.size + message->attributes[i].value.size;
    return size;
}

held *held_new(const ph_delivery *delivery, ph_budget *budget)
{
    const ph_message *from = &delivery->message;
    size_t texts = text_size(delivery);
    size_t size = sizeof(held) + from->attribute_count * sizeof(ph_attribute) + texts;
    bool large = from->data.size >= LARGE;
    held *message = ph_alloc(large ? size - from->data.size : size);
    ph_attribute *attributes = (ph_attribute *)(message + 1);
    char *tail = (char *)(attributes + from->attribute_count);

    *message = (held){
        .message = *from,
        .charge = (uint32_t)(size + BOOKKEEPING_SIZE),
        .wire_size = (uint32_t)(texts + WIRE_FRAMING_SIZE),
        .stream = (uint8_t)delivery->stream,
        .owns_payload = large,
    };
    message->message.id = copy_to(&tail, from->id);
    message->ack_id = copy_to(&tail, delivery->ack_id);
    message->message.ordering_key = copy_to(&tail, from->ordering_key);
    message->message.attributes = attributes;
    for (size_t i = 0; i < from->attribute_count; i++) {
        attributes[i].name = copy_to(&tail, from->attributes[i].name);
        attributes[i].value = copy_to(&tail, from->attributes[i].value);
    }
    message->message.data.data = large ? ph_str_copy(from->data) : copy_to(&tail, from->data).data;
    budget->used += message->charge;
    return message;
}

void held_free(held *message, ph_budget *budget)
{
    held_drop_row(message, budget);
    held_drop_payload(message, budget);
    held_set_cause(message, NULL, budget);
    if (message->owns_ack_id)
        free((void *)message->ack_id.data);
    budget->used -= message->charge;
    free(message);
}

void held_set_ack_id(held *message, ph_str ack_id)
{
    if (!message->owns_ack_id && ack_id.size > message->ack_id.size) {
        message->ack_id.data = NULL;
        message->owns_ack_id = true;
    }
    char *place = (char *)message->ack_id.data;
    if (message->owns_ack_id)
        place = ph_resize(place, ack_id.size, 1);
    message->ack_id = copy_to(&place, ack_id);
}

void held_take_row(held *message, ph_buf *row, ph_budget *budget)
{
    budget->used += row->size;
    if (row->size >= LARGE) {
        message->row = (ph_str){ph_resize(row->data, row->size, 1), row->size};
        *row = (ph_buf){0};
    } else {
        char *block = ph_alloc(row->size);
        message->row = copy_to(&block, ph_buf_str(row));
        row->size = 0;
    }
}

void held_drop_row(held *message, ph_budget *budget)
{
    budget->used -= message->row.size;
    free((void *)message->row.data);
    message->row = (ph_str){0};
}

void held_drop_payload(held *message, ph_budget *budget)
{
    if (!message->owns_payload)
        return;
    budget->used -= message->message.data.size;
    message->charge -= (uint32_t)message->message.data.size;
    free((void *)message->message.data.data);
    message->message.data = (ph_str){0};
    message->owns_payload = false;
}

void held_prefetch(const held *message)
{
    ph_prefetch((ph_str){(const char *)message, sizeof *message + USUAL_ID_SIZE});
}

/* free() reads the allocator's headers, which are mostly in the same lines as a block's ends. */
static void prefetch_ends(ph_str block)
{
    if (block.size == 0)
        return;
    __builtin_prefetch(block.data);
    __builtin_prefetch(block.data + block.size);
}

void held_prefetch_parts(const held *message)
{
    ph_prefetch(message->ack_id);
    prefetch_ends(message->message.data);
    prefetch_ends(message->row);
}

static const char *copy_text_to(char **tail, const char *text)
{
    return copy_to(tail, (ph_str){text, strlen(text) + 1}).data;
}

cause *cause_new(const cause *model, ph_budget *budget)
{
    size_t size =
        sizeof(cause) + strlen(model->reason) + strlen(model->summary) + strlen(model->path) + 3;
    cause *why = ph_alloc(size);
    char *tail = (char *)(why + 1);
    *why = *model;
    why->references = 0;
    why->charge = size;
    why->reason = copy_text_to(&tail, model->reason);
    why->summary = copy_text_to(&tail, model->summary);
    why->path = copy_text_to(&tail, model->path);
    budget->used += size;
    return why;
}

void held_set_cause(held *message, cause *why, ph_budget *budget)
{
    cause *old = message->cause;
    message->cause = why;
    if (why)
        why->references++;
    if (old && --old->references == 0) {
        budget->used -= old->charge;
        free(old);
    }
}

static void make_room(queue *list, size_t extra)
{
    size_t dropped = list->block ? (size_t)(list->items - list->block) : 0;
    if (list->block && dropped + list->count + extra <= list->capacity)
        return;
    /* Twice the need, so that sliding to the front is rare enough to be free. */
    size_t capacity = 2 * (list->count + extra);
    held **block = ph_resize(NULL, capacity, sizeof *block);
    if (list->count)
        memcpy(block, list->items, list->count * sizeof *block);
    free(list->block);
    *list = (queue){block, list->count, block, capacity};
}

void queue_push(queue *list, held *message)
{
    make_room(list, 1);
    list->items[list->count++] = message;
}

void queue_drop_front(queue *list, size_t count)
{
    list->count -= count;
    list->items = list->count ? list->items + count : list->block;
}

void queue_move(queue *to, queue *from, size_t count)
{
    if (count == 0)
        return;
    make_room(to, count);
    memcpy(to->items + to->count, from->items, count * sizeof *from->items);
    to->count += count;
    queue_drop_front(from, count);
}

void queue_done(queue *list)
{
    free(list->block);
    *list = (queue){0};
}
