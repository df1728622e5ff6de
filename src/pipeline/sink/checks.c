#include "checks.h"

#define RECENT (2 * PH_SECOND)
#define LONGEST_WAIT_FOR_RECENT_LOOK PH_SECOND
/* A server is gone when others have answered in its place for this long, and this often. Its rows
 * are then sent again, so this is far more patient than a query that seeks one server. */
#define TIME_TO_REACH_SERVER (20 * PH_SECOND)
#define PAUSE_AFTER_MISS ((ph_ms)200)

enum {
    MISSES_OF_GONE_SERVER = 64,
    MISSES_WITHOUT_PAUSE = 16,
    MOST_ROWS_IN_LOOKUP = 32768, /* each takes some 200 bytes, which the budget does not count */
    /* Of a trial, which can take minutes to plan for a chain of views with hundreds of columns.
     * Between two of them the server has answered an INSERT, so it is not down. */
    MOST_TIMEOUTS = 3,
    MOST_SAMPLES = 16,
};

static struct leases *leases_of(const struct batch *batch)
{
    return batch->destination->leases;
}

/* ---- 1. The schema ---- */

/* When the last row arrived that needs a schema from after its arrival; INT64_MIN if none does. */
static ph_ms schema_needed_after(const struct batch *batch)
{
    ph_ms latest = INT64_MIN;
    for (size_t i = 0; i < batch->rows.count; i++)
        if (row_at(&batch->rows, i)->needs_fresh_schema)
            latest = PH_MAX(latest, row_at(&batch->rows, i)->message->received_at);
    return latest;
}

static bool lacks_columns(const struct batch *batch)
{
    for (size_t i = 0; batch->destination->adds_columns && i < batch->rows.count; i++)
        if (row_at(&batch->rows, i)->lacks_columns)
            return true;
    return false;
}

static void request_look(struct batch *batch, ph_ms until)
{
    batch->checks.look = table_schema_request_look(batch->destination->table);
    batch->checks.look_until = until;
}

/* One that began not long ago, and after its first row came. A busy table does without the latter,
 * which would double its looks, and could not spare the INSERTs that are under way. */
static void request_recent_look(struct batch *batch, bool is_busy)
{
    const struct table_schema *table = batch->destination->table;
    ph_ms since = batch_now(batch) - RECENT;
    if (!is_busy)
        since = PH_MAX(since, row_at(&batch->rows, 0)->message->received_at);
    bool is_first_try = !batch->checks.look && batch->recovery.failing_since == PH_NEVER;
    if (is_first_try && !table_schema_has_looked_since(table, since) &&
        !table_schema_is_failing(table))
        request_look(batch, batch_now(batch) + LONGEST_WAIT_FOR_RECENT_LOOK);
}

static bool has_fresh_schema(const struct batch *batch)
{
    const struct table_schema *table = batch->destination->table;
    bool has_waited_enough =
        batch->checks.look_until <= batch_now(batch) && !table_schema_awaits_view(table);
    return !batch->checks.lacks_columns &&
           table_schema_is_newer_than(table, batch->checks.schema_after) &&
           (table_schema_has_looked(table, batch->checks.look) || has_waited_enough);
}

/* Asks for what the batch needs. False if it has to wait for that. */
static bool request_fresh_schema(struct batch *batch, bool is_busy)
{
    batch->checks.lacks_columns = lacks_columns(batch);
    if (batch->checks.lacks_columns) {
        batch->checks.schema_after = batch_now(batch);
        return false;
    }
    batch->checks.schema_after = schema_needed_after(batch);
    request_recent_look(batch, is_busy);
    if (has_fresh_schema(batch))
        return true;
    table_schema_request(batch->destination->table, batch->checks.schema_after, READ_AT_ONCE);
    return false;
}

/* ---- 3. The leases ---- */

static void start_leasing(struct batch *batch)
{
    const struct message *previous = NULL;
    for (size_t i = 0; i < batch->rows.count; i++) {
        struct message *message = row_at(&batch->rows, i)->message;
        if (message != previous && leases_need_request(leases_of(batch), message))
            queue_push(&batch->checks.to_lease, message);
        previous = message;
    }
    batch_set_state(batch, BATCH_LEASING);
}

/* A message that has come again may have been with another instance in between. */
static bool was_redelivered(const struct batch *batch)
{
    for (size_t i = 0; i < batch->rows.count; i++)
        if (row_at(&batch->rows, i)->message->delivery > batch->checks.deliveries)
            return true;
    return false;
}

