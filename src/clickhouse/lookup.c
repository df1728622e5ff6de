#include "lookup.h"

#include "codes.h"
#include "pubhouse/sql/quoting.h"
#include "pubhouse/sql/type_parser.h"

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

enum {
    LONGEST_SYNC_WITH_STANDBY = 10 /* seconds */
};

struct lookup {
    struct request request;
    ph_table *table;
    ph_lookup lookup;
    bool checks_origin;          /* a second query does, if the first finds any dead letter */
    struct reply_headers synced; /* of the reply to SYNC REPLICA, if there was one */
};

/* ---- The columns ---- */

bool lookup_can_search_time(const ph_column *column)
{
    return ph_column_is(column, PH_MOMENT_KINDS);
}

/* Keys are compared as text. A float would round different numbers to one, and the others print
 * digits that they have taken in another form. */
static bool keeps_text(const ph_type *type)
{
    if (ph_type_is(type, PH_KIND(FLOAT) | PH_KIND(BOOL) | PH_MOMENT_KINDS | PH_KIND(TIME) |
                             PH_KIND(IPV4) | PH_KIND(IPV6)))
        return false;
    for (size_t i = 0; i < type->child_count; i++)
        if (!keeps_text(type->children[i]))
            return false;
    return true;
}

bool lookup_can_search_key(const ph_column *column)
{
    ph_error error;
    ph_type *type = ph_type_parse(column->type, &error);
    bool can_search = type && keeps_text(type);
    ph_type_free(type);
    return can_search;
}

/* How the table keeps the publish time. */
struct time_column {
    const char *type;
    bool is_date;
    bool begins_in_1970; /* a Date, which would wrap around */
};

static struct time_column time_column_of(const ph_schema *schema)
{
    const ph_column *column = ph_schema_find(schema, TIME);
    if (!column) /* the server will say that it is gone */
        return (struct time_column){.type = "DateTime"};
    struct time_column time = {.type = column->type};
    ph_error error;
    ph_type *type = ph_type_parse(column->type, &error);
    if (type && ph_type_without_null(type)->kind == PH_TYPE_DATE) {
        time.is_date = true;
        time.begins_in_1970 = ph_type_without_null(type)->size == sizeof(uint16_t);
    }
    ph_type_free(type);
    return time;
}

/* ---- The statement ---- */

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
static void add_range(ph_buf *sql, const int64_t *times, size_t count, struct time_column column)
{
    int64_t first = times[0];
    int64_t last = first;
    for (size_t i = 0; i < count; i++)
        last = PH_MAX(last, latest_meant_by(times[i]));
    if (column.is_date) {
        first -= LARGEST_ZONE_OFFSET_NS;
        last += LARGEST_ZONE_OFFSET_NS;
        if (column.begins_in_1970)
            first = PH_MAX(first, 0);
    }
    add_seconds(sql, first);
    ph_sql_add(sql, ",");
    add_seconds(sql, last);
}

/* Returns the number of ranges. */
static size_t add_bounds(ph_buf *sql, const ph_lookup *lookup, struct time_column column)
{
    int64_t *times = ph_alloc_zero(lookup->count, sizeof *times);
    for (size_t i = 0; i < lookup->count; i++)
        times[i] = PH_MAX(PH_MIN(lookup->messages[i]->publish_time_ns, FARTHEST_NS), -FARTHEST_NS);
    qsort(times, lookup->count, sizeof *times, by_time);
    uint64_t gap = gap_between_ranges(times, lookup->count);
    size_t ranges = 0;
    for (size_t first = 0, end; first < lookup->count; first = end, ranges++) {
        end = end_of_range(times, lookup->count, first, gap);
        if (first > 0)
            ph_sql_add(sql, ",");
        add_range(sql, times + first, end - first, column);
    }
    free(times);
    return ranges;
}

/* The last cast cuts the bounds to the column's precision, as storing a time did; unlike CAST,
 * _CAST takes a type that the server finds suspicious. They are one array to keep the URL short,
 * since the old analyzer has no named lambdas. */
