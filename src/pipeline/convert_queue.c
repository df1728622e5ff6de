#include "convert_queue.h"

#include <stdio.h>
#include <stdlib.h>

/* Work is counted in bytes, of which this many take a few hundredths of a second. */
#define SLICE (16 * PH_MIB)
#define WORK_OF_RECORD ((size_t)256)
/* Some columns read an envelope again for each of its records, so up to this much of it counts. */
#define MAX_WORK_OF_ENVELOPE (SLICE / 64)
#define TIME_ASIDE (2 * PH_SECOND)

bool convert_queue_init(struct convert_queue *queue, const ph_pipeline_settings *settings,
                        ph_ms schema_patience, uint64_t *random, ph_error *error)
{
    size_t limit = queue->budget->limit;
    queue->room_for_payloads = (struct room){.overdraft = room_overdraft_for_rows(queue->budget),
                                             .most = ph_max_unpacked(limit)};
    queue->room_for_rows.most = limit / 2;
    queue->router = ph_router_new(settings->rules.routes, settings->rules.route_count);
    queue->decoder = ph_decoder_new(settings->rules.payload, ph_max_unpacked(limit), error);
    queue->revisions = (struct revisions){
        .clock = queue->clock,
        .port = settings->schemas,
        .decoder = queue->decoder,
        .max_retries = settings->writes.max_retries,
        .patience = schema_patience,
        .random = random,
    };
    return queue->decoder != NULL;
}

void convert_queue_done(struct convert_queue *queue)
{
    if (queue->pass.message) {
        ph_budget_refund(queue->budget, queue->pass.charge);
        ph_decoder_close(queue->decoder);
    }
    ph_budget_refund(queue->budget, queue->kept);
    revisions_done(&queue->revisions);
    ph_decoder_free(queue->decoder);
    ph_router_free(queue->router);
    queue_done(&queue->waiting);
    queue_done(&queue->aside);
    ph_buf_done(&queue->scratch);
}

static bool has_rows_in_progress(const struct convert_queue *queue)
{
    return queue->listener.has_rows_in_progress(queue->listener.context);
}

static size_t offer_room(const struct convert_queue *queue, const struct room *room)
{
    size_t offer = room_offer(room, queue->budget, true);
    /* Asking takes time, and makes no difference while there is plenty. */
    if (offer != room->most && (offer < PH_MIB || room->too_little))
        offer = room_offer(room, queue->budget, has_rows_in_progress(queue));
    if (queue->has_last_chance)
        return offer;
    offer = PH_MIN(offer, room_within_bound(queue->budget));
    return offer > room->too_little ? offer : 0;
}

static void drop_reference(struct convert_queue *queue, struct message *message)
{
    if (--message->references == 0)
        queue->listener.message_done(queue->listener.context, message);
}

/* ---- Failures ---- */

static struct failure *failure_of(const struct convert_queue *queue, ph_failure_stage stage,
                                  const ph_refusal *refusal, const struct target *target)
{
    ph_error error = ph_refusal_as_error(refusal);
    struct failure model = {
        .stage = stage,
        .reason = refusal->message,
        .summary = refusal->summary,
        .cause = error.summary,
        .column = refusal->column,
        .path = refusal->path,
        .offset = refusal->offset,
        .table = target ? target->full_name : NULL,
        .failed_at = queue->clock->wall,
    };
    return failure_new(&model, queue->budget);
}

static bool has_been_row(enum record_state state)
{
    return state == RECORD_OUTDATED || state == RECORD_OUTDATED_TO_RESEND;
}

static void fail(struct convert_queue *queue, struct message *message, uint32_t number,
                 struct failure *failure)
{
    struct records *records = message_records(message, queue->budget);
    queue->stats->rows_parse_failed += !has_been_row(records_state(records, number));
    records_fail(records, number, failure, queue->budget);
}

static void fail_record(struct convert_queue *queue, ph_failure_stage stage,
                        const ph_refusal *refusal)
{
    struct failure *failure = failure_of(queue, stage, refusal, queue->pass.target);
    fail(queue, queue->pass.message, queue->pass.number, failure);
    failure_release(failure, queue->budget);
}

static bool is_to_convert(enum record_state state)
{
    return state != RECORD_DONE && state != RECORD_FAILED;
}

/* A payload that has never been read counts as one record. One that has can still become
 * unreadable, if its schema is deleted. */
