#include "writer.h"

#include "split.h"

#define FIRST_RETRY_WAIT PH_SECOND
#define LONGEST_RETRY_WAIT (30 * PH_SECOND)
#define PROBE_PERIOD (5 * PH_SECOND)
#define PROBE_SCHEMA_AGE PH_SECOND /* a probe says little unless the schema is this fresh too */
#define SLOW_LIMIT_TIME (600 * PH_SECOND)

enum {
    PROMPT_PROBE_SHARE = 2 /* a prompt probe takes at most this part of the timeout */
};

void writer_init(struct writer *writer, const struct writer_settings *settings,
                 const struct attempt_context *context)
{
    *writer = (struct writer){
        .settings = *settings,
        .context = *context,
        .aside.since = PH_NEVER,
        .last_success = INT64_MIN,
        .outage_ended_at = INT64_MIN,
    };
}

void writer_done(struct writer *writer, ph_budget *budget)
{
    batch_list_free(writer->pending, budget);
    rows_free(&writer->aside.rows, budget);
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
    return batch->version != table_of(writer)->version;
}

/* ---- Pending batches ---- */

size_t writer_row_limit(const struct writer *writer)
{
    bool is_limited = now_of(writer) < writer->slow_limit.until;
    return is_limited ? writer->slow_limit.rows : writer->settings.max_rows;
}

static void add_in_front(struct writer *writer, struct batch *batches)
{
    batch_list_append(&batches, writer->pending);
    writer->pending = batches;
}

static struct batch *make_batches(const struct writer *writer, struct queue *rows)
{
    struct batch *batches =
        destination_make_batches(writer->context.destination, rows, writer->context.random);
    queue_done(rows);
    return batches;
}

void writer_add(struct writer *writer, struct queue *rows)
{
    add_in_front(writer, make_batches(writer, rows));
}

static void resume(struct writer *writer, struct queue *rows, enum other_writes others)
{
    struct batch *batches = make_batches(writer, rows);
    set_aside_resume(&writer->aside, batches, others);
    add_in_front(writer, batches);
    writer->retries++;
}

static void resume_all(struct writer *writer)
{
    struct queue *waiting = &writer->aside.rows;
    while (waiting->count) {
        struct queue rows = {0};
        queue_move(&rows, waiting, PH_MIN(waiting->count, writer_row_limit(writer)));
        resume(writer, &rows, OTHERS_PASSED_SINCE_WAITING);
    }
    set_aside_reset(&writer->aside);
}

ph_ms writer_step(struct writer *writer)
{
    ph_ms now = now_of(writer);
    if (set_aside_next_try(&writer->aside) > now)
        return set_aside_next_try(&writer->aside);
    struct queue rows = {0};
    set_aside_take_one(&writer->aside, &rows, now, writer->context.random);
    resume(writer, &rows, OTHERS_UNKNOWN);
    return now;
}

/* ---- What the retry policy asks for ---- */

static void log_retry(const struct writer *writer, const struct batch *batch, unsigned retry,
                      ph_ms wait)
{
    ph_warn_counted("write failed; retrying",
                    PH_TEXT("destination", writer->context.destination->name),
                    PH_INT("rows", batch->rows.count), PH_INT("retry", retry),
                    PH_INT("wait-ms", wait), PH_TEXT("error", batch->failure.error.text));
}

static void resend(struct writer *writer, struct batch *batch)
{
    writer->retries++;
    batch_set_state(batch, BATCH_READY);
}

static void back_off(struct writer *writer, struct batch *batch)
{
    unsigned failures = batch->history.failures;
    ph_ms wait = ph_backoff(FIRST_RETRY_WAIT, LONGEST_RETRY_WAIT, PH_MAX(failures, 1),
                            writer->context.random);
    batch->wake_at = now_of(writer) + wait;
    batch_set_state(batch, BATCH_BACKING_OFF);
    if (failures)
        log_retry(writer, batch, failures, wait);
}

static void await_probe(struct writer *writer, struct batch *batch)
{
    bool is_outage = batch->history.probe == PROBE_FOR_OUTAGE;
    bool is_first = batch->state != BATCH_PROBING || !batch->has_stalled;
    batch->has_stalled |= is_outage;
    batch->wake_at = now_of(writer) + (is_outage && is_first ? PROBE_PERIOD : 0);
    batch->awaits_probe_since = now_of(writer);
    batch_set_state(batch, BATCH_AWAITING_PROBE);
}

