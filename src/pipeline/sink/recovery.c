#include "recovery.h"

#include "checks.h"

#include <stdlib.h>

#define LONGEST_DEFERRED_WAIT (5 * PH_SECOND)
#define PROBE_PERIOD (5 * PH_SECOND)   /* in an outage */
#define PROBE_SCHEMA_AGE PH_SECOND     /* a probe says little unless the schema is this fresh too */
#define WAIT_AFTER_CHANGE ((ph_ms)100) /* in which the batch finds a slot again */

enum {
    PROMPT_PROBE_SHARE = 2, /* a prompt probe takes at most this part of the timeout */
    ROWS_TO_MEET_SHARD = 8, /* for each shard that there is */
    USUAL_SHARD_COUNT = 4,
    /* When one shard rejects its rows the others may store theirs, so each failed sub-batch makes
     * copies. With this many parts, one bad row costs little more than the first try's copies. */
    PARTS_IF_SHARDED = 32,
};

struct deferral {
    struct queue rows;            /* all of the table's current version */
    ph_ms since;                  /* PH_NEVER: no rows wait, and none is being tried */
    ph_ms failing_since;          /* when the batches that they are from first failed */
    ph_table_changes changes;     /* as the first of them knew them */
    struct retry_history history; /* of the latest */
    ph_error error;               /* likewise */
    unsigned tries;
    ph_ms next_try_at;
};

struct recovery {
    const struct destination *destination;
    const struct clock *clock;
    uint64_t *random;
    struct backlog *backlog;
    struct connection_user *connections;
    unsigned max_retries;
    ph_ms longest_prompt_probe;

    /* In an outage the batches share their probes. */
    ph_ms next_probe_at;
    ph_ms outage_ended_at;

    ph_ms last_success; /* when the latest write that succeeded was sent */
    /* A write counts as a success only after this many more rows, since a few may all have gone to
     * other shards than the one that has failed. */
    size_t rows_to_reach_shards;
    struct deferral deferral;
};

struct recovery *recovery_new(const struct destination *destination, struct backlog *backlog,
                              struct connection_user *connections)
{
    const ph_write_settings *writes = &destination->context->settings.writes;
    struct recovery *recovery = PH_NEW(struct recovery);
    *recovery = (struct recovery){
        .destination = destination,
        .clock = &destination->context->clock,
        .random = &destination->context->random,
        .backlog = backlog,
        .connections = connections,
        .max_retries = writes->max_retries,
        .longest_prompt_probe = writes->timeout_seconds * PH_SECOND / PROMPT_PROBE_SHARE,
        .outage_ended_at = INT64_MIN,
        .last_success = INT64_MIN,
    };
    recovery_end_deferral(recovery);
    return recovery;
}

void recovery_free(struct recovery *recovery)
{
    if (!recovery)
        return;
    rows_free(&recovery->deferral.rows, recovery->destination->context->budget);
    free(recovery);
}

/* ---- A batch's failure ---- */

static const ph_outcome *failure_of(const struct batch *batch)
{
    static const ph_outcome none = {.kind = PH_DONE};
    return batch->recovery.failure ? batch->recovery.failure : &none;
}

static void set_failure(struct batch *batch, const ph_outcome *failure)
{
    batch->recovery.failure = ph_resize(batch->recovery.failure, 1, sizeof *failure);
    *batch->recovery.failure = *failure;
}

/* For a query that has failed, which says nothing about the rows. */
static void set_failure_of_query(struct batch *batch)
{
    set_failure(batch, &(ph_outcome){.kind = PH_TRY_LATER,
                                     .fails_over = batch->answer->fails_over,
                                     .error = batch->answer->error});
}

bool recovery_has_failed(const struct batch *batch)
{
    return batch->recovery.history.failures > 0;
}

bool recovery_is_in_outage(const struct batch *batch)
{
    return batch->recovery.history.probe == PROBE_FOR_OUTAGE;
}

bool recovery_holds_up_others(const struct batch *batch)
{
    const ph_outcome *failure = failure_of(batch);
    return !retry_suspects_rows(batch->recovery.history, failure, batch->rows.count) &&
           failure->kind != PH_INCOMPLETE;
}

void recovery_find_batch_stall(const struct batch *batch, struct stall *stall)
{
    if (batch->recovery.has_stalled)
        stall_set(stall, batch->recovery.failing_since, &failure_of(batch)->error,
                  "cannot write to %s", batch->destination->name);
}

