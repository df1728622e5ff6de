#include "target.h"

#include "pubhouse/infer/additions.h"
#include "pubhouse/infer/warnings.h"
#include "pubhouse/pipeline/dead_letter.h"
#include "sink/sink.h"

#include <stdio.h>
#include <stdlib.h>

#define PREFETCH_DISTANCE ((size_t)4) /* rows */

struct target {
    struct target_group *group;
    ph_open_table opened; /* with its own names, which outlast the client's, and no info */
    char *name;
    ph_table_stats stats;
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

const ph_open_table *target_table(const struct target *target)
{
    return &target->opened;
}

struct sink *target_sink(const struct target *target)
{
    return target->sink;
}

const char *target_name(const struct target *target)
{
    return target->name;
}

ph_converter *target_converter(const struct target *target)
{
    return table_schema_version(target->table)->converter;
}

/* ---- Records ---- */

void target_add(struct target *target, struct row *row, const ph_row_notes *notes)
{
    row->has_unknown_fields = notes->has_unknown_fields;
    row->needs_fresh_schema = notes->leaves_out_values && target->checks_schema;
    row->lacks_columns = notes->lacks_columns;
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

bool target_has_waiting_messages(const struct target *target)
{
    return target->awaiting_schema.count > 0;
}

void target_take_ready(struct target *target, struct queue *ready)
{
    struct queue *waiting = &target->awaiting_schema;
    while (waiting->count && target_schema_is_fresh_for(target, waiting->items[0]))
        queue_move(ready, waiting, 1);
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

void target_log_warnings(struct target *target)
{
    if (!target->warnings_wait_for_row)
        log_warnings(target);
}

/* ---- Rows that leave its sink ---- */

static char *words_of_rejection(bool is_view_failure, const char *text)
{
    return is_view_failure ? ph_mark_view_failure(text)
                           : ph_format("ClickHouse rejected the row: %s", text);
}

static struct failure *failure_of_rejection(const struct target *target, const ph_outcome *why)
{
    const struct context *context = target->group->context;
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

static void count_stored(struct target_group *group, const struct row *row)
{
    const struct clock *clock = &group->context->clock;
    ph_stats *stats = &group->context->stats;
    int64_t published_ns = row->message->content.publish_time_ns;
    group->last_insert_at = clock->now;
    stats->values_dropped += row->values_dropped;
    stats->rows_with_unknown_fields += row->has_unknown_fields;
    if (published_ns) {
        uint64_t latency = (uint64_t)PH_MAX(clock->wall - published_ns / 1000000, 0);
        ph_distribution_add(&stats->latency_ms, latency);
        ph_histogram_add(&stats->latency_histogram, latency);
    }
}

/* A later pass makes the row again: now, or when a released message comes again. */
static void give_back_record(struct target_group *group, const struct row *row)
{
    enum record_state state = row->must_resend ? RECORD_OUTDATED_TO_RESEND : RECORD_OUTDATED;
    ph_budget *budget = group->context->budget;
    records_set_state(message_records(row->message, budget), row->record, state, budget);
    if (row->state == ROW_RELEASED)
        message_set_state(row->message, MESSAGE_RELEASED);
    else
        hold(&group->outdated, row->message);
}

/* With deduplicateMessages, only a dead letter can tell that a view lacks a row. So a message that
 * was released goes on after all, and its other records are made again. */
static void fail_record(struct target_group *group, const struct row *row, struct failure *failure)
{
    struct context *context = group->context;
    struct message *message = row->message;
    records_fail(message_records(message, context->budget), row->record, failure, context->budget);
    if (message->state == MESSAGE_RELEASED && message_failures(message)->has_view_failure &&
        context->settings.writes.deduplicate_messages) {
        message_set_state(message, MESSAGE_OPEN);
        hold(&group->outdated, message);
    }
}

static void finish_row(struct target_group *group, struct row *row, struct failure *failure)
{
    ph_budget *budget = group->context->budget;
    if (row->state == ROW_STORED)
        count_stored(group, row);
    else if (row->state == ROW_FOUND)
        group->context->stats.duplicates_skipped++;
    else if (row->state == ROW_REJECTED)
        fail_record(group, row, failure);
    else
        give_back_record(group, row);
    inflight_drop_reference(group->inflight, row_free(row, budget));
}

/* Rows and messages leave the cache while they wait. Each fetch brings what the next will read. */
static void prefetch(const struct inflight *inflight, const struct queue *rows, size_t at)
{
    if (at + 3 * PREFETCH_DISTANCE < rows->count)
        __builtin_prefetch(row_at(rows, at + 3 * PREFETCH_DISTANCE));
    if (at + 2 * PREFETCH_DISTANCE < rows->count) {
        const struct row *row = row_at(rows, at + 2 * PREFETCH_DISTANCE);
        if (row->message != row_at(rows, at + PREFETCH_DISTANCE)->message)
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
    struct target_group *group = target->group;
    struct failure *failure = why ? failure_of_rejection(target, why) : NULL;
    if (state != ROW_OUTDATED)
        log_warnings(target);
    for (size_t i = 0; i < rows->count; i++) {
        prefetch(group->inflight, rows, i);
        row_set_state(row_at(rows, i), state);
        finish_row(group, row_at(rows, i), failure);
    }
    if (failure)
        failure_release(failure, group->context->budget);
}

/* ---- The table ---- */

void target_refresh_schema(struct target *target)
{
    table_schema_request(target->table, target->group->context->clock.now, READ_SOON);
}

bool target_leave_if_gone(struct target *target)
{
    if (!table_schema_is_gone(target->table) || !sink_return_rows(target->sink))
        return false;
    queue_move_all(&target->group->outdated, &target->awaiting_schema);
    return true;
}

void target_find_stall(const struct target *target, struct stall *stall)
{
    sink_find_stall(target->sink, stall);
    if (target->awaiting_schema.count)
        table_schema_find_stall(target->table, stall);
}

void target_add_stats(const struct target *target, ph_ms now, ph_table_stats *stats)
{
    struct stall stall = {.since = PH_NEVER};
    target_find_stall(target, &stall);
    stats->rows_inserted += target->stats.rows_inserted;
    stats->inserts += target->stats.inserts;
    stats->retries += target->stats.retries;
    stats->rows_held += sink_row_count(target->sink);
    if (stall.since != PH_NEVER)
        stats->stalled_for = PH_MAX(stats->stalled_for, now - stall.since);
}

/* ---- Setting up ---- */

static ph_converter *compile(void *owner, const ph_table_info *info, ph_converter_use use,
                             ph_error *error)
{
    struct target *target = owner;
    struct context *context = target->group->context;
    const ph_record_rules *rules = &context->settings.rules;
    ph_converter *converter = ph_table_converter(target->mapping, rules, info, use, error);
    if (!converter)
        return NULL;
    ph_warnings_watch(target->warnings, converter, &info->schema, info->version);
    ph_additions_settings additions = {
        .database = target->opened.database,
        .table = target->opened.name,
        .mapping = target->mapping,
        .payload = rules->payload,
        .limits = &(target->table ? table_schema_info(target->table) : info)->limits,
        .server_version = info->version,
        .budget = context->budget,
    };
    ph_additions_attach(converter, &info->schema, &additions);
    return converter;
}

static enum deduplication deduplication_of(const ph_pipeline_settings *settings)
{
    if (!settings->writes.deduplicate_messages)
        return DEDUPLICATE_NOTHING;
    return settings->rules.payload->split ? DEDUPLICATE_RECORDS : DEDUPLICATE_MESSAGES;
}

struct target *target_new(struct target_group *group, size_t number, const ph_open_table *table,
                          const ph_mapping *mapping, ph_batching batching, ph_error *error)
{
    struct context *context = group->context;
    struct target *target = PH_NEW(struct target);
    *target = (struct target){
        .group = group,
        .opened = {.database = ph_strdup(table->database),
                   .name = ph_strdup(table->name),
                   .port = table->port},
        .name = ph_full_table_name(table->database, table->name),
        .mapping = mapping,
        .checks_schema = mapping->unknown_fields != PH_UNKNOWN_FIELDS_IGNORE &&
                         context->settings.writes.schema_refresh_seconds,
        .warnings_since = PH_NEVER,
    };
    ph_open_table own = target->opened;
    own.info = table->info;
    target->warnings = ph_warnings_new(own.database, own.name, context->settings.rules.payload);
    target->table = table_schema_new(&own, context, compile, target, error);
    if (!target->table) {
        target_free(target);
        return NULL;
    }
    struct destination destination = {
        .name = own.name,
        .table = target->table,
        .port = table->port,
        .deduplication = deduplication_of(&context->settings),
        .key = ph_hash(ph_str_of(target->name), number),
        .adds_columns = mapping->unknown_fields == PH_UNKNOWN_FIELDS_ADD_COLUMN,
        .rows_left = on_rows_left,
        .owner = target,
        .context = context,
        .leases = inflight_leases(group->inflight),
        .stats = &target->stats,
    };
    target->sink = sink_new(group->sinks, &destination, batching);
    return target;
}

void target_free(struct target *target)
{
    sink_free(target->sink);
    table_schema_free(target->table);
    queue_done(&target->awaiting_schema);
    ph_warnings_free(target->warnings);
    free((void *)target->opened.database);
    free((void *)target->opened.name);
    free(target->name);
    free(target);
}
