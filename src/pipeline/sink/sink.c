#include "sink.h"

#include "alteration.h"
#include "checks.h"
#include "recovery.h"

#include <stdlib.h>

#define LONGEST_WAIT_FOR_CONNECTION (120 * PH_SECOND) /* that is no stall */

enum {
    /* How many batches may back off without a slot. If more fail, the cause is the server. */
    MOST_WITHOUT_SLOT = 32,
    /* A batch takes up to a few KiB, which the budget does not count. When a group has this many,
     * each of its sinks makes only those that it needs to go on. */
    MOST_BATCHES_IN_GROUP = 1024,
};

struct sink_group {
    unsigned concurrency; /* of each sink */
    struct batch_pool pool;
    struct connections connections;
    size_t batches; /* started or waiting, as each sink last counted them */
};

struct sink {
    struct destination destination;
    const struct clock *clock;
    struct sink_group *group;

    struct arena arena;
    struct backlog *backlog;
    struct batch *active; /* batches that have been started */
    struct recovery *recovery;
    struct alteration *alteration; /* NULL unless columns are added */
    struct queue abandoned;        /* its rows, once it has given up */
    size_t batches;                /* its part of the group's */

    struct connection_user connections;
    struct connection reading; /* of the schema */
    struct connection altering;

    struct stall stall;
    bool is_down;
};

struct sink_group *sink_group_new(struct context *context, struct flow *flow, unsigned concurrency)
{
    struct sink_group *group = PH_NEW(struct sink_group);
    group->concurrency = PH_MIN(concurrency, context->settings.writes.concurrency);
    batch_pool_init(&group->pool, context->budget, flow);
    connections_init(&group->connections, concurrency, &context->clock, context->budget);
    return group;
}

void sink_group_free(struct sink_group *group)
{
    free(group);
}

ph_ms sink_group_step(const struct sink_group *group)
{
    return connections_step(&group->connections);
}

struct sink *sink_new(struct sink_group *group, const struct destination *destination,
                      ph_batching batching)
{
    struct sink *sink = PH_NEW(struct sink);
    *sink = (struct sink){
        .destination = *destination,
        .clock = &destination->context->clock,
        .group = group,
        .arena.budget = destination->context->budget,
        .connections.all = &group->connections,
        .stall.since = PH_NEVER,
    };
    sink->backlog = backlog_new(&sink->destination, batching, &group->pool);
    sink->recovery = recovery_new(&sink->destination, sink->backlog, &sink->connections);
    if (destination->adds_columns)
        sink->alteration = alteration_new(&sink->destination);
    return sink;
}

void sink_free(struct sink *sink)
{
    if (!sink)
        return;
    connection_user_done(&sink->connections);
    batch_list_free(sink->active);
    sink->group->batches -= sink->batches;
    alteration_free(sink->alteration);
    recovery_free(sink->recovery);
    backlog_free(sink->backlog);
    rows_free(&sink->abandoned, sink->destination.context->budget);
    free(sink);
}

struct arena *sink_arena(struct sink *sink)
{
    return &sink->arena;
}

void sink_add(struct sink *sink, struct row *row, ph_ms since)
{
    backlog_add(sink->backlog, row, since);
}

/* ---- A batch through its states ---- */

static bool is_busy(const struct sink *sink)
{
    for (const struct batch *batch = sink->active; batch; batch = batch->next)
        if (batch->state == BATCH_WRITING || batch->state == BATCH_CONFIRMING)
            return true;
    return false;
}

static bool start_try(struct sink *sink, struct batch *batch)
{
    if (!connection_take(&sink->connections, &batch->connection))
        return false;
    recovery_prepare_try(sink->recovery, batch);
    if (batch->state == BATCH_READY)
        checks_start(batch, is_busy(sink));
    return true;
}