static bool has_lost_any_lease(const struct batch *batch)
{
    for (size_t i = 0; i < batch->rows.count; i++)
        if (!leases_allow_insert(leases_of(batch), row_at(&batch->rows, i)->message))
            return true;
    return false;
}

/* Another instance may have stored a row that has to be sent all the same. */
static void warn_of_lost_lease(const struct batch *batch)
{
    ph_warn_counted("a batch is sent again although a lease was lost; rows may repeat",
                    PH_TEXT("table", batch->destination->name), PH_INT("rows", batch->rows.count));
}

/* Whoever got the message next would find the rows that a view lacks, and not know that it does. */
static bool must_go_without_lease(const struct batch *batch, const struct message *message)
{
    return batch->checks.found_rows_to_resend || (destination_has_lookups(batch->destination) &&
                                                  message_failures(message)->has_view_failure);
}

/* Returns how many rows were left out. */
static size_t release_unleased(struct batch *batch)
{
    bool may_repeat = false;
    batch_clear_marks(batch);
    for (size_t i = 0; i < batch->rows.count; i++) {
        const struct message *message = row_at(&batch->rows, i)->message;
        if (leases_allow_insert(leases_of(batch), message))
            continue;
        if (must_go_without_lease(batch, message))
            may_repeat = true;
        else
            batch->marks[i] = true;
    }
    if (may_repeat)
        warn_of_lost_lease(batch);
    size_t count = batch_report_marked(batch, ROW_RELEASED, NULL);
    if (count)
        ph_warn_counted("leases could not be extended in time; the messages will come again",
                        PH_TEXT("table", batch->destination->name), PH_INT("messages", count));
    return count;
}

static void continue_leasing(struct batch *batch)
{
    if (batch->checks.to_lease.count)
        leases_request(leases_of(batch), &batch->checks.to_lease, &batch->checks.lease);
    else if (destination_has_lookups(batch->destination) && was_redelivered(batch))
        batch_set_state(batch, BATCH_READY);
    else if (release_unleased(batch) == 0)
        batch_set_state(batch, BATCH_CHECKED);
    else
        batch_set_state(batch, batch->rows.count ? BATCH_READY : BATCH_FINISHED);
}

/* ---- 2. The lookup ---- */

static void continue_lookup(struct batch *batch)
{
    size_t first = batch->checks.looked_up;
    size_t count = PH_MIN(batch->rows.count - first, MOST_ROWS_IN_LOOKUP);
    batch->checks.looked_up += count;
    batch_look_up(batch, first, count);
}

static void start_lookup(struct batch *batch)
{
    batch_clear_marks(batch);
    batch->checks.looked_up = 0;
    continue_lookup(batch);
}

static void warn_of_resend_for_views(const struct batch *batch)
{
    const ph_table_info *info = destination_info(batch->destination);
    if (!info->deduplicates || !info->views_deduplicate)
        ph_warn_counted("a batch is sent again for its views, and rows may repeat",
                        PH_TEXT("table", batch->destination->name),
                        PH_INT("rows", batch->rows.count));
}

/* Rows that its own INSERT has stored need the look that follows any INSERT. Only the lookup has
 * shown that this has ended. */
static bool finds_unconfirmed_rows(const struct batch *batch)
{
    return batch_is_in_doubt(batch) && !batch->checks.look &&
           memchr(batch->marks, true, batch->rows.count);
}

/* Rows that a view or a replica may lack go again although they were found. Under the same token,
 * whatever has them already discards them, so then no row may be left out. Nor may one
 * where a server that was left can yet commit the batch. */
static void finish_lookup(struct batch *batch)
{
    if (finds_unconfirmed_rows(batch)) {
        request_look(batch, PH_NEVER);
        batch_set_state(batch, BATCH_AWAITING_SCHEMA);
        return;
    }
    bool may_come_late =
        destination_info(batch->destination)->has_several_servers && batch_may_be_stored(batch);
    for (size_t i = 0; i < batch->rows.count; i++) {
        if ((batch->marks[i] || may_come_late) && row_at(&batch->rows, i)->must_resend) {
            batch->marks[i] = false;
            batch->checks.found_rows_to_resend = true;
        }
    }
    if (batch->checks.found_rows_to_resend)
        warn_of_resend_for_views(batch);
    batch_report_marked(batch, ROW_FOUND, NULL);
    if (batch->rows.count)
        start_leasing(batch);
    else
        batch_set_state(batch, BATCH_FINISHED);
}

