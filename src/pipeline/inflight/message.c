#include "message.h"

#include "pubhouse/base/heap.h"
#include "pubhouse/json/document.h"

#include <stdlib.h>

#define ROW_HEAD_SIZE offsetof(struct row, bytes)

/* From these sizes on, a payload has a block apart from its message. It is then read in place,
 * without a copy, and can be dropped while a stored message waits for its key. */
#define PAYLOAD_APART (8 * PH_KIB)
#define KEYED_PAYLOAD_APART PH_KIB
static_assert(LARGE_PAYLOAD >= PAYLOAD_APART, "a large payload must be one that can be dropped");

enum {
    /* What a message costs beside its own block: the allocator's header and its index slots. */
    BOOKKEEPING_SIZE = 64,
    WIRE_FRAMING_SIZE = 32,
    USUAL_ID_SIZE = 32,
    ROW_BOOKKEEPING_SIZE = 48, /* a row's places in lists */
    LARGE_ROW = 64 * 1024,     /* it is moved rather than copied, and so is in no arena */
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
    const ph_message *content = &delivery->message;
    size_t size =
        delivery->ack_id.size + content->id.size + content->ordering_key.size + content->data.size;
    for (size_t i = 0; i < content->attribute_count; i++)
        size += content->attributes[i].name.size + content->attributes[i].value.size;
    return size;
}

/* The payload in a padded block of its own, which is the delivery's buffer if it has one. */
static char *take_payload(const ph_delivery *delivery)
{
    ph_str payload = delivery->message.data;
    size_t size = payload.size + PH_DOCUMENT_PADDING;
    char *block;
    if (delivery->buffer) {
        block = ph_resize(memmove(delivery->buffer->data, payload.data, payload.size), size, 1);
        *delivery->buffer = (ph_buf){0};
    } else {
        block = memcpy(ph_alloc(size), payload.data, payload.size);
    }
    memset(block + payload.size, 0, PH_DOCUMENT_PADDING);
    return block;
}

struct message *message_new(const ph_delivery *delivery, ph_budget *budget)
{
    const ph_message *from = &delivery->message;
    size_t texts = text_size(delivery);
    size_t size = sizeof(struct message) + from->attribute_count * sizeof(ph_attribute) + texts;
    bool is_apart =
        from->data.size >= (from->ordering_key.size ? KEYED_PAYLOAD_APART : PAYLOAD_APART);
    size_t block_size = is_apart ? size - from->data.size : size;
    struct message *message = ph_must(ph_heap_reuse(block_size));
    ph_attribute *attributes = (ph_attribute *)(message + 1);
    char *tail = (char *)(attributes + from->attribute_count);

    *message = (struct message){
        .content = *from,
        .charge = (uint32_t)(size + BOOKKEEPING_SIZE),
        .block_size = (uint32_t)block_size,
        .wire_size = (uint32_t)(texts + WIRE_FRAMING_SIZE),
        .stream = (uint8_t)delivery->stream,
        .owns_payload = is_apart,
    };
    message->content.id = copy_to(&tail, from->id);
    message->ack_id = copy_to(&tail, delivery->ack_id);
    message->content.ordering_key = copy_to(&tail, from->ordering_key);
    message->content.attributes = attributes;
    for (size_t i = 0; i < from->attribute_count; i++) {
        attributes[i].name = copy_to(&tail, from->attributes[i].name);
        attributes[i].value = copy_to(&tail, from->attributes[i].value);
    }
    message->content.data.data =
        is_apart ? take_payload(delivery) : copy_to(&tail, from->data).data;
    message->content.is_padded = is_apart;
    ph_budget_charge(budget, message->charge);
    if (delivery->part)
        records_keep_part(message_records(message, budget), delivery->part, budget);
    return message;
}

void message_free(struct message *message, ph_budget *budget)
{
    message_drop_payload(message, budget);
    records_free(message->records, budget);
    for (struct old_ack_id *old = message->old_ack_ids, *next; old; old = next) {
        next = old->next;
        free(old);
    }
    if (message->owns_ack_id)
        free((void *)message->ack_id.data);
    ph_budget_refund(budget, message->charge);
    if (message->older) /* freed in order, blocks merge; out of order, each would leave a hole */
        ph_heap_recycle(message, message->block_size);
    else
        free(message);
}

#define TO(state) (1U << (state))

void message_set_state(struct message *message, enum message_state state)
{
    static const unsigned allowed[] = {
        [MESSAGE_OPEN] = TO(MESSAGE_STORED) | TO(MESSAGE_DEAD_LETTER) | TO(MESSAGE_RELEASED),
        [MESSAGE_DEAD_LETTER] =
            TO(MESSAGE_DEAD_LETTER_STORED) | TO(MESSAGE_STUCK) | TO(MESSAGE_RELEASED),
        [MESSAGE_DEAD_LETTER_STORED] = TO(MESSAGE_STORED) | TO(MESSAGE_RELEASED),
        [MESSAGE_STUCK] = TO(MESSAGE_DEAD_LETTER) | TO(MESSAGE_RELEASED),
        [MESSAGE_RELEASED] = TO(MESSAGE_RELEASED) | TO(MESSAGE_OPEN),
        [MESSAGE_STORED] = 0,
    };
    assert(allowed[message->state] & TO(state));
    message->state = state;
}

