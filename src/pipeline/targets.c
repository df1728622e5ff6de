#include "targets.h"

#include "sink/sink.h"

#include <stdlib.h>

/* What a route leads to: one ph_pipeline_target. */
struct outlet {
    struct targets *all;
    ph_pipeline_target settings;
    struct target *from_start; /* NULL with placeholders, and once it has been closed */
    ph_finder *finder;         /* for the others; NULL if there can be none */
};

struct open_target {
    struct target *target;
    struct outlet *outlet;
    size_t table; /* its place in `tables` */
};

struct targets {
    struct target_group group;
    struct outlet *outlets;
    size_t outlet_count;
    char **names;
    size_t name_count;
    bool has_placeholders;

    struct open_target *open;
    size_t count;
    ph_table_stats *tables; /* two targets can have one */
    size_t table_count;
    ph_table_stats of_closed;

    struct queue found; /* messages whose wait for a table is over, with their references */
    size_t awaiting_count;
};

static struct sink *sink_at(const struct targets *targets, size_t index)
{
    return target_sink(targets->open[index].target);
}

/* ---- Opening and closing ---- */

static void give_table(struct targets *targets, struct open_target *open)
{
    const char *name = target_name(open->target);
    for (open->table = 0; open->table < targets->table_count; open->table++)
        if (strcmp(targets->tables[open->table].name, name) == 0)
            return;
    PH_APPEND(targets->tables, targets->table_count, (ph_table_stats){.name = name});
}

static void *open_target(void *context, const ph_open_table *table, ph_error *error)
{
    struct outlet *outlet = context;
    struct targets *targets = outlet->all;
    struct target *target = target_new(&targets->group, (size_t)(outlet - targets->outlets), table,
                                       outlet->settings.mapping, outlet->settings.batching, error);
    if (!target)
        return NULL;
    PH_APPEND(targets->open, targets->count,
              (struct open_target){.target = target, .outlet = outlet});
    give_table(targets, &targets->open[targets->count - 1]);
    return target;
}

static void close_target(struct targets *targets, size_t index)
{
    struct open_target gone = targets->open[index];
    const ph_open_table *table = target_table(gone.target);
    ph_warn("a table is gone, so its records look for it anew", PH_TEXT("table", table->name));
    target_add_stats(gone.target, targets->group.context->clock.now, &targets->of_closed);
    ph_finder_close(gone.outlet->finder, table->name, &table->port);
    gone.outlet->from_start = NULL;
    target_free(gone.target);

    targets->open[index] = targets->open[--targets->count];
    targets->table_count = 0;
    for (size_t i = 0; i < targets->count; i++)
        give_table(targets, &targets->open[i]);
}

static void resume(void *context, void *message)
{
    struct targets *targets = ((struct outlet *)context)->all;
    targets->awaiting_count--;
    queue_push(&targets->found, message);
}

ph_name_result targets_find(struct targets *targets, size_t number, const ph_record *record,
                            struct message *message, struct target **target, ph_refusal *refusal)
{
    struct outlet *outlet = &targets->outlets[number];
    *target = outlet->from_start;
    if (*target)
        return PH_NAME_FOUND;
    ph_str name = record->table.size ? record->table : ph_str_of(outlet->settings.table.name);
    void *found = NULL;
    ph_name_result result =
        ph_finder_find(outlet->finder, name, message->received_at, &found, refusal);
    *target = found;
    if (result == PH_NAME_AWAITED &&
        ph_finder_await(outlet->finder, name, message->received_at, message)) {
        message_keep(message);
        targets->awaiting_count++;
    }
    return result;
}

/* ---- Setting up ---- */

static void add_name(struct targets *targets, const ph_open_table *table)
{
    char *name = ph_full_table_name(table->database, table->name);
    if (ph_str_is_one_of(ph_str_of(name), (const char *const *)targets->names, targets->name_count))
        free(name);
    else
        PH_APPEND(targets->names, targets->name_count, name);
}

static bool add_outlet(struct targets *targets, const ph_pipeline_target *settings, ph_error *error)
{
    struct outlet *outlet = &targets->outlets[targets->outlet_count++];
    *outlet = (struct outlet){.all = targets, .settings = *settings};
    add_name(targets, &settings->table);
    if (settings->finder.name) {
        ph_finder_events events = {.context = outlet, .opened = open_target, .resume = resume};
        outlet->finder =
            ph_finder_new(&settings->finder, &events, targets->group.context->settings.seed);
    }
    if (!settings->table.info) {
        targets->has_placeholders = true;
        return true;
    }
    outlet->from_start = open_target(outlet, &settings->table, error);
    return outlet->from_start != NULL;
}

