/* Streams the dead-letter table. While the consumer has no room the transfer is paused, so memory
 * does not depend on the table's size. */
#include "job.h"

#include <inttypes.h>
#include <stdlib.h>

/* Ends each row. A query that fails midway puts its error text wherever the stream has got to. */
#define END_OF_ROW UINT64_C(0x70f1e2d3c4b5a697)

struct ph_dead_letter_reader {
    job job;
    ph_dead_letter_events events;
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

static bool offer_row(ph_dead_letter_reader *self, row_reader *reader)
{
    ph_stored_dead_letter row = {0};
    row.message.data = row_read_string(reader);
    row.error = row_read_string(reader);
    row.stack_trace = row_read_string(reader);
    row.is_view_failure = ph_str_equal(ph_str_cut(row.error, strlen(PH_VIEW_FAILURE_PREFIX)),
                                       PH_STR(PH_VIEW_FAILURE_PREFIX));
    row.message.publish_time_ns = (int64_t)row_read_uint64(reader);
    row.message.id = row_read_string(reader);
    row.message.ordering_key = row_read_string(reader);
    read_attributes(self, reader, &row.message);
    uint64_t end = row_read_uint64(reader);
    if (reader->ran_out)
        return false;
    self->garbled = end != END_OF_ROW;
    self->is_refused = !self->garbled && !self->events.read(self->events.context, &row);
    return !self->garbled && !self->is_refused;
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

static void end_if_all_is_taken(ph_dead_letter_reader *self)
{
    if (!self->transferred || self->is_refused)
        return;
    self->transferred = false;
    if (self->outcome.kind == PH_DONE && self->pending.size) {
        self->outcome.kind = PH_TRY_LATER;
        ph_fail(&self->outcome.error, "the reply ends within a row");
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
    self->transferred = true;
    end_if_all_is_taken(self);
}

static void add_text_column(ph_buf *sql, const ph_schema *schema, const char *name)
{
    if (ph_schema_find(schema, name))
        ph_buf_printf(sql, ", ifNull(toString(%s), '')", name);
    else
        sql_add(sql, ", ''");
}

static const char *attributes_as_pairs(const ph_schema *schema)
{
    const ph_column *column = ph_schema_find(schema, "_attributes");
    if (!column)
        return "emptyArrayString()";
    if (strncmp(column->type, "Map(", 4) == 0)
        return "CAST(_attributes, 'Array(Tuple(String, String))')";
    return "JSONExtractKeysAndValues(ifNull(toString(_attributes), ''), 'String')";
}

static void add_statement(ph_buf *sql, const ph_table *table, ph_ms since, ph_ms until)
{
    const ph_schema *schema = &table->info.schema;
    /* One byte more than a message may have, so that what is too large is still refused. */
    ph_buf_printf(sql, "SELECT substring(ifNull(toString(raw_message), ''), 1, %zu)",
                  PH_MAX_MESSAGE_SIZE + 1);
    add_text_column(sql, schema, "error_message");
    add_text_column(sql, schema, "stack_trace");
    ph_buf_printf(sql, ", ifNull(toUnixTimestamp64Nano(toDateTime64(%s, 9, 'UTC')), 0)",
                  ph_schema_find(schema, PH_PUBLISH_TIME_COLUMN) ? PH_PUBLISH_TIME_COLUMN
                                                                 : "failed_at");
    add_text_column(sql, schema, PH_MESSAGE_ID_COLUMN);
    add_text_column(sql, schema, "_ordering_key");
    ph_buf_printf(sql, ", %s, toUInt64(%" PRIu64 ") FROM %s WHERE 1", attributes_as_pairs(schema),
                  END_OF_ROW, table->quoted);
    if (since != INT64_MIN)
        ph_buf_printf(sql, " AND failed_at >= fromUnixTimestamp64Milli(toInt64(%" PRId64 "))",
                      since);
    if (until != PH_NEVER)
        ph_buf_printf(sql, " AND failed_at < fromUnixTimestamp64Milli(toInt64(%" PRId64 "))",
                      until);
    sql_add(sql, " ORDER BY failed_at FORMAT RowBinary");
}

static void release(job *base)
{
    ph_dead_letter_reader *self = (ph_dead_letter_reader *)base;
    ph_buf_done(&self->pending);
    free(self->attributes);
}

ph_dead_letter_reader *ph_dead_letter_reader_new(ph_table *table, ph_ms since, ph_ms until,
                                                 const ph_dead_letter_events *events)
{
    ph_dead_letter_reader *self = job_new(sizeof *self, table);
    self->job.release = release;
    self->events = *events;
    ph_buf sql = {0};
    add_statement(&sql, self->job.table, since, until);
    job_force_all(&self->job, FOR_SELECT);
    job_add_settings_clause(&self->job, &sql);
    CURL *curl = ph_request_curl(job_query(&self->job, &sql));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, self);
    job_send(&self->job, 0, on_transferred);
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
