#include "targets.h"

#include <stdlib.h>

static size_t index_of_table(const struct targets *targets, const struct target *target)
{
    size_t index = 0;
    while (index < targets->table_count &&
           strcmp(targets->table_names[index], target->full_name) != 0)
        index++;
    return index;
}

static struct batch_load half_of_everything(const struct sink_surroundings *around)
{
    const struct windows *windows = &around->flow->windows;
    return (struct batch_load){
        .charge = around->budget->limit / 2,
        .window = {windows->largest.messages * windows->count / 2,
                   windows->largest.bytes * windows->count / 2},
    };
}

bool targets_init(struct targets *targets, const ph_pipeline_settings *settings,
                  const struct sink_surroundings *around, void *owner, rows_left_fn *listener,
                  ph_error *error)
{
    size_t count = settings->target_count;
    *targets = (struct targets){
        .all = ph_alloc_zero(count, sizeof *targets->all),
        .table_names = ph_alloc_zero(count, sizeof *targets->table_names),
        .table_stats = ph_alloc_zero(count, sizeof *targets->table_stats),
    };
    sink_group_init(&targets->group, half_of_everything(around), settings->writes.concurrency,
                    around);
    for (size_t i = 0; i < count; i++) {
        struct target *target = &targets->all[targets->count++];
        target->owner = owner;
        if (!target_init(target, &settings->targets[i], settings, around, &targets->group, listener,
                         error))
            return false;
        if (index_of_table(targets, target) == targets->table_count)
            targets->table_names[targets->table_count++] = target->full_name;
    }
    return true;
}

void targets_done(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        target_done(&targets->all[i]);
    free(targets->all);
    free(targets->table_names);
    free(targets->table_stats);
}

ph_ms targets_step(struct targets *targets, bool flush)
{
    ph_ms wake_at = PH_NEVER;
    for (size_t i = 0; i < targets->count; i++)
        wake_at = earlier(wake_at, sink_step(&targets->all[i].sink, flush));
    return earlier(wake_at, connections_step(&targets->group.connections));
}

void targets_give_up(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        sink_give_up(&targets->all[i].sink);
    for (size_t i = 0; i < targets->count; i++)
        sink_reject_given_up(&targets->all[i].sink);
}

bool targets_are_empty(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (!sink_is_empty(&targets->all[i].sink))
            return false;
    return true;
}

bool targets_are_down(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (targets->all[i].sink.state != SINK_DOWN)
            return false;
    return true;
}

void targets_find_stall(const struct targets *targets, struct stall *stall)
{
    for (size_t i = 0; i < targets->count; i++)
        target_find_stall(&targets->all[i], stall);
}

static void add_stats(const struct target *target, ph_ms now, ph_table_stats *table)
{
    const struct sink *sink = &target->sink;
    struct stall stall = {.since = PH_NEVER};
    target_find_stall(target, &stall);
    table->name = target->full_name;
    table->rows_inserted += sink->writer.rows_stored;
    table->inserts += sink->writer.writes;
    table->retries += sink->writer.recovery.retries;
    table->rows_held += sink_row_count(sink);
    if (stall.since != PH_NEVER)
        table->stalled_for = PH_MAX(table->stalled_for, now - stall.since);
}

void targets_add_stats(struct targets *targets, ph_ms now, ph_stats *stats)
{
    ph_table_stats *tables = targets->table_stats;
    memset(tables, 0, targets->table_count * sizeof *tables);
    for (size_t i = 0; i < targets->count; i++)
        add_stats(&targets->all[i], now, &tables[index_of_table(targets, &targets->all[i])]);
    for (size_t i = 0; i < targets->table_count; i++) {
        stats->rows_inserted += tables[i].rows_inserted;
        stats->inserts += tables[i].inserts;
        stats->retries += tables[i].retries;
    }
    stats->tables = tables;
    stats->table_count = targets->table_count;
}
