#include "sink.h"

#define LONGEST_WAIT_FOR_CONNECTION (120 * PH_SECOND) /* that is no stall */

enum {
    /* How many batches may back off without a slot. If more fail, the cause is the server. */
    MOST_WITHOUT_SLOT = 32,
    MOST_ROWS_CHECKED_TOGETHER = 100000,
    /* A batch takes a few KiB, which the budget does not count. When a group has this many, each of
     * its sinks makes only those that it needs to go on. */
    MOST_BATCHES_IN_GROUP = 1024,
};

void sink_group_init(struct sink_group *group, struct batch_load limit, unsigned concurrency,
                     const struct sink_surroundings *around)
{
    *group = (struct sink_group){.pool.limit = limit};
    connections_init(&group->connections, concurrency, around->clock, around->budget);
}

static void init(struct sink *sink, const struct sink_settings *settings,
                 const struct sink_surroundings *around, struct sink_group *group)
{
    *sink = (struct sink){
        .stall.since = PH_NEVER,
        .concurrency = settings->concurrency,
        .budget = around->budget,
        .flow = around->flow,
        .group = group,
        .destination = {.name = settings->name,
                        .subscription = settings->subscription,
                        .clock = around->clock},
        .batcher = {.batching = settings->batching, .clock = around->clock, .pool = &group->pool},
    };
    struct sink_context context = {
        .destination = &sink->destination,
        .deduplication = settings->deduplication,
        .leases = around->leases,
        .listener = settings->listener,
        .random = around->random,
    };
    writer_init(&sink->writer, &settings->writer, &context);
    sink->writer.connections.all = &group->connections;
    group->pool.batchers++;
}

bool sink_init_table(struct sink *sink, const struct sink_settings *settings,
                     const struct sink_surroundings *around, struct sink_group *group,
                     const struct table_schema_settings *table, const ph_table_info *info,
                     ph_error *error)
{
    init(sink, settings, around, group);
    sink->destination.kind = DESTINATION_TABLE;
    return table_schema_init(&sink->destination.table, table, info, around->clock, error) ||
           ph_fail_within(error, "table %s", settings->name);
}

void sink_init_topic(struct sink *sink, const struct sink_settings *settings,
                     const struct sink_surroundings *around, struct sink_group *group,
                     ph_topic_port port)
{
    init(sink, settings, around, group);
    sink->destination.kind = DESTINATION_TOPIC;
    sink->destination.topic = port;
}

void sink_done(struct sink *sink)
{
    connection_user_done(&sink->writer.connections);
    batch_list_free(sink->active, sink->budget);
    pending_done(&sink->writer.pending, sink->budget);
    rows_free(&sink->batcher.rows, sink->budget);
    rows_free(&sink->abandoned, sink->budget);
    table_schema_done(&sink->destination.table);
}

static ph_ms now_of(const struct sink *sink)
{
    return sink->destination.clock->now;
}

bool sink_is_empty(const struct sink *sink)
{
    return !sink->batcher.rows.count && !sink->active && !sink->writer.pending.batches &&
           !sink->writer.pending.aside.rows.count;
}

size_t sink_row_count(const struct sink *sink)
{
    size_t count =
        sink->batcher.rows.count + sink->writer.pending.aside.rows.count + sink->abandoned.count;
    for (const struct batch *batch = sink->active; batch; batch = batch->next)
        count += batch->rows.count;
    for (const struct batch *batch = sink->writer.pending.batches; batch; batch = batch->next)
        count += batch->rows.count;
    return count;
}

/* ---- The schema ---- */

/* Rows that are in no batch yet are always of the current version. The writer checks those that
 * are in one. */
static void return_unbatched_rows(struct sink *sink)
{
    struct queue rows = {0};
    queue_move(&rows, &sink->writer.pending.aside.rows, sink->writer.pending.aside.rows.count);
    batcher_take(&sink->batcher, sink->batcher.closed, &rows);
    for (size_t i = 0; i < rows.count; i++)
        row_at(&rows, i)->message->is_overdue = true;
    batcher_close(&sink->batcher);
    batcher_take(&sink->batcher, sink->batcher.closed, &rows);
    rows_report(&rows, ROW_OUTDATED, NULL, &sink->writer.context.listener);
}

/* False if a reading is due, and has to wait for a connection. */
static bool connect_for_reading(struct sink *sink)
{
    if (table_schema_next_reading(sink_schema(sink)) > now_of(sink))
        return true;
    return connection_take(&sink->writer.connections, &sink->reading);
}

