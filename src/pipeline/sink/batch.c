#include "batch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct batch *batch_new(const struct destination *destination,
                               struct schema_version *version, struct queue *rows)
{
    struct batch *batch = PH_NEW(struct batch);
    *batch = (struct batch){
        .destination = destination,
        .version = schema_version_keep(version),
        .recovery = {.failing_since = PH_NEVER, .deferred_at = PH_NEVER},
    };
    queue_move_all(&batch->rows, rows);
    queue_done(rows);
    batch_renew_token(batch);
    return batch;
}

void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    rows_free(&batch->rows, batch->destination->context->budget);
    schema_version_release(batch->version);
    schema_version_release(batch->probed);
    free(batch->answer);
    free(batch->marks);
    free(batch->request_items);
    free(batch->record_numbers);
    queue_done(&batch->checks.to_lease);
    lease_request_done(&batch->checks.lease);
    free(batch->recovery.failure);
    free(batch);
}

#define TO(state) (1U << BATCH_##state)
/* Where the retry policy can send a batch. */
#define TO_RETRY (TO(READY) | TO(BACKING_OFF) | TO(AWAITING_PROBE) | TO(FINISHED))

void batch_set_state(struct batch *batch, enum batch_state state)
{
    static const unsigned allowed[] = {
        [BATCH_READY] = TO(AWAITING_SCHEMA) | TO(LOOKING_UP) | TO(LEASING) | TO(CHECKED) |
                        TO(TRYING_VIEWS) | TO(BACKING_OFF) | TO(FINISHED),
        [BATCH_AWAITING_SCHEMA] = TO(READY) | TO(FINISHED),
        [BATCH_LOOKING_UP] = TO(LOOKING_UP) | TO(AWAITING_SCHEMA) | TO(LEASING) | TO_RETRY,
        [BATCH_LEASING] = TO(CHECKED) | TO(READY) | TO(FINISHED),
        [BATCH_CHECKED] = TO(WRITING) | TO(FINISHED),
        [BATCH_WRITING] = TO(CONFIRMING) | TO(SEARCHING) | TO(TRYING_VIEWS) | TO_RETRY,
        [BATCH_CONFIRMING] = TO(BACKING_OFF) | TO(FINISHED),
        [BATCH_SEARCHING] = TO(FINISHED),
        [BATCH_TRYING_VIEWS] = TO(TRYING_VIEWS) | TO_RETRY,
        [BATCH_BACKING_OFF] = TO(READY) | TO(FINISHED),
        [BATCH_AWAITING_PROBE] = TO(PROBING) | TO_RETRY,
        [BATCH_PROBING] = TO(TRYING_VIEWS) | TO_RETRY,
        [BATCH_FINISHED] = 0,
    };
    assert(allowed[batch->state] & 1U << state);
    batch->state = state;
    free(batch->answer);
    batch->answer = NULL;
}

void batch_renew_token(struct batch *batch)
{
    uint64_t *random = &batch->destination->context->random;
    uint64_t high = ph_random(random);
    snprintf(batch->token, sizeof batch->token, "pubhouse-%016" PRIx64 "%016" PRIx64, high,
             ph_random(random));
}

static const char *query_id_of(struct batch *batch)
{
    const ph_source_port *source = &batch->destination->context->settings.source;
    if (!source->file_key)
        return batch->token;
    snprintf(batch->query_id, sizeof batch->query_id, "pubhouse-load-%016" PRIx64,
             source->file_key(source->context) ^ batch->destination->key);
    return batch->query_id;
}

/* ---- Rows that leave ---- */

void batch_clear_marks(struct batch *batch)
{
    free(batch->marks);
    batch->marks = ph_alloc_zero(batch->rows.count, sizeof *batch->marks);
}

size_t batch_report_marked(struct batch *batch, enum row_state state, const ph_outcome *why)
{
    struct queue *rows = &batch->rows, marked = {0};
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (batch->marks[i])
            queue_push(&marked, rows->items[i]);
        else
            rows->items[kept++] = rows->items[i];
    }
    rows->count = kept;
    size_t count = marked.count;
    if (count)
        batch_renew_token(batch);
    destination_report(batch->destination, &marked, state, why);
    return count;
}

