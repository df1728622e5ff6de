#include "columns.h"

#include "fitness.h"
#include "job.h"

#include <stdlib.h>

#define TIME_FOR_ALL_OTHERS (20 * PH_SECOND) /* once one server has answered */

typedef struct {
    job job;
    server_set unasked;
    ph_ms give_up_at;
    server_columns answers[MOST_SERVERS + 1]; /* the first may be of one that was not known */
    size_t count;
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

static ph_outcome take_answer(columns_job *task, const server_reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    bool is_wanted = !task->count || server_set_has(&task->unasked, outcome.server);
    server_set_remove(&task->unasked, outcome.server);
    if (outcome.kind != PH_DONE || !is_wanted)
        return outcome;
    ph_schema schema = {0};
    if (!read_columns(reply->http.body, &schema)) {
        ph_schema_done(&schema);
        return outcome_of_unexpected(reply);
    }
    task->answers[task->count++] = (server_columns){outcome.server, schema};
    return outcome;
}

/* ---- One server after the other ---- */

static void ask(columns_job *task, ph_ms timeout);

static void finish(columns_job *task, const server_columns *chosen, const ph_outcome *outcome)
{
    task->done(task->context, chosen ? ph_schema_copy(&chosen->schema) : (ph_schema){0}, outcome);
    job_free(&task->job);
}

static void choose(columns_job *task)
{
    ph_table *table = task->job.table;
    if (columns_agree(task->answers, task->count, &table->agreed)) {
        finish(task, task->answers, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    ph_outcome failure = {.kind = PH_TRY_LATER, .advice = "give the table on each the same ALTERs"};
    const server_columns *chosen = columns_choose(task->answers, task->count, &table->agreed,
                                                  &table->info.schema, &failure.error);
    finish(task, chosen, chosen ? &(ph_outcome){PH_DONE, .server = chosen->server} : &failure);
}

static void on_answer(job *self, const server_reply *reply)
{
    columns_job *task = (columns_job *)self;
    ph_outcome outcome = take_answer(task, reply);
    if (!task->count) {
        note_if_missing(self->table, &outcome);
        finish(task, NULL, &outcome);
        return;
    }
    task->give_up_at = PH_MIN(task->give_up_at, ph_now() + TIME_FOR_ALL_OTHERS);
    if (task->unasked.count && ph_now() < task->give_up_at && job_try_other_server(self)) {
        ask(task, client_query_timeout(self->client));
        return;
    }
    for (size_t i = 0; i < task->unasked.count; i++) /* they are gone, until they answer again */
        server_set_remove(&self->client->servers, task->unasked.servers[i]);
    choose(task);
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
    columns_job *task = (columns_job *)self;
    for (size_t i = 0; i < task->count; i++)
        ph_schema_done(&task->answers[i].schema);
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
