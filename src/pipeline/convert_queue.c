#include "convert_queue.h"

#include "pubhouse/records/reader.h"
#include "revisions.h"
#include "room.h"

#include <stdio.h>
#include <stdlib.h>

/* Work is counted in bytes, of which this many take a few hundredths of a second. */
#define SLICE (16 * PH_MIB)
#define WORK_OF_RECORD ((size_t)256)
/* Some columns read an envelope again for each of its records, so up to this much of it counts. */
#define MOST_WORK_OF_ENVELOPE (SLICE / 64)
#define MOST_WORK_OF_FAILED_UNPACKING (SLICE / 4)

#define DEFERRAL (2 * PH_SECOND)

/* It holds a reference to the open message, and to each in its queues. */
struct convert_queue {
    struct context *context;
    ph_budget *budget;
    struct inflight *inflight;
    struct targets *targets;
    const struct dead_letter_queue *dead_letters;

    ph_reader *reader;
    struct revisions *revisions;
    struct workspace space;
    size_t work; /* in this slice */
    ph_buf scratch;

    enum convert_state state;
    struct queue waiting;
    struct queue deferred; /* they let the others go first */
    ph_ms deferred_until;  /* if those others wait for a schema, or are stuck */

    /* The pass. */
    struct message *message; /* NULL: none is open */
    bool takes_all;          /* else only the records that are new or outdated */
    uint32_t number;         /* of the record that is next */
    struct target *target;   /* NULL until that record has been read and routed */
    ph_record record;
};

static bool has_rows_in_progress(const void *owner)
{
    const struct convert_queue *queue = owner;
    return !targets_are_empty(queue->targets) || !dead_letter_queue_is_idle(queue->dead_letters);
}

struct convert_queue *convert_queue_new(struct context *context, struct inflight *inflight,
                                        struct targets *targets,
                                        const struct dead_letter_queue *dead_letters,
                                        ph_error *error)
{
    ph_reader *reader =
        ph_reader_new(&context->settings.rules, ph_max_unpacked(context->budget->limit), error);
    if (!reader)
        return NULL;
    struct convert_queue *queue = PH_NEW(struct convert_queue);
    *queue = (struct convert_queue){
        .context = context,
        .budget = context->budget,
        .inflight = inflight,
        .targets = targets,
        .dead_letters = dead_letters,
        .reader = reader,
        .revisions = revisions_new(context, ph_reader_schemas(reader)),
    };
    workspace_init(&queue->space, context->budget, has_rows_in_progress, queue);
    return queue;
}

