#include "writer.h"

#include "confirmation.h"
#include "split.h"
#include "view_trial.h"

#define PROBE_SCHEMA_AGE PH_SECOND     /* a probe says little unless the schema is this fresh too */
#define WAIT_AFTER_CHANGE ((ph_ms)100) /* in which the batch finds a slot again */

enum {
    PROMPT_PROBE_SHARE = 2 /* a prompt probe takes at most this part of the timeout */
};

void writer_init(struct writer *writer, const struct writer_settings *settings,
                 const struct sink_context *context)
{
    *writer = (struct writer){
        .settings = *settings,
        .context = *context,
        .recovery = {&writer->context, &writer->pending, settings->max_retries,
                     .last_success = INT64_MIN},
        .outage_ended_at = INT64_MIN,
    };
    pending_init(&writer->pending, context->destination, settings->max_rows, context->random);
}

static ph_ms now_of(const struct writer *writer)
{
    return writer->context.destination->clock->now;
}

static struct table_schema *table_of(const struct writer *writer)
{
    return &writer->context.destination->table;
}

static bool is_outdated(const struct writer *writer, const struct batch *batch)
{
    return destination_has_changed(writer->context.destination, batch);
}

/* ---- Answers ---- */

static void on_stored(struct writer *writer, struct batch *batch)
{
    ph_debug("stored", PH_TEXT("destination", writer->context.destination->name),
             PH_INT("rows", batch->rows.count));
    writer->writes++;
    writer->rows_stored += batch->rows.count;
    batch_report(batch, ROW_STORED, &writer->context.listener);
}

static void on_written(struct writer *writer, struct batch *batch)
{
    recovery_note_success(&writer->recovery, batch);
    if (batch->version)
        confirmation_begin(&writer->context, batch);
    else
        on_stored(writer, batch);
}

static void on_looked(struct writer *writer, struct batch *batch)
{
    if (confirmation_conclude(&writer->context, batch)) {
        on_stored(writer, batch);
    } else if (batch->state != BATCH_FINISHED) {
        batch->wake_at = now_of(writer) + WAIT_AFTER_CHANGE;
        batch_set_state(batch, BATCH_BACKING_OFF);
    }
}

static void on_searched(struct writer *writer, struct batch *batch)
{
    recovery_decide(&writer->recovery, batch,
                    batch->answer.kind == PH_ROWS_REJECTED ? SEARCH_FOUND_ROWS : SEARCH_FAILED);
}

static void on_views_tried(struct writer *writer, struct batch *batch)
{
    enum retry_event ending;
    if (view_trial_continue(&writer->context, batch, &ending))
        return;
    if (batch->rows.count)
        recovery_decide(&writer->recovery, batch, ending);
    else
        batch_set_state(batch, BATCH_FINISHED);
}

static void read_schema_if_changed(const struct writer *writer, const struct batch *batch)
{
    if (batch->answer.kind == PH_TABLE_CHANGED)
        table_schema_request(table_of(writer), now_of(writer), READ_SOON);
}

static void on_write_failed(struct writer *writer, struct batch *batch)
{
    batch->failure = batch->answer;
    batch->trial.has_run &= !batch->failure.unlisted;
    if (batch->failure.in_dictionary && batch->failure.in_view)
        batch->waiting_since = earlier(batch->waiting_since, now_of(writer));
    if (!is_outdated(writer, batch))
        read_schema_if_changed(writer, batch);
    recovery_decide(&writer->recovery, batch, WRITE_FAILED);
}

static void on_lookup_failed(struct writer *writer, struct batch *batch)
{
    batch->failure = (ph_outcome){.kind = PH_TRY_LATER, .error = batch->answer.error};
    recovery_decide(&writer->recovery, batch, LOOKUP_FAILED);
}

static void on_probe_failed(struct writer *writer, struct batch *batch)
{
    batch->failure.error = batch->answer.error; /* what is wrong now */
    if (batch->history.probe != PROBE_FOR_OUTAGE)
        batch->failure.kind = PH_TRY_LATER;
    read_schema_if_changed(writer, batch);
    recovery_decide(&writer->recovery, batch, PROBE_FAILED);
}

static void on_probe_passed(struct writer *writer, struct batch *batch)
{
    ph_ms longest = writer->settings.timeout_seconds * PH_SECOND / PROMPT_PROBE_SHARE;
    if (batch->history.probe == PROBE_FOR_OUTAGE)
        writer->outage_ended_at = now_of(writer);
    recovery_decide(&writer->recovery, batch,
                    now_of(writer) - batch->sent_at <= longest ? PROBE_PASSED
                                                               : PROBE_PASSED_SLOWLY);
}

/* ---- Waiting ---- */

static bool is_idle(const struct batch *batch)
{
    return batch->state == BATCH_READY || batch->state == BATCH_AWAITING_SCHEMA ||
           batch->state == BATCH_BACKING_OFF || batch->state == BATCH_AWAITING_PROBE;
}

/* For a batch between two requests. */
static void follow_changes(struct writer *writer, struct batch *batch)
{
    confirmation_review(&writer->context, batch);
    if (is_idle(batch) && is_outdated(writer, batch) &&
        !retry_keeps_old_rows(batch->history, &batch->failure))
        recovery_convert_again(&writer->recovery, batch);
}