static void report_stored(struct batch *batch)
{
    const struct destination *destination = batch->destination;
    ph_debug("stored", PH_TEXT("destination", destination->name),
             PH_INT("rows", batch->rows.count));
    destination->stats->inserts++;
    destination->stats->rows_inserted += batch->rows.count;
    batch_report(batch, ROW_STORED, NULL);
}

static void take_written(struct sink *sink, struct batch *batch)
{
    recovery_note_written(sink->recovery, batch);
    if (sink->destination.table)
        checks_start_confirmation(batch);
    else
        report_stored(batch);
}

static bool confirm(struct batch *batch)
{
    enum verdict verdict = checks_confirm(batch);
    if (verdict == VERDICT_UNHARMED)
        report_stored(batch);
    else if (verdict == VERDICT_RESEND)
        recovery_resend_unconfirmed(batch);
    return verdict != VERDICT_PENDING;
}

/* Takes the batch one state further. False if it has to wait. */
static bool advance_once(struct sink *sink, struct batch *batch)
{
    if (batch_awaits_answer(batch))
        return false;
    if (batch->answer && batch->answer->kind != PH_DONE) {
        recovery_take_answer(sink->recovery, batch);
        return true;
    }
    switch (batch->state) {
    case BATCH_READY:
        return start_try(sink, batch);
    case BATCH_AWAITING_SCHEMA:
    case BATCH_LOOKING_UP:
    case BATCH_LEASING:
        return checks_continue(batch);
    case BATCH_CHECKED:
        checks_write_or_divide(batch, sink->backlog);
        return true;
    case BATCH_WRITING:
        take_written(sink, batch);
        return true;
    case BATCH_CONFIRMING:
        return confirm(batch);
    case BATCH_SEARCHING:
    case BATCH_TRYING_VIEWS:
    case BATCH_PROBING:
        recovery_take_answer(sink->recovery, batch);
        return true;
    case BATCH_BACKING_OFF:
    case BATCH_AWAITING_PROBE:
        return recovery_end_wait(sink->recovery, batch);
    case BATCH_FINISHED:
        break;
    }
    return false;
}

static bool is_between_requests(const struct batch *batch)
{
    return batch->state == BATCH_READY || batch->state == BATCH_AWAITING_SCHEMA ||
           batch->state == BATCH_BACKING_OFF || batch->state == BATCH_AWAITING_PROBE;
}

/* Takes the batch as far as it can go. Returns when it can go further. */
static ph_ms advance(struct sink *sink, struct batch *batch)
{
    bool has_moved = false;
    for (;; has_moved = true) {
        if (is_between_requests(batch) && checks_review_changes(batch) != VERDICT_REJECTED)
            recovery_follow_schema(batch);
        if (!advance_once(sink, batch))
            break;
    }
    if (has_moved || batch->state == BATCH_FINISHED)
        return sink->clock->now;
    if (batch->state == BATCH_BACKING_OFF || batch->state == BATCH_AWAITING_PROBE)
        return recovery_wake_time(sink->recovery, batch);
    bool awaits_look =
        batch->state == BATCH_AWAITING_SCHEMA && batch->checks.look_until > sink->clock->now;
    return awaits_look ? batch->checks.look_until : PH_NEVER;
}

/* ---- Slots: at most `concurrency` batches are under way ---- */

/* A batch that waits out an outage keeps its slot, so that later ones gather and merge. One whose
 * own rows may be the trouble must not keep others waiting, and nor must one that is written. */
static bool takes_slot(const struct batch *batch)
{
    if (batch->state == BATCH_BACKING_OFF)
        return recovery_holds_up_others(batch);
    return batch->state != BATCH_CONFIRMING;
}

static size_t free_slots(const struct sink *sink)
{
    size_t slots = sink->group->concurrency;
    for (const struct batch *batch = sink->active; batch && slots; batch = batch->next)
        slots -= takes_slot(batch);
    return slots;
}

