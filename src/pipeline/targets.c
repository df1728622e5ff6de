#include "targets.h"

#include "pubhouse/infer/warnings.h"
#include "sink/sink.h"

#include <stdio.h>
#include <stdlib.h>

#define PREFETCH_DISTANCE ((size_t)4) /* rows */

struct target {
    struct targets *all;
    char *name;
    ph_table_stats *stats; /* of its table */
    const ph_mapping *mapping;
    /* Whether a record's values are kept from being left out by a schema that is out of date. */
    bool checks_schema;

    struct table_schema *table;
    struct sink *sink;
    struct queue awaiting_schema; /* messages, to each of which it holds a reference */

    ph_warnings *warnings;
    ph_ms warnings_since; /* when the last record came that has a warning to log; else PH_NEVER */
    bool warnings_wait_for_row;
};

struct targets {
    struct context *context;
    struct inflight *inflight;
    struct sink_group *group;
    struct target *each;
    size_t count;
    struct queue outdated; /* messages with such records, to each of which it holds a reference */
    ph_table_stats *tables;
    size_t table_count;
    ph_ms last_insert_at;
};

/* ---- One target ---- */

struct target *targets_at(const struct targets *targets, size_t index)
{
    return &targets->each[index];
}

const char *target_name(const struct target *target)
{
    return target->name;
}

ph_converter *target_converter(const struct target *target)
{
    return table_schema_version(target->table)->converter;
}

void target_add(struct target *target, struct row *row, const ph_row_notes *notes)
{
    row->has_unknown_fields = notes->has_unknown_fields;
    row->needs_fresh_schema = notes->leaves_out_values && target->checks_schema;
    row->values_dropped = (uint16_t)PH_MIN(notes->dropped_count, UINT16_MAX);
    sink_add(target->sink, row, row->message->received_at);
}

bool target_schema_is_fresh_for(const struct target *target, const struct message *message)
{
    return table_schema_is_newer_than(target->table, message->received_at);
}

/* A message's records come together, so it is rarely there twice. */
static void hold(struct queue *messages, struct message *message)
{
    if (!messages->count || messages->items[messages->count - 1] != message)
        queue_push(messages, message_keep(message));
}

void target_await_schema(struct target *target, struct message *message)
{
    hold(&target->awaiting_schema, message);
    table_schema_request(target->table, message->received_at, READ_SOON);
}

void target_hold_warnings(struct target *target, const struct message *message, bool has_row)
{
    if (!ph_warnings_take_news(target->warnings))
        return;
    target->warnings_wait_for_row = has_row;
    if (target->warnings_since == PH_NEVER || target->warnings_since < message->received_at)
        target->warnings_since = message->received_at;
    if (!has_row && target->checks_schema)
        table_schema_request(target->table, message->received_at, READ_SOON);
}

static void log_warnings(struct target *target)
{
    if (target->warnings_since == PH_NEVER ||
        (target->checks_schema &&
         !table_schema_is_newer_than(target->table, target->warnings_since)))
        return;
    target->warnings_since = PH_NEVER;
    ph_warnings_log(target->warnings, target_converter(target),
                    table_schema_info(target->table)->has_shards);
}

static void find_stall(const struct target *target, struct stall *stall)
{
    sink_find_stall(target->sink, stall);
    if (target->awaiting_schema.count)
        table_schema_find_stall(target->table, stall);
}

/* ---- Rows that leave its sink ---- */

static char *words_of_rejection(bool is_view_failure, const char *text)
{
    return is_view_failure ? ph_mark_view_failure(text)
                           : ph_format("ClickHouse rejected the row: %s", text);
}

static struct failure *failure_of_rejection(const struct target *target, const ph_outcome *why)
{
    const struct context *context = target->all->context;
    bool by_view = why->kind == PH_VIEW_REJECTED;
    bool is_view_failure = why->kind == PH_INCOMPLETE ||
                           (by_view && !table_schema_info(target->table)->view_failure_is_clean);
    ph_buf printable = {0};
    ph_buf_add_printable(&printable, ph_str_of(why->error.text));
    char code[32];
    snprintf(code, sizeof code, "code %d", why->code);

