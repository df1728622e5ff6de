#include "convert_queue.h"

#include "pubhouse/convert/pass.h"
#include "revisions.h"
#include "room.h"
#include "sink/sink.h"

#include <stdio.h>
#include <stdlib.h>

/* Work is counted in bytes, of which this many take a few thousandths of a second. Another
 * pipeline waits that long at each of the turns that its INSERT needs. */
#define SLICE (2 * PH_MIB)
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
    ph_pass *pass;
    struct revisions *revisions;
    struct workspace *space;
    size_t work; /* in this slice */
    ph_buf scratch;

    enum convert_state state;
    struct queue waiting;
    struct queue deferred; /* they let the others go first */
    ph_ms deferred_until;  /* if those others wait for a schema or a table, or are stuck */

    struct message *message; /* of the pass; NULL if none is open */
    bool takes_all;          /* else only the records that are new or outdated */

    /* For the record in hand, as converter_of() has left them. */
    ph_name_result finding;
    struct target *target;
    ph_refusal no_table;
};

/* Whether the record in hand is one that the room beside an outage is not for. */
static bool is_for_table_in_outage(const struct convert_queue *queue)
{
    return workspace_is_beside_outage(queue->space) && queue->message && queue->target &&
           sink_is_down(target_sink(queue->target));
}

static ph_converter *converter_of(void *owner, size_t number, const ph_record *record)
{
    struct convert_queue *queue = owner;
    queue->finding = targets_find(queue->targets, number, record, queue->message, &queue->target,
                                  &queue->no_table);
    return queue->target && !is_for_table_in_outage(queue) ? target_converter(queue->target) : NULL;
}

static bool has_moving_rows(const struct convert_queue *queue)
{
    return !targets_are_empty_or_down(queue->targets) ||
           !dead_letter_queue_is_idle(queue->dead_letters);
}

static bool has_rows_in_progress(const void *owner)
{
    const struct convert_queue *queue = owner;
    if (workspace_is_beside_outage(queue->space))
        return has_moving_rows(queue);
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
        .pass = ph_pass_new(reader, converter_of, queue),
        .revisions = revisions_new(context, ph_reader_schemas(reader)),
        .space = workspace_new(context->budget, has_rows_in_progress, queue),
    };
    return queue;
}

void convert_queue_free(struct convert_queue *queue)
{
    if (!queue)
        return;
    revisions_free(queue->revisions);
    if (queue->message)
        ph_pass_end(queue->pass);
    workspace_free(queue->space);
    ph_pass_free(queue->pass);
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

/* ---- The record in hand ---- */

static enum record_state state_of(const struct convert_queue *queue)
{
    return records_state(queue->message->records, ph_pass_number(queue->pass));
}

static void set_state(struct convert_queue *queue, enum record_state state)
{
    struct records *records = message_records(queue->message, queue->budget);
    records_set_state(records, ph_pass_number(queue->pass), state, queue->budget);
}

static bool is_to_convert(const struct convert_queue *queue)
{
    enum record_state state = state_of(queue);
    return queue->takes_all || (state != RECORD_DONE && state != RECORD_FAILED);
}

static bool has_been_row(enum record_state state)
{
    return state == RECORD_OUTDATED || state == RECORD_OUTDATED_TO_RESEND;
}

/* `target` may be NULL. */
static void fail(struct convert_queue *queue, const struct target *target,
                 const ph_refusal *refusal)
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
        .table = target ? target_name(target) : NULL,
        .failed_at = queue->context->clock.wall,
    };
    struct failure *failure = failure_new(&model, queue->budget);
    struct records *records = message_records(queue->message, queue->budget);
    records_fail(records, ph_pass_number(queue->pass), failure, queue->budget);
    failure_release(failure, queue->budget);
}

static void fail_for_lack_of_room(struct convert_queue *queue, const struct target *target,
                                  size_t room)
{
    ph_refusal refusal = {.stage = PH_FAILED_CONVERT,
                          .summary = "the row does not fit in memory beside its payload",
                          .detail = "; raise maxBufferedBytes",
                          .path = "$"};
    snprintf(refusal.message, sizeof refusal.message,
             "the message makes a row of more than %zu bytes, which is all that its decoded "
             "payload of %zu bytes and the other messages leave; raise maxBufferedBytes",
             room, workspace_payload_size(queue->space));
    fail(queue, target, &refusal);
}

static void add_row(struct convert_queue *queue, struct target *target, ph_converter *converter)
{
    struct message *message = queue->message;
    const ph_row_notes *notes = ph_converter_notes(converter);
    queue->work += queue->scratch.size;
    workspace_note_row(queue->space, queue->scratch.size);
    struct row *row = row_new(message, ph_pass_number(queue->pass), &queue->scratch,
                              sink_arena(target_sink(target)));
    row->must_resend =
        message_part(message)->must_resend || state_of(queue) == RECORD_OUTDATED_TO_RESEND;
    target_add(target, row, notes);
    if (notes->dropped_count)
        ph_converter_log_drops(converter, PH_MESSAGE_ID(message->content.id),
                               PH_TEXT("table", target_name(target)));
}