/* A batch takes a connection when it is ready, or probes. */
static bool keeps_connection(const struct batch *batch)
{
    switch (batch->state) {
    case BATCH_AWAITING_SCHEMA:
    case BATCH_CONFIRMING:
    case BATCH_BACKING_OFF:
    case BATCH_AWAITING_PROBE:
    case BATCH_FINISHED:
        return false;
    default:
        return true;
    }
}

static ph_ms advance_batches(struct sink *sink)
{
    ph_ms wake_at = PH_NEVER;
    for (struct batch **link = &sink->active; *link;) {
        struct batch *batch = *link;
        if (batch->state != BATCH_BACKING_OFF || takes_slot(batch) || free_slots(sink))
            wake_at = earlier(wake_at, advance(sink, batch));
        wake_at = earlier(wake_at, connection_update(&sink->connections, &batch->connection,
                                                     keeps_connection(batch)));
        if (batch->state == BATCH_FINISHED) {
            *link = batch->next;
            batch_free(batch);
        } else {
            link = &batch->next;
        }
    }
    return wake_at;
}

static void count_batches(struct sink *sink)
{
    size_t count = batch_list_length(sink->active) + backlog_series_count(sink->backlog);
    sink->group->batches = sink->group->batches - sink->batches + count;
    sink->batches = count;
}

static bool group_has_room(const struct sink *sink)
{
    return sink->group->batches < MOST_BATCHES_IN_GROUP;
}

/* Rows stay in the backlog until there is a connection for them, so that they can merge. */
static ph_ms start_batches(struct sink *sink)
{
    ph_ms wake_at = PH_NEVER;
    size_t room = sink->group->concurrency + MOST_WITHOUT_SLOT - batch_list_length(sink->active);
    for (room = PH_MIN(room, free_slots(sink)); room && backlog_has_batch(sink->backlog); room--) {
        struct connection connection = {0};
        if ((sink->active && !group_has_room(sink)) ||
            !connection_take(&sink->connections, &connection))
            break;
        struct batch *batch = backlog_take(sink->backlog, group_has_room(sink));
        batch->connection = connection;
        batch_list_append(&sink->active, batch);
        count_batches(sink);
        wake_at = sink->clock->now;
    }
    backlog_end_step(sink->backlog);
    return wake_at;
}

static bool is_storing(const struct sink *sink)
{
    for (const struct batch *batch = sink->active; batch; batch = batch->next)
        if (!recovery_has_failed(batch))
            return true;
    return false;
}

/* ---- The schema ---- */

/* Rows that are in no batch yet are always of the current version. The others are checked between
 * two requests. */
static void return_unbatched_rows(struct sink *sink)
{
    struct queue rows = {0};
    recovery_take_deferred(sink->recovery, &rows);
    backlog_take_closed_rows(sink->backlog, &rows);
    rows_mark_overdue(&rows);
    backlog_close(sink->backlog);
    backlog_take_closed_rows(sink->backlog, &rows);
    destination_report(&sink->destination, &rows, ROW_OUTDATED, NULL);
}

/* False if a reading is due, and has to wait for a connection. */
static bool connect_for_reading(struct sink *sink)
{
    return table_schema_next_reading(sink->destination.table) > sink->clock->now ||
           connection_take(&sink->connections, &sink->reading);
}

static ph_ms oldest_unconfirmed_write(const struct sink *sink)
{
    ph_ms time = PH_NEVER;
    for (const struct batch *batch = sink->active; batch; batch = batch->next)
        if (batch->state == BATCH_WRITING || batch_may_be_stored(batch))
            time = earlier(time, batch->written_at);
    return time;
}

static ph_ms step_schema(struct sink *sink)
{
    struct table_schema *table = sink->destination.table;
    if (!table || !connect_for_reading(sink))
        return PH_NEVER;
    struct schema_version *before = schema_version_keep(table_schema_version(table));
    ph_ms wake_at = table_schema_step(table, oldest_unconfirmed_write(sink));
    if (table_schema_version(table) != before)
        return_unbatched_rows(sink);
    schema_version_release(before);
    return earlier(wake_at, connection_update(&sink->connections, &sink->reading,
                                              table_schema_is_reading(table)));
}

