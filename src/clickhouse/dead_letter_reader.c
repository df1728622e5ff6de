/* Streams the dead-letter table. While the consumer has no room the transfer is paused, so memory
 * does not depend on the table's size. The rows come in the order of their ids, so a transfer that
 * breaks off can be taken up where it ended. */
#include "dead_letter_sql.h"
#include "job.h"

#include <inttypes.h>
#include <stdlib.h>

/* Ends each row. A query that fails midway puts its error text wherever the stream has got to. */
#define END_OF_ROW UINT64_C(0x70f1e2d3c4b5a697)
/* The server may have to sort the whole table before it sends a row. */
#define LONGEST_SILENCE_SECONDS 300L

struct ph_dead_letter_reader {
    job job;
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

static void read_attributes(ph_dead_letter_reader *self, row_reader *reader, ph_message *message)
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

static bool offer_row(ph_dead_letter_reader *self, row_reader *reader)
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
    for (row_reader reader = {.rest = rest}; has_more(&reader) && offer_row(self, &reader);)
        rest = reader.rest;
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
    curl_easy_getinfo(ph_request_curl(self->job.request), CURLINFO_RESPONSE_CODE, &status);
    self->garbled |= status != 200 || self->job.headers.code;
    ph_buf_add(&self->pending, data, size);
    if (!self->garbled)
        offer_rows(self);
    return self->pending.size > 2 * PH_MAX_MESSAGE_SIZE ? 0 : size;
}

/* `rest` is what follows the last whole row. */
static void explain_rest(ph_str rest, ph_error *error)
{
    const char *start = memmem(rest.data, rest.size, "Code: ", strlen("Code: "));
    if (!start) {
        ph_fail(error, "the reply ends within a row");
        return;
    }
    ph_buf text = {0};
    ph_str exception = {start, rest.size - (size_t)(start - rest.data)};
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

static void on_transferred(job *base, const server_reply *reply)
{
    ph_dead_letter_reader *self = (ph_dead_letter_reader *)base;
    server_reply with_body = *reply;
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

static void add_conditions(ph_buf *sql, const ph_dead_letter_reader *self)
{
    if (self->since != INT64_MIN)
        ph_buf_printf(sql, " AND failed_at >= fromUnixTimestamp64Milli(toInt64(%" PRId64 "))",
                      self->since);
    if (self->until != PH_NEVER)
        ph_buf_printf(sql, " AND failed_at < fromUnixTimestamp64Milli(toInt64(%" PRId64 "))",
                      self->until);
    if (!self->copies_taken)
        return;
    dead_letter_sql_add_span(sql, self->last.failed_at_ns, INT64_MAX);
    char *digest = ph_str_copy((ph_str){self->last.digest, sizeof self->last.digest});
    ph_buf_printf(sql, " AND (" FAILED_AT_NS ", pubhouse_digest) >= (%" PRId64 ", ",
                  self->last.failed_at_ns);
    ph_sql_add_literal(sql, digest);
    ph_sql_add(sql, ")");
    free(digest);
}

static void add_statement(ph_buf *sql, const ph_dead_letter_reader *self)
{
    const ph_table *table = self->job.table;
    ph_sql_add(sql, "SELECT " FAILED_AT_NS ", ");
    dead_letter_sql_add_digest(sql, &table->info.schema);
    ph_sql_add(sql, " AS pubhouse_digest, ");
    dead_letter_sql_add_contents(sql, &table->info.schema);
    ph_buf_printf(sql, ", toUInt64(%" PRIu64 ") FROM %s WHERE 1", END_OF_ROW, table->quoted);
    add_conditions(sql, self);
    ph_sql_add(sql, " ORDER BY failed_at NULLS FIRST, pubhouse_digest FORMAT RowBinary");
}

static void release(job *base)
{
    ph_dead_letter_reader *self = (ph_dead_letter_reader *)base;
    ph_buf_done(&self->pending);
    free(self->attributes);
}

void ph_dead_letter_reader_retry(ph_dead_letter_reader *reader)
{
    reader->copies_to_skip = reader->copies_taken;
    reader->pending.size = 0;
    reader->garbled = reader->paused = false;
    ph_buf sql = {0};
    add_statement(&sql, reader);
    job_force_all(&reader->job, FOR_SELECT);
    job_add_settings_clause(&reader->job, &sql);
    CURL *curl = ph_request_curl(job_query(&reader->job, &sql));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reader);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L); /* not applied while it is paused */
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, LONGEST_SILENCE_SECONDS);
    job_send(&reader->job, 0, on_transferred);
}

ph_dead_letter_reader *ph_dead_letter_reader_new(ph_table *table, ph_ms since, ph_ms until,
                                                 const ph_dead_letter_events *events)
{
    ph_dead_letter_reader *self = job_new(sizeof *self, table);
    self->job.release = release;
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
    if (reader->paused && !reader->is_refused && reader->job.request)
        curl_easy_pause(ph_request_curl(reader->job.request), CURLPAUSE_CONT);
    end_if_all_is_taken(reader);
}

void ph_dead_letter_reader_free(ph_dead_letter_reader *reader)
{
    if (reader)
        job_free(&reader->job);
}
