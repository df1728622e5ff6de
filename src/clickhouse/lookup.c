/* Asks which messages a table holds. The cost follows the span of publish times that is read, not
 * the number of ids, so the query names a few tight ranges. */
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

#define ID PH_MESSAGE_ID_COLUMN
#define TIME PH_PUBLISH_TIME_COLUMN
enum {
    MOST_RANGES = 32,
    LEAST_GAP_NS = 10 * 1000 * 1000
};

typedef struct {
    job job;
    ph_lookup lookup;
    curl_mime *form;
    ph_outcome_fn *done;
    void *context;
} lookup_job;

static void finish(job *self, const ph_outcome *outcome)
{
    lookup_job *task = (lookup_job *)self;
    task->done(task->context, outcome);
    job_free(self);
}

/* ---- The answer ---- */

typedef struct {
    ph_str id;
    bool *found;
} candidate;

static int by_id(const void *left, const void *right)
{
    ph_str a = ((const candidate *)left)->id;
    ph_str b = ((const candidate *)right)->id;
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

static bool mark_found(const ph_lookup *lookup, row_reader *ids)
{
    candidate *sorted = ph_alloc_zero(lookup->count, sizeof *sorted);
    for (size_t i = 0; i < lookup->count; i++)
        sorted[i] = (candidate){lookup->messages[i]->id, &lookup->found[i]};
    qsort(sorted, lookup->count, sizeof *sorted, by_id);

    bool all_known = true;
    while (all_known && has_more(ids)) {
        candidate key = {.id = read_string(ids)};
        const candidate *match = bsearch(&key, sorted, lookup->count, sizeof *sorted, by_id);
        all_known = match && key.id.size;
        if (all_known)
            *match->found = true;
    }
    free(sorted);
    return all_known;
}

/* The header tells "none of them" from a reply that is merely empty. */
static bool read_ids(const ph_lookup *lookup, ph_str reply)
{
    row_reader reader = {.rest = reply};
    if (read_length(&reader) != 1 || !ph_str_equal(read_string(&reader), PH_STR("pubhouse_id")))
        return false;
    return !has_more(&reader) || mark_found(lookup, &reader);
}

static void on_ids(job *self, const ph_response *response)
{
    ph_outcome outcome = outcome_of_query(self, response);
    if (outcome.kind == PH_DONE && !read_ids(&((lookup_job *)self)->lookup, response->body))
        outcome = outcome_of_nonsense(self, response);
    finish(self, &outcome);
}

/* ---- The question ---- */

static int by_time(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The index after the run of `times` that starts at `first` and has no gap above `gap`. */
static size_t end_of_range(const int64_t *times, size_t count, size_t first, uint64_t gap)
{
    size_t end = first + 1;
    while (end < count && (uint64_t)times[end] - (uint64_t)times[end - 1] <= gap)
        end++;
    return end;
}

static uint64_t gap_between_ranges(const int64_t *times, size_t count)
{
    for (uint64_t gap = LEAST_GAP_NS;; gap *= 2) {
        size_t end = 0;
        for (size_t ranges = 0; ranges < MOST_RANGES && end < count; ranges++)
            end = end_of_range(times, count, end, gap);
        if (end == count)
            return gap;
    }
}

static void add_ranges(ph_buf *sql, const ph_lookup *lookup)
{
    int64_t *times = ph_alloc_zero(lookup->count, sizeof *times);
    for (size_t i = 0; i < lookup->count; i++)
        times[i] = lookup->messages[i]->publish_time_ns;
    qsort(times, lookup->count, sizeof *times, by_time);
    uint64_t gap = gap_between_ranges(times, lookup->count);
    for (size_t first = 0, end; first < lookup->count; first = end) {
        end = end_of_range(times, lookup->count, first, gap);
        ph_buf_printf(sql, "%s" TIME " BETWEEN as_stored(%" PRId64 ") AND as_stored(%" PRId64 ")",
                      first ? " OR " : "", times[first], times[end - 1]);
    }
    free(times);
}

/* The cast cuts a time to the column's precision, as storing it did. */
static void set_statement(job *self, const ph_lookup *lookup)
{
    const ph_column *time = ph_schema_find(&self->table->facts.schema, TIME);
    ph_buf sql = {0};
    sql_add(&sql,
            "WITH (pubhouse_ns -> CAST(fromUnixTimestamp64Nano(toInt64(pubhouse_ns), 'UTC'), ");
    sql_add_literal(&sql, time ? time->type : "DateTime"); /* the server will say that it is gone */
    ph_buf_printf(&sql,
                  ")) AS as_stored SELECT DISTINCT assumeNotNull(toString(" ID
                  ")) AS pubhouse_id FROM %s WHERE (",
                  self->table->quoted);
    add_ranges(&sql, lookup);
    sql_add(&sql, ") AND pubhouse_id IN pubhouse_ids FORMAT RowBinaryWithNames");
    job_parameter(self, "query", ph_buf_text(&sql));
    if (time && strstr(time->type, "LowCardinality"))
        job_pin(self, "allow_suspicious_low_cardinality_types", "1");
    ph_buf_done(&sql);
}

/* As an external table, since SQL text is limited to 256 KiB. Returns their size. */
static size_t attach_ids(lookup_job *task, ph_request *request)
{
    ph_buf ids = {0};
    for (size_t i = 0; i < task->lookup.count; i++)
        if (task->lookup.messages[i]->id.size)
            ph_buf_add_sized(&ids, task->lookup.messages[i]->id);
    size_t size = ids.size;
    task->form = ph_must(curl_mime_init(ph_request_curl(request)));
    curl_mimepart *part = ph_must(curl_mime_addpart(task->form));
    curl_mime_name(part, "pubhouse_ids");
    curl_mime_filename(part, "pubhouse_ids");
    curl_mime_data(part, ph_buf_text(&ids), size);
    curl_easy_setopt(ph_request_curl(request), CURLOPT_MIMEPOST, task->form);
    ph_buf_done(&ids);
    return size;
}

/* Under the INSERT's own query id, the server refuses while an earlier try is still running. */
static void wait_for_insert(lookup_job *task)
{
    job_pin_group(&task->job, PINS_SELECT);
    job_number(&task->job, "wait_end_of_query", 1);
    if (task->lookup.token)
        job_parameter(&task->job, "query_id", task->lookup.token);
}

static ph_ms timeout_of(const job *self)
{
    return self->clickhouse->settings.timeout_seconds * PH_SECOND;
}

static void ask_for_ids(job *self)
{
    lookup_job *task = (lookup_job *)self;
    set_statement(self, &task->lookup);
    wait_for_insert(task);
    if (engine_is(self->table, "Shared"))
        job_pin(self, "select_sequential_consistency", "1");
    if (engine_is(self->table, "Distributed")) {
        job_pin(self, "max_replica_delay_for_distributed_queries", "1");
        job_pin(self, "fallback_to_stale_replicas_for_distributed_queries", "0");
    }
    job_parameter(self, "pubhouse_ids_structure", "id String");
    job_parameter(self, "pubhouse_ids_format", "RowBinary");
    ph_request *request = job_request(self);
    ph_request_limit_body(request, attach_ids(task, request) + PH_MIB);
    job_send(self, timeout_of(self), on_ids);
}

static void on_synced(job *self, const ph_response *response)
{
    ph_outcome outcome = outcome_of_query(self, response);
    if (outcome.code == CODE_ACCESS_DENIED) {
        self->table->may_not_sync = true;
        ph_warn_counted("a lookup on a lagging replica can miss rows, which then repeat",
                        PH_TEXT("table", self->table->settings.name),
                        PH_TEXT("fix", "grant SYSTEM SYNC REPLICA on the table, then send HUP"));
    } else if (outcome.kind != PH_DONE) {
        finish(self, &outcome);
        return;
    }
    ask_for_ids(self);
}

static void sync_replica(lookup_job *task)
{
    ph_buf sql = {0};
    ph_buf_printf(&sql, "SYSTEM SYNC REPLICA %s LIGHTWEIGHT", task->job.table->quoted);
    wait_for_insert(task);
    job_query(&task->job, &sql);
    job_send(&task->job, timeout_of(&task->job), on_synced);
}

static void release(job *self)
{
    curl_mime_free(((lookup_job *)self)->form);
}

void ph_table_look_up(ph_table *table, const ph_lookup *lookup, ph_outcome_fn *done, void *context)
{
    lookup_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->lookup = *lookup;
    task->done = done;
    task->context = context;
    if (engine_is(task->job.table, "Replicated") && !task->job.table->may_not_sync)
        sync_replica(task);
    else
        ask_for_ids(&task->job);
}

/* ---- What a table needs ---- */

static bool is_stored_as_given(const ph_column *column)
{
    return column->kind == PH_COLUMN_PLAIN || column->kind == PH_COLUMN_DEFAULT;
}

static void add_alterations(ph_buf *fix, const ph_table *self)
{
    if (!ph_schema_find(&self->facts.schema, ID))
        ph_buf_printf(fix, "ALTER TABLE %s ADD COLUMN " ID " String; ", self->quoted);
    if (!ph_schema_find(&self->facts.schema, TIME))
        ph_buf_printf(fix, "ALTER TABLE %s ADD COLUMN " TIME " DateTime64(6); ", self->quoted);
    ph_buf_printf(fix,
                  "ALTER TABLE %s ADD PROJECTION IF NOT EXISTS pubhouse_ids"
                  " (SELECT " TIME ", " ID " ORDER BY " TIME ");",
                  self->quoted);
}

bool ph_table_can_look_up(const ph_table *table, ph_buf *fix, ph_error *error)
{
    const ph_schema *schema = &table->facts.schema;
    const ph_column *id = ph_schema_find(schema, ID);
    const ph_column *time = ph_schema_find(schema, TIME);
    if (!id || !time) {
        add_alterations(fix, table);
        return ph_fail(error, "deduplicateMessages needs the columns " ID " and " TIME);
    }
    if (!is_stored_as_given(id) || !is_stored_as_given(time)) {
        sql_add(fix, "make them ordinary columns, which the setting `columns` does not name");
        return ph_fail(error, "deduplicateMessages needs " ID " and " TIME " to come from Pub/Sub");
    }
    if (strstr(id->type, "Float")) { /* which would round different ids to one */
        sql_add(fix, "make it a String");
        return ph_fail(error, "deduplicateMessages cannot search a " ID " of type %s", id->type);
    }
    if (!strstr(time->type, "Date")) {
        sql_add(fix, "make it a DateTime64(6)");
        return ph_fail(error, "deduplicateMessages cannot search a " TIME " of type %s",
                       time->type);
    }
    return true;
}