/* When a reading or a look can begin, which the batches may have asked for. */
static ph_ms next_schema_step(struct sink *sink)
{
    const struct table_schema *table = sink->destination.table;
    if (!table || !connect_for_reading(sink))
        return PH_NEVER;
    ph_ms reading = table_schema_next_reading(table);
    return reading <= sink->clock->now ? reading : earlier(reading, table_schema_next_look(table));
}

/* ---- Columns that rows lack ---- */

static bool awaits_columns(const struct batch *batch)
{
    return batch->state == BATCH_AWAITING_SCHEMA && batch->checks.lacks_columns;
}

static ph_ms step_columns(struct sink *sink)
{
    struct alteration *alteration = sink->alteration;
    if (!alteration)
        return PH_NEVER;
    ph_ms wake_at = alteration_step(alteration);
    struct batch *batch = sink->active;
    while (batch && !awaits_columns(batch))
        batch = batch->next;
    if (batch && alteration_is_due(alteration, batch->checks.schema_after) &&
        connection_take(&sink->connections, &sink->altering)) {
        if (batch_is_outdated(batch) || !alteration_send(alteration))
            recovery_convert_again(batch);
        wake_at = sink->clock->now;
    }
    return earlier(wake_at, connection_update(&sink->connections, &sink->altering,
                                              alteration_is_running(alteration)));
}

/* ---- Health ---- */

/* A reading that was slow counts only until one has succeeded. */
static void update_slowness(struct sink *sink)
{
    const struct table_schema *table = sink->destination.table;
    if (table && !sink->reading.is_held && !table_schema_is_failing(table))
        sink->reading.was_slow = false;
    bool is_slow = sink->reading.was_slow;
    for (const struct batch *batch = sink->active; batch; batch = batch->next)
        is_slow |= batch->connection.was_slow;
    connection_user_end_step(&sink->connections, is_slow);
}

/* Returns when it will be a stall that its rows have no connection. */
static ph_ms update_health(struct sink *sink)
{
    sink->is_down = false;
    sink->stall.since = PH_NEVER;
    if (sink_is_empty(sink)) {
        recovery_end_deferral(sink->recovery);
        return PH_NEVER;
    }
    for (const struct batch *batch = sink->active; batch; batch = batch->next) {
        sink->is_down |= recovery_is_in_outage(batch);
        recovery_find_batch_stall(batch, &sink->stall);
        if (batch->state == BATCH_AWAITING_SCHEMA || batch->state == BATCH_CONFIRMING)
            table_schema_find_stall(sink->destination.table, &sink->stall);
        if (awaits_columns(batch))
            alteration_find_stall(sink->alteration, &sink->stall);
    }
    recovery_find_deferred_stall(sink->recovery, &sink->stall);

    ph_ms since = connection_user_starved_since(&sink->connections);
    if (since == PH_NEVER)
        return PH_NEVER;
    if (since + LONGEST_WAIT_FOR_CONNECTION > sink->clock->now)
        return since + LONGEST_WAIT_FOR_CONNECTION;
    static const ph_error starved = {.text = "slow requests for other tables hold the connections"};
    stall_set(&sink->stall, since, &starved, "cannot write to %s", sink->destination.name);
    return PH_NEVER;
}

bool sink_is_empty(const struct sink *sink)
{
    return !sink->active && backlog_is_empty(sink->backlog) &&
           !recovery_deferred_count(sink->recovery);
}

bool sink_is_down(const struct sink *sink)
{
    return sink->is_down;
}