/* What the pipeline makes of a record's result. */
enum verdict {
    DONE, /* it is a row, or is dropped */
    FAILED,
    AWAITS_SCHEMA, /* or its table, and a later pass */
    AWAITS_ROOM,   /* in this one */
};

/* For a record that a converter has had, in `limit` bytes of the `offer`. One that does not fit
 * fails only by a schema that was read after its message came. */
static enum verdict take_conversion(struct convert_queue *queue, const ph_record_result *result,
                                    size_t offer, size_t limit)
{
    struct target *target = queue->target;
    const ph_record *record = &result->record;
    bool has_row = result->conversion == PH_CONVERTED;
    bool is_too_big = result->conversion == PH_ROW_TOO_BIG;
    if (record->parent_count)
        queue->work += PH_MIN(ph_document_text(record->document).size, MOST_WORK_OF_ENVELOPE);
    target_hold_warnings(target, queue->message,
                         has_row && ph_converter_notes(result->converter)->leaves_out_values);
    bool must_wait = workspace_must_wait(queue->space, offer, is_too_big);
    if (has_row) {
        add_row(queue, target, result->converter);
        return DONE;
    }

    queue->work += is_too_big ? limit : queue->scratch.capacity;
    ph_buf_done(&queue->scratch); /* it may have grown large */
    if (must_wait)
        return AWAITS_ROOM;
    if (result->conversion != PH_MALFORMED && !target_schema_is_fresh_for(target, queue->message)) {
        target_await_schema(target, queue->message);
        return AWAITS_SCHEMA;
    }
    if (is_too_big && limit < offer)
        fail_for_lack_of_room(queue, target, limit);
    else
        fail(queue, target, &result->refusal);
    return FAILED;
}

static enum verdict take_lack_of_table(struct convert_queue *queue)
{
    if (queue->finding == PH_NAME_AWAITED)
        return AWAITS_SCHEMA;
    ph_pass_refuse(queue->pass, &queue->no_table);
    fail(queue, NULL, &queue->no_table);
    return FAILED;
}

static enum verdict convert_record(struct convert_queue *queue)
{
    size_t offer = workspace_offer(queue->space);
    size_t limit = workspace_row_limit(queue->space, offer);
    row_prepare(&queue->scratch);
    queue->target = NULL;
    const ph_record_result *result = ph_pass_convert(queue->pass, limit, &queue->scratch);
    if (result->converter)
        return take_conversion(queue, result, offer, limit);
    if (result->fate == PH_RECORD_ROUTED)
        return limit && !queue->target ? take_lack_of_table(queue) : AWAITS_ROOM;
    if (result->fate == PH_RECORD_DROPPED)
        return DONE;
    if (result->refusal.stage == PH_FAILED_UNPACK)
        queue->work += MOST_WORK_OF_FAILED_UNPACKING;
    fail(queue, NULL, &result->refusal);
    return FAILED;
}

/* Goes on to the next record, unless this one has to wait for room. Each is counted once. */
static bool take_record(struct convert_queue *queue)
{
    enum record_state before = state_of(queue);
    enum verdict verdict = convert_record(queue);
    if (verdict == AWAITS_ROOM)
        return false;
    if (verdict == DONE && before != RECORD_DONE)
        set_state(queue, RECORD_DONE);
    if (verdict == AWAITS_SCHEMA && before == RECORD_DONE)
        set_state(queue, RECORD_NEW);

    if (verdict == AWAITS_SCHEMA || has_been_row(before))
        ph_pass_skip(queue->pass);
    else
        ph_pass_count(queue->pass, &queue->context->stats.records);
    return true;
}

/* ---- A pass through a message ---- */

/* A message that has been read can still become unreadable, if its schema is deleted. It keeps its
 * number of records, and the reader refuses each. */
static bool has_record(const struct convert_queue *queue)
{
    return ph_pass_number(queue->pass) < queue->message->record_count;
}

static void end_pass(struct convert_queue *queue)
{
    struct message *message = queue->message;
    ph_pass_end(queue->pass);
    workspace_close(queue->space);
    queue->message = NULL;
    message->is_overdue &= message->is_queued;
    inflight_drop_reference(queue->inflight, message);
}

/* Goes on with the open message, up to its end. */
static enum convert_state continue_pass(struct convert_queue *queue)
{
    while (has_record(queue)) {
        if (queue->work >= SLICE)
            return CONVERT_BUSY;
        queue->work += WORK_OF_RECORD;
        if (!is_to_convert(queue))
            ph_pass_skip(queue->pass);
        else if (!take_record(queue))
            return CONVERT_NEEDS_ROOM;
        workspace_end_piece(queue->space);
    }
    end_pass(queue);
    return CONVERT_IDLE;
}

/* For the message that the reader has just opened. A replay takes only the records that the dead
 * letter lists. If the message does not have those, it fails as a whole. */