static bool is_waiting_to_read(struct sink *sink)
{
    return table_schema_next_reading(sink_schema(sink)) <= now_of(sink);
}

static ph_ms oldest_unconfirmed_write(const struct sink *sink)
{
    ph_ms time = PH_NEVER;
    for (const struct batch *batch = sink->active; batch; batch = batch->next) {
        if (batch->state == BATCH_WRITING)
            time = earlier(time, batch->sent_at);
        else if (batch->history.stored != STORED_NOTHING)
            time = earlier(time, batch->written_at);
    }
    return time;
}

static ph_ms step_schema(struct sink *sink)
{
    struct table_schema *table = sink_schema(sink);
    if (!connect_for_reading(sink))
        return PH_NEVER;
    struct schema_version *before = schema_version_keep(table->version);
    ph_ms wake_at = table_schema_step(table, oldest_unconfirmed_write(sink));
    if (table->version != before)
        return_unbatched_rows(sink);
    schema_version_release(before);
    bool is_reading = table->state != READING_IDLE && !table->is_look;
    return earlier(wake_at,
                   connection_update(&sink->writer.connections, &sink->reading, is_reading));
}

/* ---- Closing the open batch ---- */

/* While other batches are being stored, closing early gains nothing: their acks will let Pub/Sub
 * deliver more, and the open batch would have to wait for them anyway. */
static bool is_storing_others(const struct sink *sink)
{
    for (const struct batch *batch = sink->active; batch; batch = batch->next)
        if (batch->history.failures == 0)
            return true;
    return sink->batcher.closed || sink->writer.pending.batches;
}

static ph_ms early_close_time(const struct sink *sink)
{
    const struct flow_share *share = &sink->batcher.open.share;
    ph_ms time = flow_ordering_deadline(sink->flow, share);
    return is_storing_others(sink) ? time : earlier(time, flow_silence_deadline(sink->flow, share));
}

static ph_ms step_batcher(struct sink *sink, bool flush)
{
    struct batcher *batcher = &sink->batcher;
    if (!batcher_has_open_rows(batcher))
        return PH_NEVER;
    ph_ms closes_at = batcher->open.share.closes_at;
    if (closes_at <= now_of(sink)) {
        flow_note_timed_close(sink->flow);
    } else if (!flush && !batcher->open.is_overdue) {
        ph_ms early = early_close_time(sink);
        if (early > now_of(sink))
            return earlier(early, closes_at);
        flow_note_early_close(sink->flow);
    }
    batcher_close(batcher);
    return PH_NEVER;
}

/* ---- Slots: at most `concurrency` batches are under way ---- */

/* A batch that waits out an outage keeps its slot, so that later ones gather and merge. One whose
 * own rows may be the trouble must not keep others waiting, and nor must one that is written. */
static bool takes_slot(const struct batch *batch)
{
    if (batch->state == BATCH_BACKING_OFF)
        return !retry_suspects_rows(batch->history, &batch->failure, batch->rows.count) &&
               batch->failure.kind != PH_INCOMPLETE;
    return batch->state != BATCH_CONFIRMING;
}

static size_t free_slots(const struct sink *sink)
{
    size_t slots = sink->concurrency;
    for (const struct batch *batch = sink->active; batch && slots; batch = batch->next)
        slots -= takes_slot(batch);
    return slots;
}

static size_t room_for_batches(const struct sink *sink)
{
    size_t room = sink->concurrency + MOST_WITHOUT_SLOT;
    for (const struct batch *batch = sink->active; batch; batch = batch->next)
        room--;
    return PH_MIN(room, free_slots(sink));
}

/* The writer takes a connection for a batch that is ready, or that probes. */
static bool keeps_connection(const struct batch *batch)
{
    switch (batch->state) {
    case BATCH_READY:
    case BATCH_LOOKING_UP:
    case BATCH_LEASING:
    case BATCH_CHECKED:
    case BATCH_WRITING:
    case BATCH_SEARCHING:
    case BATCH_TRYING_VIEWS:
    case BATCH_PROBING:
        return true;
    default:
        return false;
    }
}

