#include "pass.h"

#include <stdio.h>
#include <stdlib.h>

/* Work is counted in bytes, of which this many take a few hundredths of a second. */
#define SLICE (16 * PH_MIB)
#define WORK_OF_RECORD ((size_t)256)
/* Some columns read an envelope again for each of its records, so up to this much of it counts. */
#define MOST_WORK_OF_ENVELOPE (SLICE / 64)
#define MOST_WORK_OF_FAILED_UNPACKING (SLICE / 4)

struct pass {
    struct context *context;
    struct inflight *inflight;
    struct targets *targets;
    ph_reader *reader;
    struct workspace *space;
    size_t work; /* in this slice */
    ph_buf scratch;

    struct message *message; /* NULL: none is open */
    bool takes_all;          /* else only the records that are new or outdated */
    uint32_t number;         /* of the record that is next */
    struct target *target;   /* NULL until that record has been read and routed */
    ph_record record;
};

struct pass *pass_new(struct context *context, struct inflight *inflight, struct targets *targets,
                      ph_reader *reader, struct workspace *space)
{
    struct pass *pass = PH_NEW(struct pass);
    *pass = (struct pass){
        .context = context,
        .inflight = inflight,
        .targets = targets,
        .reader = reader,
        .space = space,
    };
    return pass;
}

void pass_free(struct pass *pass)
{
    if (!pass)
        return;
    if (pass->message)
        ph_reader_close(pass->reader);
    ph_buf_done(&pass->scratch);
    free(pass);
}

void pass_begin_slice(struct pass *pass)
{
    pass->work = 0;
}

struct message *pass_message(const struct pass *pass)
{
    return pass->message;
}

static bool has_been_row(enum record_state state)
{
    return state == RECORD_OUTDATED || state == RECORD_OUTDATED_TO_RESEND;
}

static bool is_to_convert(enum record_state state)
{
    return state != RECORD_DONE && state != RECORD_FAILED;
}

/* Of the record in hand. */
static enum record_state state_of(const struct pass *pass)
{
    return records_state(pass->message->records, pass->number);
}

static void set_state(struct pass *pass, enum record_state state)
{
    message_set_record_state(pass->message, pass->number, state, pass->context->budget);
}

/* ---- Failures ---- */

static struct failure *failure_of(const struct pass *pass, const ph_refusal *refusal)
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
        .table = pass->target ? target_name(pass->target) : NULL,
        .failed_at = pass->context->clock.wall,
    };
    return failure_new(&model, pass->context->budget);
}

static void fail(struct pass *pass, struct message *message, uint32_t number,
                 struct failure *failure)
{
    pass->context->stats.rows_parse_failed +=
        !has_been_row(records_state(message->records, number));
    message_fail_record(message, number, failure, pass->context->budget);
}

static void fail_record(struct pass *pass, const ph_refusal *refusal)
{
    struct failure *failure = failure_of(pass, refusal);
    fail(pass, pass->message, pass->number, failure);
    failure_release(failure, pass->context->budget);
}

/* A payload that has never been read counts as one record. One that has can still become
 * unreadable, if its schema is deleted. */
static void fail_message(struct pass *pass, struct message *message, const ph_refusal *refusal)
{
    struct failure *failure = failure_of(pass, refusal);
    bool is_unread = message->record_count == 0;
    message->record_count += is_unread;
    for (uint32_t number = 0; number < message->record_count; number++)
        if (is_unread || is_to_convert(records_state(message->records, number)))
            fail(pass, message, number, failure);
    failure_release(failure, pass->context->budget);
}

/* ---- A record ---- */

static void add_row(struct pass *pass, ph_converter *converter, const ph_row_notes *notes)
{
    struct message *message = pass->message;
    enum record_state state = state_of(pass);
    pass->work += pass->scratch.size;
    workspace_note_row(pass->space, pass->scratch.size);
    pass->context->stats.rows_parsed_ok += !has_been_row(state);

    struct row *row = row_new(message, pass->number, &pass->scratch, pass->context->budget);
    row->must_resend = message->must_resend || state == RECORD_OUTDATED_TO_RESEND;
    if (state != RECORD_DONE)
        set_state(pass, RECORD_DONE);
    target_add(pass->target, row, notes);
    if (notes->dropped_count)
        ph_converter_log_drops(converter, PH_MESSAGE_ID(message->content.id),
                               PH_TEXT("table", target_name(pass->target)));
}

static void explain_lack_of_room(const struct pass *pass, size_t room, ph_refusal *refusal)
{
    *refusal = (ph_refusal){.summary = "the row does not fit in memory beside its payload",
                            .detail = "; raise maxBufferedBytes",
                            .path = "$"};
    snprintf(refusal->message, sizeof refusal->message,
             "the message makes a row of more than %zu bytes, which is all that its decoded "
             "payload of %zu bytes and the other messages leave; raise maxBufferedBytes",
             room, pass->space->payload_size);
}

static void take_refusal(struct pass *pass, ph_convert_result result, ph_refusal *refusal)
{
    refusal->stage = result == PH_MALFORMED ? PH_FAILED_PARSE : PH_FAILED_CONVERT;
    if (result == PH_MALFORMED || target_schema_is_fresh_for(pass->target, pass->message)) {
        fail_record(pass, refusal);
        return;
    }
    if (state_of(pass) == RECORD_DONE)
        set_state(pass, RECORD_NEW);
    target_await_schema(pass->target, pass->message);
}

