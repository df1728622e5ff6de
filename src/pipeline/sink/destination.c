#include "destination.h"

#include <stdlib.h>

enum {
    MOST_ROWS_IN_LOOKUP = 32768, /* each takes some 200 bytes, which the budget does not count */
    MOST_LETTERS_PUBLISHED = 1000,
    MOST_BYTES_PUBLISHED = 1024 * 1024,
};

static void on_answer(void *context, const ph_outcome *outcome)
{
    struct batch *batch = context;
    batch->answer = *outcome;
    batch->is_answered = true;
}

/* Returns an array for the request to read, with an item for each row. */
static void *begin_request(const struct destination *destination, struct batch *batch,
                           enum batch_state state, size_t item_size)
{
    batch_set_state(batch, state);
    batch->sent_at = destination->clock->now;
    return batch->request_items = ph_resize(batch->request_items, batch->rows.count, item_size);
}

/* For a request that reads `count` rows, from `first` on. */
static ph_insert begin_insert(const struct destination *destination, struct batch *batch,
                              enum batch_state state, size_t first, size_t count)
{
    ph_str *rows = begin_request(destination, batch, state, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        struct row *row = row_at(&batch->rows, first + i);
        rows[i] = (ph_str){row->bytes, row->size};
        if (state == BATCH_WRITING)
            row_set_state(row, ROW_IN_DOUBT);
    }
    return (ph_insert){ph_converter_layout(batch->version->converter), rows, count, batch->token};
}

static void insert(const struct destination *destination, struct batch *batch)
{
    ph_insert request = begin_insert(destination, batch, BATCH_WRITING, 0, batch->rows.count);
    const ph_table_port *port = &destination->table.settings.port;
    batch->look.number = 0;
    port->insert(port->context, &request, on_answer, batch);
}

static void publish(const struct destination *destination, struct batch *batch)
{
    ph_dead_letter *letters = begin_request(destination, batch, BATCH_WRITING, sizeof *letters);
    for (size_t i = 0; i < batch->rows.count; i++)
        letters[i] = message_dead_letter(row_at(&batch->rows, i)->message);
    const ph_topic_port *port = &destination->topic;
    port->publish(port->context, letters, batch->rows.count, on_answer, batch);
}

void destination_write(const struct destination *destination, struct batch *batch)
{
    (destination->kind == DESTINATION_TABLE ? insert : publish)(destination, batch);
}

void destination_probe(const struct destination *destination, struct batch *batch)
{
    batch_set_state(batch, BATCH_PROBING);
    batch->sent_at = destination->clock->now;
    if (destination->kind == DESTINATION_TOPIC) {
        on_answer(batch, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    schema_version_release(batch->probed);
    batch->probed = schema_version_keep(destination->table.version);
    ph_insert request = {.layout = ph_converter_layout(batch->probed->converter)};
    const ph_table_port *port = &destination->table.settings.port;
    port->insert(port->context, &request, on_answer, batch);
}

void destination_search(const struct destination *destination, struct batch *batch)
{
    batch_clear_marks(batch);
    ph_search request = {begin_insert(destination, batch, BATCH_SEARCHING, 0, batch->rows.count),
                         &batch->failure, batch->marks};
    const ph_table_port *port = &destination->table.settings.port;
    port->search(port->context, &request, on_answer, batch);
}

void destination_try_views(const struct destination *destination, struct batch *batch)
{
    ph_insert request = begin_insert(destination, batch, BATCH_TRYING_VIEWS, batch->trial.passed,
                                     batch->trial.span);
    const ph_table_port *port = &destination->table.settings.port;
    port->try_views(port->context, &request, on_answer, batch);
}

void destination_look_up(const struct destination *destination, struct batch *batch, bool by_record)
{
    size_t first = batch->checks.looked_up;
    size_t count = PH_MIN(batch->rows.count - first, MOST_ROWS_IN_LOOKUP);
    const ph_message **messages =
        begin_request(destination, batch, BATCH_LOOKING_UP, sizeof *messages);
    uint32_t *numbers = ph_resize(batch->checks.record_numbers, count, sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        messages[i] = &row_at(&batch->rows, first + i)->message->content;
        numbers[i] = row_at(&batch->rows, first + i)->record;
    }
    batch->checks.record_numbers = numbers;
    batch->checks.looked_up += count;
    ph_lookup request = {
        .messages = messages,
        .record_numbers = by_record ? numbers : NULL,
        .count = count,
        .subscription = destination->subscription,
        .found = batch->marks + first,
        .token = batch->token,
    };
    const ph_table_port *port = &destination->table.settings.port;
    port->look_up(port->context, &request, on_answer, batch);
}

size_t destination_capacity(const struct destination *destination, const struct queue *rows,
                            size_t count)
{
    if (destination->kind == DESTINATION_TABLE)
        return count;
    size_t taken = 0;
    for (size_t bytes = 0; taken < PH_MIN(count, MOST_LETTERS_PUBLISHED); taken++) {
        const struct message *message = row_at(rows, taken)->message;
        bytes += message->charge + strlen(message_dead_letter(message).reason);
        if (taken && bytes > MOST_BYTES_PUBLISHED)
            break;
    }
    return taken;
}
