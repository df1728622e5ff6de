#include "target.h"

#include "converters.h"

#include <stdlib.h>

static ph_converter *compile(const void *context, const ph_table_info *info, bool after_change,
                             ph_error *error)
{
    const struct target *target = context;
    return (after_change ? converter_after_change
                         : ph_target_converter)(target->mapping, &target->rules, info, error);
}

static enum deduplication deduplication_of(const ph_pipeline_settings *pipeline)
{
    if (!pipeline->writes.deduplicate_messages)
        return DEDUPLICATE_NOTHING;
    return pipeline->rules.payload->split ? DEDUPLICATE_RECORDS : DEDUPLICATE_MESSAGES;
}

bool target_init(struct target *target, const ph_pipeline_target *settings,
                 const ph_pipeline_settings *pipeline, const struct sink_surroundings *around,
                 struct sink_group *group, rows_left_fn *listener, ph_error *error)
{
    const ph_write_settings *writes = &pipeline->writes;
    target->full_name = ph_format("%s.%s", settings->table.database, settings->table.name);
    target->mapping = settings->mapping;
    target->rules = pipeline->rules;
    target->warnings =
        (ph_warning_log){.database = settings->table.database, .table = settings->table.name};
    target->warnings_since = PH_NEVER;

    size_t batch_rows = settings->batching.merges ? 0 : settings->batching.rows;
    struct sink_settings sink = {
        .name = settings->table.name,
        .batching = settings->batching,
        .concurrency = writes->concurrency,
        .writer = {writes->max_retries, writes->timeout_seconds,
                   batch_rows ? PH_MIN(batch_rows, writes->max_rows) : writes->max_rows},
        .deduplication = deduplication_of(pipeline),
        .listener = {target, listener},
    };
    struct table_schema_settings table = {
        .name = settings->table.name,
        .port = settings->table.port,
        .refresh_seconds = writes->schema_refresh_seconds,
        .compile = compile,
        .compile_context = target,
    };
    return sink_init_table(&target->sink, &sink, around, group, &table, settings->table.info,
                           error);
}

void target_done(struct target *target)
{
    sink_done(&target->sink);
    queue_done(&target->awaiting_schema);
    ph_warning_log_done(&target->warnings);
    free(target->full_name);
}

bool target_schema_is_fresh_for(const struct target *target, const struct message *message)
{
    return table_schema_is_newer_than(&target->sink.destination.table, message->received_at);
}

void target_await_schema(struct target *target, struct message *message)
{
    struct queue *waiting = &target->awaiting_schema;
    if (waiting->count && waiting->items[waiting->count - 1] == message)
        return;
    message->references++;
    queue_push(waiting, message);
    table_schema_request(sink_schema(&target->sink), message->received_at, READ_SOON);
}

struct message *target_take_refreshed(struct target *target)
{
    struct queue *waiting = &target->awaiting_schema;
    bool is_over = waiting->count && target_schema_is_fresh_for(target, waiting->items[0]);
    return is_over ? queue_pop(waiting) : NULL;
}

bool target_checks_schema(const struct target *target)
{
    return target->mapping->unknown_fields != PH_UNKNOWN_FIELDS_IGNORE &&
           target->sink.destination.table.settings.refresh_seconds;
}

void target_hold_warnings(struct target *target, const struct message *message, bool has_row)
{
    target->warnings_wait_for_row = has_row;
    if (target->warnings_since == PH_NEVER || target->warnings_since < message->received_at)
        target->warnings_since = message->received_at;
    if (!has_row && target_checks_schema(target))
        table_schema_request(sink_schema(&target->sink), message->received_at, READ_SOON);
}

void target_log_warnings(struct target *target)
{
    const struct table_schema *schema = &target->sink.destination.table;
    if (target->warnings_since == PH_NEVER ||
        (target_checks_schema(target) &&
         !table_schema_is_newer_than(schema, target->warnings_since)))
        return;
    target->warnings_since = PH_NEVER;
    target->warnings.has_shards = schema->info.has_shards;
    ph_converter_log_warnings(target_converter(target), &target->warnings);
}

void target_find_stall(const struct target *target, struct stall *stall)
{
    const struct sink *sink = &target->sink;
    sink_find_stall(sink, stall);
    if (target->awaiting_schema.count)
        table_schema_find_stall(&sink->destination.table, sink->writer.settings.max_retries, stall);
}
