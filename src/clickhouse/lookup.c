/* Asks which records a table holds. The cost follows the span of publish times that is read, not
 * the number of ids, so the query names a few tight ranges. */
#include "codes.h"
#include "job.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>

#define ID PH_MESSAGE_ID_COLUMN
#define TIME PH_PUBLISH_TIME_COLUMN
#define SECOND_NS INT64_C(1000000000)
#define DAY_NS (86400 * SECOND_NS)
#define FARTHEST_NS (INT64_MAX - 2 * DAY_NS) /* from 1970, so that a range can be widened */
#define LARGEST_ZONE_OFFSET_NS (SECOND_NS * 14 * 3600)
enum {
    MOST_RANGES = 32,
    LEAST_GAP_NS = 10 * 1000 * 1000
};

typedef struct {
    job job;
    ph_lookup lookup;
    curl_mime *form;
    bool checks_subscription; /* a second query does, if the first finds any dead letter */
    reply_headers synced;     /* of the reply to SYNC REPLICA, if there was one */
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

static uint64_t record_number(const ph_lookup *lookup, size_t index)
{
    return lookup->record_numbers ? lookup->record_numbers[index] : 0;
}

typedef struct {
    ph_str id;
    uint64_t record;
    bool *found;
} candidate;

static int by_key(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->record != b->record)
        return a->record < b->record ? -1 : 1;
    if (a->id.size != b->id.size)
        return a->id.size < b->id.size ? -1 : 1;
    return a->id.size ? memcmp(a->id.data, b->id.data, a->id.size) : 0;
}

/* Marks every candidate that has the key. False if there is none. */
static bool mark(const candidate *sorted, size_t count, const candidate *key)
{
    const candidate *match = bsearch(key, sorted, count, sizeof *sorted, by_key);
    if (!match || !key->id.size)
        return false;
    while (match > sorted && by_key(match - 1, key) == 0)
        match--;
    for (; match < sorted + count && by_key(match, key) == 0; match++)
        *match->found = true;
    return true;
}

static bool mark_found(const ph_lookup *lookup, row_reader *keys)
{
    candidate *sorted = ph_alloc_zero(lookup->count, sizeof *sorted);
    for (size_t i = 0; i < lookup->count; i++)
        sorted[i] =
            (candidate){lookup->messages[i]->id, record_number(lookup, i), &lookup->found[i]};
    qsort(sorted, lookup->count, sizeof *sorted, by_key);

    bool all_known = true;
    while (all_known && has_more(keys)) {
        candidate key = {.id = row_read_string(keys)};
        key.record = lookup->record_numbers ? row_read_uint64(keys) : 0;
        all_known = !keys->ran_out && mark(sorted, lookup->count, &key);
    }
    free(sorted);
    return all_known;
}

/* The header tells "none of them" from a reply that is merely empty. */
static bool read_keys(const ph_lookup *lookup, ph_str reply)
{
    row_reader reader = {.rest = reply};
    uint64_t columns = lookup->record_numbers ? 2 : 1;
    if (row_read_length(&reader) != columns ||
        !ph_str_equal(row_read_string(&reader), PH_STR("pubhouse_id")))
        return false;
    row_skip_strings(&reader, columns - 1);
    return has_more(&reader) ? mark_found(lookup, &reader) : !reader.ran_out;
}

static void compare_servers(const lookup_job *task, const char *answering)
{
    ph_table *table = task->job.table;
    const char *synced = task->synced.server_name;
    table->lookup_missed_replica = *synced && *answering && strcmp(synced, answering) != 0;
    if (table->lookup_missed_replica)
        ph_warn_counted("a lookup reached another replica than its SYNC REPLICA; rows may repeat",
                        PH_TEXT("table", table->settings.name), PH_TEXT("synced", synced),
                        PH_TEXT("asked", answering));
}

static void ask_for_keys(job *self);

/* Reading stack_trace takes longer than reading the keys, and a grant that the user may lack. */
static bool must_check_subscription(lookup_job *task)
{
    const ph_lookup *lookup = &task->lookup;
    if (!lookup->subscription || task->checks_subscription ||
        !memchr(lookup->found, true, lookup->count))
        return false;
    memset(lookup->found, false, lookup->count);
    return task->checks_subscription = true;
}

static void on_keys(job *self, const server_reply *reply)
{
    lookup_job *task = (lookup_job *)self;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && !read_keys(&task->lookup, reply->http.body))
        outcome = outcome_of_unexpected(reply);
    self->table->lookup_read_rows = reply->headers.read_rows;
    compare_servers(task, reply->headers.server_name);
    if (task->checks_subscription && outcome.code == CODE_ACCESS_DENIED) {
        ph_warn_counted("cannot tell whose dead letters these are; dead letters may repeat",
                        PH_TEXT("table", self->table->settings.name),
                        PH_TEXT("fix", "grant SELECT(stack_trace) on the table"));
        outcome = (ph_outcome){.kind = PH_DONE};
    }
    if (outcome.kind == PH_DONE && must_check_subscription(task))
        ask_for_keys(self);
    else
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