/* False if it has to wait for room. */
static bool convert_record(struct pass *pass)
{
    size_t offer = workspace_offer(pass->space);
    if (offer == 0)
        return false;
    size_t limit = workspace_row_limit(pass->space, offer);
    const ph_record *record = &pass->record;
    if (record->parent_count)
        pass->work += PH_MIN(ph_document_text(record->document).size, MOST_WORK_OF_ENVELOPE);
    ph_refusal refusal;
    row_prepare(&pass->scratch);
    ph_converter *converter = target_converter(pass->target);
    ph_convert_result result = ph_convert(converter, record, limit, &pass->scratch, &refusal);
    const ph_row_notes *notes = ph_converter_notes(converter);
    target_hold_warnings(pass->target, pass->message,
                         result == PH_CONVERTED && notes->leaves_out_values);
    bool must_wait = workspace_must_wait(pass->space, offer, result == PH_ROW_TOO_BIG);
    if (result == PH_CONVERTED) {
        add_row(pass, converter, notes);
        return true;
    }
    pass->work += result == PH_ROW_TOO_BIG ? limit : pass->scratch.capacity;
    ph_buf_done(&pass->scratch); /* it may have grown large */
    if (must_wait)
        return false;
    if (result == PH_ROW_TOO_BIG && limit < offer)
        explain_lack_of_room(pass, limit, &refusal);
    take_refusal(pass, result, &refusal);
    return true;
}

/* Sets the target, unless that is the end of the record. */
static void read_record(struct pass *pass)
{
    if (!pass->takes_all && !is_to_convert(state_of(pass))) {
        ph_reader_skip(pass->reader);
        return;
    }
    ph_refusal refusal;
    size_t index;
    switch (ph_reader_next(pass->reader, &pass->record, &index, &refusal)) {
    case PH_READ_ROUTED:
        pass->target = targets_at(pass->targets, index);
        break;
    case PH_READ_DROPPED:
        pass->context->stats.records_dropped++;
        if (!pass->takes_all)
            set_state(pass, RECORD_DONE);
        break;
    case PH_READ_FAILED:
        fail_record(pass, &refusal);
        break;
    }
}

/* ---- A message ---- */

static void close_message(struct pass *pass)
{
    struct message *message = pass->message;
    ph_reader_close(pass->reader);
    workspace_close(pass->space);
    pass->message = NULL;
    pass->target = NULL;
    message->is_overdue &= message->is_queued;
    inflight_drop_reference(pass->inflight, message);
}

enum pass_result pass_continue(struct pass *pass)
{
    for (; pass->number < pass->message->record_count; pass->number++) {
        if (pass->work >= SLICE)
            return PASS_NEEDS_TIME;
        pass->work += WORK_OF_RECORD;
        if (!pass->target)
            read_record(pass);
        if (pass->target && !convert_record(pass))
            return PASS_NEEDS_ROOM;
        pass->target = NULL;
        pass->space->has_last_chance = false;
    }
    close_message(pass);
    return PASS_MOVED_ON;
}

void pass_break_off(struct pass *pass)
{
    for (; pass->takes_all && pass->number < pass->message->record_count; pass->number++)
        set_state(pass, RECORD_NEW);
    close_message(pass);
}

/* For a message that is dropped or has failed as a whole, in so much room. */
static void take_fate(struct pass *pass, struct message *message, size_t room)
{
    ph_refusal refusal;
    size_t index;
    if (ph_reader_next(pass->reader, &pass->record, &index, &refusal) == PH_READ_DROPPED) {
        pass->context->stats.records_dropped++;
        return;
    }
    if (refusal.stage == PH_FAILED_UNPACK)
        pass->work += PH_MIN(room, MOST_WORK_OF_FAILED_UNPACKING);
    fail_message(pass, message, &refusal);
}

/* False if it fails, since it does not have the records that a replay is to take. */
static bool open_records(struct pass *pass, struct message *message)
{
    uint32_t count = ph_reader_count(pass->reader);
    bool is_first = message->record_count == 0;
    bool is_selected = message->records && message->records->selection;
    ph_refusal refusal;
    if (is_first && is_selected &&
        !records_select(message->records, count, pass->context->budget, &refusal)) {
        fail_message(pass, message, &refusal);
        return false;
    }
    size_t unpacked_size = ph_reader_unpacked_size(pass->reader);
    workspace_open(pass->space, unpacked_size);
    message->record_count = count;
    pass->message = message;
    pass->takes_all = is_first && !is_selected;
    pass->number = 0;
    pass->work += unpacked_size;
    return true;
}

enum pass_result pass_begin(struct pass *pass, struct message *message)
{
    if (pass->work >= SLICE)
        return PASS_NEEDS_TIME;
    size_t room = workspace_offer_to_open(pass->space);
    if (room == 0)
        return PASS_NEEDS_ROOM;
    ph_reader_state state = ph_reader_open(pass->reader, &message->content, room);
    pass->work += message->content.data.size;
    if (state == PH_READER_NEEDS_ROOM)
        pass->work += PH_MIN(room, MOST_WORK_OF_FAILED_UNPACKING);
    if (workspace_must_wait(pass->space, room, state == PH_READER_NEEDS_ROOM))
        return PASS_NEEDS_ROOM;
    pass->space->has_last_chance = false;
    if (state == PH_READER_NEEDS_SCHEMA)
        return PASS_NEEDS_REVISION;

    assert(state == PH_READER_OPEN); /* in the most room, what is too large fails */
    if (ph_reader_is_settled(pass->reader))
        take_fate(pass, message, room);
    else if (open_records(pass, message))
        return PASS_MOVED_ON;
    ph_reader_close(pass->reader);
    inflight_drop_reference(pass->inflight, message);
    return PASS_MOVED_ON;
}