    char *reason = words_of_rejection(is_view_failure, ph_buf_text(&printable));
    char *summary = words_of_rejection(is_view_failure, code);
    char *cause = words_of_rejection(is_view_failure, ph_error_summary(&why->error));
    struct failure model = {
        .stage = by_view ? PH_FAILED_VIEW : PH_FAILED_INSERT,
        .is_view_failure = is_view_failure,
        .reason = reason,
        .summary = why->kind == PH_INCOMPLETE ? reason : summary,
        .cause = cause,
        .table = target->name,
        .failed_at = context->clock.wall,
    };
    struct failure *failure = failure_new(&model, context->budget);
    free(cause);
    free(summary);
    free(reason);
    ph_buf_done(&printable);
    return failure;
}

static void count_stored(struct targets *targets, const struct row *row)
{
    const struct clock *clock = &targets->context->clock;
    ph_stats *stats = &targets->context->stats;
    int64_t published_ns = row->message->content.publish_time_ns;
    targets->last_insert_at = clock->now;
    stats->values_dropped += row->values_dropped;
    stats->rows_with_unknown_fields += row->has_unknown_fields;
    if (published_ns) {
        uint64_t latency = (uint64_t)PH_MAX(clock->wall - published_ns / 1000000, 0);
        ph_distribution_add(&stats->latency_ms, latency);
        ph_histogram_add(&stats->latency_histogram, latency);
    }
}

/* A later pass makes the row again: now, or when a released message comes again. */
static void give_back_record(struct targets *targets, const struct row *row)
{
    enum record_state state = row->must_resend ? RECORD_OUTDATED_TO_RESEND : RECORD_OUTDATED;
    ph_budget *budget = targets->context->budget;
    records_set_state(message_records(row->message, budget), row->record, state, budget);
    if (row->state == ROW_RELEASED)
        message_set_state(row->message, MESSAGE_RELEASED);
    else
        hold(&targets->outdated, row->message);
}

/* With deduplicateMessages, only a dead letter can tell that a view lacks a row. So a message that
 * was released goes on after all, and its other records are made again. */
static void fail_record(struct targets *targets, const struct row *row, struct failure *failure)
{
    struct context *context = targets->context;
    struct message *message = row->message;
    records_fail(message_records(message, context->budget), row->record, failure, context->budget);
    if (message->state == MESSAGE_RELEASED && message_failures(message)->has_view_failure &&
        context->settings.writes.deduplicate_messages) {
        message_set_state(message, MESSAGE_OPEN);
        hold(&targets->outdated, message);
    }
}

static void finish_row(struct targets *targets, struct row *row, struct failure *failure)
{
    ph_budget *budget = targets->context->budget;
    if (row->state == ROW_STORED)
        count_stored(targets, row);
    else if (row->state == ROW_FOUND)
        targets->context->stats.duplicates_skipped++;
    else if (row->state == ROW_REJECTED)
        fail_record(targets, row, failure);
    else
        give_back_record(targets, row);
    inflight_drop_reference(targets->inflight, row_free(row, budget));
}

/* Rows and messages leave the cache while they wait. Each fetch brings what the next will read. */
static void prefetch(const struct inflight *inflight, const struct queue *rows, size_t at)
{
    if (at + 3 * PREFETCH_DISTANCE < rows->count)
        __builtin_prefetch(row_at(rows, at + 3 * PREFETCH_DISTANCE));
    if (at + 2 * PREFETCH_DISTANCE < rows->count) {
        const struct row *row = row_at(rows, at + 2 * PREFETCH_DISTANCE);
        __builtin_prefetch(row->bytes + row->size);
        message_prefetch(row->message);
    }
    if (at + PREFETCH_DISTANCE < rows->count) {
        const struct message *message = row_at(rows, at + PREFETCH_DISTANCE)->message;
        if (message->references == 1)
            inflight_prefetch(inflight, message);
    }
}