static void fail_message(struct convert_queue *queue, struct message *message,
                         ph_failure_stage stage, const ph_refusal *refusal)
{
    struct failure *failure = failure_of(queue, stage, refusal, NULL);
    bool is_unread = message->record_count == 0;
    message->record_count += is_unread;
    for (uint32_t number = 0; number < message->record_count; number++)
        if (is_unread || is_to_convert(records_state(message->records, number)))
            fail(queue, message, number, failure);
    failure_release(failure, queue->budget);
}

/* ---- A record ---- */

static void log_dropped_values(const struct convert_queue *queue, const ph_row_notes *notes)
{
    for (size_t i = 0; i < notes->dropped_count; i++) {
        ph_dropped_value value = notes->dropped[i];
        if (ph_warning_repeats("value dropped", value.cause))
            continue;
        const ph_refusal *why =
            ph_converter_explain_drop(target_converter(queue->pass.target), value);
        ph_error error = ph_refusal_as_error(why);
        ph_warn_counted("value dropped", PH_OF_KIND(value.cause), PH_TEXT("column", why->column),
                        PH_MESSAGE_ID(queue->pass.message->content.id), PH_ERROR(&error),
                        PH_TEXT("table", queue->pass.target->full_name));
    }
}

static void add_row(struct convert_queue *queue, const ph_row_notes *notes)
{
    struct message *message = queue->pass.message;
    struct target *target = queue->pass.target;
    enum record_state state = records_state(message->records, queue->pass.number);
    queue->work += queue->scratch.size;
    queue->largest_need = PH_MAX(queue->largest_need, queue->pass.charge + queue->scratch.size);
    queue->stats->rows_parsed_ok += !has_been_row(state);

    struct row *row = row_new(message, queue->pass.number, &queue->scratch, queue->budget);
    row->must_resend = message->must_resend || state == RECORD_OUTDATED_TO_RESEND;
    row->has_unknown_fields = notes->has_unknown_fields;
    row->needs_fresh_schema = notes->leaves_out_values && target_checks_schema(target);
    row->values_dropped = (uint16_t)PH_MIN(notes->dropped_count, UINT16_MAX);
    log_dropped_values(queue, notes);
    if (state != RECORD_DONE)
        records_set_state(message->records, queue->pass.number, RECORD_DONE, queue->budget);
    sink_add(&target->sink, row, message->received_at);
}

static void await_schema(struct convert_queue *queue)
{
    struct records *records = message_records(queue->pass.message, queue->budget);
    if (records_state(records, queue->pass.number) == RECORD_DONE)
        records_set_state(records, queue->pass.number, RECORD_NEW, queue->budget);
    target_await_schema(queue->pass.target, queue->pass.message);
}

/* A row may take half of the budget, and so may its unpacked or decoded payload. With the messages
 * that cannot go first, that could be more than the process may take. */
static size_t room_beside_payload(const struct convert_queue *queue, size_t offer)
{
    if (!queue->has_last_chance || queue->pass.charge <= ROOM_MOST_OVERDRAFT)
        return offer;
    return PH_MIN(offer, PH_MAX(room_within_bound(queue->budget), ROOM_MOST_OVERDRAFT));
}

static void explain_lack_of_room(const struct convert_queue *queue, size_t room,
                                 ph_refusal *refusal)
{
    *refusal = (ph_refusal){.summary = "the row does not fit in memory beside its payload",
                            .detail = "; raise maxBufferedBytes",
                            .path = "$"};
    snprintf(refusal->message, sizeof refusal->message,
             "the message makes a row of more than %zu bytes, which is all that its decoded "
             "payload of %zu bytes and the other messages leave; raise maxBufferedBytes",
             room, queue->pass.charge);
}

/* False if it has to wait for room. */
static bool convert_record(struct convert_queue *queue)
{
    size_t offer = offer_room(queue, &queue->room_for_rows);
    if (offer == 0)
        return false;
    size_t room = room_beside_payload(queue, offer);
    const ph_record *record = &queue->pass.record;
    if (record->offset != record->envelope_offset)
        queue->work += PH_MIN(ph_document_text(record->document).size, MAX_WORK_OF_ENVELOPE);
    ph_refusal refusal;
    row_prepare(&queue->scratch);
    ph_converter *converter = target_converter(queue->pass.target);
    ph_convert_result result = ph_convert(converter, record, room, &queue->scratch, &refusal);
    const ph_row_notes *notes = ph_converter_notes(converter);
    if (notes->has_new_warnings)
        target_hold_warnings(queue->pass.target, queue->pass.message,
                             result == PH_CONVERTED && notes->leaves_out_values);
    bool must_wait = room_must_wait(&queue->room_for_rows, offer, result == PH_ROW_TOO_BIG);
    if (result == PH_CONVERTED) {
        add_row(queue, notes);
        return true;
    }
    queue->work += result == PH_ROW_TOO_BIG ? room : queue->scratch.capacity;
    ph_buf_done(&queue->scratch); /* it may have grown large */
    if (must_wait)
        return false;
    if (result == PH_ROW_TOO_BIG && room < offer)
        explain_lack_of_room(queue, room, &refusal);
    if (result == PH_MALFORMED)
        fail_record(queue, PH_FAILED_PARSE, &refusal);
    else if (target_schema_is_fresh_for(queue->pass.target, queue->pass.message))
        fail_record(queue, PH_FAILED_CONVERT, &refusal);
    else
        await_schema(queue);
    return true;
}