/* In an outage the batches share one probe in each period. */
static ph_ms probe_time(const struct writer *writer, const struct batch *batch)
{
    bool is_outage = batch->history.probe == PROBE_FOR_OUTAGE;
    return is_outage ? PH_MAX(batch->wake_at, writer->next_probe_at) : batch->wake_at;
}

/* The trial needs the views as they were when they threw. */
static bool precedes_trial(const struct writer *writer, const struct batch *batch)
{
    return batch->history.probe == PROBE_FOR_REJECTION && batch->failure.in_view &&
           !table_of(writer)->info.view_failure_is_clean;
}

static bool try_to_probe(struct writer *writer, struct batch *batch)
{
    struct table_schema *table = table_of(writer);
    bool is_outage = batch->history.probe == PROBE_FOR_OUTAGE;
    ph_ms time = probe_time(writer, batch);
    if (is_outage && writer->outage_ended_at > batch->awaits_probe_since) {
        recovery_decide(&writer->recovery, batch,
                        PROBE_PASSED_SLOWLY); /* another batch's, which we have not timed */
        return true;
    }
    if (time > now_of(writer))
        return false;
    if (batch->version) {
        ph_ms since = time - (precedes_trial(writer, batch) ? 0 : PROBE_SCHEMA_AGE);
        table_schema_request(table, since, READ_SOON);
        if (!table_schema_is_newer_than(table, since) && !table->failures)
            return false;
    }
    if (!connection_take(&writer->connections, &batch->connection))
        return false;
    if (is_outage)
        writer->next_probe_at = now_of(writer) + PROBE_PERIOD;
    destination_probe(writer->context.destination, batch);
    return true;
}

/* ---- Going on ---- */

static void write_or_divide(struct writer *writer, struct batch *batch)
{
    if (batch->part_rows == 0) {
        destination_write(writer->context.destination, batch);
        return;
    }
    pending_add_in_front(&writer->pending, split_checked(batch, writer->context.random));
    batch_set_state(batch, BATCH_FINISHED);
}

static bool begin_try(struct writer *writer, struct batch *batch)
{
    if (!connection_take(&writer->connections, &batch->connection))
        return false;
    if (writer->recovery.last_success > batch->waiting_since)
        batch->others = OTHERS_PASSED_SINCE_WAITING;
    return view_trial_begin_first(&writer->context, batch) ||
           checks_advance(&writer->context, batch);
}

static void take_answer(struct writer *writer, struct batch *batch)
{
    bool has_failed = batch->answer.kind != PH_DONE;
    if (batch->state == BATCH_WRITING) {
        batch->written_at = batch->sent_at;
        (has_failed ? on_write_failed : on_written)(writer, batch);
    } else if (batch->state == BATCH_PROBING) {
        (has_failed ? on_probe_failed : on_probe_passed)(writer, batch);
    } else {
        (batch->state == BATCH_SEARCHING ? on_searched : on_views_tried)(writer, batch);
    }
}

/* Takes the batch one state further. False if it has to wait. */
static bool advance(struct writer *writer, struct batch *batch)
{
    switch (batch->state) {
    case BATCH_READY:
        return begin_try(writer, batch);
    case BATCH_LOOKING_UP:
        if (!batch->is_answered || batch->answer.kind == PH_DONE)
            return checks_advance(&writer->context, batch);
        on_lookup_failed(writer, batch);
        return true;
    case BATCH_AWAITING_SCHEMA:
    case BATCH_LEASING:
        return checks_advance(&writer->context, batch);
    case BATCH_CHECKED:
        write_or_divide(writer, batch);
        return true;
    case BATCH_WRITING:
    case BATCH_SEARCHING:
    case BATCH_TRYING_VIEWS:
    case BATCH_PROBING:
        if (!batch->is_answered)
            return false;
        take_answer(writer, batch);
        return true;
    case BATCH_CONFIRMING:
        if (!confirmation_is_answered(&writer->context, batch))
            return false;
        on_looked(writer, batch);
        return true;
    case BATCH_BACKING_OFF:
        if (batch->wake_at > now_of(writer))
            return false;
        writer->recovery.retries++;
        batch_set_state(batch, BATCH_READY);
        return true;
    case BATCH_AWAITING_PROBE:
        return try_to_probe(writer, batch);
    case BATCH_FINISHED:
        break;
    }
    return false;
}

ph_ms writer_advance(struct writer *writer, struct batch *batch)
{
    bool has_moved = false;
    for (;; has_moved = true) {
        if (is_idle(batch))
            follow_changes(writer, batch);
        if (!advance(writer, batch))
            break;
    }
    if (has_moved || batch->state == BATCH_FINISHED)
        return now_of(writer);
    if (batch->state == BATCH_BACKING_OFF)
        return batch->wake_at;
    if (batch->state == BATCH_AWAITING_SCHEMA && batch->look.until > now_of(writer))
        return batch->look.until;
    bool awaits_time =
        batch->state == BATCH_AWAITING_PROBE && probe_time(writer, batch) > now_of(writer);
    return awaits_time ? probe_time(writer, batch) : PH_NEVER;
}