/* ---- Deferred rows, and whether other INSERTs succeed ---- */

static void plan_deferred_try(struct recovery *recovery)
{
    struct deferral *deferral = &recovery->deferral;
    ph_ms wait =
        ph_backoff(FIRST_RETRY_WAIT, LONGEST_DEFERRED_WAIT, deferral->tries + 1, recovery->random);
    deferral->next_try_at = recovery->clock->now + wait;
}

static void add_deferred(struct recovery *recovery, struct batch *batch)
{
    struct deferral *deferral = &recovery->deferral;
    if (deferral->since == PH_NEVER) {
        deferral->since = recovery->clock->now;
        plan_deferred_try(recovery);
    }
    if (deferral->rows.count == 0)
        deferral->changes = batch->changes;
    deferral->failing_since = earlier(deferral->failing_since, batch->recovery.failing_since);
    deferral->history = retry_inherit(batch->recovery.history);
    deferral->error = failure_of(batch)->error;
    queue_move_all(&deferral->rows, &batch->rows);
}

/* Makes batches of such rows, which go on where the former ones left off. */
static void resume(struct recovery *recovery, struct queue *rows, enum other_inserts other_inserts)
{
    const struct deferral *deferral = &recovery->deferral;
    struct batch *series =
        batch_new_series(recovery->destination, rows, backlog_row_limit(recovery->backlog));
    series->origin = FROM_FAILED_BATCH;
    series->changes = deferral->changes;
    series->recovery = (struct batch_recovery){
        .history = deferral->history,
        .failing_since = deferral->failing_since,
        .deferred_at = deferral->since,
        .other_inserts = other_inserts,
    };
    backlog_add_in_front(recovery->backlog, series);
}

/* It takes a random one, since the first ones may really be bad. */
ph_ms recovery_step_deferred(struct recovery *recovery)
{
    struct deferral *deferral = &recovery->deferral;
    if (deferral->rows.count == 0)
        return PH_NEVER;
    if (deferral->next_try_at > recovery->clock->now)
        return deferral->next_try_at;
    struct queue alone = {0};
    void **chosen = &deferral->rows.items[ph_random(recovery->random) % deferral->rows.count];
    queue_push(&alone, *chosen);
    *chosen = deferral->rows.items[--deferral->rows.count];
    deferral->tries++;
    plan_deferred_try(recovery);
    resume(recovery, &alone, OTHER_INSERTS_UNKNOWN);
    return recovery->clock->now;
}

size_t recovery_deferred_count(const struct recovery *recovery)
{
    return recovery->deferral.rows.count;
}

void recovery_take_deferred(struct recovery *recovery, struct queue *rows)
{
    queue_move_all(rows, &recovery->deferral.rows);
}

void recovery_end_deferral(struct recovery *recovery)
{
    recovery->deferral.since = recovery->deferral.failing_since = PH_NEVER;
    recovery->deferral.tries = 0;
}

void recovery_find_deferred_stall(const struct recovery *recovery, struct stall *stall)
{
    const struct deferral *deferral = &recovery->deferral;
    if (deferral->tries > recovery->max_retries)
        stall_set(stall, deferral->since, &deferral->error, "cannot write to %s",
                  recovery->destination->name);
}

/* Enough rows in a row to have met every shard, but few enough for the batch to have them between
 * two bad ones. A row that has failed before says nothing new. */
static void note_shard_failure(struct recovery *recovery, struct batch *batch)
{
    struct row *first = row_at(&batch->rows, 0);
    if (batch->rows.count == 1 && first->has_failed_alone)
        return;
    first->has_failed_alone |= batch->rows.count == 1;
    size_t shards = destination_info(recovery->destination)->shard_count;
    size_t enough = ROWS_TO_MEET_SHARD * (shards ? shards : USUAL_SHARD_COUNT);
    size_t failed_rows = batch->recovery.history.unlisted.rows;
    recovery->rows_to_reach_shards = PH_MIN(PH_MAX(failed_rows / 3, 2), enough);
}

