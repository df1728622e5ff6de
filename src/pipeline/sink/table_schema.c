#include "table_schema.h"

#include "schema_changes.h"

#include <stdlib.h>

#define USUAL_GAP (PH_SECOND / 2)
#define URGENT_GAP ((ph_ms)100)
#define LONGEST_GAP (5 * PH_SECOND)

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

static void copy_info(ph_table_info *to, const ph_table_info *from)
{
    *to = *from;
    to->schema = ph_schema_copy(&from->schema);
}

static bool compile(struct table_schema *schema, const ph_table_info *info, ph_error *error)
{
    const struct table_schema_settings *settings = &schema->settings;
    ph_converter *converter =
        settings->compile(settings->compile_context, info, schema->version != NULL, error);
    if (!converter)
        return false;
    schema_version_release(schema->version);
    schema->version = PH_NEW(struct schema_version);
    *schema->version = (struct schema_version){1, converter};
    return true;
}

bool table_schema_init(struct table_schema *schema, const struct table_schema_settings *settings,
                       const ph_table_info *info, const struct clock *clock, ph_error *error)
{
    *schema = (struct table_schema){
        .settings = *settings,
        .clock = clock,
        .read_at = clock->now,
        .sent_at = clock->now,
        .wanted_after = clock->now - 1,
        .gap = USUAL_GAP,
        .looks.confirmed_at = clock->now,
    };
    copy_info(&schema->info, info);
    return compile(schema, info, error);
}

void table_schema_done(struct table_schema *schema)
{
    schema_version_release(schema->version);
    ph_schema_done(&schema->info.schema);
    ph_schema_done(&schema->answer.schema);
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
        copy_info(&schema->answer, info);
}

static bool makes_same_rows(const ph_table_info *a, const ph_table_info *b)
{
    return ph_schema_equal(&a->schema, &b->schema) && a->defaults == b->defaults &&
           a->version == b->version && strcmp(a->time_zone, b->time_zone) == 0;
}

static bool follow_change(struct table_schema *schema)
{
    const char *table = schema->settings.name;
    if (!compile(schema, &schema->answer, &schema->outcome.error)) {
        ph_warn_counted("the table has changed, and cannot be filled", PH_TEXT("table", table),
                        PH_TEXT("error", schema->outcome.error.text));
        return false;
    }
    schema_log_changes(table, &schema->info.schema, &schema->answer.schema,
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
        ph_warn_counted("cannot read the schema", PH_TEXT("table", schema->settings.name),
                        PH_TEXT("error", schema->outcome.error.text));
        return false;
    }
    confirm_look(schema);
    schema->info.changes = schema->answer.changes;
    schema_mark_late_columns(&schema->info.schema, &schema->answer.schema);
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

static void take_answer(struct table_schema *schema)
{
    if (schema->is_look) {
        if (schema->looks.state == LOOKS_SUFFICE)
            confirm_look(schema);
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
    schema->failures = take_description(schema) ? 0 : schema->failures + 1;
    ph_schema_done(&schema->answer.schema);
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
    ph_ms period = schema->settings.refresh_seconds * PH_SECOND;
    if (table_schema_is_newer_than(schema, schema->wanted_after))
        return period ? schema->sent_at + period : PH_NEVER;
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
    const ph_table_port *port = &schema->settings.port;
    schema->state = READING_SENT;
    schema->is_look = is_look;
    schema->looks.begun++;
    schema->looks.begun_at = schema->clock->now;
    if (is_look) {
        port->look(port->context, schema->looks.seeks_other_server, on_looked, schema);
        schema->looks.seeks_other_server = false;
    } else {
        schema->sent_at = schema->clock->now;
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

void table_schema_find_stall(const struct table_schema *schema, unsigned max_retries,
                             struct stall *stall)
{
    if (schema->failures > max_retries)
        stall_set(stall, schema->failing_since, "cannot %s the schema of %s: %s",
                  schema->outcome.kind == PH_DONE ? "use" : "read", schema->settings.name,
                  schema->outcome.error.text);
}
