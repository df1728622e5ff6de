#include "internal.h"

#include <stdlib.h>

/* The least time between two readings, which a stream of misfits would otherwise make constant. */
#define READING_GAP (PH_SECOND / 2)
#define LONGEST_READING_GAP (5 * PH_SECOND)

static void copy_facts(ph_table_info *to, const ph_table_info *from)
{
    *to = *from;
    to->schema = (ph_schema){0};
    for (size_t i = 0; i < from->schema.count; i++) {
        const ph_column *column = &from->schema.columns[i];
        ph_schema_add(&to->schema, column->name, column->type, column->kind, column->expression);
    }
}

static void set_converter(table_state *t, ph_converter *converter)
{
    table_version_release(t->version);
    t->version = PH_NEW(table_version);
    *t->version = (table_version){1, converter};
}

table_version *table_version_keep(table_version *version)
{
    if (version)
        version->references++;
    return version;
}

void table_version_release(table_version *version)
{
    if (version && --version->references == 0) {
        ph_converter_free(version->converter);
        free(version);
    }
}

bool table_init(lane *l, const ph_table_info *facts, ph_error *error)
{
    ph_pipeline *p = l->pipeline;
    ph_converter *converter = ph_converter_for(p->config, l->destination, facts, error);
    if (!converter)
        return false;
    l->table.read_at = l->table.asked_at = p->now;
    l->table.wanted_at = p->now - 1;
    copy_facts(&l->table.facts, facts);
    set_converter(&l->table, converter);
    return true;
}

void table_done(table_state *t)
{
    table_version_release(t->version);
    ph_schema_done(&t->facts.schema);
    ph_schema_done(&t->answer.schema);
}

static bool is_same_column(const ph_column *a, const ph_column *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->type, b->type) == 0 && a->kind == b->kind &&
           strcmp(a->expression, b->expression) == 0;
}

static bool makes_same_rows(const ph_table_info *a, const ph_table_info *b)
{
    if (a->schema.count != b->schema.count || a->takes_markers != b->takes_markers)
        return false;
    for (size_t i = 0; i < a->schema.count; i++)
        if (!is_same_column(&a->schema.columns[i], &b->schema.columns[i]))
            return false;
    return true;
}

/* Producers cannot know of a new column yet. But if another has vanished it may be a rename, and
 * filling in defaults would silently throw away the values that come under the old name. */
static void mark_late_columns(const ph_schema *old, ph_schema *new)
{
    bool one_vanished = false;
    for (size_t i = 0; i < old->count; i++)
        one_vanished |= !ph_schema_find(new, old->columns[i].name);
    for (size_t i = 0; i < new->count; i++) {
        const ph_column *before = ph_schema_find(old, new->columns[i].name);
        new->columns[i].added_late = before ? before->added_late : !one_vanished;
    }
}

/* A mapping to a column that has been dropped ends a start-up, but must not end a run. */
static ph_converter *converter_after_change(const lane *l, const ph_table_info *facts,
                                            ph_error *error)
{
    const ph_pairs *mapped = &l->pipeline->config->columns;
    ph_config config = *l->pipeline->config;
    config.columns = (ph_pairs){ph_alloc_zero(mapped->count, sizeof(ph_pair)), 0};
    for (size_t i = 0; is_target(l) && i < mapped->count; i++) {
        if (ph_schema_find(&facts->schema, mapped->pairs[i].name))
            config.columns.pairs[config.columns.count++] = mapped->pairs[i];
        else
            ph_warn_counted("the columns setting names a column that is gone; a restart will fail",
                            PH_TEXT("column", mapped->pairs[i].name));
    }
    ph_converter *converter = ph_converter_for(&config, l->destination, facts, error);
    free(config.columns.pairs);
    return converter;
}

static void log_change(const lane *l, const char *change, const ph_column *column)
{
    ph_info("schema changed", PH_TEXT("table", l->name), PH_TEXT("change", change),
            PH_TEXT("column", column->name), PH_TEXT("type", column->type));
}

