/* Reads a table's columns, and now and then surveys the server first. DESCRIBE, because
 * system.columns silently leaves out what the user has no grant on. */
#include "internal.h"

#include <stdlib.h>

#define SURVEY_LIFE (60 * PH_SECOND)

typedef struct {
    job job;
    ph_ms timeout;
    ph_described_fn *done;
    void *context;
} describe_job;

static void finish(job *self, const ph_outcome *outcome)
{
    describe_job *task = (describe_job *)self;
    task->done(task->context, outcome->kind == PH_DONE ? &self->table->facts : NULL, outcome);
    job_free(self);
}

static ph_column_kind kind_of(ph_str word)
{
    static const char *const words[] = {
        [PH_COLUMN_PLAIN] = "",
        [PH_COLUMN_DEFAULT] = "DEFAULT",
        [PH_COLUMN_EPHEMERAL] = "EPHEMERAL",
        [PH_COLUMN_MATERIALIZED] = "MATERIALIZED",
        [PH_COLUMN_ALIAS] = "ALIAS",
    };
    for (size_t i = 0; i < PH_COUNT(words); i++)
        if (ph_str_equal(word, ph_str_of(words[i])))
            return (ph_column_kind)i;
    return PH_COLUMN_DEFAULT;
}

static void skip_strings(row_reader *reader, uint64_t count)
{
    for (; count && !reader->ran_out; count--)
        read_string(reader);
}

static bool read_columns(ph_str reply, ph_schema *schema)
{
    enum {
        FIELDS_USED = 4
    };
    row_reader reader = {.rest = reply};
    uint64_t fields = read_length(&reader);
    if (fields < FIELDS_USED || !ph_str_equal(read_string(&reader), PH_STR("name")))
        return false;
    skip_strings(&reader, fields - 1);
    while (has_more(&reader)) {
        char *name = ph_str_copy(read_string(&reader));
        char *type = ph_str_copy(read_string(&reader));
        ph_column_kind kind = kind_of(read_string(&reader));
        char *expression = ph_str_copy(read_string(&reader));
        skip_strings(&reader, fields - FIELDS_USED);
        ph_schema_add(schema, name, type, kind, expression);
        free(name);
        free(type);
        free(expression);
    }
    return schema->count && !reader.ran_out;
}

static void draw_conclusions(const ph_clickhouse *clickhouse, ph_table *table)
{
    table->shards_at_random = engine_shards_at_random(table);
    table->facts.takes_markers = clickhouse->has_markers && !clickhouse->refused_markers;
    table->facts.deduplicates = clickhouse->settings.deduplicate && engine_deduplicates(table);
}

static void on_columns(job *self, const ph_response *response)
{
    ph_outcome outcome = outcome_of_query(self, response);
    ph_schema schema = {0};
    if (outcome.kind == PH_DONE && !read_columns(response->body, &schema))
        outcome = outcome_of_nonsense(self, response);
    if (outcome.kind == PH_DONE) {
        ph_schema former = self->table->facts.schema;
        self->table->facts.schema = schema;
        schema = former;
        draw_conclusions(self->clickhouse, self->table);
    }
    ph_schema_done(&schema);
    finish(self, &outcome);
}

static void ask_for_columns(job *self)
{
    ph_buf sql = {0};
    ph_buf_printf(&sql, "DESCRIBE TABLE %s FORMAT RowBinaryWithNames", self->table->quoted);
    job_pin_group(self, PINS_DESCRIBE);
    job_parameter(self, "wait_end_of_query", "1");
    ph_request_limit_body(job_query(self, &sql), 16 * PH_MIB);
    job_send(self, ((describe_job *)self)->timeout, on_columns);
}

static void replace(char **text, ph_str by)
{
    free(*text);
    *text = ph_str_copy(by);
}

static bool read_survey(job *self, ph_str reply)
{
    row_reader reader = {.rest = reply};
    ph_str version = read_string(&reader);
    uint64_t has_markers = read_uint64(&reader);
    uint64_t allowed_pins = read_uint64(&reader);
    ph_str engine = read_string(&reader);
    ph_str engine_full = read_string(&reader);
    if (reader.ran_out || reader.rest.size || has_markers > 1)
        return false;

    ph_clickhouse *clickhouse = self->clickhouse;
    replace(&clickhouse->version, version);
    clickhouse->has_markers = has_markers;
    clickhouse->allowed_pins = allowed_pins;
    clickhouse->signs_replies = self->headers.is_signed;
    replace(&self->table->engine, engine);
    replace(&self->table->engine_full, engine_full);
    self->table->survey_expires = ph_now() + SURVEY_LIFE;
    return true;
}

static void on_survey(job *self, const ph_response *response)
{
    ph_outcome outcome = outcome_of_query(self, response);
    if (outcome.kind == PH_DONE && !read_survey(self, response->body))
        outcome = outcome_of_nonsense(self, response);
    if (outcome.kind == PH_DONE)
        ask_for_columns(self);
    else
        finish(self, &outcome);
}

/* Of system tables that need no grant. */
static void survey(job *self)
{
    ph_buf sql = {0};
    sql_add(&sql, "SELECT version(), assumeNotNull((SELECT count() FROM system.formats"
                  " WHERE name = '" FORMAT_WITH_MARKERS "' AND is_input)), assumeNotNull(");
    pins_add_survey(&sql);
    sql_add(&sql,
            "), arrayStringConcat(groupArray(engine)),"
            " arrayStringConcat(groupArray(engine_full)) FROM system.tables WHERE database = ");
    sql_add_literal(&sql, self->table->settings.database);
    sql_add(&sql, " AND name = ");
    sql_add_literal(&sql, self->table->settings.name);
    sql_add(&sql, " FORMAT RowBinary");
    job_parameter(self, "wait_end_of_query", "1");
    job_parameter(self, "use_query_cache", "0"); /* which refuses version() and system tables */
    job_query(self, &sql);
    job_send(self, ((describe_job *)self)->timeout, on_survey);
}

void ph_table_describe(ph_table *table, ph_described_fn *done, void *context)
{
    const ph_clickhouse *clickhouse = table->clickhouse;
    describe_job *task = job_new(sizeof *task, table);
    ph_ms usual = clickhouse->settings.timeout_seconds * PH_SECOND;
    task->timeout = clickhouse->version ? usual : PH_MAX(usual, PH_WAKING_TIME);
    task->done = done;
    task->context = context;
    if (ph_now() >= task->job.table->survey_expires)
        survey(&task->job);
    else
        ask_for_columns(&task->job);
}