static void open_records(struct convert_queue *queue, struct message *message)
{
    size_t unpacked_size = ph_reader_unpacked_size(queue->reader);
    workspace_open(queue->space, unpacked_size);
    queue->work += unpacked_size;

    bool is_first = message->record_count == 0;
    bool has_records = !ph_reader_is_settled(queue->reader);
    bool selects = is_first && has_records && message_part(message)->records.size > 0;
    /* JSON that was read without its schema may have more records once that can be fetched. */
    bool has_more = !is_first && ph_reader_count(queue->reader) > message->record_count;
    if (is_first || has_records)
        message->record_count = ph_reader_count(queue->reader);
    queue->message = message;
    queue->takes_all = (is_first && !selects) || has_more;

    ph_refusal refusal;
    if (!selects ||
        records_select(message->records, message->record_count, queue->budget, &refusal))
        return;
    message->record_count = 1;
    fail(queue, NULL, &refusal);
    end_pass(queue);
}

/* Opens the first message that waits, unless that has to wait for room or for its schema. */
static enum convert_state begin_pass(struct convert_queue *queue)
{
    if (queue->work >= SLICE)
        return CONVERT_BUSY;
    size_t room = workspace_offer_to_open(queue->space);
    if (room == 0)
        return CONVERT_NEEDS_ROOM;
    struct message *message = queue->waiting.items[0];
    ph_reader_state state = ph_reader_open(queue->reader, &message->content, room);
    queue->work += message->content.data.size;
    if (state == PH_READER_NEEDS_ROOM)
        queue->work += PH_MIN(room, MOST_WORK_OF_FAILED_UNPACKING);
    if (workspace_must_wait(queue->space, room, state == PH_READER_NEEDS_ROOM))
        return CONVERT_NEEDS_ROOM;

    queue_pop(&queue->waiting);
    message->is_queued = false;
    workspace_end_piece(queue->space);
    if (state == PH_READER_NEEDS_SCHEMA) {
        revisions_await(queue->revisions, message);
        return CONVERT_IDLE;
    }
    assert(state == PH_READER_OPEN); /* in the most room, what is too large fails */
    open_records(queue, message);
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
    workspace_forget_offers(queue->space);
    workspace_expect_large(queue->space);
    if (!queue->message) {
        queue_move(&queue->deferred, &queue->waiting, 1);
        return;
    }
    struct message *message = queue->message;
    uint32_t end = queue->takes_all ? message->record_count : 0;
    for (uint32_t number = ph_pass_number(queue->pass); number < end; number++)
        records_set_state(message_records(message, queue->budget), number, RECORD_NEW,
                          queue->budget);
    enqueue(&queue->deferred, message);
    end_pass(queue);
}

static void defer_for_a_while(struct convert_queue *queue)
{
    defer(queue);
    queue->deferred_until = queue->context->clock.now + DEFERRAL;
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
    struct queue nacked = {0};
    for (size_t left = deferred->count; left > 0; left--) {
        struct message *message = queue_pop(deferred);
        queue_push(may_give_back(queue, message) ? &nacked : deferred, message);
    }
    inflight_nack(queue->inflight, &nacked);
}

/* For work that lacks room, when no rows are on their way out to make any. */
static void make_way(struct convert_queue *queue)
{
    if (workspace_offer(queue->space))
        return;
    size_t own = message_in_hand(queue)->charge + workspace_payload_size(queue->space);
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
        defer_for_a_while(queue);
    } else {
        workspace_give_last_chance(queue->space);
    }
}

/* For work that lacks room. False if it has to wait for the rows in progress. Those of a table
 * that is down make no room, so the messages for other tables must not wait for them. A table that
 * has stalled in another way may need more rows to recover. */
static bool seek_room(struct convert_queue *queue)
{
    if (workspace_is_beside_outage(queue->space)) {
        if (has_moving_rows(queue) && !is_for_table_in_outage(queue))
            return false;
        defer_for_a_while(queue);
    } else if (!has_rows_in_progress(queue)) {
        make_way(queue);
    } else if (!has_moving_rows(queue) && targets_have_empty_one(queue->targets)) {
        workspace_go_beside_outage(queue->space);
    } else {
        return false;
    }
    return true;
}

/* ---- Working ---- */

static bool find_work(struct convert_queue *queue)
{
    if (queue->message || queue->waiting.count)
        return true;
    if (!queue->deferred.count || queue->deferred_until > queue->context->clock.now)
        return false;
    queue_move(&queue->waiting, &queue->deferred, 1);
    workspace_expect_large(queue->space);
    return true;
}

static void work(struct convert_queue *queue)
{
    workspace_release_room(queue->space);
    queue->state = CONVERT_IDLE;
    while (queue->state == CONVERT_IDLE && find_work(queue)) {
        enum convert_state state = queue->message ? continue_pass(queue) : begin_pass(queue);
        if (state != CONVERT_NEEDS_ROOM || !seek_room(queue))
            queue->state = state;
    }
    workspace_keep_room(queue->space, queue->state == CONVERT_IDLE);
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
    inflight_take_ready(queue->inflight, &ready);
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
