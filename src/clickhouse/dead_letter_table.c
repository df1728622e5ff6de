#include "pubhouse/clickhouse/dead_letter_table.h"

#include "codes.h"
#include "pubhouse/sql/quoting.h"
#include "table.h"

#include <inttypes.h>
#include <stdlib.h>

/* ---- The SQL that reading and deleting share, so that both mean the same rows ---- */

#define FAILED_AT_NS "ifNull(toUnixTimestamp64Nano(toDateTime64(failed_at, 9, 'UTC')), 0)"

static void add_text_column(ph_buf *sql, const ph_schema *schema, const char *name)
{
    if (ph_schema_find(schema, name))
        ph_buf_printf(sql, ", ifNull(toString(%s), '')", name);
    else
        ph_sql_add(sql, ", ''");
}

static const char *attributes_as_pairs(const ph_schema *schema)
{
    const ph_column *column = ph_schema_find(schema, PH_ATTRIBUTES_COLUMN);
    if (!column)
        return "emptyArrayString()";
    if (ph_column_is(column, PH_KIND(MAP)))
        return "CAST(_attributes, 'Array(Tuple(String, String))')";
    return "JSONExtractKeysAndValues(ifNull(toString(_attributes), ''), 'String')";
}

/* The payload, error, stack trace, publish time, message id, ordering key and attributes, whatever
 * columns and types the table has. */
static void add_contents(ph_buf *sql, const ph_schema *schema)
{
    /* One byte more than a message may have, so that what is too large is still refused. */
    ph_buf_printf(sql, "substring(ifNull(toString(raw_message), ''), 1, %zu)",
                  PH_MAX_MESSAGE_SIZE + 1);
    add_text_column(sql, schema, "error_message");
    add_text_column(sql, schema, "stack_trace");
    ph_buf_printf(sql, ", ifNull(toUnixTimestamp64Nano(toDateTime64(%s, 9, 'UTC')), 0)",
                  ph_schema_find(schema, PH_PUBLISH_TIME_COLUMN) ? PH_PUBLISH_TIME_COLUMN
                                                                 : "failed_at");
    add_text_column(sql, schema, PH_MESSAGE_ID_COLUMN);
    add_text_column(sql, schema, PH_ORDERING_KEY_COLUMN);
    ph_buf_printf(sql, ", %s", attributes_as_pairs(schema));
}

/* The `digest` of a ph_dead_letter_id. */
static void add_digest(ph_buf *sql, const ph_schema *schema)
{
    ph_sql_add(sql, "base64Encode(substring(sipHash128(" FAILED_AT_NS ", ");
    add_contents(sql, schema);
    ph_sql_add(sql, "), 1, 12))");
}

/* Adds " AND ..." that lets the server skip most rows outside this span of FAILED_AT_NS.
 * A span that reaches back to 0 may have rows whose failed_at is NULL. */
static void add_span(ph_buf *sql, int64_t first_ns, int64_t last_ns)
{
    if (first_ns <= 0)
        return;
    ph_buf_printf(sql, " AND failed_at >= fromUnixTimestamp64Nano(toInt64(%" PRId64 "))", first_ns);
    if (last_ns != INT64_MAX)
        ph_buf_printf(sql, " AND failed_at <= fromUnixTimestamp64Nano(toInt64(%" PRId64 "))",
                      last_ns);
}

/* ---- Reading ----
 * While the consumer has no room the transfer is paused, so memory does not depend on the table's
 * size. The rows come in the order of their ids, so a transfer that breaks off can be taken up
 * where it ended. */

/* Ends each row. A query that fails midway puts its error text wherever the stream has got to. */
#define END_OF_ROW UINT64_C(0x70f1e2d3c4b5a697)
/* The server may have to sort the whole table before it sends a row. */
#define LONGEST_SILENCE_SECONDS 300L

struct ph_dead_letter_reader {
    struct request request;
    const ph_table *table;
    const ph_schema *columns;
    ph_dead_letter_events events;
    ph_ms since, until;
    ph_dead_letter_id last; /* that was taken */
    uint64_t copies_taken;  /* of that one; 0 before any is taken */
    uint64_t copies_to_skip;

    ph_buf pending;
    ph_attribute *attributes;
    bool is_refused; /* the consumer has refused the first pending row */
    bool paused;
    bool garbled;
    bool transferred; /* and `outcome` has yet to be told */
    ph_outcome outcome;
};

static void read_attributes(ph_dead_letter_reader *self, struct row_reader *reader,
                            ph_message *message)
{
    uint64_t count = row_read_length(reader);
    reader->ran_out |= count > reader->rest.size / 2;
    if (reader->ran_out || count == 0)
        return;
    self->attributes = ph_resize(self->attributes, count, sizeof *self->attributes);
    for (size_t i = 0; i < count; i++) {
        self->attributes[i].name = row_read_string(reader);
        self->attributes[i].value = row_read_string(reader);
    }
    message->attributes = self->attributes;
    message->attribute_count = count;
}