/* ---- All three ---- */

/* No other instance can have stored a row since the lookup, as long as its lease has not broken. */
static bool may_reuse_checks(struct batch *batch)
{
    if (batch->origin != FROM_CHECKED_BATCH)
        return false;
    batch->origin = FROM_NEW_ROWS;
    return !was_redelivered(batch) && !has_lost_any_lease(batch);
}

/* A batch that may be stored has to stay as it is, under its token, so it keeps even the messages
 * that are sure to come again. */
void checks_start(struct batch *batch, bool is_busy)
{
    if (may_reuse_checks(batch)) {
        batch_set_state(batch, BATCH_CHECKED);
        return;
    }
    bool has_lookup = destination_has_lookups(batch->destination);
    if (has_lookup && batch_may_be_stored(batch) && row_at(&batch->rows, 0)->must_resend &&
        was_redelivered(batch))
        warn_of_lost_lease(batch);
    batch->checks.deliveries = leases_deliveries(leases_of(batch));
    batch->checks.found_rows_to_resend = false;
    if (batch->destination->table && !request_fresh_schema(batch, is_busy))
        batch_set_state(batch, BATCH_AWAITING_SCHEMA);
    else if (has_lookup)
        start_lookup(batch);
    else if (leases_show_refusals(leases_of(batch)) && !batch_may_be_stored(batch))
        start_leasing(batch);
    else
        batch_set_state(batch, BATCH_CHECKED);
}

bool checks_continue(struct batch *batch)
{
    switch (batch->state) {
    case BATCH_AWAITING_SCHEMA:
        if (!has_fresh_schema(batch))
            return false;
        batch_set_state(batch, BATCH_READY);
        return true;
    case BATCH_LOOKING_UP:
        if (batch->checks.looked_up < batch->rows.count)
            continue_lookup(batch);
        else
            finish_lookup(batch);
        return true;
    default:
        assert(batch->state == BATCH_LEASING);
        if (!leases_take_answer(leases_of(batch), &batch->checks.lease))
            return false;
        continue_leasing(batch);
        return true;
    }
}

void checks_write_or_divide(struct batch *batch, struct backlog *backlog)
{
    assert(!lacks_columns(batch));
    if (batch->part_rows == 0) {
        batch->checks.look = 0;
        batch_write(batch);
        return;
    }
    for (size_t end = batch->part_rows; end < batch->rows.count; end += batch->part_rows)
        batch_end_part(batch, end);
    struct batch *series = batch_divide(batch);
    series->origin = FROM_CHECKED_BATCH;
    series->checks.deliveries = batch->checks.deliveries;
    backlog_add_in_front(backlog, series);
}

/* ---- After an INSERT ---- */

static enum verdict prepare_to_resend(struct batch *batch, const char *reason)
{
    bool has_views = destination_info(batch->destination)->has_views;
    for (size_t i = 0; i < batch->rows.count; i++)
        row_at(&batch->rows, i)->must_resend |= has_views;
    ph_warn_counted(
        "a table or view may have missed an INSERT, which is sent again; rows may repeat",
        PH_TEXT("table", batch->destination->name), PH_INT("rows", batch->rows.count),
        PH_TEXT("reason", reason));
    return VERDICT_RESEND;
}

/* Sending them again would leave the rows that lack the value beside those that have it. */
static enum verdict reject_for_lost_values(struct batch *batch)
{
    static const ph_outcome lost_values = {
        .kind = PH_INCOMPLETE,
        .error.text = "a column was renamed, or narrowed on a shard, during the row's INSERT, so a"
                      " table may have the row without that column's value",
    };
    batch_report(batch, ROW_REJECTED, &lost_values);
    return VERDICT_REJECTED;
}

enum verdict checks_review_changes(struct batch *batch)
{
    ph_table_changes then = batch->changes, now = destination_info(batch->destination)->changes;
    batch->changes = now;
    if (memcmp(&then, &now, sizeof now) == 0 || !batch_is_in_doubt(batch))
        return VERDICT_UNHARMED;

    bool has_dead_letters = batch->destination->last_line; /* which can make no further ones */
    if (then.value_losses != now.value_losses && !has_dead_letters)
        return reject_for_lost_values(batch);
    if (then.token_losses == now.token_losses)
        return prepare_to_resend(batch, "a view or a table was dropped, or made anew");
    batch_renew_token(batch);
    return prepare_to_resend(batch, "shards may have dropped rows for its token");
}

