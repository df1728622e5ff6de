#include "recovery.h"

#include "split.h"
#include "view_trial.h"

#define FIRST_RETRY_WAIT PH_SECOND
#define LONGEST_RETRY_WAIT (30 * PH_SECOND)

enum {
    ROWS_TO_MEET_SHARD = 8, /* for each shard that there is */
    USUAL_SHARD_COUNT = 4,
};

static ph_ms now_of(const struct recovery *recovery)
{
    return recovery->context->destination->clock->now;
}

static void log_retry(const struct recovery *recovery, const struct batch *batch, unsigned retry,
                      ph_ms wait)
{
    ph_warn_counted("write failed; retrying",
                    PH_TEXT("destination", recovery->context->destination->name),
                    PH_INT("rows", batch->rows.count), PH_INT("retry", retry),
                    PH_INT("wait-ms", wait), PH_ERROR(&batch->failure.error));
}

static void resend(struct recovery *recovery, struct batch *batch)
{
    recovery->retries++;
    batch_set_state(batch, BATCH_READY);
}

static void back_off(struct recovery *recovery, struct batch *batch)
{
    unsigned failures = batch->history.failures;
    ph_ms wait = ph_backoff(FIRST_RETRY_WAIT, LONGEST_RETRY_WAIT, PH_MAX(failures, 1),
                            recovery->context->random);
    batch->wake_at = now_of(recovery) + wait;
    batch_set_state(batch, BATCH_BACKING_OFF);
    if (failures)
        log_retry(recovery, batch, failures, wait);
}

static void await_probe(struct recovery *recovery, struct batch *batch)
{
    bool is_outage = batch->history.probe == PROBE_FOR_OUTAGE;
    bool is_first = batch->state != BATCH_PROBING || !batch->has_stalled;
    batch->has_stalled |= is_outage;
    batch->wake_at = now_of(recovery) + (is_outage && is_first ? PROBE_PERIOD : 0);
    batch->awaits_probe_since = now_of(recovery);
    batch_set_state(batch, BATCH_AWAITING_PROBE);
}

/* With deduplicateMessages a lookup finds what is stored, but for rows that must go regardless. */
static void warn_of_new_token(const struct recovery *recovery, const struct batch *batch)
{
    bool may_repeat =
        batch->version && batch->history.stored != STORED_NOTHING &&
        (!checks_include_lookup(recovery->context) || row_at(&batch->rows, 0)->must_resend);
    if (may_repeat)
        ph_warn_counted("a batch that may have been stored goes under a new token; rows may repeat",
                        PH_TEXT("table", recovery->context->destination->name),
                        PH_INT("rows", batch->rows.count), PH_ERROR(&batch->failure.error));
}

void recovery_convert_again(struct recovery *recovery, struct batch *batch)
{
    warn_of_new_token(recovery, batch);
    for (size_t i = 0; i < batch->rows.count; i++)
        row_at(&batch->rows, i)->message->is_overdue = true;
    batch_report(batch, ROW_OUTDATED, &recovery->context->listener);
}

static void await_others(struct recovery *recovery, struct batch *batch)
{
    if (destination_has_changed(recovery->context->destination, batch)) {
        recovery_convert_again(recovery, batch);
        return;
    }
    warn_of_new_token(recovery, batch);
    log_retry(recovery, batch, recovery->pending->aside.tries + 1, FIRST_RETRY_WAIT);
    set_aside_add(&recovery->pending->aside, batch, now_of(recovery), recovery->context->random);
    batch_set_state(batch, BATCH_FINISHED);
}

/* The batch's last INSERT may still be running, and a lookup under another token would not wait
 * for it. */
static void delay_until_insert_ends(const struct recovery *recovery, const struct batch *batch,
                                    struct batch *parts)
{
    for (struct batch *part = parts; part; part = part->next) {
        part->wake_at = leases_insert_end(recovery->context->leases, batch->written_at);
        batch_set_state(part, BATCH_BACKING_OFF);
    }
}

static void split(struct recovery *recovery, struct batch *batch)
{
    bool was_slow = batch->failure.kind == PH_TIMED_OUT;
    if (was_slow)
        pending_note_slow_batch(recovery->pending, batch->rows.count,
                                now_of(recovery) - batch->written_at);
    warn_of_new_token(recovery, batch);
    struct batch *parts = split_batch(batch, recovery->context->random);
    if (was_slow && checks_include_lookup(recovery->context))
        delay_until_insert_ends(recovery, batch, parts);
    if (batch->is_sub_batch) /* batches that were split earlier are finished first */
        pending_add_in_front(recovery->pending, parts);
    else
        batch_list_append(&recovery->pending->batches, parts);
    batch_set_state(batch, BATCH_FINISHED);
}