static bool offer(ph_dead_letter_reader *self, const ph_stored_dead_letter *row)
{
    bool is_copy = self->copies_taken && ph_dead_letter_id_equal(&row->id, &self->last);
    if (is_copy && self->copies_to_skip) {
        self->copies_to_skip--;
        return true;
    }
    if (!self->events.read(self->events.context, row))
        return false;
    self->last = row->id;
    self->copies_taken = is_copy ? self->copies_taken + 1 : 1;
    self->copies_to_skip = 0;
    return true;
}

static bool offer_row(ph_dead_letter_reader *self, struct row_reader *reader)
{
    ph_stored_dead_letter row = {.id.failed_at_ns = (int64_t)row_read_uint64(reader)};
    ph_str digest = row_read_string(reader);
    row.message.data = row_read_string(reader);
    row.error = row_read_string(reader);
    row.stack_trace = row_read_string(reader);
    row.message.publish_time_ns = (int64_t)row_read_uint64(reader);
    row.message.id = row_read_string(reader);
    row.message.ordering_key = row_read_string(reader);
    read_attributes(self, reader, &row.message);
    uint64_t end = row_read_uint64(reader);
    if (reader->ran_out)
        return false;
    self->garbled = end != END_OF_ROW || digest.size != sizeof row.id.digest;
    if (self->garbled)
        return false;
    memcpy(row.id.digest, digest.data, digest.size);
    self->is_refused = !offer(self, &row);
    return !self->is_refused;
}

static void offer_rows(ph_dead_letter_reader *self)
{
    ph_str rest = ph_buf_str(&self->pending);
    self->is_refused = false;
    while (rest.size) {
        struct row_reader reader = {.rest = rest};
        if (!offer_row(self, &reader))
            break;
        rest = reader.rest;
    }
    if (rest.size < self->pending.size)
        memmove(self->pending.data, rest.data, rest.size);
    self->pending.size = rest.size;
}

static size_t receive(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    ph_dead_letter_reader *self = context;
    self->paused = self->is_refused;
    if (self->paused)
        return CURL_WRITEFUNC_PAUSE;
    long status = 0;
    curl_easy_getinfo(request_curl(&self->request), CURLINFO_RESPONSE_CODE, &status);
    self->garbled |= status != 200 || self->request.headers.code;
    ph_buf_add(&self->pending, data, size);
    if (!self->garbled)
        offer_rows(self);
    return self->pending.size > 2 * PH_MAX_MESSAGE_SIZE ? 0 : size;
}

/* `rest` is what follows the last whole row. */
static void explain_rest(ph_str rest, ph_error *error)
{
    const char *start = ph_str_find(rest, "Code: ");
    if (!start) {
        ph_fail(error, "the reply ends within a row");
        return;
    }
    ph_buf text = {0};
    ph_str exception = ph_str_between(start, rest.data + rest.size);
    ph_buf_add_printable(&text, ph_str_cut(exception, 400));
    ph_fail(error, "the reply breaks off: %s", ph_buf_text(&text));
    ph_buf_done(&text);
}

static void end_if_all_is_taken(ph_dead_letter_reader *self)
{
    if (!self->transferred || self->is_refused)
        return;
    self->transferred = false;
    if (self->outcome.kind == PH_DONE && self->pending.size) {
        self->outcome.kind = PH_TRY_LATER;
        explain_rest(ph_buf_str(&self->pending), &self->outcome.error);
    }
    self->events.ended(self->events.context, &self->outcome);
}

static void on_transferred(void *context, const struct reply *reply)
{
    ph_dead_letter_reader *self = context;
    struct reply with_body = *reply;
    ph_buf_text(&self->pending);
    with_body.http.body = ph_buf_str(&self->pending);
    self->outcome = outcome_of_query(&with_body);
    if (reply->http.status == 200 && !self->outcome.code) {
        self->outcome.advice = NULL; /* the way to the server is right, since it began to answer */
        self->outcome.needs_operator = false;
    }
    self->transferred = true;
    end_if_all_is_taken(self);
}

static void add_period(ph_buf *sql, ph_ms since, ph_ms until)
{
    if (since != INT64_MIN)
        ph_buf_printf(sql, " AND failed_at >= fromUnixTimestamp64Milli(toInt64(%" PRId64 "))",
                      since);
    if (until != PH_NEVER)
        ph_buf_printf(sql, " AND failed_at < fromUnixTimestamp64Milli(toInt64(%" PRId64 "))",
                      until);
}