bool sink_is_failing(const struct sink *sink)
{
    for (const struct batch *batch = sink->active; batch; batch = batch->next)
        if (recovery_has_failed(batch))
            return true;
    const struct table_schema *table = sink->destination.table;
    return sink->stall.since != PH_NEVER || recovery_deferred_count(sink->recovery) > 0 ||
           (table && table_schema_is_failing(table));
}

void sink_find_stall(const struct sink *sink, struct stall *stall)
{
    if (stall->since == PH_NEVER && sink->stall.since != PH_NEVER)
        *stall = sink->stall;
}

size_t sink_row_count(const struct sink *sink)
{
    return backlog_row_count(sink->backlog) + batch_list_row_count(sink->active) +
           recovery_deferred_count(sink->recovery) + sink->abandoned.count;
}

/* ---- A step ---- */

ph_ms sink_step(struct sink *sink, bool flush)
{
    ph_ms wake_at = step_schema(sink);
    wake_at = earlier(wake_at, backlog_step(sink->backlog, flush, is_storing(sink)));
    wake_at = earlier(wake_at, advance_batches(sink));
    wake_at = earlier(wake_at, step_columns(sink));
    count_batches(sink);
    if (group_has_room(sink) || backlog_series_count(sink->backlog) == 0)
        wake_at = earlier(wake_at, recovery_step_deferred(sink->recovery));
    wake_at = earlier(wake_at, start_batches(sink));
    wake_at = earlier(wake_at, next_schema_step(sink));
    update_slowness(sink);
    return earlier(wake_at, update_health(sink));
}

/* ---- Giving up ---- */

static void abandon_all(struct sink *sink)
{
    sink->destination.port.cancel(sink->destination.port.context);
    batch_list_take_rows(sink->active, &sink->abandoned);
    backlog_take_series_rows(sink->backlog, &sink->abandoned);
    recovery_take_deferred(sink->recovery, &sink->abandoned);
    backlog_close(sink->backlog);
    backlog_take_closed_rows(sink->backlog, &sink->abandoned);
}

bool sink_return_rows(struct sink *sink)
{
    if (table_schema_awaits_answer(sink->destination.table) ||
        (sink->alteration && alteration_is_running(sink->alteration)))
        return false;
    for (const struct batch *batch = sink->active; batch; batch = batch->next)
        if (batch_awaits_answer(batch))
            return false;
    abandon_all(sink);
    rows_mark_overdue(&sink->abandoned);
    destination_report(&sink->destination, &sink->abandoned, ROW_OUTDATED, NULL);
    return true;
}

/* A lookup would find it when its message comes again, and a view would never get it. */
static bool may_be_kept_from_view(const struct sink *sink, const struct row *row)
{
    const ph_table_info *info = destination_info(&sink->destination);
    if (!destination_has_lookups(&sink->destination) || info->view_failure_is_clean)
        return false;
    return row->must_resend ? info->has_views : info->has_known_views && row->state == ROW_IN_DOUBT;
}

void sink_give_up(struct sink *sink)
{
    size_t first = sink->abandoned.count;
    abandon_all(sink);
    for (size_t i = first; i < sink->abandoned.count; i++)
        if (may_be_kept_from_view(sink, row_at(&sink->abandoned, i)))
            row_at(&sink->abandoned, i)->message->is_given_up = true;
}

void sink_reject_given_up(struct sink *sink)
{
    static const ph_outcome stopped = {
        .kind = PH_INCOMPLETE,
        .error.text = "pubhouse was stopped before the row's INSERT had succeeded, so the table may"
                      " have the row while a view lacks it",
    };
    struct queue kept = {0}, rejected = {0};
    while (sink->abandoned.count) {
        struct row *row = queue_pop(&sink->abandoned);
        queue_push(row->message->is_given_up ? &rejected : &kept, row);
    }
    queue_done(&sink->abandoned);
    sink->abandoned = kept;
    destination_report(&sink->destination, &rejected, ROW_REJECTED, &stopped);
}
