#include "convert_queue.h"

#include "pass.h"
#include "revisions.h"

#include <stdlib.h>

#define DEFERRAL (2 * PH_SECOND)

/* It holds a reference to each message in its queues. */
struct convert_queue {
    const struct clock *clock;
    const ph_budget *budget;
    struct inflight *inflight;
    struct targets *targets;
    const struct dead_letter_queue *dead_letters;

    ph_reader *reader;
    struct workspace space;
    struct pass *pass;
    struct revisions *revisions;

    enum convert_state state;
    struct queue waiting;
    struct queue deferred; /* they let the others go first */
    ph_ms deferred_until;  /* if those others wait for a schema, or are stuck */
};

static bool has_rows_in_progress(const void *owner)
{
    const struct convert_queue *queue = owner;
    return !targets_are_empty(queue->targets) || !dead_letter_queue_is_idle(queue->dead_letters);
}

struct convert_queue *convert_queue_new(const ph_pipeline_settings *settings,
                                        struct context *context, struct inflight *inflight,
                                        struct targets *targets,
                                        const struct dead_letter_queue *dead_letters,
                                        ph_error *error)
{
    ph_reader *reader =
        ph_reader_new(&settings->rules, ph_max_unpacked(context->budget->limit), error);
    if (!reader)
        return NULL;
    struct convert_queue *queue = PH_NEW(struct convert_queue);
    *queue = (struct convert_queue){
        .clock = &context->clock,
        .budget = context->budget,
        .inflight = inflight,
        .targets = targets,
        .dead_letters = dead_letters,
        .reader = reader,
        .revisions = revisions_new(settings, context, ph_reader_schemas(reader)),
    };
    workspace_init(&queue->space, context->budget, has_rows_in_progress, queue);
    queue->pass = pass_new(context, inflight, targets, reader, &queue->space);
    return queue;
}

void convert_queue_free(struct convert_queue *queue)
{
    if (!queue)
        return;
    revisions_free(queue->revisions);
    pass_free(queue->pass);
    workspace_close(&queue->space);
    workspace_release_room(&queue->space);
    ph_reader_free(queue->reader);
    queue_done(&queue->waiting);
    queue_done(&queue->deferred);
    free(queue);
}

static void enqueue(struct queue *messages, struct message *message)
{
    if (message->is_queued)
        return;
    message->is_queued = true;
    queue_push(messages, message_keep(message));
}

/* ---- Making way for large messages ---- */

/* The one that is open, or else the next. */
static const struct message *message_in_hand(const struct convert_queue *queue)
{
    const struct message *open = pass_message(queue->pass);
    return open ? open : queue->waiting.items[0];
}

static void defer(struct convert_queue *queue)
{
    struct message *open = pass_message(queue->pass);
    workspace_forget_offers(&queue->space);
    workspace_expect_large(&queue->space);
    if (open) {
        enqueue(&queue->deferred, open);
        pass_break_off(queue->pass);
    } else {
        queue_move(&queue->deferred, &queue->waiting, 1);
    }
}

/* Not if any of its rows may be stored. */
static bool may_give_back(const struct convert_queue *queue, const struct message *message)
{
    bool is_unconverted =
        message->record_count == 0 ||
        (message->record_count == 1 && records_state(message->records, 0) == RECORD_NEW);
    return inflight_can_nack(queue->inflight) && is_unconverted && message->references == 1;
}

static size_t size_to_give_back(const struct convert_queue *queue)
{
    size_t size = 0;
    for (size_t i = 0; i < queue->deferred.count; i++) {
        const struct message *message = queue->deferred.items[i];
        size += may_give_back(queue, message) ? message->charge : 0;
    }
    return size;
}

static int compare_deliveries(const void *a, const void *b)
{
    const struct message *first = *(void *const *)a, *second = *(void *const *)b;
    return (first->delivery > second->delivery) - (first->delivery < second->delivery);
}

/* A nack takes the later messages of its key with it. So they go in their order, and if there is a
 * choice, the oldest stays. */
static void give_back(struct convert_queue *queue)
{
    struct queue *deferred = &queue->deferred;
    ph_warn_counted("large messages leave each other no room; some are nacked",
                    PH_TEXT("fix", "raise maxBufferedBytes"));
    bool has_choice = may_give_back(queue, message_in_hand(queue));
    if (has_choice)
        defer(queue);
    qsort(deferred->items, deferred->count, sizeof *deferred->items, compare_deliveries);
    if (has_choice)
        queue_move(&queue->waiting, deferred, 1);
    for (size_t left = deferred->count; left > 0; left--) {
        struct message *message = queue_pop(deferred);
        if (may_give_back(queue, message))
            inflight_nack(queue->inflight, message);
        else
            queue_push(deferred, message);
    }
}