static void add_seconds(ph_buf *sql, int64_t ns)
{
    uint64_t size = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
    ph_buf_printf(sql, "'%s%" PRIu64 ".%09" PRIu64 "'", ns < 0 ? "-" : "", size / SECOND_NS,
                  size % SECOND_NS);
}

/* A time that ends in zeros may have been cut by a column of the dead-letter table, while the
 * table at hand has it whole. */
static int64_t latest_meant_by(int64_t time)
{
    int64_t unit = time % DAY_NS == 0 ? DAY_NS : SECOND_NS;
    while (time % unit)
        unit /= 10;
    return time + unit - 1;
}

/* Adds the first and the last time that a row of one of these sorted `times` may have. A date is
 * that of the zone which timeZone named when the row was stored, and that can be any. */
static void add_range(ph_buf *sql, const int64_t *times, size_t count, const char *time_type)
{
    int64_t first = times[0];
    int64_t last = first;
    for (size_t i = 0; i < count; i++)
        last = PH_MAX(last, latest_meant_by(times[i]));
    if (!strstr(time_type, "DateTime")) {
        first -= LARGEST_ZONE_OFFSET_NS;
        last += LARGEST_ZONE_OFFSET_NS;
        if (!strstr(time_type, "Date32")) /* a Date would wrap around */
            first = PH_MAX(first, 0);
    }
    add_seconds(sql, first);
    ph_sql_add(sql, ",");
    add_seconds(sql, last);
}

/* Returns the number of ranges. */
static size_t add_bounds(ph_buf *sql, const ph_lookup *lookup, const char *time_type)
{
    int64_t *times = ph_alloc_zero(lookup->count, sizeof *times);
    for (size_t i = 0; i < lookup->count; i++)
        times[i] = PH_MAX(PH_MIN(lookup->messages[i]->publish_time_ns, FARTHEST_NS), -FARTHEST_NS);
    qsort(times, lookup->count, sizeof *times, by_time);
    uint64_t gap = gap_between_ranges(times, lookup->count);
    size_t ranges = 0;
    for (size_t first = 0, end; first < lookup->count; first = end, ranges++) {
        end = end_of_range(times, lookup->count, first, gap);
        ph_sql_add(sql, first ? "," : "");
        add_range(sql, times + first, end - first, time_type);
    }
    free(times);
    return ranges;
}

/* The last cast cuts the bounds to the column's precision, as storing a time did; unlike CAST,
 * _CAST takes a type that the server finds suspicious. They are one array to keep the URL short,
 * since the old analyzer has no named lambdas. */
static void add_statement(ph_buf *sql, const ph_table *table, const ph_lookup *lookup,
                          const char *time_type)
{
    char *array_type = ph_format("Array(%s)", time_type);
    ph_sql_add(sql, "WITH _CAST(CAST(CAST([");
    size_t ranges = add_bounds(sql, lookup, time_type);
    ph_sql_add(sql, "], 'Array(Decimal(19, 9))'), 'Array(DateTime64(9, ''UTC''))'), ");
    ph_sql_add_literal(sql, array_type);
    free(array_type);

    ph_sql_add(sql,
               ") AS pubhouse_at SELECT DISTINCT assumeNotNull(toString(" ID ")) AS pubhouse_id");
    if (lookup->record_numbers) /* NULL becomes a number that no record has */
        ph_sql_add(sql, ", ifNull(toUInt64OrNull(toString(" PH_RECORD_INDEX_COLUMN
                        ")), toUInt64(4294967296)) AS pubhouse_record");
    ph_buf_printf(sql, " FROM %s WHERE (", table->quoted);
    for (size_t i = 0; i < ranges; i++)
        ph_buf_printf(sql, "%s" TIME " BETWEEN pubhouse_at[%zu] AND pubhouse_at[%zu]",
                      i ? " OR " : "", 2 * i + 1, 2 * i + 2);
    ph_buf_printf(sql, ") AND %s IN pubhouse_keys",
                  lookup->record_numbers ? "(pubhouse_id, pubhouse_record)" : "pubhouse_id");
}

/* By the last line of a dead letter's stack_trace. */
static void add_subscription(ph_buf *sql, const char *subscription)
{
    char *line = ph_format("\nat subscription %s", subscription);
    ph_sql_add(sql, " AND endsWith(stack_trace, ");
    ph_sql_add_literal(sql, line);
    ph_sql_add(sql, ")");
    free(line);
}