static void on_rows_left(void *owner, const struct queue *rows, enum row_state state,
                         const ph_outcome *why)
{
    struct target *target = owner;
    struct targets *targets = target->all;
    struct failure *failure = why ? failure_of_rejection(target, why) : NULL;
    if (state != ROW_OUTDATED)
        log_warnings(target);
    for (size_t i = 0; i < rows->count; i++) {
        prefetch(targets->inflight, rows, i);
        row_set_state(row_at(rows, i), state);
        finish_row(targets, row_at(rows, i), failure);
    }
    if (failure)
        failure_release(failure, targets->context->budget);
}

/* ---- Adding one ---- */

static ph_converter *compile(void *owner, const ph_table_info *info, ph_converter_use use,
                             ph_error *error)
{
    struct target *target = owner;
    ph_converter *converter = ph_table_converter(
        target->mapping, &target->all->context->settings.rules, info, use, error);
    if (converter)
        ph_warnings_watch(target->warnings, converter, &info->schema, info->version);
    return converter;
}

static enum deduplication deduplication_of(const ph_pipeline_settings *settings)
{
    if (!settings->writes.deduplicate_messages)
        return DEDUPLICATE_NOTHING;
    return settings->rules.payload->split ? DEDUPLICATE_RECORDS : DEDUPLICATE_MESSAGES;
}

static ph_table_stats *stats_for(struct targets *targets, const char *name)
{
    for (size_t i = 0; i < targets->table_count; i++)
        if (strcmp(targets->tables[i].name, name) == 0)
            return &targets->tables[i];
    targets->tables[targets->table_count].name = name;
    return &targets->tables[targets->table_count++];
}

static bool add_target(struct targets *targets, const ph_pipeline_target *settings, ph_error *error)
{
    struct context *context = targets->context;
    const ph_pipeline_table *table = &settings->table;
    struct target *target = &targets->each[targets->count++];
    *target = (struct target){
        .all = targets,
        .name = ph_full_table_name(table->database, table->name),
        .mapping = settings->mapping,
        .checks_schema = settings->mapping->unknown_fields != PH_UNKNOWN_FIELDS_IGNORE &&
                         context->settings.writes.schema_refresh_seconds,
        .warnings = ph_warnings_new(table->database, table->name, context->settings.rules.payload),
        .warnings_since = PH_NEVER,
    };
    target->stats = stats_for(targets, target->name);
    target->table = table_schema_new(table, context, compile, target, error);
    if (!target->table)
        return false;
    struct destination destination = {
        .name = table->name,
        .table = target->table,
        .port = table->port,
        .deduplication = deduplication_of(&context->settings),
        .rows_left = on_rows_left,
        .owner = target,
        .context = context,
        .leases = inflight_leases(targets->inflight),
        .stats = target->stats,
    };
    target->sink = sink_new(targets->group, &destination, settings->batching);
    return true;
}

/* ---- All of them ---- */

struct targets *targets_new(struct context *context, struct inflight *inflight, ph_error *error)
{
    const ph_pipeline_settings *settings = &context->settings;
    struct targets *targets = PH_NEW(struct targets);
    *targets = (struct targets){
        .context = context,
        .inflight = inflight,
        .group = sink_group_new(context, inflight_flow(inflight), settings->writes.concurrency),
        .each = ph_alloc_zero(settings->target_count, sizeof *targets->each),
        .tables = ph_alloc_zero(settings->target_count, sizeof *targets->tables),
        .last_insert_at = context->clock.now,
    };
    for (size_t i = 0; i < settings->target_count; i++) {
        if (!add_target(targets, &settings->targets[i], error)) {
            targets_free(targets);
            return NULL;
        }
    }
    return targets;
}