/* ClickHouse confirms an INSERT that a RENAME COLUMN overtakes, and then cannot find its values. */
static void warn_if_renamed(const lane *l, const ph_schema *old, const ph_schema *new)
{
    const ph_pipeline *p = l->pipeline;
    ph_timestamp since = ph_format_time(p->wall_now - (p->now - l->table.read_at));
    for (size_t i = 0; i < new->count; i++)
        if (!new->columns[i].added_late && !ph_schema_find(old, new->columns[i].name))
            ph_warn("if this was a rename, an INSERT under way may have lost the column's values",
                    PH_TEXT("column", new->columns[i].name),
                    PH_TEXT("check-rows-since", since.text));
}

static void log_changes(const lane *l, const ph_schema *old, const ph_schema *new)
{
    for (size_t i = 0; i < old->count; i++)
        if (!ph_schema_find(new, old->columns[i].name))
            log_change(l, "dropped", &old->columns[i]);
    for (size_t i = 0; i < new->count; i++) {
        const ph_column *before = ph_schema_find(old, new->columns[i].name);
        if (!before || !is_same_column(before, &new->columns[i]))
            log_change(l, before ? "modified" : "added", &new->columns[i]);
    }
    warn_if_renamed(l, old, new);

    const ph_row_layout *layout = ph_converter_layout(l->table.version->converter);
    for (size_t i = 0; i < layout->count; i++)
        if (layout->columns[i].required_at_restart && !ph_schema_find(old, layout->columns[i].name))
            ph_warn("after a restart, a message that lacks this new column will be a dead letter",
                    PH_TEXT("column", layout->columns[i].name),
                    PH_TEXT("fix", "give the column a DEFAULT, or make it Nullable"));
}

static void note_failure(lane *l)
{
    l->table.failures++;
    ph_warn_counted("cannot read the schema", PH_TEXT("table", l->name),
                    PH_TEXT("error", l->table.outcome.error.text));
}

static bool take_answer(lane *l)
{
    table_state *t = &l->table;
    bool changed = !makes_same_rows(&t->facts, &t->answer);
    mark_late_columns(&t->facts.schema, &t->answer.schema);
    if (changed) {
        ph_converter *converter = converter_after_change(l, &t->answer, &t->outcome.error);
        if (!converter) {
            note_failure(l);
            return false;
        }
        set_converter(t, converter);
        log_changes(l, &t->facts.schema, &t->answer.schema);
    }
    ph_table_info former = t->facts;
    t->facts = t->answer;
    t->answer = former;
    t->read_at = t->asked_at;
    t->failures = 0;
    return changed;
}

static void on_described(void *asker, const ph_table_info *facts, const ph_outcome *outcome)
{
    table_state *t = asker;
    t->state = TABLE_ANSWERED;
    t->outcome = *outcome;
    if (facts)
        copy_facts(&t->answer, facts);
}

static ph_ms next_reading(const lane *l)
{
    const table_state *t = &l->table;
    ph_ms period = l->pipeline->config->schema_refresh_seconds * PH_SECOND;
    if (t->wanted_at < t->read_at)
        return period ? t->asked_at + period : PH_NEVER;
    ph_ms gap = PH_MIN(READING_GAP * (1 + t->failures), LONGEST_READING_GAP);
    return PH_MAX(t->asked_at + gap, t->wanted_at + 1);
}

bool table_step(lane *l)
{
    ph_pipeline *p = l->pipeline;
    table_state *t = &l->table;
    if (t->state == TABLE_IDLE && is_due(p, next_reading(l))) {
        t->state = TABLE_ASKED;
        t->asked_at = p->now;
        p->ports.describe(p->ports.context, l->destination, on_described, t);
    }
    if (t->state != TABLE_ANSWERED)
        return false;

    bool changed = false;
    if (t->outcome.kind == PH_DONE)
        changed = take_answer(l);
    else
        note_failure(l);
    ph_schema_done(&t->answer.schema);
    t->state = TABLE_IDLE;
    step_again(p);
    return changed;
}

bool table_is_newer_than(lane *l, ph_ms time)
{
    table_state *t = &l->table;
    if (t->read_at > time)
        return true;
    if (time > t->wanted_at) {
        t->wanted_at = time;
        step_again(l->pipeline);
    }
    return false;
}