static void add_bounds(ph_buf *sql, const ph_dead_letter_reader *self)
{
    add_period(sql, self->since, self->until);
    if (!self->copies_taken)
        return;
    add_span(sql, self->last.failed_at_ns, INT64_MAX);
    char *digest = ph_str_copy((ph_str){self->last.digest, sizeof self->last.digest});
    ph_buf_printf(sql, " AND (" FAILED_AT_NS ", pubhouse_digest) >= (%" PRId64 ", ",
                  self->last.failed_at_ns);
    ph_sql_add_literal(sql, digest);
    ph_sql_add(sql, ")");
    free(digest);
}

static void add_select(ph_buf *sql, const ph_dead_letter_reader *self)
{
    ph_sql_add(sql, "SELECT " FAILED_AT_NS ", ");
    add_digest(sql, self->columns);
    ph_sql_add(sql, " AS pubhouse_digest, ");
    add_contents(sql, self->columns);
    ph_buf_printf(sql, ", toUInt64(%" PRIu64 ") FROM %s WHERE 1", END_OF_ROW, self->table->in_sql);
    add_bounds(sql, self);
    ph_sql_add(sql, " ORDER BY failed_at NULLS FIRST, pubhouse_digest FORMAT RowBinary");
}

static void release(void *context)
{
    ph_dead_letter_reader *self = context;
    ph_buf_done(&self->pending);
    free(self->attributes);
}

void ph_dead_letter_reader_retry(ph_dead_letter_reader *reader)
{
    request_move(&reader->request, reader->table->server);
    reader->copies_to_skip = reader->copies_taken;
    reader->pending.size = 0;
    reader->garbled = reader->paused = false;
    ph_buf sql = {0};
    add_select(&sql, reader);
    request_force_all(&reader->request, FOR_SELECT);
    request_add_settings_clause(&reader->request, &sql);
    request_open_query(&reader->request, &sql);
    CURL *curl = request_curl(&reader->request);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reader);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L); /* not applied while it is paused */
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, LONGEST_SILENCE_SECONDS);
    request_send(&reader->request, 0, on_transferred);
}

ph_dead_letter_reader *ph_dead_letter_reader_new(ph_table *table, const ph_schema *columns,
                                                 ph_ms since, ph_ms until,
                                                 const ph_dead_letter_events *events)
{
    ph_dead_letter_reader *self = table_request(table, sizeof *self, release, NULL, NULL);
    request_hold(&self->request);
    self->table = table;
    self->columns = columns;
    self->events = *events;
    self->since = since;
    self->until = until;
    ph_dead_letter_reader_retry(self);
    return self;
}

void ph_dead_letter_reader_resume(ph_dead_letter_reader *reader)
{
    if (!reader->is_refused)
        return;
    offer_rows(reader);
    CURL *curl = request_curl(&reader->request);
    if (reader->paused && !reader->is_refused && curl)
        curl_easy_pause(curl, CURLPAUSE_CONT);
    end_if_all_is_taken(reader);
}

void ph_dead_letter_reader_free(ph_dead_letter_reader *reader)
{
    if (reader)
        request_free(&reader->request);
}

/* ---- Counting ---- */

struct counting {
    struct request request;
    uint64_t *count;
};

static ph_outcome read_count(const struct reply *reply, uint64_t *count)
{
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && reply->http.body.size != sizeof *count)
        return outcome_of_unexpected(reply);
    if (outcome.kind == PH_DONE)
        *count = row_read_uint64(&(struct row_reader){.rest = reply->http.body});
    return outcome;
}

static void send_statement(struct request *request, ph_buf *sql, request_answered_fn *answered)
{
    request_wait_for_end(request);
    request_force_all(request, FOR_SELECT);
    request_add_settings_clause(request, sql);
    request_open_query(request, sql);
    request_send(request, server_timeout(request->server), answered);
}

static void on_total(void *context, const struct reply *reply)
{
    struct counting *self = context;
    ph_outcome outcome = read_count(reply, self->count);
    request_finish(&self->request, &outcome);
}

void ph_table_count_dead_letters(ph_table *table, ph_ms since, ph_ms until, uint64_t *count,
                                 ph_outcome_fn *done, void *context)
{
    struct counting *self = table_request(table, sizeof *self, NULL, done, context);
    self->count = count;
    ph_buf sql = {0};
    ph_buf_printf(&sql, "SELECT count() FROM %s WHERE 1", table->in_sql);
    add_period(&sql, since, until);
    ph_sql_add(&sql, " FORMAT RowBinary");
    send_statement(&self->request, &sql, on_total);
}

/* ---- Deleting ----
 * By their digests, so that none goes that was added after they were read. A lightweight DELETE
 * does not copy the rows that stay, as ALTER TABLE would at each statement. */

/* Each statement reads all the rows in its span of time, so it should name as many as it can. */
enum {
    IDS_IN_DEFAULT_QUERY_SIZE = 15000,
    IDS_IN_RAISED_QUERY_SIZE = 200000,
};