static void drop_record(struct convert_queue *queue)
{
    queue->stats->records_dropped++;
    if (!queue->pass.takes_all)
        records_set_state(queue->pass.message->records, queue->pass.number, RECORD_DONE,
                          queue->budget);
}

/* Sets the pass's target, unless that is the end of the record. */
static void read_record(struct convert_queue *queue)
{
    const struct records *records = queue->pass.message->records;
    if (!queue->pass.takes_all && !is_to_convert(records_state(records, queue->pass.number))) {
        ph_decoder_skip(queue->decoder);
        return;
    }
    ph_refusal refusal;
    size_t index;
    ph_route_result result =
        ph_route_next(queue->router, queue->decoder, &queue->pass.record, &index, &refusal);
    if (result == PH_ROUTED)
        queue->pass.target = &queue->targets[index];
    else if (result == PH_ROUTE_DROPPED)
        drop_record(queue);
    else
        fail_record(queue, result == PH_ROUTE_UNMATCHED ? PH_FAILED_ROUTE : PH_FAILED_PARSE,
                    &refusal);
}

/* ---- A pass through a message ---- */

static void end_pass(struct convert_queue *queue)
{
    struct message *message = queue->pass.message;
    ph_decoder_close(queue->decoder);
    ph_budget_refund(queue->budget, queue->pass.charge);
    queue->pass.message = NULL;
    queue->pass.charge = 0;
    message->is_overdue &= message->is_queued;
    drop_reference(queue, message);
}

static void continue_pass(struct convert_queue *queue)
{
    for (; queue->pass.number < queue->pass.message->record_count; queue->pass.number++) {
        if (queue->work >= SLICE) {
            queue->state = CONVERT_BUSY;
            return;
        }
        queue->work += WORK_OF_RECORD;
        if (!queue->pass.target)
            read_record(queue);
        if (queue->pass.target && !convert_record(queue)) {
            queue->state = CONVERT_NEEDS_ROOM;
            return;
        }
        queue->pass.target = NULL;
        queue->has_last_chance = false;
    }
    end_pass(queue);
}

/* A dead letter's numbers mean nothing if the settings now split its message in another way. */
static bool select_records(struct convert_queue *queue, struct message *message, uint32_t count,
                           ph_refusal *refusal)
{
    struct records *records = message->records;
    *refusal =
        (ph_refusal){.summary = "the dead letter's list of records does not fit its message"};
    if (count != records->expected_count)
        snprintf(refusal->message, sizeof refusal->message,
                 "the dead letter is of a message with %u records, but the settings now make %u",
                 records->expected_count, count);
    else if (!records_select(records, records->selection, count, queue->budget))
        snprintf(refusal->message, sizeof refusal->message,
                 "the dead letter's list of records is cut short or damaged");
    return !*refusal->message;
}

static ph_open_result begin_pass(struct convert_queue *queue, struct message *message,
                                 ph_refusal *refusal)
{
    uint32_t count = ph_decoder_count(queue->decoder);
    bool is_first = message->record_count == 0;
    bool is_selected = message->records && message->records->selection;
    if (is_first && is_selected && !select_records(queue, message, count, refusal)) {
        ph_decoder_close(queue->decoder);
        return PH_OPEN_MALFORMED;
    }
    message->record_count = count;
    queue->pass.message = message;
    queue->pass.takes_all = is_first && !is_selected;
    queue->pass.number = 0;
    queue->pass.charge = ph_decoder_unpacked_size(queue->decoder);
    queue->work += queue->pass.charge;
    queue->largest_need = PH_MAX(queue->largest_need, queue->pass.charge);

    /* The rows keep their overdraft, however far the payload has taken the budget. */
    ph_budget *budget = queue->budget;
    size_t excess = queue->pass.charge - PH_MIN(queue->pass.charge, ph_budget_room(budget));
    queue->room_for_rows.overdraft = room_overdraft_for_rows(budget) + excess;
    ph_budget_charge(budget, queue->pass.charge);
    return PH_OPENED;
}

