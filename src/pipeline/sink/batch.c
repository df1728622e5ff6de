#include "batch.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct batch *batch_new(struct schema_version *version, struct queue *rows, size_t count,
                        uint64_t *random)
{
    struct batch *batch = PH_NEW(struct batch);
    batch->version = schema_version_keep(version);
    batch->failing_since = batch->waiting_since = PH_NEVER;
    queue_move(&batch->rows, rows, count);
    batch_renew_token(batch, random);
    return batch;
}

void batch_free(struct batch *batch, ph_budget *budget)
{
    rows_free(&batch->rows, budget);
    schema_version_release(batch->version);
    schema_version_release(batch->probed);
    free(batch->request_items);
    free(batch->checks.record_numbers);
    free(batch->marks);
    queue_done(&batch->checks.to_lease);
    lease_request_done(&batch->checks.lease);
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
    batch->is_answered = false;
}

void batch_renew_token(struct batch *batch, uint64_t *random)
{
    uint64_t high = ph_random(random);
    snprintf(batch->token, sizeof batch->token, "pubhouse-%016" PRIx64 "%016" PRIx64, high,
             ph_random(random));
}

void batch_clear_marks(struct batch *batch)
{
    free(batch->marks);
    batch->marks = ph_alloc_zero(batch->rows.count, sizeof *batch->marks);
}

void batch_take_marked(struct batch *batch, struct queue *to, uint64_t *random)
{
    struct queue *rows = &batch->rows;
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (batch->marks[i])
            queue_push(to, rows->items[i]);
        else
            rows->items[kept++] = rows->items[i];
    }
    if (kept < rows->count)
        batch_renew_token(batch, random);
    rows->count = kept;
}

void batch_report(struct batch *batch, enum row_state state, const struct row_listener *listener)
{
    rows_report(&batch->rows, state, state == ROW_REJECTED ? &batch->failure : NULL, listener);
    batch_set_state(batch, BATCH_FINISHED);
}

void batch_list_append(struct batch **list, struct batch *batches)
{
    while (*list)
        list = &(*list)->next;
    *list = batches;
}

void batch_list_free(struct batch *list, ph_budget *budget)
{
    for (struct batch *next; list; list = next) {
        next = list->next;
        batch_free(list, budget);
    }
}