void checks_start_confirmation(struct batch *batch)
{
    batch->checks.look = table_schema_request_look(batch->destination->table);
    batch->checks.server = batch->answer->server;
    batch->checks.misses = 0;
    batch_set_state(batch, BATCH_CONFIRMING);
}

/* After a look has reached another server. False if its own counts as gone. */
static bool look_again(struct batch *batch)
{
    struct batch_checks *checks = &batch->checks;
    ph_ms now = batch_now(batch);
    if (checks->misses++ == 0)
        checks->look_until = now + TIME_TO_REACH_SERVER;
    if (checks->misses >= MISSES_OF_GONE_SERVER && checks->look_until <= now)
        return false;
    ph_ms pause = checks->misses > MISSES_WITHOUT_PAUSE ? PAUSE_AFTER_MISS : 0;
    checks->look = table_schema_request_other_look(batch->destination->table, now + pause);
    return true;
}

enum verdict checks_confirm(struct batch *batch)
{
    const struct table_schema *table = batch->destination->table;
    if (!table_schema_has_looked(table, batch->checks.look))
        return VERDICT_PENDING;
    bool has_reached_server = table_schema_has_looked_at(table, batch->checks.server);
    if (!has_reached_server && look_again(batch))
        return VERDICT_PENDING;
    enum verdict verdict = checks_review_changes(batch);
    if (verdict == VERDICT_UNHARMED && !has_reached_server)
        return prepare_to_resend(batch, "the server that took it is gone");
    return verdict;
}

/* ---- A trial of the views ---- */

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

static void start_trial(struct batch *batch, enum trial_state state, size_t samples)
{
    batch->trial =
        (struct view_trial){.state = state, .samples = samples, .timeouts = batch->trial.timeouts};
    try_sample_or_all(batch);
}

void checks_start_trial(struct batch *batch)
{
    start_trial(batch, TRIAL_AFTER_PROBE, 0);
}

static bool has_replayed_view_failure(const struct batch *batch)
{
    for (size_t i = 0; i < batch->rows.count; i++)
        if (row_at(&batch->rows, i)->must_resend &&
            message_part(row_at(&batch->rows, i)->message)->must_resend)
            return true;
    return false;
}

/* An error that we do not know is a row's fault only if another row passes. A dictionary that is
 * out of reach can let some pass all the same. */
void checks_start_trial_if_risky(struct batch *batch, const ph_outcome *failure)
{
    const ph_table_info *info = destination_info(batch->destination);
    if (batch->trial.state == TRIAL_HAS_RUN || !info->has_known_views)
        return;
    if (failure->kind == PH_VIEW_REJECTED && failure->unlisted && !failure->in_dictionary &&
        !info->view_failure_is_clean)
        start_trial(batch, TRIAL_BEFORE_TRY, PH_MIN(batch->rows.count, MOST_SAMPLES));
    else if (has_replayed_view_failure(batch))
        start_trial(batch, TRIAL_BEFORE_TRY, 0);
}

void checks_forget_trial(struct batch *batch)
{
    batch->trial.state = TRIAL_NOT_RUN;
}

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
        warn_of_resend_for_views(batch);
    else
        ph_warn_counted("a batch is sent again for its views under a new token; rows may repeat",
                        PH_TEXT("table", batch->destination->name),
                        PH_INT("rows", batch->rows.count));
}

static enum retry_event finish_trial(struct batch *batch, bool has_failed)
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

static enum retry_event take_failed_trial(struct batch *batch)
{
    if (batch->answer->kind != PH_TIMED_OUT || ++batch->trial.timeouts < MOST_TIMEOUTS)
        return finish_trial(batch, true);
    ph_warn_counted("a trial of the views takes too long, so a row takes its batch with it",
                    PH_TEXT("table", batch->destination->name),
                    PH_TEXT("fix", "raise insertTimeoutSeconds"));
    return finish_trial(batch, false);
}

bool checks_continue_trial(struct batch *batch, enum retry_event *ending)
{
    struct view_trial *trial = &batch->trial;
    bool has_passed = batch->answer->kind == PH_DONE;
    if (!has_passed && batch->answer->kind != PH_VIEW_REJECTED) {
        *ending = take_failed_trial(batch);
        return false;
    }
    if (!has_passed && trial->samples == 1) {
        checks_forget_trial(batch);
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
        *ending = finish_trial(batch, false);
    return span > 0;
}