static void search(struct recovery *recovery, struct batch *batch)
{
    destination_search(recovery->context->destination, batch);
}

static void try_views(struct recovery *recovery, struct batch *batch)
{
    view_trial_begin(recovery->context, batch);
}

static void reject_found(struct recovery *recovery, struct batch *batch)
{
    const struct sink_context *context = recovery->context;
    struct queue found = {0};
    warn_of_new_token(recovery, batch);
    batch_take_marked(batch, &found, context->random);
    rows_report(&found, ROW_REJECTED, &batch->answer, &context->listener);
    pending_add_in_front(recovery->pending, split_rest(batch, context->random));
    batch_set_state(batch, BATCH_FINISHED);
}

static void reject(struct recovery *recovery, struct batch *batch)
{
    batch_report(batch, ROW_REJECTED, &recovery->context->listener);
}

/* ---- Whether other writes succeed ---- */

/* Enough rows in a row to have met every shard, but few enough for the batch to have them between
 * two bad ones. A row that has failed before says nothing new. */
static void note_shard_failure(struct recovery *recovery, struct batch *batch)
{
    struct row *first = row_at(&batch->rows, 0);
    if (batch->rows.count == 1 && first->has_failed_alone)
        return;
    first->has_failed_alone |= batch->rows.count == 1;
    size_t shards = recovery->context->destination->table.info.shard_count;
    size_t enough = ROWS_TO_MEET_SHARD * (shards ? shards : USUAL_SHARD_COUNT);
    recovery->rows_to_reach_shards = PH_MIN(PH_MAX(batch->history.unlisted.rows / 3, 2), enough);
}

void recovery_note_success(struct recovery *recovery, const struct batch *batch)
{
    recovery->rows_to_reach_shards -= PH_MIN(recovery->rows_to_reach_shards, batch->rows.count);
    if (recovery->rows_to_reach_shards) {
        set_aside_try_now(&recovery->pending->aside, now_of(recovery));
        return;
    }
    recovery->last_success = PH_MAX(recovery->last_success, batch->written_at);
    pending_note_success(recovery->pending, batch->written_at);
}

/* A row that is tried alone may be on its way when the write succeeds that it has waited for. */
static enum other_writes other_writes_of(const struct recovery *recovery, const struct batch *batch)
{
    if (!batch->failure.in_view && recovery->last_success >= batch->waiting_since)
        return OTHERS_PASSED_SINCE_WAITING;
    if (batch->others == OTHERS_UNKNOWN && recovery->last_success >= batch->failing_since)
        return OTHERS_PASSED_SINCE_FAILING;
    return batch->others;
}

void recovery_decide(struct recovery *recovery, struct batch *batch, enum retry_event event)
{
    static void (*const actions[])(struct recovery *, struct batch *) = {
        [RETRY_RESEND] = resend,       [RETRY_BACK_OFF] = back_off,
        [RETRY_PROBE] = await_probe,   [RETRY_AWAIT_OTHERS] = await_others,
        [RETRY_SEARCH] = search,       [RETRY_REJECT_FOUND] = reject_found,
        [RETRY_SPLIT] = split,         [RETRY_CONVERT_AGAIN] = recovery_convert_again,
        [RETRY_TRY_VIEWS] = try_views, [RETRY_REJECT] = reject,
    };
    batch->failing_since = earlier(batch->failing_since, now_of(recovery));
    struct retry_situation situation = {
        .failure = &batch->failure,
        .rows = batch->rows.count,
        .first_row_size = row_at(&batch->rows, 0)->size,
        .schema_has_changed = destination_has_changed(recovery->context->destination, batch),
        .view_failure_is_clean = recovery->context->destination->table.info.view_failure_is_clean,
        .has_shards = recovery->context->destination->table.info.has_shards,
        .has_had_slow_batch = pending_has_had_slow_batch(recovery->pending),
        .others = other_writes_of(recovery, batch),
        .rows_awaiting_others = recovery->pending->aside.rows.count,
        .max_retries = recovery->max_retries,
    };
    struct retry_decision decision = retry_decide(batch->history, event, &situation);
    batch->history = decision.history;
    if (event == WRITE_FAILED && batch->version)
        checks_note_failure(recovery->context, batch);
    if (event == WRITE_FAILED && batch->failure.in_shard && batch->failure.unlisted)
        note_shard_failure(recovery, batch);
    actions[decision.action](recovery, batch);
}