static void note_success(struct recovery *recovery, size_t rows, ph_ms sent_at)
{
    struct deferral *deferral = &recovery->deferral;
    recovery->rows_to_reach_shards -= PH_MIN(recovery->rows_to_reach_shards, rows);
    if (recovery->rows_to_reach_shards) { /* it is no proof yet, but worth a try */
        deferral->next_try_at = recovery->clock->now;
        return;
    }
    recovery->last_success = PH_MAX(recovery->last_success, sent_at);
    if (sent_at < deferral->failing_since)
        return;
    if (deferral->rows.count)
        resume(recovery, &deferral->rows,
               sent_at < deferral->since ? OTHER_INSERTS_PASSED_SINCE_FAILING
                                         : OTHER_INSERTS_PASSED_SINCE_DEFERRAL);
    recovery_end_deferral(recovery);
}

/* For an INSERT that may have stored it. */
static void note_token_kind(struct batch *batch)
{
    unsigned kind = batch->answer->token_kind;
    if (kind && (batch->recovery.token_kinds & ~kind))
        ph_warn_counted("a batch was sent again to a version that may not know its token; rows may"
                        " repeat",
                        PH_TEXT("table", batch->destination->name),
                        PH_INT("rows", batch->rows.count));
    batch->recovery.token_kinds |= kind;
}

void recovery_note_written(struct recovery *recovery, struct batch *batch)
{
    note_token_kind(batch);
    note_success(recovery, batch->rows.count, batch->written_at);
    batch->recovery.history = (struct retry_history){.stored = STORED_UNKNOWN};
    batch->recovery.has_stalled = false;
    free(batch->recovery.failure);
    batch->recovery.failure = NULL;
}

/* A row that is tried alone may be on its way when the INSERT succeeds that it has waited for. */
static enum other_inserts other_inserts_of(const struct recovery *recovery,
                                           const struct batch *batch)
{
    const struct batch_recovery *known = &batch->recovery;
    if (!failure_of(batch)->in_view && recovery->last_success >= known->deferred_at)
        return OTHER_INSERTS_PASSED_SINCE_DEFERRAL;
    if (known->other_inserts == OTHER_INSERTS_UNKNOWN &&
        recovery->last_success >= known->failing_since)
        return OTHER_INSERTS_PASSED_SINCE_FAILING;
    return known->other_inserts;
}

/* ---- What the retry policy can decide ---- */

static void log_retry(const struct batch *batch, unsigned retry, ph_ms wait)
{
    ph_warn_counted("write failed; retrying", PH_TEXT("destination", batch->destination->name),
                    PH_INT("rows", batch->rows.count), PH_INT("retry", retry),
                    PH_INT("wait-ms", wait), PH_ERROR(&failure_of(batch)->error));
}

/* With deduplicateMessages a lookup finds what is stored, but for rows that must go regardless. */
static void warn_of_new_token(const struct batch *batch)
{
    const struct destination *destination = batch->destination;
    if (destination->table && batch_may_be_stored(batch) &&
        (!destination_has_lookups(destination) || row_at(&batch->rows, 0)->must_resend))
        ph_warn_counted("a batch that may have been stored goes under a new token; rows may repeat",
                        PH_TEXT("table", destination->name), PH_INT("rows", batch->rows.count),
                        PH_ERROR(&failure_of(batch)->error));
}

static void back_off_until(struct batch *batch, ph_ms time)
{
    batch->recovery.wake_at = time;
    batch_set_state(batch, BATCH_BACKING_OFF);
}

static void resend(struct batch *batch)
{
    batch->destination->stats->retries++;
    batch_set_state(batch, BATCH_READY);
}

static void back_off(struct recovery *recovery, struct batch *batch)
{
    unsigned failures = batch->recovery.history.failures;
    ph_ms wait =
        ph_backoff(FIRST_RETRY_WAIT, LONGEST_RETRY_WAIT, PH_MAX(failures, 1), recovery->random);
    back_off_until(batch, recovery->clock->now + wait);
    if (failures)
        log_retry(batch, failures, wait);
}

static void await_probe(struct recovery *recovery, struct batch *batch)
{
    bool is_outage = recovery_is_in_outage(batch);
    bool is_first = batch->state != BATCH_PROBING || !batch->recovery.has_stalled;
    batch->recovery.has_stalled |= is_outage;
    batch->recovery.wake_at = recovery->clock->now + (is_outage && is_first ? PROBE_PERIOD : 0);
    batch->recovery.awaits_probe_since = recovery->clock->now;
    batch_set_state(batch, BATCH_AWAITING_PROBE);
}

void recovery_convert_again(struct batch *batch)
{
    warn_of_new_token(batch);
    rows_mark_overdue(&batch->rows);
    batch_report(batch, ROW_OUTDATED, NULL);
}