struct targets *targets_new(struct context *context, struct inflight *inflight, ph_error *error)
{
    const ph_pipeline_settings *settings = &context->settings;
    struct targets *targets = PH_NEW(struct targets);
    targets->group = (struct target_group){
        .context = context,
        .inflight = inflight,
        .sinks = sink_group_new(context, inflight_flow(inflight), settings->writes.concurrency),
        .last_insert_at = context->clock.now,
    };
    targets->outlets = ph_alloc_zero(settings->target_count, sizeof *targets->outlets);
    for (size_t i = 0; i < settings->target_count; i++) {
        if (!add_outlet(targets, &settings->targets[i], error)) {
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
    for (size_t i = 0; i < targets->count; i++)
        target_free(targets->open[i].target);
    for (size_t i = 0; i < targets->outlet_count; i++)
        ph_finder_free(targets->outlets[i].finder);
    for (size_t i = 0; i < targets->name_count; i++)
        free(targets->names[i]);
    queue_done(&targets->group.outdated);
    queue_done(&targets->found);
    sink_group_free(targets->group.sinks);
    free((void *)targets->names);
    free(targets->outlets);
    free(targets->open);
    free(targets->tables);
    free(targets);
}

/* ---- Steps ---- */

static ph_ms step_finders(struct targets *targets)
{
    ph_ms now = targets->group.context->clock.now;
    ph_ms wake_at = PH_NEVER;
    for (size_t i = targets->count; i-- > 0;) {
        if (targets->open[i].outlet->finder && target_leave_if_gone(targets->open[i].target)) {
            close_target(targets, i);
            wake_at = now;
        }
    }
    for (size_t i = 0; i < targets->outlet_count; i++)
        if (targets->outlets[i].finder)
            wake_at = earlier(wake_at, ph_finder_step(targets->outlets[i].finder, now));
    return wake_at;
}

ph_ms targets_step(struct targets *targets, bool flush)
{
    ph_ms wake_at = step_finders(targets);
    for (size_t i = 0; i < targets->count; i++)
        wake_at = earlier(wake_at, sink_step(sink_at(targets, i), flush));
    return earlier(wake_at, sink_group_step(targets->group.sinks));
}

void targets_give_up(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        sink_give_up(sink_at(targets, i));
    for (size_t i = 0; i < targets->count; i++)
        sink_reject_given_up(sink_at(targets, i));
}

void targets_refresh_schemas(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        target_refresh_schema(targets->open[i].target);
    for (size_t i = 0; i < targets->outlet_count; i++)
        if (targets->outlets[i].finder)
            ph_finder_forget_refusals(targets->outlets[i].finder);
}

void targets_take_ready(struct targets *targets, struct queue *ready)
{
    queue_move_all(ready, &targets->group.outdated);
    queue_move_all(ready, &targets->found);
    for (size_t i = 0; i < targets->count; i++)
        target_take_ready(targets->open[i].target, ready);
}

void targets_log_warnings(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        target_log_warnings(targets->open[i].target);
}

/* ---- How they are ---- */

bool targets_are_empty(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (!sink_is_empty(sink_at(targets, i)))
            return false;
    return true;
}

bool targets_are_empty_or_down(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (!sink_is_empty(sink_at(targets, i)) && !sink_is_down(sink_at(targets, i)))
            return false;
    return true;
}

bool targets_have_empty_one(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (sink_is_empty(sink_at(targets, i)))
            return true;
    return targets->has_placeholders;
}

bool targets_are_down(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (!sink_is_down(sink_at(targets, i)))
            return false;
    return !targets->has_placeholders && targets->count == targets->outlet_count;
}

bool targets_await_schemas(const struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        if (target_has_waiting_messages(targets->open[i].target))
            return true;
    return targets->awaiting_count || targets->found.count;
}

void targets_find_stall(const struct targets *targets, struct stall *stall)
{
    for (size_t i = 0; i < targets->count; i++)
        target_find_stall(targets->open[i].target, stall);
    for (size_t i = 0; targets->awaiting_count && i < targets->outlet_count; i++) {
        const struct outlet *outlet = &targets->outlets[i];
        ph_finder_failure failure =
            outlet->finder ? ph_finder_worst_failure(outlet->finder) : (ph_finder_failure){0};
        if (failure.count > targets->group.context->settings.writes.max_retries)
            stall_set(stall, failure.since, &failure.outcome->error, "cannot open a table for %s",
                      outlet->settings.table.name);
    }
}

static void add_to_totals(ph_stats *stats, const ph_table_stats *table)
{
    stats->rows_inserted += table->rows_inserted;
    stats->inserts += table->inserts;
    stats->retries += table->retries;
}

void targets_add_stats(struct targets *targets, ph_ms now, ph_stats *stats)
{
    ph_table_stats *tables = targets->tables;
    for (size_t i = 0; i < targets->table_count; i++)
        tables[i] = (ph_table_stats){.name = tables[i].name};
    for (size_t i = 0; i < targets->count; i++)
        target_add_stats(targets->open[i].target, now, &tables[targets->open[i].table]);
    for (size_t i = 0; i < targets->table_count; i++)
        add_to_totals(stats, &tables[i]);
    add_to_totals(stats, &targets->of_closed);
    stats->tables = tables;
    stats->table_count = targets->table_count;
    stats->since_last_insert = now - targets->group.last_insert_at;
}

size_t targets_names(const struct targets *targets, const char *const **names)
{
    *names = (const char *const *)targets->names;
    return targets->name_count;
}

/* Of a table that is not open, the columns are not known. */
bool targets_read_all_attributes(const struct targets *targets, ph_attribute_names *read)
{
    for (size_t i = 0; i < targets->outlet_count; i++) {
        const struct outlet *outlet = &targets->outlets[i];
        if (!outlet->from_start)
            return true;
        const ph_row_layout *layout = ph_converter_layout(target_converter(outlet->from_start));
        for (size_t j = 0; j < layout->count; j++)
            if (strcmp(layout->columns[j].name, PH_ATTRIBUTES_COLUMN) == 0)
                return true;
        ph_attribute_names_add_columns(read, outlet->settings.mapping);
    }
    return false;
}
