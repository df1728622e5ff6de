#include "columns.h"

#include "fitness.h"
#include "job.h"

#include <stdlib.h>

/* Once one server has answered, another that hangs must not hold up the table for long. */
#define TIME_FOR_OTHER_SERVER (5 * PH_SECOND)
#define TIME_FOR_ALL_OTHERS (20 * PH_SECOND)

typedef struct {
    job job;
    server_set unasked;
    ph_ms give_up_at;
    ph_schema widest;
    uint64_t widest_server;
    bool servers_differ;
    columns_fn *done;
    void *context;
} columns_job;

/* ---- One server's answer ---- */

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

static bool read_columns(ph_str reply, ph_schema *schema)
{
    enum {
        FIELDS_USED = 4
    };
    row_reader reader = {.rest = reply};
    uint64_t fields = row_read_length(&reader);
    if (fields < FIELDS_USED || !ph_str_equal(row_read_string(&reader), PH_STR("name")))
        return false;
    row_skip_strings(&reader, fields - 1);
    while (has_more(&reader)) {
        char *name = ph_str_copy(row_read_string(&reader));
        char *type = ph_str_copy(row_read_string(&reader));
        ph_column_kind kind = kind_of(row_read_string(&reader));
        char *expression = ph_str_copy(row_read_string(&reader));
        row_skip_strings(&reader, fields - FIELDS_USED);
        ph_schema_add(schema, name, type, kind, expression);
        free(name);
        free(type);
        free(expression);
    }
    return schema->count && !reader.ran_out;
}

static bool is_wider(const ph_schema *a, const ph_schema *b)
{
    if (a->count != b->count)
        return a->count > b->count;
    return ph_schema_narrows(a, b) && !ph_schema_narrows(b, a);
}

static ph_outcome take_answer(columns_job *task, const server_reply *reply)
{
    ph_schema schema = {0};
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && !read_columns(reply->http.body, &schema))
        outcome = outcome_of_unexpected(reply);
    if (outcome.kind == PH_DONE && task->widest.count)
        task->servers_differ |= !ph_schema_equal(&schema, &task->widest);
    if (outcome.kind == PH_DONE && is_wider(&schema, &task->widest)) {
        ph_schema_done(&task->widest);
        task->widest = schema;
        task->widest_server = outcome.server;
    } else {
        ph_schema_done(&schema);
    }
    return outcome;
}

/* ---- One server after the other ---- */

static void ask(columns_job *task, ph_ms timeout);

static void finish(columns_job *task, const ph_outcome *outcome)
{
    ph_schema schema = task->widest;
    task->widest = (ph_schema){0};
    task->done(task->context, schema, outcome);
    job_free(&task->job);
}

static void on_answer(job *self, const server_reply *reply)
{
    columns_job *task = (columns_job *)self;
    ph_outcome outcome = take_answer(task, reply);
    if (!task->widest.count) {
        note_if_missing(self->table, &outcome);
        finish(task, &outcome);
        return;
    }
    server_set_remove(&task->unasked, outcome.server);
    task->give_up_at = PH_MIN(task->give_up_at, ph_now() + TIME_FOR_ALL_OTHERS);
    if (task->unasked.count && ph_now() < task->give_up_at && job_try_other_server(self)) {
        ask(task, PH_MIN(client_timeout(self->client), TIME_FOR_OTHER_SERVER));
        return;
    }
    for (size_t i = 0; i < task->unasked.count; i++) /* they are gone, until they answer again */
        server_set_remove(&self->client->servers, task->unasked.servers[i]);
    finish(task, &(ph_outcome){.kind = PH_DONE,
                               .server = task->servers_differ ? task->widest_server : 0});
}

/* DESCRIBE, because system.columns silently leaves out what the user has no grant on. */
static void ask(columns_job *task, ph_ms timeout)
{
    ph_buf sql = {0};
    ph_buf_printf(&sql, "DESCRIBE TABLE %s FORMAT RowBinaryWithNames", task->job.table->quoted);
    job_force_all(&task->job, FOR_DESCRIBE);
    job_add_settings_clause(&task->job, &sql);
    job_parameter(&task->job, "wait_end_of_query", "1");
    ph_request_limit_body(job_query(&task->job, &sql), LARGEST_DEFINITIONS);
    job_send(&task->job, timeout, on_answer);
}

static void release(job *self)
{
    ph_schema_done(&((columns_job *)self)->widest);
}

void columns_read(ph_table *table, ph_ms timeout, columns_fn *done, void *context)
{
    columns_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->unasked = table->client->servers;
    task->give_up_at = PH_NEVER;
    task->done = done;
    task->context = context;
    ask(task, timeout);
}
