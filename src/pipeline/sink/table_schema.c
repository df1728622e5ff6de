#include "table_schema.h"

#include "pubhouse/sql/alterations.h"

#include <stdlib.h>

#define USUAL_GAP (PH_SECOND / 2)
#define URGENT_GAP ((ph_ms)100)
#define LONGEST_GAP (5 * PH_SECOND)
#define TIME_TO_REPLACE_TABLE (5 * PH_SECOND)

struct table_schema {
    const char *name;
    ph_table_port port;
    ph_ms refresh_period; /* 0: only on request */
    /* The first of a series of refreshes comes early by this. Tables that are read at different
     * times can use one connection. */
    ph_ms phase;
    bool is_in_phase;
    unsigned max_retries;
    compile_fn *compile;
    void *owner;
    const struct clock *clock;

    ph_table_info info;
    struct schema_version *version;
    ph_ms read_at; /* when `info` was asked for, so it has every ALTER before that */

    enum {
        READING_IDLE,
        READING_SENT,
        READING_ANSWERED,
    } state;
    bool is_look;  /* what is under way */
    ph_ms sent_at; /* the latest reading */
    ph_ms wanted_after;
    ph_ms gap; /* the least time between two readings */
    ph_table_info answer;
    ph_outcome outcome;
    unsigned failures; /* in a row */
    ph_ms failing_since;
    /* Nothing waited for the latest reading that failed, so the outage may be long over. */
    bool was_only_refresh;
    ph_ms missing_since;      /* PH_NEVER unless the latest reading has not found the table */
    ph_ms failing_over_since; /* PH_NEVER unless the latest reading said so */

    /* A reading counts as a look too. They are numbered from 1, as they begin. */
    struct {
        uint64_t begun, wanted, confirmed;
        ph_ms begun_at, wanted_at, confirmed_at;
        uint64_t answering_server; /* of the latest one */
        uint64_t server;           /* of the confirmed one */
        bool seeks_other_server;   /* a batch waits for another than that */
        enum {
            LOOKS_SUFFICE,
            LOOKS_NEED_READING, /* the latest has failed, or has shown a change */
            LOOKS_AWAIT_VIEW,   /* that has just been dropped, and may be made anew */
        } state;
    } looks;
};

struct schema_version *schema_version_keep(struct schema_version *version)
{
    if (version)
        version->references++;
    return version;
}

void schema_version_release(struct schema_version *version)
{
    if (version && --version->references == 0) {
        ph_converter_free(version->converter);
        free(version);
    }
}

static bool use_new_converter(struct table_schema *schema, const ph_table_info *info,
                              ph_error *error)
{
    ph_converter_use use = schema->version ? PH_CONVERTER_AFTER_ALTER : PH_CONVERTER_AT_START;
    ph_converter *converter = schema->compile(schema->owner, info, use, error);
    if (!converter)
        return false;
    schema_version_release(schema->version);
    schema->version = PH_NEW(struct schema_version);
    *schema->version = (struct schema_version){.references = 1, .converter = converter};
    return true;
}

struct table_schema *table_schema_new(const ph_open_table *table, const struct context *context,
                                      compile_fn *compile, void *owner, ph_error *error)
{
    const struct clock *clock = &context->clock;
    struct table_schema *schema = PH_NEW(struct table_schema);
    *schema = (struct table_schema){
        .name = table->name,
        .port = table->port,
        .refresh_period = context->settings.writes.schema_refresh_seconds * PH_SECOND,
        .max_retries = context->settings.writes.max_retries,
        .compile = compile,
        .owner = owner,
        .clock = clock,
        .read_at = clock->now,
        .sent_at = clock->now,
        .wanted_after = clock->now - 1,
        .gap = USUAL_GAP,
        .missing_since = PH_NEVER,
        .failing_over_since = PH_NEVER,
        .looks.confirmed_at = clock->now,
    };
    uint64_t lot = ph_hash(ph_str_of(table->name), context->settings.seed);
    schema->phase = (ph_ms)(lot % (uint64_t)(schema->refresh_period / 2 + 1));
    schema->info = ph_table_info_copy(table->info);
    if (use_new_converter(schema, &schema->info, error))
        return schema;
    ph_fail_within(error, "table %s", table->name);
    table_schema_free(schema);
    return NULL;
}

