#include "inspection.h"

#include "catalog_query.h"
#include "codes.h"
#include "defaults.h"
#include "describe.h"
#include "insert.h"
#include "pubhouse/sql/quoting.h"
#include "standbys.h"

#include <stdlib.h>

enum {
    MOST_TABLES_AT_ONCE = 8
};

/* A copy of one of the client's tables, for this server. */
struct inspected {
    struct inspection *inspection;
    ph_table *table;
    bool is_written;
    ph_row_layout probe;
};

struct inspection {
    struct server *server;
    ph_timer *ended;
    bool has_ended;
    struct inspection_result result;

    struct inspected *tables;
    size_t count, begun, finished;
    struct reply_table no_table; /* which its own queries are cancelled by */
};

struct value_query {
    struct request request;
    struct inspection *inspection;
    size_t index;
};

/* A replica that is read-only takes an INSERT without rows, and system.replicas needs a grant. */
static void end(struct inspection *self)
{
    ph_outcome *writing = &self->result.writing;
    if (self->result.identity.lacks_keeper && writing->kind == PH_DONE)
        *writing = (ph_outcome){
            .kind = PH_TRY_LATER,
            .advice = CHECK_KEEPER,
            .error = {.text = "it has no session with Keeper, so its replicas are read-only"}};
    self->has_ended = true;
    ph_timer_set(self->ended, 0);
}

/* The advice of a table would not outlive it. */
static void keep_failure(ph_outcome *kept, const ph_outcome *failure, const ph_table *table)
{
    if (kept->kind != PH_DONE && !ph_outcome_is_lasting(failure))
        return;
    *kept = *failure;
    if (table && failure->advice == table->for_replies.if_missing)
        kept->advice = CREATE_ON_EACH_SERVER;
}

/* ---- What the definitions refer to ---- */

/* A host that is this machine has another meaning on each. */
#define CLUSTER_HOST                                                                               \
    "concat(if(host_name IN ('localhost', '::1') OR host_name LIKE '127.%', hostName(),"           \
    " host_name), ':', toString(port), if(default_database = '', '', '/'), default_database)"

/* Each is a String, with the value's name between these two parts. */
static const struct {
    const char *before, *after;
} value_queries[] = {
    [VALUE_SERVER] = {"if(empty(serverUUID()), ", /* as the embedded build's is */
                      ", concat(toString(serverUUID()), '-', toString(" HOST_ID ")))"},
    [VALUE_MACRO] = {"toString(getMacro(", "))"},
    [VALUE_DATABASE] = {"any(engine_full) FROM system.databases WHERE name = ", ""},
    [VALUE_CLUSTER] =
        {"arrayStringConcat(arrayMap(x -> x.2, arraySort(groupArray((shard_num, shard)))),"
         " ', ') FROM (SELECT shard_num, "
         "concat(arrayStringConcat(arraySort(groupArray(" CLUSTER_HOST
         ")), ' or '), ' with weight ', toString(any(shard_weight))) AS shard"
         " FROM system.clusters WHERE cluster = ",
         " GROUP BY shard_num)"},
    [VALUE_SESSION] = {"if(zookeeperSessionUptime() = 0, ", ", 'open')"},
};

static void find_identity(struct inspection *self);

static void on_value(void *context, const struct reply *reply)
{
    const struct value_query *query = context;
    struct inspection *self = query->inspection;
    struct server_value *value = &self->result.values.items[query->index];
    struct row_reader reader = {.rest = reply->http.body};
    ph_outcome outcome = outcome_of_query(reply);
    ph_str text = row_read_string(&reader);
    if (outcome.kind == PH_DONE && !row_reader_is_at_end(&reader))
        outcome = outcome_of_unexpected(reply);
    if (outcome.code == CODE_ACCESS_DENIED && value->kind == VALUE_CLUSTER)
        outcome.advice =
            "grant SELECT ON system.clusters, by which the servers' shards are compared";

    if (outcome.kind == PH_DONE)
        value->text = ph_str_copy(text);
    else if (outcome.code == CODE_NO_ELEMENTS_IN_CONFIG && value->kind == VALUE_MACRO)
        value->text = ph_strdup("");
    else
        keep_failure(&self->result.reading, &outcome, NULL);
    request_free(context);
    find_identity(self);
}