static void add_charge(struct message *message, size_t size, ph_budget *budget)
{
    message->charge += (uint32_t)size;
    ph_budget_charge(budget, size);
}

static void keep_old_ack_id(struct message *message, size_t most_kept, ph_budget *budget)
{
    struct old_ack_id **end = &message->old_ack_ids;
    /* Where there is no limit, it goes in front, or many would take quadratic time. */
    for (size_t count = 1; *end && most_kept < SIZE_MAX; end = &(*end)->next)
        if (++count > most_kept)
            return;
    size_t size = message->ack_id.size;
    struct old_ack_id *old = ph_alloc(sizeof *old + size);
    *old = (struct old_ack_id){.next = *end, .size = size};
    memcpy(old->text, message->ack_id.data, size);
    *end = old;
    add_charge(message, sizeof *old + size, budget);
}

void message_replace_ack_id(struct message *message, ph_str ack_id, size_t most_kept,
                            ph_budget *budget)
{
    if (ph_str_equal(ack_id, message->ack_id))
        return;
    keep_old_ack_id(message, most_kept, budget);
    if (message->owns_ack_id)
        free((void *)message->ack_id.data);
    else
        add_charge(message, ack_id.size, budget);
    message->ack_id = (ph_str){ph_str_copy(ack_id), ack_id.size};
    message->owns_ack_id = true;
}

struct records *message_records(struct message *message, ph_budget *budget)
{
    if (!message->records)
        message->records = records_new(budget);
    return message->records;
}

bool message_has_failed(const struct message *message)
{
    return message_failures(message)->count > 0;
}

ph_dead_letter message_dead_letter(const struct message *message)
{
    const struct failures *failures = message_failures(message);
    return (ph_dead_letter){
        .message = &message->content,
        .reason = failures->overall->reason,
        .summary = failures->overall->summary,
        .failed_at = failures->overall->failed_at,
        .failed_count = failures->list ? failures->count : 0,
        .failed_records = failures->list,
        .is_view_failure = failures->has_view_failure,
    };
}

void message_drop_payload(struct message *message, ph_budget *budget)
{
    if (!message->owns_payload)
        return;
    ph_budget_refund(budget, message->content.data.size);
    message->charge -= (uint32_t)message->content.data.size;
    free((void *)message->content.data.data);
    message->content.data = (ph_str){0};
    message->content.is_padded = message->owns_payload = false;
    message->has_dropped_payload = true;
}

void message_prefetch(const struct message *message)
{
    ph_prefetch((ph_str){(const char *)message, sizeof *message + USUAL_ID_SIZE});
}

/* ---- Its rows ---- */

void row_prepare(ph_buf *scratch)
{
    scratch->size = 0;
    ph_buf_reserve(scratch, sizeof(struct row));
    scratch->size = ROW_HEAD_SIZE;
}

/* Beyond what its arena charges. */
static size_t row_charge(const struct row *row)
{
    return ROW_BOOKKEEPING_SIZE + (row->size >= LARGE_ROW ? row->size : 0);
}

struct row *row_new(struct message *message, uint32_t record, ph_buf *scratch, struct arena *arena)
{
    size_t size = scratch->size - ROW_HEAD_SIZE;
    struct row *row;
    if (size >= LARGE_ROW) {
        row = ph_resize(scratch->data, scratch->size, 1);
        *scratch = (ph_buf){0};
    } else {
        row = arena_alloc(arena, sizeof *row + size);
        memcpy(row->bytes, scratch->data + ROW_HEAD_SIZE, size);
    }
    /* Not an assignment, which could write the struct's padding over the first bytes. */
    memcpy(row, &(struct row){.message = message, .record = record, .size = (uint32_t)size},
           ROW_HEAD_SIZE);
    message_keep(message);
    ph_budget_charge(arena->budget, row_charge(row));
    return row;
}

struct message *row_free(struct row *row, ph_budget *budget)
{
    struct message *message = row->message;
    ph_budget_refund(budget, row_charge(row));
    if (row->size >= LARGE_ROW)
        free(row);
    else
        arena_free(row);
    return message;
}

void rows_free(struct queue *rows, ph_budget *budget)
{
    for (size_t i = 0; i < rows->count; i++)
        row_free(row_at(rows, i), budget)->references--;
    queue_done(rows);
}

void row_set_state(struct row *row, enum row_state state)
{
    assert(row->state == ROW_WAITING || row->state == ROW_IN_DOUBT);
    /* Converting a row again says nothing about its INSERT, so its message stays in doubt. */
    if (row->state == ROW_IN_DOUBT && state != ROW_OUTDATED)
        row->message->rows_in_doubt--;
    if (state == ROW_IN_DOUBT)
        row->message->rows_in_doubt++;
    row->state = state;
}

void rows_mark_overdue(const struct queue *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        row_at(rows, i)->message->is_overdue = true;
}