static void set_statement(job *self, const ph_lookup *lookup)
{
    const ph_column *time = ph_schema_find(&self->table->info.schema, TIME);
    const char *type = time ? time->type : "DateTime"; /* the server will say that it is gone */
    ph_buf sql = {0};
    add_statement(&sql, self->table, lookup, type);
    if (((lookup_job *)self)->checks_subscription)
        add_subscription(&sql, lookup->subscription);
    ph_sql_add(&sql, " FORMAT RowBinaryWithNames");
    job_add_settings_clause(self, &sql);
    sql_make_unique(&sql);
    job_parameter(self, "query", ph_buf_text(&sql));
    ph_buf_done(&sql);
}

/* As an external table, since SQL text is limited to 256 KiB. Returns their size. */
static size_t attach_keys(lookup_job *task, ph_request *request)
{
    const ph_lookup *lookup = &task->lookup;
    ph_buf keys = {0};
    for (size_t i = 0; i < lookup->count; i++) {
        if (!lookup->messages[i]->id.size)
            continue;
        uint64_t record = htole64(record_number(lookup, i));
        ph_buf_add_sized(&keys, lookup->messages[i]->id);
        ph_buf_add(&keys, &record, lookup->record_numbers ? sizeof record : 0);
    }
    size_t size = keys.size;
    curl_mime_free(task->form);
    task->form = ph_must(curl_mime_init(ph_request_curl(request)));
    curl_mimepart *part = ph_must(curl_mime_addpart(task->form));
    curl_mime_name(part, "pubhouse_keys");
    curl_mime_filename(part, "pubhouse_keys");
    curl_mime_data(part, ph_buf_text(&keys), size);
    curl_easy_setopt(ph_request_curl(request), CURLOPT_MIMEPOST, task->form);
    ph_buf_done(&keys);
    return size;
}

/* Under the INSERT's own query id, the server refuses while an earlier try is still running. */
static void wait_for_insert(lookup_job *task)
{
    job_force_all(&task->job, FOR_SELECT);
    job_parameter(&task->job, "wait_end_of_query", "1");
    if (task->lookup.token)
        job_parameter(&task->job, "query_id", task->lookup.token);
}

static void ask_for_keys(job *self)
{
    lookup_job *task = (lookup_job *)self;
    wait_for_insert(task);
    if (table_engine_is(self->table, "Shared"))
        job_force(self, "select_sequential_consistency", "1");
    if (table_engine_is(self->table, "Distributed")) {
        job_force(self, "max_replica_delay_for_distributed_queries", "1");
        job_force(self, "fallback_to_stale_replicas_for_distributed_queries", "0");
    }
    set_statement(self, &task->lookup);
    job_parameter(self, "pubhouse_keys_structure",
                  task->lookup.record_numbers ? "id String, record UInt64" : "id String");
    job_parameter(self, "pubhouse_keys_format", "RowBinary");
    ph_request *request = job_request(self);
    ph_request_limit_body(request, attach_keys(task, request) + PH_MIB);
    job_send(self, client_timeout(self->client), on_keys);
}

/* ---- Before it, on a replica ---- */

static void on_synced(job *self, const server_reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.code == CODE_TIMEOUT_EXCEEDED || has_timed_out(&reply->http)) {
        outcome.advice = "bring back the replica that has the parts in system.replication_queue;"
                         " with insertQuorum, no stored part is on one replica alone";
        ph_warn_counted("a lookup waits for SYSTEM SYNC REPLICA; another replica may be down",
                        PH_TEXT("table", self->table->settings.name),
                        PH_TEXT("fix", outcome.advice));
    }
    if (outcome.code == CODE_ACCESS_DENIED) {
        self->table->may_not_sync = true;
        ph_warn_counted("a lookup on a lagging replica can miss rows, which then repeat",
                        PH_TEXT("table", self->table->settings.name),
                        PH_TEXT("fix", "grant SYSTEM SYNC REPLICA on the table, then send HUP"));
    } else if (outcome.kind != PH_DONE) {
        finish(self, &outcome);
        return;
    } else {
        ((lookup_job *)self)->synced = reply->headers;
    }
    ask_for_keys(self);
}

static void sync_replica(lookup_job *task)
{
    ph_buf sql = {0};
    ph_buf_printf(&sql, "SYSTEM SYNC REPLICA %s LIGHTWEIGHT", task->job.table->quoted);
    wait_for_insert(task);
    /* The server must give up first. Else it goes on waiting, and refuses the next try's id. */
    unsigned seconds = PH_MAX(task->job.client->settings.timeout_seconds * 3 / 4, 1);
    job_force(&task->job, "receive_timeout", sql_number_of(seconds).text);
    job_query(&task->job, &sql);
    job_send(&task->job, client_timeout(task->job.client), on_synced);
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
    if (table_engine_is(task->job.table, "Replicated") && !task->job.table->may_not_sync)
        sync_replica(task);
    else
        ask_for_keys(&task->job);
}