void targets_free(struct targets *targets)
{
    if (!targets)
        return;
    for (struct target *each = targets->each; each < targets->each + targets->count; each++) {
        sink_free(each->sink);
        table_schema_free(each->table);
        queue_done(&each->awaiting_schema);
        ph_warnings_free(each->warnings);
        free(each->name);
    }
    queue_done(&targets->outdated);
    sink_group_free(targets->group);
    free(targets->each);
    free(targets->tables);
    free(targets);
}

ph_ms targets_step(struct targets *targets, bool flush)
{
    ph_ms wake_at = PH_NEVER;
    for (size_t i = 0; i < targets->count; i++)
        wake_at = earlier(wake_at, sink_step(targets->each[i].sink, flush));
    return earlier(wake_at, sink_group_step(targets->group));
}

void targets_give_up(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        sink_give_up(targets->each[i].sink);
    for (size_t i = 0; i < targets->count; i++)
        sink_reject_given_up(targets->each[i].sink);
}

void targets_refresh_schemas(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        table_schema_request(targets->each[i].table, targets->context->clock.now, READ_SOON);
}

void targets_take_ready(struct targets *targets, struct queue *ready)
{
    queue_move_all(ready, &targets->outdated);
    for (size_t i = 0; i < targets->count; i++) {
        struct queue *waiting = &targets->each[i].awaiting_schema;
        while (waiting->count && target_schema_is_fresh_for(&targets->each[i], waiting->items[0]))
            queue_move(ready, waiting, 1);
    }
}

void targets_log_warnings(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (!targets->each[i].warnings_wait_for_row)
            log_warnings(&targets->each[i]);
}

bool targets_are_empty(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (!sink_is_empty(targets->each[i].sink))
            return false;
    return true;
}

bool targets_have_empty_one(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (sink_is_empty(targets->each[i].sink))
            return true;
    return false;
}

bool targets_are_down(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (!sink_is_down(targets->each[i].sink))
            return false;
    return true;
}

bool targets_await_schemas(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (targets->each[i].awaiting_schema.count)
            return true;
    return false;
}

void targets_find_stall(const struct targets *targets, struct stall *stall)
{
    for (size_t i = 0; i < targets->count; i++)
        find_stall(&targets->each[i], stall);
}

static void update_stats(const struct target *target, ph_ms now)
{
    ph_table_stats *table = target->stats;
    struct stall stall = {.since = PH_NEVER};
    find_stall(target, &stall);
    table->rows_held += sink_row_count(target->sink);
    if (stall.since != PH_NEVER)
        table->stalled_for = PH_MAX(table->stalled_for, now - stall.since);
}

void targets_add_stats(struct targets *targets, ph_ms now, ph_stats *stats)
{
    ph_table_stats *tables = targets->tables;
    for (size_t i = 0; i < targets->table_count; i++) {
        tables[i].rows_held = 0;
        tables[i].stalled_for = 0;
        stats->rows_inserted += tables[i].rows_inserted;
        stats->inserts += tables[i].inserts;
        stats->retries += tables[i].retries;
    }
    for (size_t i = 0; i < targets->count; i++)
        update_stats(&targets->each[i], now);
    stats->tables = tables;
    stats->table_count = targets->table_count;
    stats->since_last_insert = now - targets->last_insert_at;
}

size_t targets_tables(const struct targets *targets, const ph_table_stats **tables)
{
    *tables = targets->tables;
    return targets->table_count;
}

bool targets_read_all_attributes(const struct targets *targets, ph_attribute_names *read)
{
    for (size_t i = 0; i < targets->count; i++) {
        const ph_row_layout *layout = ph_converter_layout(target_converter(&targets->each[i]));
        for (size_t j = 0; j < layout->count; j++)
            if (strcmp(layout->columns[j].name, PH_ATTRIBUTES_COLUMN) == 0)
                return true;
        ph_attribute_names_add_columns(read, targets->each[i].mapping);
    }
    return false;
}