void batch_report(struct batch *batch, enum row_state state, const ph_outcome *why)
{
    destination_report(batch->destination, &batch->rows, state, why);
    batch_set_state(batch, BATCH_FINISHED);
}

/* ---- Series ---- */

void batch_end_part(struct batch *batch, size_t count)
{
    if (count > 0 && count < batch->rows.count)
        row_at(&batch->rows, count - 1)->ends_part = true;
}

static int by_omitted_columns(const void *a, const void *b, void *bitmap_size)
{
    const struct row *left = *(void *const *)a;
    const struct row *right = *(void *const *)b;
    return memcmp(left->bytes, right->bytes, *(size_t *)bitmap_size);
}

/* With PH_DEFAULTS_OMITTED an INSERT can leave only whole columns to their DEFAULT. Each row
 * begins with a bitmap of the columns that it omits, and rows that differ in it go apart. */
struct batch *batch_new_series(const struct destination *destination, struct queue *rows,
                               size_t limit)
{
    struct schema_version *version = destination_version(destination);
    struct batch *series = batch_new(destination, version, rows);
    void **items = series->rows.items;
    size_t bitmap_size = version ? ph_converter_layout(version->converter)->bitmap_size : 0;
    if (bitmap_size)
        qsort_r(items, series->rows.count, sizeof *items, by_omitted_columns, &bitmap_size);
    for (size_t first = 0, i = 1; i < series->rows.count; i++) {
        if (i - first == limit ||
            (bitmap_size && by_omitted_columns(items + first, items + i, &bitmap_size) != 0)) {
            batch_end_part(series, i);
            first = i;
        }
    }
    return series;
}

struct batch *batch_divide(struct batch *batch)
{
    batch_set_state(batch, BATCH_FINISHED);
    return batch_new(batch->destination, batch->version, &batch->rows);
}

/* A series has made no request, so it owns nothing but its rows and a reference to its version. */
static struct batch *cut_off(struct batch *series, size_t count)
{
    struct batch *batch = PH_NEW(struct batch);
    *batch = *series;
    batch->version = schema_version_keep(series->version);
    batch->rows = (struct queue){0};
    queue_move(&batch->rows, &series->rows, count);
    batch_renew_token(series);
    return batch;
}

struct batch *batch_list_take(struct batch **list, size_t limit)
{
    struct batch *batch = *list;
    size_t count = 1;
    while (count < PH_MIN(batch->rows.count, limit) && !row_at(&batch->rows, count - 1)->ends_part)
        count++;
    row_at(&batch->rows, count - 1)->ends_part = false;
    if (count < batch->rows.count)
        batch = cut_off(batch, count);
    else
        *list = batch->next;
    batch->next = NULL;
    return batch;
}

void batch_list_append(struct batch **list, struct batch *batches)
{
    while (*list)
        list = &(*list)->next;
    *list = batches;
}

size_t batch_list_length(const struct batch *list)
{
    size_t length = 0;
    for (; list; list = list->next)
        length++;
    return length;
}

size_t batch_list_row_count(const struct batch *list)
{
    size_t count = 0;
    for (; list; list = list->next)
        count += list->rows.count;
    return count;
}

void batch_list_take_rows(struct batch *list, struct queue *rows)
{
    for (; list; list = list->next)
        queue_move_all(rows, &list->rows);
}

void batch_list_free(struct batch *list)
{
    for (struct batch *next; list; list = next) {
        next = list->next;
        batch_free(list);
    }
}

/* ---- Requests ---- */

bool batch_awaits_answer(const struct batch *batch)
{
    unsigned requests =
        TO(LOOKING_UP) | TO(WRITING) | TO(SEARCHING) | TO(TRYING_VIEWS) | TO(PROBING);
    return (requests & 1U << batch->state) && !batch->answer;
}