static void defer(struct recovery *recovery, struct batch *batch)
{
    if (batch_is_outdated(batch)) {
        recovery_convert_again(batch);
        return;
    }
    warn_of_new_token(batch);
    log_retry(batch, recovery->deferral.tries + 1, FIRST_RETRY_WAIT);
    add_deferred(recovery, batch);
    batch_set_state(batch, BATCH_FINISHED);
}

/* Finishes the batch. Its rows go on in a series, which knows what has been learnt about them. */
static struct batch *sub_batches_of(struct batch *batch)
{
    struct batch *series = batch_divide(batch);
    series->origin = FROM_FAILED_BATCH;
    series->changes = batch->changes;
    series->recovery.history = retry_inherit(batch->recovery.history);
    series->recovery.failing_since = batch->recovery.failing_since;
    series->recovery.other_inserts = batch->recovery.other_inserts;
    return series;
}

/* A row that the server names goes alone, and at first the rest goes whole, since one bad row is
 * the common case. From then on it is halved too, or many bad rows would take quadratic time. */
static void choose_parts(struct batch *batch)
{
    const ph_outcome *failure = failure_of(batch);
    bool has_bad_row = failure->row >= 1 && failure->row <= batch->rows.count;
    size_t parts = has_bad_row && batch->origin != FROM_FAILED_BATCH ? 1 : 2;
    if (failure->in_shard)
        parts = PARTS_IF_SHARDED;
    if (has_bad_row)
        queue_push(&batch->rows, queue_remove(&batch->rows, failure->row - 1));

    for (size_t end = 0; parts; parts--) {
        end += (batch->rows.count - has_bad_row - end) / parts;
        batch_end_part(batch, end);
    }
}

static void split(struct recovery *recovery, struct batch *batch)
{
    bool was_slow = failure_of(batch)->kind == PH_TIMED_OUT;
    if (was_slow)
        backlog_note_slow_batch(recovery->backlog, batch->rows.count,
                                recovery->clock->now - batch->written_at);
    warn_of_new_token(batch);
    choose_parts(batch);
    struct batch *series = sub_batches_of(batch);
    /* Its INSERT may still be running, and a lookup under another token would not wait for it. */
    if (was_slow && destination_has_lookups(recovery->destination))
        back_off_until(series, leases_insert_end(batch->destination->leases, batch->written_at));
    if (batch->origin == FROM_FAILED_BATCH) /* batches that were split earlier are finished first */
        backlog_add_in_front(recovery->backlog, series);
    else
        backlog_add_behind(recovery->backlog, series);
}

static void reject_found(struct recovery *recovery, struct batch *batch)
{
    warn_of_new_token(batch);
    batch_report_marked(batch, ROW_REJECTED, batch->answer);
    if (batch->rows.count)
        backlog_add_in_front(recovery->backlog, sub_batches_of(batch));
    else
        batch_set_state(batch, BATCH_FINISHED);
}

static void act(struct recovery *recovery, struct batch *batch, enum retry_action action)
{
    switch (action) {
    case RETRY_RESEND:
        resend(batch);
        break;
    case RETRY_BACK_OFF:
        back_off(recovery, batch);
        break;
    case RETRY_FAIL_OVER:
        back_off_until(batch, recovery->clock->now + WAIT_FOR_FAILOVER);
        break;
    case RETRY_PROBE:
        await_probe(recovery, batch);
        break;
    case RETRY_DEFER:
        defer(recovery, batch);
        break;
    case RETRY_SEARCH:
        batch_search(batch, failure_of(batch));
        break;
    case RETRY_REJECT_FOUND:
        reject_found(recovery, batch);
        break;
    case RETRY_TRY_VIEWS:
        checks_start_trial(batch);
        break;
    case RETRY_SPLIT:
        split(recovery, batch);
        break;
    case RETRY_CONVERT_AGAIN:
        recovery_convert_again(batch);
        break;
    case RETRY_REJECT:
        batch_report(batch, ROW_REJECTED, failure_of(batch));
        break;
    }
}

/* ---- Asking it ---- */

/* Where the table does not honour tokens, sending the rows again repeats them. That is better than
 * a view without them, but a replica or a shard is left to the lookup. */
static bool lookup_may_mislead(const struct batch *batch)
{
    const ph_table_info *info = destination_info(batch->destination);
    if (!batch_may_be_stored(batch))
        return false;
    if (info->has_known_views || failure_of(batch)->in_view)
        return true;
    return info->deduplicates && batch->recovery.history.stored == STORED_UNKNOWN && info->fans_out;
}

