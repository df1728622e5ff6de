/* Deletes dead letters by their digests, so that none goes that was added after they were read.
 * A lightweight DELETE does not copy the rows that stay, as ALTER TABLE would at each statement. */
#include "codes.h"
#include "dead_letter_sql.h"
#include "job.h"

/* Each statement reads all the rows in its span of time, so it should name as many as it can. */
enum {
    IDS_IN_DEFAULT_QUERY_SIZE = 15000,
    IDS_IN_RAISED_QUERY_SIZE = 200000,
};

typedef struct {
    job job;
    ph_outcome_fn *done;
    void *context;
} delete_job;

/* A long list is quick only as a subquery, which a replicated table refuses in a mutation. */
static bool takes_subquery(const ph_table *table)
{
    return table_engine_is(table, "MergeTree");
}

/* The digests are one literal, since the server limits the elements of a statement too. */
static void add_condition(ph_buf *sql, const ph_table *table, const ph_dead_letter_id *ids,
                          size_t count)
{
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    ph_buf digests = {0};
    for (const ph_dead_letter_id *id = ids; id < ids + count; id++) {
        first = PH_MIN(first, id->failed_at_ns);
        last = PH_MAX(last, id->failed_at_ns);
        if (id > ids)
            ph_buf_add_byte(&digests, ',');
        ph_buf_add(&digests, id->digest, sizeof id->digest);
    }
    ph_sql_add(sql, "1");
    dead_letter_sql_add_span(sql, first, last);
    ph_sql_add(sql, " AND ");
    dead_letter_sql_add_digest(sql, &table->info.schema);
    ph_sql_add(sql, takes_subquery(table) ? " IN (SELECT arrayJoin(" : " IN ");
    ph_sql_add(sql, "splitByChar(',', ");
    ph_sql_add_literal(sql, ph_buf_text(&digests));
    ph_sql_add(sql, takes_subquery(table) ? ")))" : ")");
    ph_buf_done(&digests);
}

static void on_answer(job *self, const server_reply *reply)
{
    const delete_job *task = (delete_job *)self;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && reply->should_be_signed && !reply->headers.is_signed)
        outcome = outcome_of_unexpected(reply);
    if (outcome.code == CODE_UNFINISHED)
        outcome.advice = "bring back the replica that is down, or let the user's profile allow"
                         " lightweight_deletes_sync = 1";
    task->done(task->context, &outcome);
    job_free(self);
}

static size_t make_room_for_ids(job *self, size_t count)
{
    bool is_raised = count > IDS_IN_DEFAULT_QUERY_SIZE && takes_subquery(self->table) &&
                     client_takes_long_queries(self->client);
    if (is_raised)
        job_force_all(self, FOR_LONG_QUERY);
    size_t most = is_raised ? IDS_IN_RAISED_QUERY_SIZE : IDS_IN_DEFAULT_QUERY_SIZE;
    return PH_MIN(count, most);
}

size_t ph_table_delete_dead_letters(ph_table *table, const ph_dead_letter_id *ids, size_t count,
                                    ph_outcome_fn *done, void *context)
{
    delete_job *task = job_new(sizeof *task, table);
    task->done = done;
    task->context = context;
    count = make_room_for_ids(&task->job, count);
    ph_buf sql = {0};
    ph_buf_printf(&sql, "DELETE FROM %s WHERE ", table->quoted);
    if (count)
        add_condition(&sql, table, ids, count);
    else
        ph_sql_add(&sql, "0");
    job_parameter(&task->job, "wait_end_of_query", "1");
    job_force_all(&task->job, FOR_SELECT);
    /* By default it waits for all replicas, and fails while one is down. */
    job_force(&task->job, "lightweight_deletes_sync", "1");
    job_add_settings_clause(&task->job, &sql);
    job_query(&task->job, &sql);
    job_send(&task->job, client_timeout(table->client), on_answer);
    return count;
}