void table_schema_free(struct table_schema *schema)
{
    if (!schema)
        return;
    schema_version_release(schema->version);
    ph_table_info_done(&schema->info);
    ph_table_info_done(&schema->answer);
    free(schema);
}

/* ---- What is known ---- */

const ph_table_info *table_schema_info(const struct table_schema *schema)
{
    return &schema->info;
}

struct schema_version *table_schema_version(const struct table_schema *schema)
{
    return schema->version;
}

bool table_schema_is_newer_than(const struct table_schema *schema, ph_ms time)
{
    return schema->read_at > time;
}

bool table_schema_is_reading(const struct table_schema *schema)
{
    return schema->state != READING_IDLE && !schema->is_look;
}

bool table_schema_is_failing(const struct table_schema *schema)
{
    return schema->failures > 0;
}

bool table_schema_awaits_answer(const struct table_schema *schema)
{
    return schema->state != READING_IDLE;
}

bool table_schema_is_gone(const struct table_schema *schema)
{
    return schema->missing_since <= schema->sent_at - TIME_TO_REPLACE_TABLE &&
           schema->state == READING_IDLE;
}

bool table_schema_awaits_view(const struct table_schema *schema)
{
    return schema->looks.state == LOOKS_AWAIT_VIEW;
}

void table_schema_find_stall(const struct table_schema *schema, struct stall *stall)
{
    if (schema->failures > schema->max_retries && !schema->was_only_refresh)
        stall_set(stall, schema->failing_since, &schema->outcome.error,
                  "cannot %s the schema of %s", schema->outcome.kind == PH_DONE ? "use" : "read",
                  schema->name);
}

bool table_schema_has_looked(const struct table_schema *schema, uint64_t number)
{
    return schema->looks.confirmed >= number;
}

bool table_schema_has_looked_since(const struct table_schema *schema, ph_ms time)
{
    return schema->looks.confirmed_at >= time && schema->looks.state == LOOKS_SUFFICE;
}

bool table_schema_has_looked_at(const struct table_schema *schema, uint64_t server)
{
    return schema->looks.server == server || !schema->looks.server || !server;
}

/* ---- Columns that have changed ---- */

/* Sets `added_late` in `new`. Producers cannot know of a new column yet, so its field may be
 * missing. That does not hold for a column that may have been renamed: filling in defaults would
 * throw away the values that come under the old name. */
static void mark_late_columns(const ph_schema *old, ph_schema *new)
{
    for (ph_column *column = new->columns; column < new->columns + new->count; column++) {
        const ph_column *before = ph_schema_find(old, column->name);
        column->added_late =
            before ? before->added_late : !ph_schema_may_be_renamed(old, new, column);
    }
}

static void log_change(const char *table, const char *change, const ph_column *column)
{
    ph_info("schema changed", PH_TEXT("table", table), PH_TEXT("change", change),
            PH_TEXT("column", column->name), PH_TEXT("type", column->type));
}

/* Logs each change, and its dangers. `layout` is that of the new rows. */
static void log_changes(const char *table, const ph_schema *old, const ph_schema *new,
                        const ph_row_layout *layout)
{
    for (const ph_column *column = old->columns; column < old->columns + old->count; column++)
        if (!ph_schema_find(new, column->name))
            log_change(table, "dropped", column);

    for (const ph_column *column = new->columns; column < new->columns + new->count; column++) {
        const ph_column *before = ph_schema_find(old, column->name);
        if (!before || !ph_column_equal(before, column))
            log_change(table, before ? "modified" : "added", column);
        if (!before && !column->added_late)
            ph_warn("a column seems to have been renamed, so messages need its new name",
                    PH_TEXT("column", column->name), PH_TEXT("table", table));
    }

    for (size_t i = 0; i < layout->count; i++)
        if (layout->columns[i].required_at_restart && !ph_schema_find(old, layout->columns[i].name))
            ph_warn("after a restart, a message that lacks this new column will be a dead letter",
                    PH_TEXT("column", layout->columns[i].name),
                    PH_TEXT("fix", "give the column a DEFAULT, or make it Nullable"),
                    PH_TEXT("table", table));
}