static ph_ms advance_batches(struct sink *sink)
{
    ph_ms wake_at = PH_NEVER;
    for (struct batch **link = &sink->active, *batch; (batch = *link);) {
        if (batch->state != BATCH_BACKING_OFF || takes_slot(batch) || free_slots(sink))
            wake_at = earlier(wake_at, writer_advance(&sink->writer, batch));
        wake_at = earlier(wake_at, connection_update(&sink->writer.connections, &batch->connection,
                                                     keeps_connection(batch)));
        if (batch->state == BATCH_FINISHED) {
            *link = batch->next;
            batch_free(batch, sink->budget);
        } else {
            link = &batch->next;
        }
    }
    return wake_at;
}

/* A view that throws takes its whole batch if it cannot be tried, so there batches stay as small as
 * they closed. */
static bool may_merge(struct sink *sink)
{
    const ph_table_info *info = &sink_schema(sink)->info;
    return sink->batcher.batching.merges && (!info->has_views || info->view_failure_is_clean);
}

/* A lookup costs much the same whatever its size, so batches that may not merge share one. */
static void cut_closed_rows(struct sink *sink)
{
    struct batcher *batcher = &sink->batcher;
    size_t limit = pending_row_limit(&sink->writer.pending);
    size_t count = batcher_next_count(batcher, limit, may_merge(sink));
    size_t part_rows = 0;
    if (!may_merge(sink) && batcher->batching.rows &&
        checks_include_lookup(&sink->writer.context)) {
        part_rows = PH_MIN(batcher->batching.rows, limit);
        count = PH_MAX(count,
                       PH_MIN(batcher->closed, MOST_ROWS_CHECKED_TOGETHER / part_rows * part_rows));
    }
    struct queue rows = {0};
    batcher_take(batcher, destination_capacity(&sink->destination, &batcher->rows, count), &rows);
    pending_add_rows(&sink->writer.pending, &rows, part_rows);
}

static void count_batches(struct sink *sink)
{
    size_t count = 0;
    for (const struct batch *batch = sink->active; batch; batch = batch->next)
        count++;
    for (const struct batch *batch = sink->writer.pending.batches; batch; batch = batch->next)
        count++;
    sink->group->batches = sink->group->batches - sink->batches + count;
    sink->batches = count;
}

static bool may_add_to(const struct sink *sink, const struct batch *list)
{
    return !list || sink->group->batches < MOST_BATCHES_IN_GROUP;
}

/* Singling out many rejected rows takes many INSERTs, which later rows must not wait for. */
static void start_batch(struct sink *sink, struct connection connection)
{
    const struct batch *next = sink->writer.pending.batches;
    if (sink->batcher.closed && may_add_to(sink, next) &&
        (!next || (sink->new_rows_are_next && next->is_sub_batch)))
        cut_closed_rows(sink);
    struct batch *batch = pending_take(&sink->writer.pending);
    batch->connection = connection;
    batch_list_append(&sink->active, batch);
    sink->new_rows_are_next = batch->is_sub_batch;
    count_batches(sink);
}

/* Rows stay with the batcher until there is a connection for them, so that they can merge. */
static ph_ms start_batches(struct sink *sink)
{
    ph_ms wake_at = PH_NEVER;
    size_t room = room_for_batches(sink);
    for (; room && (sink->writer.pending.batches || sink->batcher.closed); room--) {
        struct connection connection = {0};
        if (!may_add_to(sink, sink->active) ||
            !connection_take(&sink->writer.connections, &connection))
            break;
        start_batch(sink, connection);
        wake_at = now_of(sink);
    }
    sink->batcher.had_to_wait = sink->batcher.closed > 0;
    return wake_at;
}

/* ---- Health ---- */

/* A reading that was slow counts only until one has succeeded. */
static bool is_slow(struct sink *sink)
{
    if (!sink->reading.is_held && sink_schema(sink)->failures == 0)
        sink->reading.was_slow = false;
    for (const struct batch *batch = sink->active; batch; batch = batch->next)
        if (batch->connection.was_slow)
            return true;
    return sink->reading.was_slow;
}

/* When it is a stall that its rows have no connection. */
static ph_ms end_of_patience(const struct sink *sink)
{
    const struct connection_user *user = &sink->writer.connections;
    bool has_to_wait = user->state != USER_CONTENT && !user->held && !sink_is_empty(sink);
    return has_to_wait ? user->waiting_since + LONGEST_WAIT_FOR_CONNECTION : PH_NEVER;
}