void convert_queue_free(struct convert_queue *queue)
{
    if (!queue)
        return;
    revisions_free(queue->revisions);
    if (queue->message)
        ph_reader_close(queue->reader);
    workspace_close(&queue->space);
    workspace_release_room(&queue->space);
    ph_reader_free(queue->reader);
    ph_buf_done(&queue->scratch);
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

/* ---- Records: their states and failures ---- */

static bool has_been_row(enum record_state state)
{
    return state == RECORD_OUTDATED || state == RECORD_OUTDATED_TO_RESEND;
}

static bool is_to_convert(enum record_state state)
{
    return state != RECORD_DONE && state != RECORD_FAILED;
}

/* Of the record in hand. */
static enum record_state state_of(const struct convert_queue *queue)
{
    return records_state(queue->message->records, queue->number);
}

static void set_state(struct convert_queue *queue, enum record_state state)
{
    ph_budget *budget = queue->budget;
    records_set_state(message_records(queue->message, budget), queue->number, state, budget);
}

static struct failure *failure_of(const struct convert_queue *queue, const ph_refusal *refusal)
{
    ph_error error = ph_refusal_as_error(refusal);
    struct failure model = {
        .stage = refusal->stage,
        .reason = refusal->message,
        .summary = refusal->summary,
        .cause = error.summary,
        .column = refusal->column,
        .path = refusal->path,
        .offset = refusal->offset,
        .table = queue->target ? target_name(queue->target) : NULL,
        .failed_at = queue->context->clock.wall,
    };
    return failure_new(&model, queue->budget);
}

static void fail(struct convert_queue *queue, struct message *message, uint32_t number,
                 struct failure *failure)
{
    struct records *records = message_records(message, queue->budget);
    queue->context->stats.rows_parse_failed += !has_been_row(records_state(records, number));
    records_fail(records, number, failure, queue->budget);
}

static void fail_record(struct convert_queue *queue, const ph_refusal *refusal)
{
    struct failure *failure = failure_of(queue, refusal);
    fail(queue, queue->message, queue->number, failure);
    failure_release(failure, queue->budget);
}

/* A payload that has never been read counts as one record. One that has can still become
 * unreadable, if its schema is deleted. */
static void fail_message(struct convert_queue *queue, struct message *message,
                         const ph_refusal *refusal)
{
    struct failure *failure = failure_of(queue, refusal);
    bool is_unread = message->record_count == 0;
    message->record_count += is_unread;
    for (uint32_t number = 0; number < message->record_count; number++)
        if (is_unread || is_to_convert(records_state(message->records, number)))
            fail(queue, message, number, failure);
    failure_release(failure, queue->budget);
}

/* ---- Converting a record ---- */

static void add_row(struct convert_queue *queue, ph_converter *converter, const ph_row_notes *notes)
{
    struct message *message = queue->message;
    enum record_state state = state_of(queue);
    queue->work += queue->scratch.size;
    workspace_note_row(&queue->space, queue->scratch.size);
    queue->context->stats.rows_parsed_ok += !has_been_row(state);

    struct row *row = row_new(message, queue->number, &queue->scratch, queue->budget);
    row->must_resend = message->must_resend || state == RECORD_OUTDATED_TO_RESEND;
    if (state != RECORD_DONE)
        set_state(queue, RECORD_DONE);
    target_add(queue->target, row, notes);
    if (notes->dropped_count)
        ph_converter_log_drops(converter, PH_MESSAGE_ID(message->content.id),
                               PH_TEXT("table", target_name(queue->target)));
}

static void explain_lack_of_room(const struct convert_queue *queue, size_t room,
                                 ph_refusal *refusal)
{
    *refusal = (ph_refusal){.stage = PH_FAILED_CONVERT,
                            .summary = "the row does not fit in memory beside its payload",
                            .detail = "; raise maxBufferedBytes",
                            .path = "$"};
    snprintf(refusal->message, sizeof refusal->message,
             "the message makes a row of more than %zu bytes, which is all that its decoded "
             "payload of %zu bytes and the other messages leave; raise maxBufferedBytes",
             room, queue->space.payload_size);
}

/* A record that does not fit fails only by a schema that was read after its message came. */
static void take_refusal(struct convert_queue *queue, ph_convert_result result,
                         const ph_refusal *refusal)
{
    if (result == PH_MALFORMED || target_schema_is_fresh_for(queue->target, queue->message)) {
        fail_record(queue, refusal);
        return;
    }
    if (state_of(queue) == RECORD_DONE)
        set_state(queue, RECORD_NEW);
    target_await_schema(queue->target, queue->message);
}

/* False if it has to wait for room. */
static bool convert_record(struct convert_queue *queue)
{
    size_t offer = workspace_offer(&queue->space);
    if (offer == 0)
        return false;
    size_t limit = workspace_row_limit(&queue->space, offer);
    const ph_record *record = &queue->record;
    if (record->parent_count)
        queue->work += PH_MIN(ph_document_text(record->document).size, MOST_WORK_OF_ENVELOPE);
    ph_refusal refusal;
    row_prepare(&queue->scratch);
    ph_converter *converter = target_converter(queue->target);
    ph_convert_result result = ph_convert(converter, record, limit, &queue->scratch, &refusal);
    const ph_row_notes *notes = ph_converter_notes(converter);
    target_hold_warnings(queue->target, queue->message,
                         result == PH_CONVERTED && notes->leaves_out_values);
    bool must_wait = workspace_must_wait(&queue->space, offer, result == PH_ROW_TOO_BIG);
    if (result == PH_CONVERTED) {
        add_row(queue, converter, notes);
        return true;
    }
    queue->work += result == PH_ROW_TOO_BIG ? limit : queue->scratch.capacity;
    ph_buf_done(&queue->scratch); /* it may have grown large */
    if (must_wait)
        return false;
    if (result == PH_ROW_TOO_BIG && limit < offer)
        explain_lack_of_room(queue, limit, &refusal);
    take_refusal(queue, result, &refusal);
    return true;
}

/* Sets the target, unless that is the end of the record. */
static void read_record(struct convert_queue *queue)
{
    if (!queue->takes_all && !is_to_convert(state_of(queue))) {
        ph_reader_skip(queue->reader);
        return;
    }
    ph_refusal refusal;
    size_t index;
    switch (ph_reader_next(queue->reader, &queue->record, &index, &refusal)) {
    case PH_READ_ROUTED:
        queue->target = targets_at(queue->targets, index);
        break;
    case PH_READ_DROPPED:
        queue->context->stats.records_dropped++;
        if (!queue->takes_all)
            set_state(queue, RECORD_DONE);
        break;
    case PH_READ_FAILED:
        fail_record(queue, &refusal);
        break;
    }
}

/* ---- A pass through a message ---- */

static void close_message(struct convert_queue *queue)
{
    struct message *message = queue->message;
    ph_reader_close(queue->reader);
    workspace_close(&queue->space);
    queue->message = NULL;
    queue->target = NULL;
    message->is_overdue &= message->is_queued;
    inflight_drop_reference(queue->inflight, message);
}

/* Goes on with the open message, up to its end. */
static enum convert_state continue_pass(struct convert_queue *queue)
{
    for (; queue->number < queue->message->record_count; queue->number++) {
        if (queue->work >= SLICE)
            return CONVERT_BUSY;
        queue->work += WORK_OF_RECORD;
        if (!queue->target)
            read_record(queue);
        if (queue->target && !convert_record(queue))
            return CONVERT_NEEDS_ROOM;
        queue->target = NULL;
        queue->space.has_last_chance = false;
    }
    close_message(queue);
    return CONVERT_IDLE;
}

/* For a message that is dropped or has failed as a whole, in so much room. */
static void take_fate(struct convert_queue *queue, struct message *message, size_t room)
{
    ph_refusal refusal;
    size_t index;
    if (ph_reader_next(queue->reader, &queue->record, &index, &refusal) == PH_READ_DROPPED) {
        queue->context->stats.records_dropped++;
        return;
    }
    if (refusal.stage == PH_FAILED_UNPACK)
        queue->work += PH_MIN(room, MOST_WORK_OF_FAILED_UNPACKING);
    fail_message(queue, message, &refusal);
}

/* False if it fails, since it does not have the records that a replay is to take. */
static bool open_records(struct convert_queue *queue, struct message *message)
{
    uint32_t count = ph_reader_count(queue->reader);
    bool is_first = message->record_count == 0;
    bool is_selected = message->records && message->records->selection;
    ph_refusal refusal;
    if (is_first && is_selected &&
        !records_select(message->records, count, queue->budget, &refusal)) {
        fail_message(queue, message, &refusal);
        return false;
    }
    size_t unpacked_size = ph_reader_unpacked_size(queue->reader);
    workspace_open(&queue->space, unpacked_size);
    message->record_count = count;
    queue->message = message;
    queue->takes_all = is_first && !is_selected;
    queue->number = 0;
    queue->work += unpacked_size;
    return true;
}

/* Begins the pass through the first message that waits, unless that is the end of it. */
static enum convert_state begin_pass(struct convert_queue *queue)
{
    if (queue->work >= SLICE)
        return CONVERT_BUSY;
    size_t room = workspace_offer_to_open(&queue->space);
    if (room == 0)
        return CONVERT_NEEDS_ROOM;
    struct message *message = queue->waiting.items[0];
    ph_reader_state state = ph_reader_open(queue->reader, &message->content, room);
    queue->work += message->content.data.size;
    if (state == PH_READER_NEEDS_ROOM)
        queue->work += PH_MIN(room, MOST_WORK_OF_FAILED_UNPACKING);
    if (workspace_must_wait(&queue->space, room, state == PH_READER_NEEDS_ROOM))
        return CONVERT_NEEDS_ROOM;

    queue_pop(&queue->waiting);
    message->is_queued = false;
    queue->space.has_last_chance = false;
    if (state == PH_READER_NEEDS_SCHEMA) {
        revisions_await(queue->revisions, message);
        return CONVERT_IDLE;
    }
    assert(state == PH_READER_OPEN); /* in the most room, what is too large fails */
    if (ph_reader_is_settled(queue->reader))
        take_fate(queue, message, room);
    else if (open_records(queue, message))
        return CONVERT_IDLE;
    ph_reader_close(queue->reader);
    inflight_drop_reference(queue->inflight, message);
    return CONVERT_IDLE;
}

/* ---- Making way for large messages ---- */

/* The one that is open, or else the next. */
static const struct message *message_in_hand(const struct convert_queue *queue)
{
    return queue->message ? queue->message : queue->waiting.items[0];
}

/* The records that a pass has not come to are left for another. */
static void defer(struct convert_queue *queue)
{
    workspace_forget_offers(&queue->space);
    workspace_expect_large(&queue->space);
    if (!queue->message) {
        queue_move(&queue->deferred, &queue->waiting, 1);
        return;
    }
    for (; queue->takes_all && queue->number < queue->message->record_count; queue->number++)
        set_state(queue, RECORD_NEW);
    enqueue(&queue->deferred, queue->message);
    close_message(queue);
}

/* Not if any of its rows may be stored. */
static bool may_give_back(const struct convert_queue *queue, const struct message *message)
{
    bool is_unconverted =
        message->record_count == 0 ||
        (message->record_count == 1 && records_state(message->records, 0) == RECORD_NEW);
    return queue->context->settings.source.lease && is_unconverted && message->references == 1;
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
    bool has_others_waiting = queue->waiting.count > (queue->message ? 0 : 1);
    bool awaits_schemas =
        revisions_are_awaited(queue->revisions) || targets_await_schemas(queue->targets);
    if (is_crowded && has_others_waiting) {
        defer(queue);
    } else if (is_crowded && !awaits_schemas && size_to_give_back(queue) > others / 2) {
        give_back(queue);
    } else if (is_crowded && (awaits_schemas || dead_letter_queue_has_stuck(queue->dead_letters))) {
        defer(queue);
        queue->deferred_until = queue->context->clock.now + DEFERRAL;
    } else {
        queue->space.has_last_chance = true;
    }
}

/* ---- Working ---- */

static bool find_work(struct convert_queue *queue)
{
    if (queue->message || queue->waiting.count)
        return true;
    if (!queue->deferred.count || queue->deferred_until > queue->context->clock.now)
        return false;
    queue_move(&queue->waiting, &queue->deferred, 1);
    workspace_expect_large(&queue->space);
    return true;
}

static void work(struct convert_queue *queue)
{
    workspace_release_room(&queue->space);
    queue->state = CONVERT_IDLE;
    while (queue->state == CONVERT_IDLE && find_work(queue)) {
        enum convert_state state = queue->message ? continue_pass(queue) : begin_pass(queue);
        if (state == CONVERT_NEEDS_ROOM && !has_rows_in_progress(queue))
            make_way(queue);
        else
            queue->state = state;
    }
    workspace_keep_room(&queue->space, queue->state == CONVERT_IDLE);
}

void convert_queue_add(struct convert_queue *queue, struct message *message)
{
    enqueue(&queue->waiting, message);
    if (queue->state == CONVERT_IDLE)
        work(queue);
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
    queue->work = 0;
}

ph_ms convert_queue_step(struct convert_queue *queue)
{
    struct queue ready = {0};
    targets_take_ready(queue->targets, &ready);
    resume(queue, &ready);
    work(queue);
    targets_log_warnings(queue->targets);

    ph_ms wake_at = revisions_step(queue->revisions, &ready);
    resume(queue, &ready);
    bool awaits_time = queue->deferred.count && queue->deferred_until > queue->context->clock.now;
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
    return !queue->message && !queue->waiting.count && (!queue->deferred.count || is_held_up) &&
           !targets_await_schemas(queue->targets) && revisions_are_idle(queue->revisions) &&
           !has_rows_in_progress(queue);
}

void convert_queue_find_stall(const struct convert_queue *queue, struct stall *stall)
{
    revisions_find_stall(queue->revisions, stall);
}