/* ---- Answers ---- */

static void on_looked(void *context, const ph_outcome *outcome)
{
    struct table_schema *schema = context;
    schema->state = READING_ANSWERED;
    schema->looks.answering_server = outcome->server;
    schema->looks.state = outcome->kind == PH_DONE ? LOOKS_SUFFICE : LOOKS_NEED_READING;
}

static void on_described(void *context, const ph_table_info *info, const ph_outcome *outcome)
{
    struct table_schema *schema = context;
    schema->state = READING_ANSWERED;
    schema->looks.answering_server = outcome->server;
    schema->outcome = *outcome;
    if (info)
        schema->answer = ph_table_info_copy(info);
}

static bool makes_same_rows(const ph_table_info *a, const ph_table_info *b)
{
    return ph_schema_equal(&a->schema, &b->schema) && a->defaults == b->defaults &&
           a->version == b->version && strcmp(a->time_zone, b->time_zone) == 0;
}

static bool follow_change(struct table_schema *schema)
{
    const char *table = schema->name;
    if (!use_new_converter(schema, &schema->answer, &schema->outcome.error)) {
        ph_warn_counted("the table has changed, and cannot be filled", PH_TEXT("table", table),
                        PH_TEXT("error", schema->outcome.error.text));
        return false;
    }
    log_changes(table, &schema->info.schema, &schema->answer.schema,
                ph_converter_layout(schema->version->converter));
    return true;
}

static void confirm_look(struct table_schema *schema)
{
    schema->looks.state = LOOKS_SUFFICE;
    schema->looks.confirmed = schema->looks.begun;
    schema->looks.confirmed_at = schema->looks.begun_at;
    schema->looks.server = schema->looks.answering_server;
}

static bool take_description(struct table_schema *schema)
{
    if (schema->outcome.kind != PH_DONE) {
        ph_warn_counted("cannot read the schema", PH_TEXT("table", schema->name),
                        PH_TEXT("error", schema->outcome.error.text));
        return false;
    }
    confirm_look(schema);
    schema->info.changes = schema->answer.changes;
    mark_late_columns(&schema->info.schema, &schema->answer.schema);
    if (!makes_same_rows(&schema->info, &schema->answer) && !follow_change(schema))
        return false;
    ph_table_info former = schema->info;
    schema->info = schema->answer;
    schema->answer = former;
    schema->read_at = schema->sent_at;
    if (table_schema_is_newer_than(schema, schema->wanted_after))
        schema->gap = USUAL_GAP;
    return true;
}

static bool is_only_refresh_due(const struct table_schema *schema)
{
    return schema->looks.state == LOOKS_SUFFICE &&
           table_schema_is_newer_than(schema, schema->wanted_after);
}

/* True if the reading's failure does not count. */
static bool follow_failover(struct table_schema *schema)
{
    ph_ms now = schema->clock->now;
    schema->failing_over_since =
        schema->outcome.fails_over ? earlier(schema->failing_over_since, now) : PH_NEVER;
    return schema->outcome.fails_over && now < schema->failing_over_since + LONGEST_FAILOVER;
}