/* Where a bad row leaves the others partly stored, they may repeat or become dead letters with it,
 * so the next should have as few as possible. */
static void limit_merges(const struct recovery *recovery, const struct batch *batch)
{
    if (batch_may_be_stored(batch) && retry_is_rejection(failure_of(batch)))
        backlog_limit_merges(recovery->backlog, 0);
    else if (failure_of(batch)->kind == PH_TOO_BIG && batch->origin == FROM_NEW_ROWS)
        backlog_limit_merges(recovery->backlog, batch->rows.count / 2);
}

/* Marks the rows by what the batch's history says may be stored. */
static void note_failed_insert(struct recovery *recovery, struct batch *batch)
{
    bool must_resend = lookup_may_mislead(batch);
    for (size_t i = 0; i < batch->rows.count; i++) {
        struct row *row = row_at(&batch->rows, i);
        row->must_resend |= must_resend;
        if (!batch_may_be_stored(batch))
            row_set_state(row, ROW_WAITING);
    }
    limit_merges(recovery, batch);
    if (failure_of(batch)->in_shard && failure_of(batch)->unlisted)
        note_shard_failure(recovery, batch);
}

static void decide(struct recovery *recovery, struct batch *batch, enum retry_event event)
{
    const ph_table_info *info = destination_info(recovery->destination);
    batch->recovery.failing_since = earlier(batch->recovery.failing_since, recovery->clock->now);
    struct retry_situation situation = {
        .failure = failure_of(batch),
        .probe_failure = event == PROBE_FAILED ? batch->answer : NULL,
        .rows = batch->rows.count,
        .first_row_size = row_at(&batch->rows, 0)->size,
        .schema_has_changed = batch_is_outdated(batch),
        .view_failure_is_clean = info->view_failure_is_clean,
        .has_shards = info->has_shards,
        .has_had_slow_batch = backlog_has_had_slow_batch(recovery->backlog),
        .rejects_on_lasting_error = recovery->destination->rejects_on_lasting_error,
        .other_inserts = other_inserts_of(recovery, batch),
        .deferred_rows = recovery->deferral.rows.count,
        .max_retries = recovery->max_retries,
    };
    struct retry_decision decision = retry_decide(batch->recovery.history, event, &situation);
    batch->recovery.history = decision.history;
    if (event == WRITE_FAILED && recovery->destination->table)
        note_failed_insert(recovery, batch);
    act(recovery, batch, decision.action);
}

static void read_schema_if_changed(const struct batch *batch)
{
    if (batch->answer->kind == PH_TABLE_CHANGED)
        table_schema_request(batch->destination->table, batch_now(batch), READ_SOON);
}

static enum retry_event take_failed_write(struct batch *batch)
{
    const ph_outcome *failure = batch->answer;
    set_failure(batch, failure);
    if (failure->maybe_stored)
        note_token_kind(batch);
    if (failure->unlisted)
        checks_forget_trial(batch);
    if (failure->in_dictionary && failure->in_view)
        batch->recovery.deferred_at = earlier(batch->recovery.deferred_at, batch_now(batch));
    if (!batch_is_outdated(batch))
        read_schema_if_changed(batch);
    return WRITE_FAILED;
}

static enum retry_event take_probe(struct recovery *recovery, struct batch *batch)
{
    ph_ms now = recovery->clock->now;
    if (batch->answer->kind != PH_DONE) {
        batch->recovery.failure->error = batch->answer->error; /* what is wrong now */
        batch->recovery.failure->advice = batch->answer->advice;
        if (!recovery_is_in_outage(batch))
            batch->recovery.failure->kind = PH_TRY_LATER;
        read_schema_if_changed(batch);
        return PROBE_FAILED;
    }
    if (recovery_is_in_outage(batch))
        recovery->outage_ended_at = now;
    bool was_prompt = now - batch->recovery.probed_at <= recovery->longest_prompt_probe;
    return was_prompt ? PROBE_PASSED : PROBE_PASSED_SLOWLY;
}

static void take_trial(struct recovery *recovery, struct batch *batch)
{
    enum retry_event ending;
    if (checks_continue_trial(batch, &ending))
        return;
    if (ending == TRIAL_FAILED)
        set_failure_of_query(batch);
    if (batch->rows.count)
        decide(recovery, batch, ending);
    else
        batch_set_state(batch, BATCH_FINISHED);
}