/* A long list is quick only as a subquery, which a replicated table refuses in a mutation. */
static bool takes_subquery(const ph_table *table)
{
    const struct engine *engine = &table->path.engine;
    return engine->kind == ENGINE_MERGE_TREE && engine->replication == REPLICATION_NONE &&
           !engine->merges_rows;
}

/* The digests are one literal, since the server limits the elements of a statement too. */
static void add_id_condition(ph_buf *sql, const ph_table *table, const ph_schema *columns,
                             const ph_dead_letter_id *ids, size_t count)
{
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    ph_buf digests = {0};
    for (const ph_dead_letter_id *id = ids; id < ids + count; id++) {
        first = PH_MIN(first, id->failed_at_ns);
        last = PH_MAX(last, id->failed_at_ns);
        ph_buf_separate(&digests, ",");
        ph_buf_add(&digests, id->digest, sizeof id->digest);
    }
    ph_sql_add(sql, "1");
    add_span(sql, first, last);
    ph_sql_add(sql, " AND ");
    add_digest(sql, columns);
    ph_sql_add(sql, takes_subquery(table) ? " IN (SELECT arrayJoin(" : " IN ");
    ph_sql_add(sql, "splitByChar(',', ");
    ph_sql_add_literal(sql, ph_buf_text(&digests));
    ph_sql_add(sql, takes_subquery(table) ? ")))" : ")");
    ph_buf_done(&digests);
}

/* An ALTER can change the digests, and a DELETE does not say how many rows it has removed. An ALTER
 * can also make the condition fail, and the server would try such a mutation for ever. So a query
 * counts the rows first. */
struct deletion {
    struct request request;
    const ph_table *table;
    ph_buf condition;
    bool is_long;
    uint64_t *found;
};

static void release_deletion(void *context)
{
    struct deletion *self = context;
    ph_buf_done(&self->condition);
}

static void send_condition(struct deletion *self, ph_buf *sql, request_answered_fn *answered)
{
    if (self->is_long)
        request_force_all(&self->request, FOR_LONG_QUERY);
    send_statement(&self->request, sql, answered);
}

static void on_deleted(void *request, const struct reply *reply)
{
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && reply_lacks_signature(reply))
        outcome = outcome_of_unexpected(reply);
    if (outcome.code == CODE_UNFINISHED)
        outcome.advice = "bring back the replica that is down, or let the user's profile allow"
                         " lightweight_deletes_sync = 1";
    request_finish(request, &outcome);
}

static void send_delete(struct deletion *self)
{
    /* By default it waits for all replicas, and fails while one is down. */
    request_force(&self->request, "lightweight_deletes_sync", "1");
    ph_buf sql = {0};
    ph_buf_printf(&sql, "DELETE FROM %s WHERE ", self->table->in_sql);
    ph_buf_add_str(&sql, ph_buf_str(&self->condition));
    ph_buf_done(&self->condition); /* it can take megabytes */
    send_condition(self, &sql, on_deleted);
}

static void on_counted(void *context, const struct reply *reply)
{
    struct deletion *self = context;
    uint64_t count = 0;
    ph_outcome outcome = read_count(reply, &count);
    if (outcome.kind != PH_DONE) {
        if (!outcome.advice && ph_outcome_is_lasting(&outcome))
            outcome.advice = "do not alter the dead-letter table during a replay";
        request_finish(&self->request, &outcome);
        return;
    }
    *self->found = PH_MAX(*self->found, count);
    send_delete(self);
}

static void send_count(struct deletion *self)
{
    ph_buf sql = {0};
    ph_buf_printf(&sql, "SELECT count() FROM %s WHERE ", self->table->in_sql);
    ph_buf_add_str(&sql, ph_buf_str(&self->condition));
    ph_sql_add(&sql, " FORMAT RowBinary");
    send_condition(self, &sql, on_counted);
}

size_t ph_table_delete_dead_letters(ph_table *table, const ph_schema *columns,
                                    const ph_dead_letter_id *ids, size_t count, uint64_t *found,
                                    ph_outcome_fn *done, void *context)
{
    struct deletion *self = table_request(table, sizeof *self, release_deletion, done, context);
    self->table = table;
    self->found = found;
    if (count == 0) {
        ph_sql_add(&self->condition, "0");
        send_delete(self);
        return 0;
    }
    self->is_long = count > IDS_IN_DEFAULT_QUERY_SIZE && takes_subquery(table) &&
                    server_takes_long_queries(table->server);
    size_t most = self->is_long ? IDS_IN_RAISED_QUERY_SIZE : IDS_IN_DEFAULT_QUERY_SIZE;
    count = PH_MIN(count, most);
    add_id_condition(&self->condition, table, columns, ids, count);
    send_count(self);
    return count;
}