static void take_answer(struct table_schema *schema)
{
    if (schema->is_look) {
        if (schema->looks.state == LOOKS_SUFFICE)
            confirm_look(schema);
        return;
    }
    schema->missing_since =
        schema->outcome.is_missing ? earlier(schema->missing_since, schema->sent_at) : PH_NEVER;
    if (follow_failover(schema)) {
        schema->looks.state = LOOKS_NEED_READING;
        return;
    }
    if (schema->outcome.kind == PH_TRY_AGAIN) {
        schema->looks.state = LOOKS_AWAIT_VIEW;
        return;
    }
    if (schema->failures == 0)
        schema->failing_since = schema->sent_at;
    if (schema->looks.state == LOOKS_AWAIT_VIEW)
        schema->looks.state = LOOKS_NEED_READING;
    schema->was_only_refresh = schema->outcome.kind != PH_DONE && is_only_refresh_due(schema);
    schema->failures = take_description(schema) ? 0 : schema->failures + 1;
    ph_table_info_done(&schema->answer);
}

/* ---- Readings and looks ---- */

static uint64_t request_look_at(struct table_schema *schema, ph_ms time)
{
    bool is_wanted = schema->looks.wanted > schema->looks.begun;
    schema->looks.wanted_at = is_wanted ? earlier(schema->looks.wanted_at, time) : time;
    return schema->looks.wanted = schema->looks.begun + 1;
}

uint64_t table_schema_request_look(struct table_schema *schema)
{
    return request_look_at(schema, schema->clock->now);
}

uint64_t table_schema_request_other_look(struct table_schema *schema, ph_ms time)
{
    schema->looks.seeks_other_server = true;
    return request_look_at(schema, time);
}

void table_schema_request(struct table_schema *schema, ph_ms time, enum reading_urgency urgency)
{
    if (table_schema_is_newer_than(schema, time))
        return;
    schema->wanted_after = PH_MAX(schema->wanted_after, time);
    if (urgency == READ_AT_ONCE)
        schema->gap = URGENT_GAP;
}

static ph_ms time_after_gap(const struct table_schema *schema, ph_ms gap)
{
    if (schema->looks.state == LOOKS_AWAIT_VIEW)
        gap = USUAL_GAP;
    return schema->sent_at + PH_MIN(gap + schema->failures * USUAL_GAP, LONGEST_GAP);
}

ph_ms table_schema_next_reading(const struct table_schema *schema)
{
    if (schema->state != READING_IDLE)
        return PH_NEVER;
    if (schema->looks.state != LOOKS_SUFFICE)
        return time_after_gap(schema, URGENT_GAP);
    ph_ms period = schema->refresh_period;
    if (table_schema_is_newer_than(schema, schema->wanted_after))
        return period ? schema->sent_at + period - (schema->is_in_phase ? 0 : schema->phase)
                      : PH_NEVER;
    return PH_MAX(time_after_gap(schema, schema->gap), schema->wanted_after + 1);
}

ph_ms table_schema_next_look(const struct table_schema *schema)
{
    bool is_wanted = schema->state == READING_IDLE && schema->looks.state == LOOKS_SUFFICE &&
                     !table_schema_has_looked(schema, schema->looks.wanted);
    return is_wanted ? schema->looks.wanted_at : PH_NEVER;
}

static void begin(struct table_schema *schema, bool is_look, ph_ms unconfirmed_since)
{
    const ph_table_port *port = &schema->port;
    schema->state = READING_SENT;
    schema->is_look = is_look;
    schema->looks.begun++;
    schema->looks.begun_at = schema->clock->now;
    if (is_look) {
        port->look(port->context, schema->looks.seeks_other_server, on_looked, schema);
        schema->looks.seeks_other_server = false;
    } else {
        schema->sent_at = schema->clock->now;
        schema->is_in_phase = is_only_refresh_due(schema);
        port->describe(port->context, unconfirmed_since, on_described, schema);
    }
}

ph_ms table_schema_step(struct table_schema *schema, ph_ms unconfirmed_since)
{
    bool is_reading_due = table_schema_next_reading(schema) <= schema->clock->now;
    if (is_reading_due || table_schema_next_look(schema) <= schema->clock->now)
        begin(schema, !is_reading_due, unconfirmed_since);
    if (schema->state != READING_ANSWERED)
        return table_schema_next_reading(schema);
    take_answer(schema);
    schema->state = READING_IDLE;
    return schema->clock->now;
}