static void on_answer(void *caller, const ph_outcome *outcome)
{
    struct batch *batch = caller;
    batch->answer = ph_resize(batch->answer, 1, sizeof *outcome);
    *batch->answer = *outcome;
}

/* Returns an array for the request to read, with an item for each row. */
static void *begin_request(struct batch *batch, enum batch_state state, size_t item_size)
{
    batch_set_state(batch, state);
    batch->request_items = ph_resize(batch->request_items, batch->rows.count, item_size);
    return batch->request_items;
}

/* For a request that reads `count` rows, from `first` on. */
static ph_insert begin_insert(struct batch *batch, enum batch_state state, size_t first,
                              size_t count)
{
    ph_str *rows = begin_request(batch, state, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        struct row *row = row_at(&batch->rows, first + i);
        rows[i] = (ph_str){row->bytes, row->size};
        if (state == BATCH_WRITING)
            row_set_state(row, ROW_IN_DOUBT);
    }
    return (ph_insert){
        .layout = ph_converter_layout(batch->version->converter),
        .rows = rows,
        .count = count,
        .token = batch->token,
        .query_id = query_id_of(batch),
    };
}

static void insert(struct batch *batch)
{
    ph_insert request = begin_insert(batch, BATCH_WRITING, 0, batch->rows.count);
    const ph_table_port *port = &batch->destination->port;
    port->insert(port->context, &request, on_answer, batch);
}

static void publish(struct batch *batch)
{
    ph_dead_letter *dead_letters = begin_request(batch, BATCH_WRITING, sizeof *dead_letters);
    for (size_t i = 0; i < batch->rows.count; i++)
        dead_letters[i] = message_dead_letter(row_at(&batch->rows, i)->message);
    const ph_topic_port *port = &batch->destination->topic;
    port->publish(port->context, dead_letters, batch->rows.count, on_answer, batch);
}

void batch_write(struct batch *batch)
{
    batch->written_at = batch_now(batch);
    if (batch->destination->table)
        insert(batch);
    else
        publish(batch);
}

void batch_probe(struct batch *batch)
{
    batch_set_state(batch, BATCH_PROBING);
    if (!batch->destination->table) {
        on_answer(batch, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    schema_version_release(batch->probed);
    batch->probed = schema_version_keep(destination_version(batch->destination));
    ph_insert request = {.layout = ph_converter_layout(batch->probed->converter)};
    const ph_table_port *port = &batch->destination->port;
    port->insert(port->context, &request, on_answer, batch);
}

void batch_search(struct batch *batch, const ph_outcome *failure)
{
    batch_clear_marks(batch);
    ph_search request = {
        .insert = begin_insert(batch, BATCH_SEARCHING, 0, batch->rows.count),
        .failure = failure,
        .violates = batch->marks,
    };
    const ph_table_port *port = &batch->destination->port;
    port->search(port->context, &request, on_answer, batch);
}

void batch_try_views(struct batch *batch, size_t first, size_t count)
{
    ph_insert request = begin_insert(batch, BATCH_TRYING_VIEWS, first, count);
    const ph_table_port *port = &batch->destination->port;
    port->try_views(port->context, &request, on_answer, batch);
}

void batch_look_up(struct batch *batch, size_t first, size_t count)
{
    const struct destination *destination = batch->destination;
    const ph_message **messages = begin_request(batch, BATCH_LOOKING_UP, sizeof *messages);
    uint32_t *numbers = ph_resize(batch->record_numbers, count, sizeof *numbers);
    batch->record_numbers = numbers;
    for (size_t i = 0; i < count; i++) {
        messages[i] = &row_at(&batch->rows, first + i)->message->content;
        numbers[i] = row_at(&batch->rows, first + i)->record;
    }
    ph_lookup request = {
        .messages = messages,
        .record_numbers = destination->deduplication == DEDUPLICATE_RECORDS ? numbers : NULL,
        .count = count,
        .last_line = destination->last_line,
        .found = batch->marks + first,
        .query_id = query_id_of(batch),
    };
    const ph_table_port *port = &batch->destination->port;
    port->look_up(port->context, &request, on_answer, batch);
}
