#include "checks.h"

#include <assert.h>

#define RECENT (2 * PH_SECOND)
#define LONGEST_WAIT_FOR_RECENT_LOOK PH_SECOND

static const ph_table_info *table_info(const struct sink_context *context)
{
    return &context->destination->table.info;
}

bool checks_include_lookup(const struct sink_context *context)
{
    const ph_schema *schema = &table_info(context)->schema;
    if (context->deduplication == DEDUPLICATE_MESSAGES_IF_POSSIBLE)
        return ph_schema_find(schema, PH_MESSAGE_ID_COLUMN) &&
               ph_schema_find(schema, PH_PUBLISH_TIME_COLUMN);
    return context->deduplication != DEDUPLICATE_NOTHING;
}

/* Reports the marked rows, and returns how many there were. */
static size_t leave_out_marked(const struct sink_context *context, struct batch *batch,
                               enum row_state state)
{
    struct queue marked = {0};
    batch_take_marked(batch, &marked, context->random);
    size_t count = marked.count;
    rows_report(&marked, state, NULL, &context->listener);
    return count;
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

static void request_look(const struct sink_context *context, struct batch *batch, ph_ms until)
{
    batch->look.number = table_schema_request_look(&context->destination->table);
    batch->look.until = until;
}

/* One that began after its first row came, and not long ago. */
static void request_recent_look(const struct sink_context *context, struct batch *batch)
{
    const struct table_schema *table = &context->destination->table;
    ph_ms now = context->destination->clock->now;
    ph_ms since = PH_MAX(row_at(&batch->rows, 0)->message->received_at, now - RECENT);
    bool is_first_try = !batch->look.number && batch->failing_since == PH_NEVER;
    bool has_one = table->looks.confirmed_at >= since && table->looks.state == LOOKS_SUFFICE;
    if (batch->version && is_first_try && !has_one && !table->failures)
        request_look(context, batch, now + LONGEST_WAIT_FOR_RECENT_LOOK);
}

static bool has_fresh_schema(const struct sink_context *context, const struct batch *batch)
{
    const struct table_schema *table = &context->destination->table;
    bool has_waited_enough = batch->look.until <= context->destination->clock->now &&
                             table->looks.state != LOOKS_AWAIT_VIEW;
    return table_schema_is_newer_than(table, batch->checks.schema_after) &&
           (table_schema_has_looked(table, batch->look.number) || has_waited_enough);
}

static void await_schema(const struct sink_context *context, struct batch *batch)
{
    table_schema_request(&context->destination->table, batch->checks.schema_after, READ_AT_ONCE);
    batch_set_state(batch, BATCH_AWAITING_SCHEMA);
}

/* ---- 3. The leases ---- */

/* On an exactly-once subscription, a message whose ack id is refused is sure to come again. But a
 * batch that may be stored has to stay as it is, under its token. */
static bool avoids_refused_ids(const struct sink_context *context, const struct batch *batch)
{
    const struct leases *leases = context->leases;
    return leases->exactly_once && leases->settings.policy == LEASES_RENEWED &&
           batch->history.stored == STORED_NOTHING;
}

static void start_leasing(const struct sink_context *context, struct batch *batch)
{
    const struct message *previous = NULL;
    for (size_t i = 0; i < batch->rows.count; i++) {
        struct message *message = row_at(&batch->rows, i)->message;
        if (message != previous && leases_need_request(context->leases, message))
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

static bool has_lost_lease(const struct sink_context *context, const struct batch *batch,
                           size_t index)
{
    return !leases_allow_insert(context->leases, row_at(&batch->rows, index)->message);
}

/* Another instance may have stored a row that has to be sent again whatever a lookup finds. */
static void warn_of_lost_lease(const struct sink_context *context, const struct batch *batch)
{
    ph_warn_counted("a batch is sent again although a lease was lost; rows may repeat",
                    PH_TEXT("table", context->destination->name),
                    PH_INT("rows", batch->rows.count));
}

static bool has_lost_any_lease(const struct sink_context *context, const struct batch *batch)
{
    for (size_t i = 0; i < batch->rows.count; i++)
        if (has_lost_lease(context, batch, i))
            return true;
    return false;
}

/* Returns how many rows were left out. */
static size_t release_unleased(const struct sink_context *context, struct batch *batch)
{
    if (batch->checks.found_rows_to_resend) {
        if (has_lost_any_lease(context, batch))
            warn_of_lost_lease(context, batch);
        return 0;
    }
    batch_clear_marks(batch);
    for (size_t i = 0; i < batch->rows.count; i++)
        batch->marks[i] = has_lost_lease(context, batch, i);
    size_t count = leave_out_marked(context, batch, ROW_RELEASED);
    if (count)
        ph_warn_counted("leases could not be extended in time; the messages will come again",
                        PH_TEXT("table", context->destination->name), PH_INT("messages", count));
    return count;
}

static void finish_leasing(const struct sink_context *context, struct batch *batch)
{
    if (checks_include_lookup(context) && was_redelivered(batch))
        batch_set_state(batch, BATCH_READY);
    else if (release_unleased(context, batch) == 0)
        batch_set_state(batch, BATCH_CHECKED);
    else
        batch_set_state(batch, batch->rows.count ? BATCH_READY : BATCH_FINISHED);
}

static bool continue_leasing(const struct sink_context *context, struct batch *batch)
{
    struct lease_request *request = &batch->checks.lease;
    if (request->state == REQUEST_SENT)
        return false;
    leases_take_answer(context->leases, request);
    if (batch->checks.to_lease.count)
        leases_request(context->leases, &batch->checks.to_lease, request);
    else
        finish_leasing(context, batch);
    return true;
}

/* ---- 2. The lookup ---- */

static void continue_lookup(const struct sink_context *context, struct batch *batch)
{
    destination_look_up(context->destination, batch, context->deduplication == DEDUPLICATE_RECORDS);
}

static void start_lookup(const struct sink_context *context, struct batch *batch)
{
    batch_clear_marks(batch);
    batch->checks.looked_up = 0;
    continue_lookup(context, batch);
}

void checks_warn_of_resend_for_views(const struct sink_context *context, const struct batch *batch)
{
    if (!table_info(context)->deduplicates || !table_info(context)->views_deduplicate)
        ph_warn_counted("a batch is sent again for its views, and rows may repeat",
                        PH_TEXT("table", context->destination->name),
                        PH_INT("rows", batch->rows.count));
}

/* Rows that its own INSERT has stored need the look that follows any INSERT. Only the lookup has
 * shown that this has ended. */
static bool finds_unconfirmed_rows(const struct batch *batch)
{
    return batch_is_in_doubt(batch) && !batch->look.number &&
           memchr(batch->marks, true, batch->rows.count);
}

/* Rows that a view or a replica may lack go again although they were found. Under the same token,
 * whatever has them already discards them, so then no row may be left out. */
static void take_lookup(const struct sink_context *context, struct batch *batch)
{
    if (finds_unconfirmed_rows(batch)) {
        request_look(context, batch, PH_NEVER);
        batch_set_state(batch, BATCH_AWAITING_SCHEMA);
        return;
    }
    for (size_t i = 0; i < batch->rows.count; i++) {
        if (batch->marks[i] && row_at(&batch->rows, i)->must_resend) {
            batch->marks[i] = false;
            batch->checks.found_rows_to_resend = true;
        }
    }
    if (batch->checks.found_rows_to_resend)
        checks_warn_of_resend_for_views(context, batch);
    leave_out_marked(context, batch, ROW_FOUND);
    if (batch->rows.count)
        start_leasing(context, batch);
    else
        batch_set_state(batch, BATCH_FINISHED);
}

/* ---- All three ---- */

/* No other instance can have stored a row since the lookup, as long as its lease has not broken. */
static bool may_reuse_checks(const struct sink_context *context, struct batch *batch)
{
    bool have_passed = batch->checks.have_passed;
    batch->checks.have_passed = false;
    return have_passed && !was_redelivered(batch) && !has_lost_any_lease(context, batch);
}

static void start(const struct sink_context *context, struct batch *batch)
{
    if (may_reuse_checks(context, batch)) {
        batch_set_state(batch, BATCH_CHECKED);
        return;
    }
    if (checks_include_lookup(context) && batch->history.stored != STORED_NOTHING &&
        row_at(&batch->rows, 0)->must_resend && was_redelivered(batch))
        warn_of_lost_lease(context, batch);
    batch->checks.deliveries = context->leases->deliveries;
    batch->checks.found_rows_to_resend = false;
    batch->checks.schema_after = schema_needed_after(batch);
    request_recent_look(context, batch);
    if (!has_fresh_schema(context, batch))
        await_schema(context, batch);
    else if (checks_include_lookup(context))
        start_lookup(context, batch);
    else if (avoids_refused_ids(context, batch))
        start_leasing(context, batch);
    else
        batch_set_state(batch, BATCH_CHECKED);
}

bool checks_advance(const struct sink_context *context, struct batch *batch)
{
    switch (batch->state) {
    case BATCH_READY:
        start(context, batch);
        return true;
    case BATCH_AWAITING_SCHEMA:
        if (!has_fresh_schema(context, batch))
            return false;
        batch_set_state(batch, BATCH_READY);
        return true;
    case BATCH_LOOKING_UP:
        if (!batch->is_answered)
            return false;
        (batch->checks.looked_up < batch->rows.count ? continue_lookup : take_lookup)(context,
                                                                                      batch);
        return true;
    default:
        assert(batch->state == BATCH_LEASING);
        return continue_leasing(context, batch);
    }
}

/* Where the table does not honour tokens, sending the rows again repeats them. That is better than
 * a view without them, but a replica or a shard is left to the lookup. */
static bool lookup_may_mislead(const struct sink_context *context, const struct batch *batch)
{
    const ph_table_info *info = table_info(context);
    if (batch->history.stored == STORED_NOTHING)
        return false;
    if (info->has_known_views || batch->failure.in_view)
        return true;
    return info->deduplicates && batch->history.stored == STORED_UNKNOWN && info->fans_out;
}

void checks_note_failure(const struct sink_context *context, struct batch *batch)
{
    bool must_resend = lookup_may_mislead(context, batch);
    for (size_t i = 0; i < batch->rows.count; i++) {
        struct row *row = row_at(&batch->rows, i);
        row->must_resend |= must_resend;
        if (batch->history.stored == STORED_NOTHING)
            row_set_state(row, ROW_WAITING);
    }
}