/* Takes over a reference to the message, unless it has to wait for room; then it returns false. */
static bool open_message(struct convert_queue *queue, struct message *message)
{
    size_t room = offer_room(queue, &queue->room_for_payloads);
    if (room == 0 && queue->room_for_payloads.too_little)
        return false;
    room = PH_MAX(room, 1); /* a payload that is not compressed needs none */
    ph_refusal refusal;
    ph_open_result result = ph_decoder_open(queue->decoder, &message->content, room, &refusal);
    bool is_too_big = result == PH_OPEN_NEEDS_ROOM;
    queue->work += is_too_big || result == PH_OPEN_BAD_COMPRESSION ? PH_MIN(room, SLICE / 4) : 0;
    queue->work += message->content.data.size;
    if (room_must_wait(&queue->room_for_payloads, room, is_too_big))
        return false;

    if (result == PH_OPENED && (result = begin_pass(queue, message, &refusal)) == PH_OPENED)
        return true;
    if (result == PH_OPEN_NEEDS_SCHEMA) {
        revisions_await(&queue->revisions, message);
        return true;
    }
    if (result == PH_OPEN_DROPPED)
        queue->stats->records_dropped++;
    else
        fail_message(queue, message,
                     result == PH_OPEN_MALFORMED ? PH_FAILED_PARSE : PH_FAILED_UNPACK, &refusal);
    drop_reference(queue, message);
    return true;
}

/* ---- Room for large messages ---- */

static void enqueue(struct queue *messages, struct message *message)
{
    if (message->is_queued)
        return;
    message->is_queued = true;
    message->references++;
    queue_push(messages, message);
}

/* The records that the pass has not come to are left for another. */
static void set_aside(struct convert_queue *queue)
{
    struct message *message = queue->pass.message;
    queue->room_for_payloads.too_little = queue->room_for_rows.too_little = 0;
    queue->largest_need = queue->budget->limit;
    if (!message) {
        queue_push(&queue->aside, queue_pop(&queue->waiting));
        return;
    }
    struct records *records = message_records(message, queue->budget);
    for (uint32_t i = queue->pass.number; queue->pass.takes_all && i < message->record_count; i++)
        records_set_state(records, i, RECORD_NEW, queue->budget);
    enqueue(&queue->aside, message);
    queue->pass.target = NULL;
    end_pass(queue);
}

static bool has_schema_waits(const struct convert_queue *queue)
{
    for (size_t i = 0; i < queue->target_count; i++)
        if (queue->targets[i].awaiting_schema.count)
            return true;
    return false;
}

static bool has_stuck_messages(const struct convert_queue *queue)
{
    return queue->listener.has_stuck_messages(queue->listener.context);
}

/* Not if any of its rows may be stored. */
static bool may_give_back(const struct convert_queue *queue, const struct message *message)
{
    bool is_unconverted =
        message->record_count == 0 ||
        (message->record_count == 1 && records_state(message->records, 0) == RECORD_NEW);
    return queue->listener.give_back && is_unconverted && message->references == 1;
}