/* With deduplicateMessages a lookup finds what is stored, but for rows that must go regardless. */
static void warn_of_new_token(const struct writer *writer, const struct batch *batch)
{
    bool may_repeat = batch->version && batch->history.stored != STORED_NOTHING &&
                      (!attempt_looks_up(&writer->context) || row_at(&batch->rows, 0)->must_resend);
    if (may_repeat)
        ph_warn_counted("a batch that may have been stored goes under a new token; rows may repeat",
                        PH_TEXT("table", writer->context.destination->name),
                        PH_INT("rows", batch->rows.count),
                        PH_TEXT("error", batch->failure.error.text));
}

static void convert_again(struct writer *writer, struct batch *batch)
{
    warn_of_new_token(writer, batch);
    for (size_t i = 0; i < batch->rows.count; i++)
        row_at(&batch->rows, i)->message->is_overdue = true;
    batch_report(batch, ROW_OUTDATED, &writer->context.listener);
}

static void await_others(struct writer *writer, struct batch *batch)
{
    if (is_outdated(writer, batch)) {
        convert_again(writer, batch);
        return;
    }
    warn_of_new_token(writer, batch);
    log_retry(writer, batch, writer->aside.tries + 1, FIRST_RETRY_WAIT);
    set_aside_add(&writer->aside, batch, now_of(writer), writer->context.random);
    batch_set_state(batch, BATCH_FINISHED);
}

/* The batch's last INSERT may still be running, and a lookup under another token would not wait
 * for it. */
static void delay_until_insert_ends(const struct writer *writer, const struct batch *batch,
                                    struct batch *parts)
{
    for (struct batch *part = parts; part; part = part->next) {
        part->wake_at = leases_insert_end(writer->context.leases, batch->written_at);
        batch_set_state(part, BATCH_BACKING_OFF);
    }
}

static void split(struct writer *writer, struct batch *batch)
{
    bool was_slow = batch->failure.kind == PH_TIMED_OUT;
    if (was_slow) {
        writer->slow_limit.rows = PH_MIN(writer_row_limit(writer), (batch->rows.count + 1) / 2);
        writer->slow_limit.until = now_of(writer) + SLOW_LIMIT_TIME;
    }
    warn_of_new_token(writer, batch);
    struct batch *parts = split_batch(batch, writer->context.random);
    if (was_slow && attempt_looks_up(&writer->context))
        delay_until_insert_ends(writer, batch, parts);
    if (batch->is_sub_batch) /* batches that were split earlier are finished first */
        add_in_front(writer, parts);
    else
        batch_list_append(&writer->pending, parts);
    batch_set_state(batch, BATCH_FINISHED);
}

static void reject(struct writer *writer, struct batch *batch)
{
    batch_report(batch, ROW_REJECTED, &writer->context.listener);
}

static enum other_writes other_writes_of(const struct writer *writer, const struct batch *batch)
{
    if (batch->others == OTHERS_UNKNOWN && writer->last_success >= batch->failing_since)
        return OTHERS_PASSED_SINCE_FAILING;
    return batch->others;
}

static void decide(struct writer *writer, struct batch *batch, enum retry_event event)
{
    static void (*const actions[])(struct writer *, struct batch *) = {
        [RETRY_RESEND] = resend,     [RETRY_BACK_OFF] = back_off,
        [RETRY_PROBE] = await_probe, [RETRY_AWAIT_OTHERS] = await_others,
        [RETRY_SPLIT] = split,       [RETRY_CONVERT_AGAIN] = convert_again,
        [RETRY_REJECT] = reject,
    };
    batch->failing_since = earlier(batch->failing_since, now_of(writer));
    struct retry_situation situation = {
        .failure = &batch->failure,
        .rows = batch->rows.count,
        .first_row_size = row_at(&batch->rows, 0)->size,
        .schema_has_changed = is_outdated(writer, batch),
        .view_failure_is_clean = table_of(writer)->info.view_failure_is_clean,
        .others = other_writes_of(writer, batch),
        .rows_awaiting_others = writer->aside.rows.count,
        .max_retries = writer->settings.max_retries,
    };
    struct retry_decision decision = retry_decide(batch->history, event, &situation);
    batch->history = decision.history;
    if (event == WRITE_FAILED && batch->version)
        attempt_note_failure(&writer->context, batch);
    actions[decision.action](writer, batch);
}

/* ---- Answers ---- */

