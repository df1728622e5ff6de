#include "writer.h"

#include "split.h"

#define PROBE_SCHEMA_AGE PH_SECOND /* a probe says little unless the schema is this fresh too */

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
    writer->recovery.last_success = PH_MAX(writer->recovery.last_success, batch->written_at);
    writer->writes++;
    writer->rows_stored += batch->rows.count;
    batch_report(batch, ROW_STORED, &writer->context.listener);
    pending_note_success(&writer->pending, batch->written_at);
}

static void read_schema_if_changed(const struct writer *writer, const struct batch *batch)
{
    if (batch->answer.kind == PH_TABLE_CHANGED)
        table_schema_request(table_of(writer), now_of(writer), READ_SOON);
}

static void on_write_failed(struct writer *writer, struct batch *batch)
{
    batch->failure = batch->answer;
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

static bool must_convert_again(const struct writer *writer, const struct batch *batch)
{
    bool is_idle = batch->state == BATCH_READY || batch->state == BATCH_AWAITING_SCHEMA ||
                   batch->state == BATCH_BACKING_OFF || batch->state == BATCH_AWAITING_PROBE;
    return is_idle && is_outdated(writer, batch) &&
           !retry_keeps_old_rows(batch->history, &batch->failure);
}

/* In an outage the batches share one probe in each period. */
static ph_ms probe_time(const struct writer *writer, const struct batch *batch)
{
    bool is_outage = batch->history.probe == PROBE_FOR_OUTAGE;
    return is_outage ? PH_MAX(batch->wake_at, writer->next_probe_at) : batch->wake_at;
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
        table_schema_request(table, time - PROBE_SCHEMA_AGE, READ_SOON);
        if (!table_schema_is_newer_than(table, time - PROBE_SCHEMA_AGE) && !table->failures)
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

/* Takes the batch one state further. False if it has to wait. */
static bool advance(struct writer *writer, struct batch *batch)
{
    bool has_failed = batch->is_answered && batch->answer.kind != PH_DONE;
    switch (batch->state) {
    case BATCH_READY:
        if (!connection_take(&writer->connections, &batch->connection))
            return false;
        if (writer->recovery.last_success > batch->waiting_since)
            batch->others = OTHERS_PASSED_SINCE_WAITING;
        return checks_advance(&writer->context, batch);
    case BATCH_LOOKING_UP:
        if (!has_failed)
            return checks_advance(&writer->context, batch);
        on_lookup_failed(writer, batch);
        return true;
    case BATCH_AWAITING_SCHEMA:
    case BATCH_LEASING:
        return checks_advance(&writer->context, batch);
    case BATCH_CHECKED:
        write_or_divide(writer, batch);
        return true;
    case BATCH_SEARCHING:
        if (!batch->is_answered)
            return false;
        recovery_decide(&writer->recovery, batch,
                        batch->answer.kind == PH_ROWS_REJECTED ? SEARCH_FOUND_ROWS : SEARCH_FAILED);
        return true;
    case BATCH_WRITING:
        if (!batch->is_answered)
            return false;
        batch->written_at = batch->sent_at;
        (has_failed ? on_write_failed : on_stored)(writer, batch);
        return true;
    case BATCH_BACKING_OFF:
        if (batch->wake_at > now_of(writer))
            return false;
        writer->recovery.retries++;
        batch_set_state(batch, BATCH_READY);
        return true;
    case BATCH_AWAITING_PROBE:
        return try_to_probe(writer, batch);
    case BATCH_PROBING:
        if (!batch->is_answered)
            return false;
        (has_failed ? on_probe_failed : on_probe_passed)(writer, batch);
        return true;
    case BATCH_FINISHED:
        break;
    }
    return false;
}

ph_ms writer_advance(struct writer *writer, struct batch *batch)
{
    bool has_moved = false;
    for (;; has_moved = true) {
        if (must_convert_again(writer, batch))
            recovery_convert_again(&writer->recovery, batch);
        else if (!advance(writer, batch))
            break;
    }
    if (has_moved)
        return now_of(writer);
    if (batch->state == BATCH_BACKING_OFF)
        return batch->wake_at;
    bool awaits_time =
        batch->state == BATCH_AWAITING_PROBE && probe_time(writer, batch) > now_of(writer);
    return awaits_time ? probe_time(writer, batch) : PH_NEVER;
}