static size_t size_to_give_back(const struct convert_queue *queue)
{
    size_t size = 0;
    for (size_t i = 0; i < queue->aside.count; i++) {
        const struct message *message = queue->aside.items[i];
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
static void give_back(struct convert_queue *queue, const struct message *in_hand)
{
    ph_warn_counted("large messages leave each other no room; some are nacked",
                    PH_TEXT("fix", "raise maxBufferedBytes"));
    bool has_choice = may_give_back(queue, in_hand);
    if (has_choice)
        set_aside(queue);
    qsort(queue->aside.items, queue->aside.count, sizeof *queue->aside.items, compare_deliveries);
    if (has_choice)
        queue_move(&queue->waiting, &queue->aside, 1);
    for (size_t left = queue->aside.count; left > 0; left--) {
        struct message *message = queue_pop(&queue->aside);
        if (may_give_back(queue, message)) {
            message->references--;
            queue->listener.give_back(queue->listener.context, message);
        } else {
            queue_push(&queue->aside, message);
        }
    }
}

/* For work that lacks room, when no rows are on their way out to make any. */
static void make_way(struct convert_queue *queue)
{
    bool is_open = queue->pass.message != NULL;
    if (offer_room(queue, is_open ? &queue->room_for_rows : &queue->room_for_payloads))
        return;
    const struct message *message = is_open ? queue->pass.message : queue->waiting.items[0];
    size_t others = queue->budget->used - message->charge - queue->pass.charge;
    bool is_crowded = others > ph_budget_overdraft(queue->budget);
    bool awaits_schemas = queue->revisions.wanted_count || has_schema_waits(queue);
    if (is_crowded && queue->waiting.count > !is_open) {
        set_aside(queue);
    } else if (is_crowded && !awaits_schemas && size_to_give_back(queue) > others / 2) {
        give_back(queue, message);
    } else if (is_crowded && (awaits_schemas || has_stuck_messages(queue))) {
        set_aside(queue);
        queue->aside_until = queue->clock->now + TIME_ASIDE;
    } else {
        queue->has_last_chance = true;
    }
}

/* Keeps new messages from taking the room that the queued ones are likely to need. */
static void keep_room(struct convert_queue *queue)
{
    if (queue->state == CONVERT_IDLE)
        queue->largest_need = 0;
    size_t too_little =
        PH_MAX(queue->room_for_payloads.too_little, queue->room_for_rows.too_little);
    size_t need = too_little > ROOM_MOST_OVERDRAFT ? queue->budget->limit : queue->largest_need;
    queue->kept = need - PH_MIN(queue->pass.charge + ROOM_MOST_OVERDRAFT / 2, need);
    ph_budget_charge(queue->budget, queue->kept);
}

/* ---- The queue ---- */

static bool find_work(struct convert_queue *queue)
{
    if (queue->pass.message || queue->waiting.count)
        return true;
    if (!queue->aside.count || queue->aside_until > queue->clock->now)
        return false;
    queue_move(&queue->waiting, &queue->aside, 1);
    queue->largest_need = queue->budget->limit;
    return true;
}

static void work(struct convert_queue *queue)
{
    ph_budget_refund(queue->budget, queue->kept);
    queue->state = CONVERT_IDLE;
    while (queue->state == CONVERT_IDLE && find_work(queue)) {
        if (queue->pass.message) {
            continue_pass(queue);
        } else if (queue->work >= SLICE) {
            queue->state = CONVERT_BUSY;
        } else {
            struct message *message = queue->waiting.items[0];
            message->is_queued = false;
            if (open_message(queue, message)) {
                queue_pop(&queue->waiting);
                queue->has_last_chance = false;
            } else {
                message->is_queued = true;
                queue->state = CONVERT_NEEDS_ROOM;
            }
        }
        if (queue->state == CONVERT_NEEDS_ROOM && !has_rows_in_progress(queue)) {
            make_way(queue);
            queue->state = CONVERT_IDLE;
        }
    }
    keep_room(queue);
}

void convert_queue_add(struct convert_queue *queue, struct message *message)
{
    enqueue(&queue->waiting, message);
    if (queue->state == CONVERT_IDLE)
        work(queue);
}

void convert_queue_add_again(struct convert_queue *queue, struct message *message, uint32_t record,
                             enum record_state state)
{
    records_set_state(message_records(message, queue->budget), record, state, queue->budget);
    enqueue(&queue->waiting, message);
}

/* For a message whose wait is over, and the reference that was held for that. */
static void resume(struct convert_queue *queue, struct message *message)
{
    enqueue(&queue->waiting, message);
    message->references--;
}

void convert_queue_begin_slice(struct convert_queue *queue)
{
    queue->work = 0;
}

ph_ms convert_queue_step(struct convert_queue *queue)
{
    for (size_t i = 0; i < queue->target_count; i++)
        for (struct message *message; (message = target_take_refreshed(&queue->targets[i]));)
            resume(queue, message);
    work(queue);
    for (size_t i = 0; i < queue->target_count; i++)
        if (!queue->targets[i].warnings_wait_for_row)
            target_log_warnings(&queue->targets[i]);

    struct queue ready = {0};
    ph_ms wake_at = revisions_step(&queue->revisions, &ready);
    while (ready.count)
        resume(queue, queue_pop(&ready));
    queue_done(&ready);
    bool has_time_aside = queue->aside.count && queue->aside_until > queue->clock->now;
    return has_time_aside ? earlier(wake_at, queue->aside_until) : wake_at;
}

bool convert_queue_is_empty(const struct convert_queue *queue)
{
    bool is_held_up = queue->revisions.missing_count > 0 || has_stuck_messages(queue);
    return !queue->pass.message && !queue->waiting.count && (!queue->aside.count || is_held_up) &&
           !has_schema_waits(queue) && revisions_are_idle(&queue->revisions);
}
