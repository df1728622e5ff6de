#include "view_trial.h"

enum {
    /* Between two of them the server has answered an INSERT, so it is not down. */
    MOST_TIMEOUTS = 3,
    MOST_SAMPLES = 16,
};

static void try_all_rows(const struct sink_context *context, struct batch *batch)
{
    batch->trial.passed = batch->trial.samples = 0;
    batch->trial.span = batch->rows.count;
    destination_try_views(context->destination, batch);
}

/* The samples are spread evenly, from the last row backwards. */
static void try_sample(const struct sink_context *context, struct batch *batch)
{
    size_t count = batch->rows.count;
    batch->trial.passed = batch->trial.samples * count / PH_MIN(count, MOST_SAMPLES) - 1;
    batch->trial.span = 1;
    destination_try_views(context->destination, batch);
}

static void begin(const struct sink_context *context, struct batch *batch, bool comes_first,
                  size_t samples)
{
    batch->trial.suspects = batch->trial.found = 0;
    batch->trial.comes_first = comes_first;
    batch->trial.samples = (unsigned)samples;
    (samples ? try_sample : try_all_rows)(context, batch);
}

void view_trial_begin(const struct sink_context *context, struct batch *batch)
{
    begin(context, batch, false, 0);
}

static bool has_replayed_view_failure(const struct batch *batch)
{
    for (size_t i = 0; i < batch->rows.count; i++)
        if (row_at(&batch->rows, i)->must_resend && row_at(&batch->rows, i)->message->must_resend)
            return true;
    return false;
}

/* Such an error is a row's fault only if another row passes. A dictionary that is out of reach can
 * let some pass all the same. */
bool view_trial_begin_first(const struct sink_context *context, struct batch *batch)
{
    const ph_table_info *info = &context->destination->table.info;
    const ph_outcome *failure = &batch->failure;
    if (batch->trial.has_run || !info->has_known_views)
        return false;
    if (failure->kind == PH_VIEW_REJECTED && failure->unlisted && !failure->in_dictionary &&
        !info->view_failure_is_clean)
        begin(context, batch, true, PH_MIN(batch->rows.count, MOST_SAMPLES));
    else if (has_replayed_view_failure(batch))
        begin(context, batch, true, 0);
    return batch->state == BATCH_TRYING_VIEWS;
}

static void reject_suspect(const struct sink_context *context, struct batch *batch)
{
    struct queue *rows = &batch->rows, alone = {0};
    size_t index = batch->trial.passed;
    queue_push(&alone, rows->items[index]);
    rows->count--;
    memmove(rows->items + index, rows->items + index + 1,
            (rows->count - index) * sizeof *rows->items);
    rows_report(&alone, ROW_REJECTED, &batch->answer, &context->listener);
    batch->trial.found++;
    batch->trial.suspects = 0;

    if (!context->destination->table.info.token_covers_part && batch->trial.found == 1)
        batch_renew_token(batch, context->random);
}

/* The span halves while it closes in on a row, and grows while rows pass. */
static void choose_next_span(struct batch *batch, bool has_passed)
{
    size_t left = batch->rows.count - batch->trial.passed;
    if (batch->trial.suspects)
        batch->trial.span = (batch->trial.suspects + 1) / 2;
    else if (has_passed)
        batch->trial.span *= 4;
    batch->trial.span = PH_MIN(batch->trial.span, left);
}

static void warn_of_repeats(const struct sink_context *context, const struct batch *batch)
{
    if (batch->history.stored == STORED_NOTHING)
        return;
    if (context->destination->table.info.token_covers_part)
        checks_warn_of_resend_for_views(context, batch);
    else
        ph_warn_counted("a batch is sent again for its views under a new token; rows may repeat",
                        PH_TEXT("table", context->destination->name),
                        PH_INT("rows", batch->rows.count));
}

/* For a sample that has passed or thrown. False if all have thrown. */
static bool take_sample(const struct sink_context *context, struct batch *batch)
{
    if (batch->answer.kind == PH_DONE)
        try_all_rows(context, batch);
    else if (--batch->trial.samples)
        try_sample(context, batch);
    else
        return false;
    return true;
}

static enum retry_event ending_of(const struct batch *batch)
{
    if (batch->trial.found)
        return TRIAL_FOUND_ROWS;
    return batch->trial.comes_first ? TRIAL_PASSED : TRIAL_FOUND_NONE;
}

bool view_trial_continue(const struct sink_context *context, struct batch *batch,
                         enum retry_event *ending)
{
    bool has_passed = batch->answer.kind == PH_DONE;
    if (batch->trial.samples && (has_passed || batch->answer.kind == PH_VIEW_REJECTED)) {
        *ending = TRIAL_THREW_ON_ALL;
        return take_sample(context, batch);
    }
    if (batch->answer.kind == PH_TIMED_OUT && ++batch->trial.timeouts >= MOST_TIMEOUTS) {
        ph_warn_counted("a trial of the views takes too long, so a row takes its batch with it",
                        PH_TEXT("table", context->destination->name),
                        PH_TEXT("fix", "raise insertTimeoutSeconds"));
        batch->trial.passed = batch->rows.count;
    } else if (has_passed) {
        batch->trial.passed += batch->trial.span;
        batch->trial.suspects -= PH_MIN(batch->trial.suspects, batch->trial.span);
    } else if (batch->answer.kind != PH_VIEW_REJECTED) {
        batch->failure = (ph_outcome){.kind = PH_TRY_LATER, .error = batch->answer.error};
    } else if (batch->trial.span == 1) {
        reject_suspect(context, batch);
    } else {
        batch->trial.suspects = batch->trial.span;
    }

    bool is_over = batch->trial.passed == batch->rows.count;
    bool has_failed = !is_over && !has_passed && batch->answer.kind != PH_VIEW_REJECTED;
    if (!is_over && !has_failed) {
        choose_next_span(batch, has_passed);
        destination_try_views(context->destination, batch);
        return true;
    }
    if (batch->trial.found && batch->rows.count)
        warn_of_repeats(context, batch);
    batch->trial.has_run = !has_failed;
    *ending = has_failed ? TRIAL_FAILED : ending_of(batch);
    return false;
}