static void ask_for_value(struct inspection *self, size_t index)
{
    const struct server_value *value = &self->result.values.items[index];
    struct value_query *query =
        request_new(self->server, &self->no_table, sizeof *query, NULL, NULL, NULL);
    query->inspection = self;
    query->index = index;
    request_force_all(&query->request, FOR_SELECT);
    request_wait_for_end(&query->request);

    ph_buf sql = {0};
    ph_buf_printf(&sql, "SELECT %s", value_queries[value->kind].before);
    ph_sql_add_literal(&sql, value->name);
    ph_buf_printf(&sql, "%s FORMAT RowBinary", value_queries[value->kind].after);
    request_add_settings_clause(&query->request, &sql);
    request_open_query(&query->request, &sql);
    request_send(&query->request, server_timeout(self->server), on_value);
}

/* One value can refer to another, so it starts afresh after each. */
static void find_identity(struct inspection *self)
{
    if (self->result.reading.kind != PH_DONE) {
        end(self);
        return;
    }
    identity_done(&self->result.identity);
    self->result.identity.version = self->server->capabilities.version_number;
    for (size_t i = 0; i < self->count; i++) {
        const ph_table *table = self->tables[i].table;
        struct table_id id = table_id_of(table);
        identity_add_table(&self->result.identity, &table->catalog, &id, &self->result.values);
    }
    size_t index = 0;
    while (index < self->result.values.count && self->result.values.items[index].text)
        index++;
    if (index < self->result.values.count)
        ask_for_value(self, index);
    else
        end(self);
}

/* ---- The tables ---- */

static void on_described(void *context, const ph_table_info *info, const ph_outcome *outcome);

/* The first goes alone, since it finds out what the server can do. */
static void go_on(struct inspection *self)
{
    bool has_failed = self->result.reading.kind != PH_DONE;
    size_t most = self->finished ? MOST_TABLES_AT_ONCE : 1;
    while (!has_failed && self->begun < self->count && self->begun - self->finished < most) {
        struct inspected *next = &self->tables[self->begun++];
        describe_run(next->table, PH_NEVER, on_described, next);
    }
    if (self->finished == self->begun)
        find_identity(self);
}

static void on_probed(void *context, const ph_outcome *outcome)
{
    const struct inspected *inspected = context;
    struct inspection *self = inspected->inspection;
    if (outcome->kind != PH_DONE) /* without a code, it was not the server that has refused */
        keep_failure(outcome->code ? &self->result.writing : &self->result.reading, outcome,
                     inspected->table);
    self->finished++;
    go_on(self);
}

static void on_described(void *context, const ph_table_info *info, const ph_outcome *outcome)
{
    struct inspected *inspected = context;
    struct inspection *self = inspected->inspection;
    ph_table *table = inspected->table;
    if (!info) {
        keep_failure(&self->result.reading, outcome, table);
    } else if (inspected->is_written && *table->refusal.text) {
        ph_fail(&self->result.hazard, "the table %s: %s", table->settings.name,
                table->refusal.text);
    } else if (inspected->is_written) {
        inspected->probe = defaults_widest_layout(&info->schema);
        inspected->probe.count = 1; /* since the user may have the grant for some columns only */
        inspected->probe.defaults = PH_DEFAULTS_ZEROED;
        insert_probe(table, &inspected->probe, on_probed, inspected);
        return;
    }
    self->finished++;
    go_on(self);
}

/* ---- The whole ---- */

struct inspection *inspection_new(struct server *server, const ph_server_needs *needs,
                                  ph_timer *ended)
{
    struct inspection *self = PH_NEW(struct inspection);
    *self = (struct inspection){
        .server = server,
        .ended = ended,
        .tables = ph_alloc_zero(needs->count, sizeof *self->tables),
        .count = needs->count,
    };
    for (size_t i = 0; i < needs->count; i++)
        self->tables[i] = (struct inspected){
            .inspection = self,
            .table = table_new(server, NULL, &needs->tables[i]->settings),
            .is_written = i < needs->written_count,
        };
    PH_APPEND(self->result.values.items,
              self->result.values.count, /* even without tables, it has to answer */
              (struct server_value){.kind = VALUE_SERVER, .name = ph_strdup("")});
    go_on(self);
    return self;
}

void inspection_free(struct inspection *self)
{
    if (!self)
        return;
    requests_cancel(self->server, &self->no_table);
    for (size_t i = 0; i < self->count; i++) {
        table_cancel_requests(self->tables[i].table);
        table_free(self->tables[i].table);
        free((void *)self->tables[i].probe.columns);
    }
    free(self->tables);
    server_values_done(&self->result.values);
    identity_done(&self->result.identity);
    free(self);
}

struct inspection_result *inspection_result(struct inspection *self)
{
    return self->has_ended ? &self->result : NULL;
}
