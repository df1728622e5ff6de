#include "view_trial.h"

#include "checks.h"

enum {
    /* Between two of them the server has answered an INSERT, so it is not down. */
    MOST_TIMEOUTS = 3,
    MOST_SAMPLES = 16,
};

static void try_span(struct batch *batch, size_t first, size_t count)
{
    batch->trial.passed = first;
    batch->trial.span = count;
    batch_try_views(batch, first, count);
}

/* The next sample, or else all rows. The samples are spread evenly, from the last row backwards. */
static void try_sample_or_all(struct batch *batch)
{
    size_t count = batch->rows.count, samples = batch->trial.samples;
    if (samples)
        try_span(batch, samples * count / PH_MIN(count, MOST_SAMPLES) - 1, 1);
    else
        try_span(batch, 0, count);
}

static void start(struct batch *batch, enum trial_state state, size_t samples)
{
    batch->trial =
        (struct view_trial){.state = state, .samples = samples, .timeouts = batch->trial.timeouts};
    try_sample_or_all(batch);
}

void view_trial_start(struct batch *batch)
{
    start(batch, TRIAL_AFTER_PROBE, 0);
}

static bool has_replayed_view_failure(const struct batch *batch)
{
    for (size_t i = 0; i < batch->rows.count; i++)
        if (row_at(&batch->rows, i)->must_resend && row_at(&batch->rows, i)->message->must_resend)
            return true;
    return false;
}

/* An error that we do not know is a row's fault only if another row passes. A dictionary that is
 * out of reach can let some pass all the same. */
void view_trial_start_if_risky(struct batch *batch, const ph_outcome *failure)
{
    const ph_table_info *info = destination_info(batch->destination);
    if (batch->trial.state == TRIAL_HAS_RUN || !info->has_known_views)
        return;
    if (failure->kind == PH_VIEW_REJECTED && failure->unlisted && !failure->in_dictionary &&
        !info->view_failure_is_clean)
        start(batch, TRIAL_BEFORE_TRY, PH_MIN(batch->rows.count, MOST_SAMPLES));
    else if (has_replayed_view_failure(batch))
        start(batch, TRIAL_BEFORE_TRY, 0);
}

void view_trial_forget(struct batch *batch)
{
    batch->trial.state = TRIAL_NOT_RUN;
}

/* ---- Answers ---- */

static void reject_suspect(struct batch *batch)
{
    struct queue alone = {0};
    queue_push(&alone, queue_remove(&batch->rows, batch->trial.passed));
    destination_report(batch->destination, &alone, ROW_REJECTED, batch->answer);
    batch->trial.found++;
    batch->trial.suspects = 0;
    if (!destination_info(batch->destination)->token_covers_part && batch->trial.found == 1)
        batch_renew_token(batch);
}

/* For a span that has passed or thrown. Returns the size of the next, or 0 if no rows are left. It
 * halves while it closes in on a row, and grows while rows pass. */
static size_t take_span(struct batch *batch, bool has_passed)
{
    struct view_trial *trial = &batch->trial;
    if (has_passed) {
        trial->passed += trial->span;
        trial->suspects -= PH_MIN(trial->suspects, trial->span);
    } else if (trial->span == 1) {
        reject_suspect(batch);
    } else {
        trial->suspects = trial->span;
    }
    size_t span = has_passed ? 4 * trial->span : trial->span;
    if (trial->suspects)
        span = (trial->suspects + 1) / 2;
    return PH_MIN(span, batch->rows.count - trial->passed);
}

static void warn_of_repeats(const struct batch *batch)
{
    if (!batch_may_be_stored(batch))
        return;
    if (destination_info(batch->destination)->token_covers_part)
        checks_warn_of_resend_for_views(batch);
    else
        ph_warn_counted("a batch is sent again for its views under a new token; rows may repeat",
                        PH_TEXT("table", batch->destination->name),
                        PH_INT("rows", batch->rows.count));
}

static enum retry_event finish(struct batch *batch, bool has_failed)
{
    struct view_trial *trial = &batch->trial;
    bool came_first = trial->state == TRIAL_BEFORE_TRY;
    if (trial->found && batch->rows.count)
        warn_of_repeats(batch);
    trial->state = has_failed ? TRIAL_NOT_RUN : TRIAL_HAS_RUN;
    if (has_failed)
        return TRIAL_FAILED;
    if (trial->found)
        return TRIAL_FOUND_ROWS;
    return came_first ? TRIAL_PASSED : TRIAL_FOUND_NONE;
}

static enum retry_event take_failure(struct batch *batch)
{
    if (batch->answer->kind != PH_TIMED_OUT || ++batch->trial.timeouts < MOST_TIMEOUTS)
        return finish(batch, true);
    ph_warn_counted("a trial of the views takes too long, so a row takes its batch with it",
                    PH_TEXT("table", batch->destination->name),
                    PH_TEXT("fix", "raise insertTimeoutSeconds"));
    return finish(batch, false);
}

bool view_trial_continue(struct batch *batch, enum retry_event *ending)
{
    struct view_trial *trial = &batch->trial;
    bool has_passed = batch->answer->kind == PH_DONE;
    if (!has_passed && batch->answer->kind != PH_VIEW_REJECTED) {
        *ending = take_failure(batch);
        return false;
    }
    if (!has_passed && trial->samples == 1) {
        view_trial_forget(batch);
        *ending = TRIAL_THREW_ON_ALL;
        return false;
    }
    if (trial->samples) {
        trial->samples = has_passed ? 0 : trial->samples - 1;
        try_sample_or_all(batch);
        return true;
    }
    size_t span = take_span(batch, has_passed);
    if (span)
        try_span(batch, trial->passed, span);
    else
        *ending = finish(batch, false);
    return span > 0;
}