static void add_select(ph_buf *sql, const ph_table *table, const ph_lookup *lookup)
{
    struct time_column column = time_column_of(&table->info.schema);
    char *array_type = ph_format("Array(%s)", column.type);
    ph_sql_add(sql, "WITH _CAST(CAST(CAST([");
    size_t ranges = add_bounds(sql, lookup, column);
    ph_sql_add(sql, "], 'Array(Decimal(19, 9))'), 'Array(DateTime64(9, ''UTC''))'), ");
    ph_sql_add_literal(sql, array_type);
    free(array_type);

    ph_sql_add(sql,
               ") AS pubhouse_at SELECT DISTINCT assumeNotNull(toString(" ID ")) AS pubhouse_id");
    if (lookup->record_numbers) /* NULL becomes a number that no record has */
        ph_sql_add(sql, ", ifNull(toUInt64OrNull(toString(" PH_RECORD_INDEX_COLUMN
                        ")), toUInt64(4294967296)) AS pubhouse_record");
    ph_buf_printf(sql, " FROM %s WHERE (", table->in_sql);
    for (size_t i = 0; i < ranges; i++) {
        if (i > 0)
            ph_sql_add(sql, " OR ");
        ph_buf_printf(sql, TIME " BETWEEN pubhouse_at[%zu] AND pubhouse_at[%zu]", 2 * i + 1,
                      2 * i + 2);
    }
    /* Outside a subquery, the name would mean the table that is searched, if that has it too. */
    ph_buf_printf(sql, ") AND %s IN (SELECT * FROM pubhouse_keys)",
                  lookup->record_numbers ? "(pubhouse_id, pubhouse_record)" : "pubhouse_id");
}

static void add_statement(ph_buf *sql, const struct lookup *self)
{
    add_select(sql, self->table, &self->lookup);
    if (self->checks_origin) {
        ph_sql_add(sql, " AND endsWith(stack_trace, ");
        ph_sql_add_literal(sql, self->lookup.last_line);
        ph_sql_add(sql, ")");
    }
    ph_sql_add(sql, " FORMAT RowBinaryWithNames");
    request_add_settings_clause(&self->request, sql);
}

/* ---- The keys, as they are sent and as they come back ---- */

static void add_keys(ph_buf *keys, const ph_lookup *lookup)
{
    for (size_t i = 0; i < lookup->count; i++) {
        if (!lookup->messages[i]->id.size)
            continue;
        ph_buf_add_sized(keys, lookup->messages[i]->id);
        if (lookup->record_numbers)
            ph_buf_add(keys, &(uint64_t){htole64(lookup->record_numbers[i])}, sizeof(uint64_t));
    }
}

struct candidate {
    ph_str id;
    uint64_t record;
    bool *found;
};

static int by_key(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->record != b->record)
        return a->record < b->record ? -1 : 1;
    if (a->id.size != b->id.size)
        return a->id.size < b->id.size ? -1 : 1;
    return a->id.size ? memcmp(a->id.data, b->id.data, a->id.size) : 0;
}

/* Marks every candidate that has the key. False if there is none. */
static bool mark(const struct candidate *sorted, size_t count, const struct candidate *key)
{
    const struct candidate *match = bsearch(key, sorted, count, sizeof *sorted, by_key);
    if (!match || !key->id.size)
        return false;
    while (match > sorted && by_key(match - 1, key) == 0)
        match--;
    for (; match < sorted + count && by_key(match, key) == 0; match++)
        *match->found = true;
    return true;
}

static bool mark_found(const ph_lookup *lookup, struct row_reader *keys)
{
    struct candidate *sorted = ph_alloc_zero(lookup->count, sizeof *sorted);
    for (size_t i = 0; i < lookup->count; i++)
        sorted[i] = (struct candidate){
            .id = lookup->messages[i]->id,
            .record = lookup->record_numbers ? lookup->record_numbers[i] : 0,
            .found = &lookup->found[i],
        };
    qsort(sorted, lookup->count, sizeof *sorted, by_key);

    bool all_known = true;
    while (all_known && row_reader_has_more(keys)) {
        struct candidate key = {.id = row_read_string(keys)};
        key.record = lookup->record_numbers ? row_read_uint64(keys) : 0;
        all_known = !keys->ran_out && mark(sorted, lookup->count, &key);
    }
    free(sorted);
    return all_known;
}

/* The header tells "none of them" from a reply that is merely empty. */
static bool read_keys(const ph_lookup *lookup, ph_str reply)
{
    struct row_reader reader = {.rest = reply};
    if (row_read_header(&reader, "pubhouse_id") != (lookup->record_numbers ? 2 : 1))
        return false;
    return row_reader_has_more(&reader) ? mark_found(lookup, &reader) : !reader.ran_out;
}

/* ---- The query ---- */

static void note_facts(const struct lookup *self, const struct reply_headers *headers)
{
    const char *synced = self->synced.backend_name;
    const char *asked = headers->backend_name;
    self->table->lookup.read_rows = headers->read_rows;
    self->table->lookup.missed_replica = *synced && *asked && strcmp(synced, asked) != 0;
    if (self->table->lookup.missed_replica)
        ph_warn_counted("a lookup reached another replica than its SYNC REPLICA; rows may repeat",
                        table_field(self->table), PH_TEXT("synced", synced),
                        PH_TEXT("asked", asked));
}

/* Reading stack_trace takes longer than reading the keys, and a grant that the user may lack. */
static bool must_check_origin(const struct lookup *self)
{
    const ph_lookup *lookup = &self->lookup;
    return lookup->last_line && !self->checks_origin && memchr(lookup->found, true, lookup->count);
}

static void ask_for_keys(struct lookup *self);