void recovery_take_answer(struct recovery *recovery, struct batch *batch)
{
    switch (batch->state) {
    case BATCH_WRITING:
        decide(recovery, batch, take_failed_write(batch));
        break;
    case BATCH_LOOKING_UP:
        set_failure_of_query(batch);
        decide(recovery, batch, LOOKUP_FAILED);
        break;
    case BATCH_SEARCHING:
        decide(recovery, batch,
               batch->answer->kind == PH_ROWS_REJECTED ? SEARCH_FOUND_ROWS : SEARCH_FAILED);
        break;
    case BATCH_PROBING:
        decide(recovery, batch, take_probe(recovery, batch));
        break;
    default:
        assert(batch->state == BATCH_TRYING_VIEWS);
        take_trial(recovery, batch);
    }
}

/* ---- Between two tries ---- */

/* In an outage the batches share one probe in each period. */
static ph_ms probe_time(const struct recovery *recovery, const struct batch *batch)
{
    ph_ms time = batch->recovery.wake_at;
    return recovery_is_in_outage(batch) ? PH_MAX(time, recovery->next_probe_at) : time;
}

/* Asks for a schema that is fresh enough for a probe at `time`. False if it has to wait for that.
 * A trial that follows needs the views as they were when they threw. */
static bool request_schema_for_probe(const struct batch *batch, ph_ms time)
{
    struct table_schema *table = batch->destination->table;
    bool precedes_trial = batch->recovery.history.probe == PROBE_FOR_REJECTION &&
                          failure_of(batch)->in_view &&
                          !table_schema_info(table)->view_failure_is_clean;
    ph_ms since = precedes_trial ? time : time - PROBE_SCHEMA_AGE;
    table_schema_request(table, since, READ_SOON);
    return table_schema_is_newer_than(table, since) || table_schema_is_failing(table);
}

static bool try_to_probe(struct recovery *recovery, struct batch *batch)
{
    bool is_outage = recovery_is_in_outage(batch);
    if (is_outage && recovery->outage_ended_at > batch->recovery.awaits_probe_since) {
        decide(recovery, batch, PROBE_PASSED_SLOWLY); /* another batch's, which we have not timed */
        return true;
    }
    ph_ms time = probe_time(recovery, batch);
    if (time > recovery->clock->now)
        return false;
    if (recovery->destination->table && !request_schema_for_probe(batch, time))
        return false;
    if (!connection_take(recovery->connections, &batch->connection))
        return false;
    if (is_outage)
        recovery->next_probe_at = recovery->clock->now + PROBE_PERIOD;
    batch->recovery.probed_at = recovery->clock->now;
    batch_probe(batch);
    return true;
}

bool recovery_end_wait(struct recovery *recovery, struct batch *batch)
{
    if (batch->state == BATCH_AWAITING_PROBE)
        return try_to_probe(recovery, batch);
    if (batch->recovery.wake_at > recovery->clock->now)
        return false;
    resend(batch);
    return true;
}

ph_ms recovery_wake_time(const struct recovery *recovery, const struct batch *batch)
{
    if (batch->state == BATCH_BACKING_OFF)
        return batch->recovery.wake_at;
    ph_ms time = probe_time(recovery, batch);
    return time > recovery->clock->now ? time : PH_NEVER;
}

void recovery_prepare_try(struct recovery *recovery, struct batch *batch)
{
    if (recovery->last_success > batch->recovery.deferred_at)
        batch->recovery.other_inserts = OTHER_INSERTS_PASSED_SINCE_DEFERRAL;
    checks_start_trial_if_risky(batch, failure_of(batch));
}

void recovery_resend_unconfirmed(struct batch *batch)
{
    set_failure(batch, &(ph_outcome){.kind = PH_INCOMPLETE});
    back_off_until(batch, batch_now(batch) + WAIT_AFTER_CHANGE);
}

/* Only the parts of a batch that has timed out back off before they have failed; see split(). */
static bool awaits_end_of_insert(const struct batch *batch)
{
    return batch->state == BATCH_BACKING_OFF && !batch->recovery.failure;
}

void recovery_follow_schema(struct batch *batch)
{
    if (batch_is_outdated(batch) && !awaits_end_of_insert(batch) &&
        !retry_keeps_old_rows(batch->recovery.history, failure_of(batch)))
        recovery_convert_again(batch);
}