/* The only place where the state changes. */
static void update_state(struct sink *sink)
{
    const char *name = sink->destination.name;
    const struct table_schema *table = sink_schema(sink);
    struct set_aside *aside = &sink->writer.pending.aside;
    unsigned max_retries = sink->writer.settings.max_retries;
    bool is_down = false;
    sink->stall.since = PH_NEVER;
    for (const struct batch *batch = sink->active; batch; batch = batch->next) {
        is_down |= batch->history.probe == PROBE_FOR_OUTAGE;
        if (batch->has_stalled)
            stall_set(&sink->stall, batch->failing_since, "cannot write to %s: %s", name,
                      ph_error_for_log(&batch->failure.error));
        if (batch->state == BATCH_AWAITING_SCHEMA || batch->state == BATCH_CONFIRMING)
            table_schema_find_stall(table, max_retries, &sink->stall);
    }
    if (sink_is_empty(sink))
        set_aside_reset(aside);
    if (aside->tries > max_retries)
        stall_set(&sink->stall, aside->since, "cannot write to %s: %s", name,
                  ph_error_for_log(&aside->error));
    if (end_of_patience(sink) <= now_of(sink))
        stall_set(&sink->stall, sink->writer.connections.waiting_since,
                  "cannot write to %s: slow requests for other tables hold the connections", name);
    sink->state = is_down ? SINK_DOWN : sink->stall.since != PH_NEVER ? SINK_STALLED : SINK_WORKING;
}

void sink_find_stall(const struct sink *sink, struct stall *stall)
{
    if (sink->state != SINK_WORKING)
        stall_set(stall, sink->stall.since, "%s", sink->stall.cause.text);
}

ph_ms sink_step(struct sink *sink, bool flush)
{
    bool is_table = sink->destination.kind == DESTINATION_TABLE;
    ph_ms wake_at = is_table ? step_schema(sink) : PH_NEVER;
    wake_at = earlier(wake_at, step_batcher(sink, flush));
    wake_at = earlier(wake_at, advance_batches(sink));
    count_batches(sink);
    if (may_add_to(sink, sink->writer.pending.batches))
        wake_at = earlier(wake_at, pending_step(&sink->writer.pending));
    wake_at = earlier(wake_at, start_batches(sink));
    /* The batches may have asked for a reading. */
    if (is_table && connect_for_reading(sink))
        wake_at = earlier(wake_at, table_schema_next_reading(sink_schema(sink)));
    if (is_table && !is_waiting_to_read(sink))
        wake_at = earlier(wake_at, table_schema_next_look(sink_schema(sink)));
    connection_user_end_step(&sink->writer.connections, is_slow(sink));
    update_state(sink);
    return end_of_patience(sink) > now_of(sink) ? earlier(wake_at, end_of_patience(sink)) : wake_at;
}

/* ---- Giving up ---- */

static void abandon(struct sink *sink, struct queue *rows)
{
    queue_move(&sink->abandoned, rows, rows->count);
}

/* Its batches stay, without their rows, since Pub/Sub may still answer them. */
static void abandon_all(struct sink *sink)
{
    const ph_table_port *port = &sink_schema(sink)->settings.port;
    port->cancel(port->context);
    for (struct batch *batch = sink->active; batch; batch = batch->next)
        abandon(sink, &batch->rows);
    for (struct batch *batch = sink->writer.pending.batches; batch; batch = batch->next)
        abandon(sink, &batch->rows);
    abandon(sink, &sink->writer.pending.aside.rows);
    batcher_close(&sink->batcher);
    batcher_take(&sink->batcher, sink->batcher.closed, &sink->abandoned);
}

/* A lookup would find it when its message comes again, and a view would never get it. */
static bool may_be_kept_from_view(struct sink *sink, const struct row *row)
{
    const ph_table_info *info = &sink_schema(sink)->info;
    if (!checks_include_lookup(&sink->writer.context) || info->view_failure_is_clean)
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
        .error = {.text =
                      "pubhouse was stopped before the row's INSERT had succeeded, so the table may"
                      " have the row while a view lacks it"},
    };
    struct queue kept = {0}, rejected = {0};
    while (sink->abandoned.count) {
        struct row *row = queue_pop(&sink->abandoned);
        queue_push(row->message->is_given_up ? &rejected : &kept, row);
    }
    queue_done(&sink->abandoned);
    sink->abandoned = kept;
    rows_report(&rejected, ROW_REJECTED, &stopped, &sink->writer.context.listener);
}