/* For work that lacks room, when no rows are on their way out to make any. */
static void make_way(struct convert_queue *queue)
{
    if (workspace_offer(&queue->space))
        return;
    size_t own = message_in_hand(queue)->charge + queue->space.payload_size;
    size_t others = queue->budget->used - own;
    bool is_crowded = others > ph_budget_overdraft(queue->budget);
    bool has_others_waiting = queue->waiting.count > (pass_message(queue->pass) ? 0 : 1);
    bool awaits_schemas =
        revisions_are_awaited(queue->revisions) || targets_await_schemas(queue->targets);
    if (is_crowded && has_others_waiting) {
        defer(queue);
    } else if (is_crowded && !awaits_schemas && size_to_give_back(queue) > others / 2) {
        give_back(queue);
    } else if (is_crowded && (awaits_schemas || dead_letter_queue_has_stuck(queue->dead_letters))) {
        defer(queue);
        queue->deferred_until = queue->clock->now + DEFERRAL;
    } else {
        queue->space.has_last_chance = true;
    }
}

/* ---- Working ---- */

static bool find_work(struct convert_queue *queue)
{
    if (pass_message(queue->pass) || queue->waiting.count)
        return true;
    if (!queue->deferred.count || queue->deferred_until > queue->clock->now)
        return false;
    queue_move(&queue->waiting, &queue->deferred, 1);
    workspace_expect_large(&queue->space);
    return true;
}

static enum pass_result begin_next(struct convert_queue *queue)
{
    struct message *message = queue->waiting.items[0];
    message->is_queued = false; /* it may be gone afterwards */
    enum pass_result result = pass_begin(queue->pass, message);
    if (result == PASS_NEEDS_TIME || result == PASS_NEEDS_ROOM) {
        message->is_queued = true;
        return result;
    }
    queue_pop(&queue->waiting);
    if (result == PASS_NEEDS_REVISION)
        revisions_await(queue->revisions, message);
    return PASS_MOVED_ON;
}

static void work(struct convert_queue *queue)
{
    workspace_release_room(&queue->space);
    queue->state = CONVERT_IDLE;
    while (queue->state == CONVERT_IDLE && find_work(queue)) {
        enum pass_result result =
            pass_message(queue->pass) ? pass_continue(queue->pass) : begin_next(queue);
        if (result == PASS_NEEDS_TIME)
            queue->state = CONVERT_BUSY;
        else if (result == PASS_NEEDS_ROOM && has_rows_in_progress(queue))
            queue->state = CONVERT_NEEDS_ROOM;
        else if (result == PASS_NEEDS_ROOM)
            make_way(queue);
    }
    workspace_keep_room(&queue->space, queue->state == CONVERT_IDLE);
}

void convert_queue_add(struct convert_queue *queue, struct message *message)
{
    enqueue(&queue->waiting, message);
    if (queue->state == CONVERT_IDLE)
        work(queue);
}

void convert_queue_add_again(struct convert_queue *queue, struct message *message)
{
    enqueue(&queue->waiting, message);
}

/* For messages whose wait is over, and the references that were held for that. */
static void resume(struct convert_queue *queue, struct queue *ready)
{
    for (size_t i = 0; i < ready->count; i++) {
        enqueue(&queue->waiting, ready->items[i]);
        inflight_drop_reference(queue->inflight, ready->items[i]);
    }
    queue_done(ready);
}

void convert_queue_begin_slice(struct convert_queue *queue)
{
    pass_begin_slice(queue->pass);
}

ph_ms convert_queue_step(struct convert_queue *queue)
{
    struct queue ready = {0};
    targets_take_refreshed(queue->targets, &ready);
    resume(queue, &ready);
    work(queue);
    targets_log_warnings(queue->targets);

    ph_ms wake_at = revisions_step(queue->revisions, &ready);
    resume(queue, &ready);
    bool awaits_time = queue->deferred.count && queue->deferred_until > queue->clock->now;
    return awaits_time ? earlier(wake_at, queue->deferred_until) : wake_at;
}

void convert_queue_refresh_revisions(struct convert_queue *queue)
{
    revisions_refresh(queue->revisions);
}

enum convert_state convert_queue_state(const struct convert_queue *queue)
{
    return queue->state;
}

bool convert_queue_is_drained(const struct convert_queue *queue)
{
    bool is_held_up =
        revisions_are_missing(queue->revisions) || dead_letter_queue_has_stuck(queue->dead_letters);
    return !pass_message(queue->pass) && !queue->waiting.count &&
           (!queue->deferred.count || is_held_up) && !targets_await_schemas(queue->targets) &&
           revisions_are_idle(queue->revisions) && !has_rows_in_progress(queue);
}

void convert_queue_find_stall(const struct convert_queue *queue, struct stall *stall)
{
    revisions_find_stall(queue->revisions, stall);
}