static void on_keys(void *context, const struct reply *reply)
{
    struct lookup *self = context;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && !read_keys(&self->lookup, reply->http.body))
        outcome = outcome_of_unexpected(reply);
    note_facts(self, &reply->headers);
    if (self->checks_origin && outcome.code == CODE_ACCESS_DENIED) {
        ph_warn_counted("cannot tell whose dead letters these are; dead letters may repeat",
                        table_field(self->table),
                        PH_TEXT("fix", "grant SELECT(stack_trace) on the table"));
        outcome = (ph_outcome){.kind = PH_DONE};
    }
    if (outcome.kind == PH_DONE && must_check_origin(self)) {
        memset(self->lookup.found, false, self->lookup.count);
        self->checks_origin = true;
        ask_for_keys(self);
    } else {
        request_finish(&self->request, &outcome);
    }
}

/* Under the INSERT's own query id, the server refuses while an earlier try is still running. */
static void set_settings(struct lookup *self)
{
    request_force_all(&self->request, FOR_SELECT);
    request_wait_for_end(&self->request);
    if (self->lookup.query_id)
        request_parameter(&self->request, "query_id", self->lookup.query_id);
}

/* The keys go as an external table, since SQL text is limited to 256 KiB. */
static void ask_for_keys(struct lookup *self)
{
    struct request *request = &self->request;
    const struct engine *engine = &self->table->path.engine;
    set_settings(self);
    if (engine->replication == REPLICATION_SHARED_STORAGE)
        request_force(request, "select_sequential_consistency", "1");
    if (engine->kind == ENGINE_DISTRIBUTED) {
        /* In whole seconds, so a replica that lags by less is still read, and can lack rows. */
        request_force(request, "max_replica_delay_for_distributed_queries", "1");
        request_force(request, "fallback_to_stale_replicas_for_distributed_queries", "0");
    }
    request_parameter(request, "pubhouse_keys_structure",
                      self->lookup.record_numbers ? "id String, record UInt64" : "id String");
    request_parameter(request, "pubhouse_keys_format", "RowBinary");

    ph_buf sql = {0};
    add_statement(&sql, self);
    request_open_form(request, &sql, true);
    ph_buf keys = {0};
    add_keys(&keys, &self->lookup);
    request_add_table(request, "pubhouse_keys", NULL, ph_buf_str(&keys));
    request_limit_reply(request, keys.size + PH_MIB);
    ph_buf_done(&keys);
    request_send(request, server_timeout(request->server), on_keys);
}

/* ---- Before it, on a replica ---- */

static void on_synced(void *context, const struct reply *reply)
{
    struct lookup *self = context;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.code == CODE_TIMEOUT_EXCEEDED || reply_has_timed_out(reply)) {
        outcome.advice = "bring back the replica that has the parts in system.replication_queue;"
                         " with insertQuorum, no stored part is on one replica alone";
        ph_warn_counted("a lookup waits for SYSTEM SYNC REPLICA; another replica may be down",
                        table_field(self->table), PH_TEXT("fix", outcome.advice));
    }
    if (outcome.kind == PH_DONE) {
        self->synced = reply->headers;
        ask_for_keys(self);
    } else if (outcome.code == CODE_ACCESS_DENIED) {
        self->table->lookup.may_not_sync = true;
        ph_warn_counted("a lookup on a lagging replica can miss rows, which then repeat",
                        table_field(self->table),
                        PH_TEXT("fix", "grant SYSTEM SYNC REPLICA on the table, then send HUP"));
        ask_for_keys(self);
    } else {
        request_finish(&self->request, &outcome);
    }
}

static void sync_replica(struct lookup *self)
{
    const struct server *server = self->request.server;
    ph_buf sql = {0};
    ph_buf_printf(&sql, "SYSTEM SYNC REPLICA %s LIGHTWEIGHT", self->table->in_sql);
    set_settings(self);
    /* The server must give up first. Else it goes on waiting, and refuses the next try's id. */
    unsigned seconds = PH_MAX(server->settings->timeout_seconds * 3 / 4, 1);
    if (server->set->count > 1) /* a dead replica is likely then, and the log should soon say so */
        seconds = PH_MIN(seconds, LONGEST_SYNC_WITH_STANDBY);
    request_force(&self->request, "receive_timeout", setting_number_of(seconds).text);
    request_open_query(&self->request, &sql);
    request_send(&self->request, server_timeout(server), on_synced);
}

void lookup_run(void *table, const ph_lookup *lookup, ph_outcome_fn *done, void *context)
{
    struct lookup *self = table_request(table, sizeof *self, NULL, done, context);
    self->table = table;
    self->lookup = *lookup;
    if (self->table->path.engine.replication == REPLICATION_BY_LOG &&
        !self->table->lookup.may_not_sync)
        sync_replica(self);
    else
        ask_for_keys(self);
}