static void on_stored(struct writer *writer, struct batch *batch)
{
    ph_debug("stored", PH_TEXT("destination", writer->context.destination->name),
             PH_INT("rows", batch->rows.count));
    writer->last_success = PH_MAX(writer->last_success, batch->written_at);
    writer->writes++;
    writer->rows_stored += batch->rows.count;
    batch_report(batch, ROW_STORED, &writer->context.listener);
    if (writer->last_success >= writer->aside.since)
        resume_all(writer);
}

static void read_schema_if_changed(const struct writer *writer, const struct batch *batch)
{
    if (batch->answer.kind == PH_TABLE_CHANGED)
        table_schema_request(table_of(writer), now_of(writer), READ_SOON);
}

static void on_write_failed(struct writer *writer, struct batch *batch)
{
    batch->failure = batch->answer;
    if (batch->failure.in_dictionary)
        batch->waiting_since = earlier(batch->waiting_since, now_of(writer));
    if (!is_outdated(writer, batch))
        read_schema_if_changed(writer, batch);
    decide(writer, batch, WRITE_FAILED);
}

static void on_lookup_failed(struct writer *writer, struct batch *batch)
{
    batch->failure = (ph_outcome){.kind = PH_TRY_LATER, .error = batch->answer.error};
    decide(writer, batch, LOOKUP_FAILED);
}

static void on_probe_failed(struct writer *writer, struct batch *batch)
{
    batch->failure.error = batch->answer.error; /* what is wrong now */
    if (batch->history.probe != PROBE_FOR_OUTAGE)
        batch->failure.kind = PH_TRY_LATER;
    read_schema_if_changed(writer, batch);
    decide(writer, batch, PROBE_FAILED);
}

static void on_probe_passed(struct writer *writer, struct batch *batch)
{
    ph_ms longest = writer->settings.timeout_seconds * PH_SECOND / PROMPT_PROBE_SHARE;
    if (batch->history.probe == PROBE_FOR_OUTAGE)
        writer->outage_ended_at = now_of(writer);
    decide(writer, batch,
           now_of(writer) - batch->sent_at <= longest ? PROBE_PASSED : PROBE_PASSED_SLOWLY);
}

/* ---- Waiting ---- */

/* Rows that may be stored keep their bytes, until the server will not have them. */
static bool must_convert_again(const struct writer *writer, const struct batch *batch)
{
    bool is_idle = batch->state == BATCH_READY || batch->state == BATCH_AWAITING_SCHEMA ||
                   batch->state == BATCH_BACKING_OFF || batch->state == BATCH_AWAITING_PROBE;
    if (!is_idle || !is_outdated(writer, batch))
        return false;
    return batch->history.stored == STORED_NOTHING || batch->history.probe == PROBE_FOR_REJECTION ||
           batch->failure.kind == PH_TABLE_CHANGED;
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
        decide(writer, batch, PROBE_PASSED_SLOWLY); /* another batch's, which we have not timed */
        return true;
    }
    if (time > now_of(writer))
        return false;
    if (batch->version) {
        table_schema_request(table, time - PROBE_SCHEMA_AGE, READ_SOON);
        if (!table_schema_is_newer_than(table, time - PROBE_SCHEMA_AGE) && !table->failures)
            return false;
    }
    if (is_outage)
        writer->next_probe_at = now_of(writer) + PROBE_PERIOD;
    destination_probe(writer->context.destination, batch);
    return true;
}

/* Takes the batch one state further. False if it has to wait. */
static bool advance(struct writer *writer, struct batch *batch)
{
    bool has_failed = batch->is_answered && batch->answer.kind != PH_DONE;
    switch (batch->state) {
    case BATCH_READY:
        if (writer->last_success > batch->waiting_since)
            batch->others = OTHERS_PASSED_SINCE_WAITING;
        return attempt_advance(&writer->context, batch);
    case BATCH_LOOKING_UP:
        if (!has_failed)
            return attempt_advance(&writer->context, batch);
        on_lookup_failed(writer, batch);
        return true;
    case BATCH_AWAITING_SCHEMA:
    case BATCH_LEASING:
        return attempt_advance(&writer->context, batch);
    case BATCH_WRITING:
        if (!batch->is_answered)
            return false;
        batch->written_at = batch->sent_at;
        (has_failed ? on_write_failed : on_stored)(writer, batch);
        return true;
    case BATCH_BACKING_OFF:
        if (batch->wake_at > now_of(writer))
            return false;
        resend(writer, batch);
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
            convert_again(writer, batch);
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
