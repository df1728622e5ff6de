/* Describes a table in up to three steps: the server's capabilities, if they have expired; the
 * columns; and the definitions of the tables on its write path, a level at a time. The table's
 * info changes only when all have succeeded. Then a probe may decide how defaults are sent. */
#include "capabilities.h"
#include "codes.h"
#include "defaults.h"
#include "job.h"

#include <stdlib.h>

#define LARGEST_REPLY (16 * PH_MIB)

typedef struct {
    job job;
    ph_ms timeout;
    ph_schema schema;
    table_catalog catalog;
    const char *cluster; /* the one that is being asked */
    ph_row_layout probe;
    ph_described_fn *done;
    void *context;
} describe_job;

static void finish(describe_job *task, const ph_outcome *outcome)
{
    task->done(task->context, outcome->kind == PH_DONE ? &task->job.table->info : NULL, outcome);
    job_free(&task->job);
}

static void ask(describe_job *task, ph_buf *sql, statement_kind kind, answered_fn *answered)
{
    job_force_all(&task->job, kind);
    /* Else one shard that is down has the query broken off on all the others. */
    if (task->cluster && *task->cluster)
        job_force(&task->job, "skip_unavailable_shards", "1");
    job_add_settings_clause(&task->job, sql);
    job_parameter(&task->job, "wait_end_of_query", "1");
    ph_request_limit_body(job_query(&task->job, sql), LARGEST_REPLY);
    job_send(&task->job, task->timeout, answered);
}

/* ---- The result ---- */

static bool has_quorum(const ph_clickhouse *client)
{
    const char *quorum = client->settings.quorum;
    if (!quorum)
        quorum = profile_result(&client->server.profile, "insert_quorum", NULL);
    return strcmp(quorum, "auto") == 0 || strtoul(quorum, NULL, 10) > 1;
}

static bool honours_token(const ph_table *table)
{
    const char *mode =
        profile_result(&table->client->server.profile, "deduplicate_insert", "enable");
    return table->path.stores_once && strcmp(mode, "disable") != 0;
}

static ph_table_info info_of(const ph_table *table, ph_schema schema)
{
    const ph_clickhouse *client = table->client;
    const write_path *path = &table->path;
    bool has_views = path->has_views || !path->is_fully_known;
    ph_table_info info = {
        .schema = schema,
        .defaults = table->info.defaults,
        .deduplicates = table_gets_token(table) && honours_token(table),
        .has_views = has_views,
        .views_deduplicate = !path->has_repeating_view,
        .has_shards = path->has_shards,
        .fans_out = has_views || path->has_shards || has_quorum(client),
        .view_failure_is_clean = has_views && !path->can_fail_partly,
        .version = client->server.version_number,
    };
    _Static_assert(sizeof info.time_zone == sizeof client->server.time_zone, "it is copied whole");
    memcpy(info.time_zone, client->server.time_zone, sizeof info.time_zone);
    return info;
}

/* The start-up checks report the first state. */
static void log_token_change(const ph_table *table, bool had_token)
{
    const write_path *path = &table->path;
    if (had_token == table_gets_token(table))
        return;
    if (had_token)
        ph_warn("INSERTs no longer carry a token, so a retry can repeat rows",
                PH_TEXT("table", table->settings.name), PH_TEXT("because", path->risky->name),
                PH_TEXT("reason", token_risk_in_words(path->token_risk)));
    else
        ph_info("INSERTs carry a token from now on", PH_TEXT("table", table->settings.name));
}

static void store_result(describe_job *task, const write_path *path)
{
    ph_table *table = task->job.table;
    bool was_described = table->info.schema.count > 0;
    bool had_token = table_gets_token(table);
    ph_schema_done(&table->info.schema);
    catalog_done(&table->catalog);
    table->catalog = task->catalog;
    table->path = *path;
    table->info = info_of(table, task->schema);
    task->catalog = (table_catalog){0};
    task->schema = (ph_schema){0};
    if (was_described)
        log_token_change(table, had_token);
}

/* ---- How defaults are sent ---- */

static void finish_with_style(describe_job *task, ph_defaults_style style)
{
    task->job.table->info.defaults = style;
    finish(task, &(ph_outcome){.kind = PH_DONE});
}

/* A transient failure tells nothing, and leaves the choice as it was. */
static void on_probed(void *context, const ph_outcome *outcome)
{
    describe_job *task = context;
    ph_error *refusal = &task->job.table->why_no_flags;
    if (outcome->kind == PH_DONE)
        *refusal = (ph_error){0};
    else if (outcome->code && outcome->needs_operator)
        *refusal = outcome->error;
    finish_with_style(task, *refusal->text ? PH_DEFAULTS_OMITTED : PH_DEFAULTS_FLAGGED);
}

/* Flags need a grant on some versions, and a SELECT cannot have every type and expression. */
static void choose_defaults_style(describe_job *task)
{
    ph_table *table = task->job.table;
    if (table->client->server.has_markers && ph_now() >= table->client->avoid_markers_until &&
        !defaults_read_computed_column(&table->info.schema)) {
        finish_with_style(task, PH_DEFAULTS_MARKED);
    } else if (!defaults_are_many(&table->info.schema)) {
        finish_with_style(task, PH_DEFAULTS_OMITTED);
    } else {
        task->probe = defaults_widest_layout(&table->info.schema);
        ph_table_insert(table, &(ph_insert){.layout = &task->probe}, on_probed, task);
    }
}

/* ---- The write path ---- */

static void on_definitions(job *self, const server_reply *reply);

static void follow_write_path(describe_job *task)
{
    const ph_table_settings *table = &task->job.table->settings;
    write_path path = write_path_trace(&task->catalog, table->database, table->name,
                                       task->job.client->settings.distributed_sync);
    task->cluster = catalog_wanted_cluster(&task->catalog);
    if (task->cluster) {
        ph_buf sql = {0};
        catalog_add_query(&task->catalog, task->cluster, &sql);
        ask(task, &sql, FOR_SELECT, on_definitions);
    } else {
        store_result(task, &path);
        choose_defaults_style(task);
    }
}

/* While a shard is down, what was known of the shards still counts. Else the retries of just
 * that outage would go without their token. */
static void do_without_shards(describe_job *task, const ph_outcome *outcome)
{
    bool is_denied = outcome->code == CODE_ACCESS_DENIED;
    if (!is_denied)
        catalog_reuse(&task->catalog, task->cluster, &task->job.table->catalog);
    catalog_set_state(&task->catalog, task->cluster, is_denied ? ENTRY_DENIED : ENTRY_UNREACHABLE);
    ph_debug("cannot read the shards' tables", PH_TEXT("cluster", task->cluster),
             PH_TEXT("error", outcome->code ? outcome->error.text : "a shard is down"));
}

static void on_definitions(job *self, const server_reply *reply)
{
    describe_job *task = (describe_job *)self;
    ph_outcome outcome = outcome_of_query(reply);
    bool is_answered = outcome.kind == PH_DONE;
    if (is_answered && catalog_read_reply(&task->catalog, task->cluster, reply->http.body)) {
        follow_write_path(task);
    } else if (*task->cluster && (is_answered || outcome.code)) {
        do_without_shards(task, &outcome);
        follow_write_path(task);
    } else {
        outcome = is_answered ? outcome_of_unexpected(reply) : outcome;
        finish(task, &outcome);
    }
}

/* ---- The columns ---- */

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

static void on_columns(job *self, const server_reply *reply)
{
    describe_job *task = (describe_job *)self;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && !read_columns(reply->http.body, &task->schema))
        outcome = outcome_of_unexpected(reply);
    if (outcome.kind == PH_DONE)
        follow_write_path(task);
    else
        finish(task, &outcome);
}

/* DESCRIBE, because system.columns silently leaves out what the user has no grant on. */
static void ask_for_columns(describe_job *task)
{
    ph_buf sql = {0};
    ph_buf_printf(&sql, "DESCRIBE TABLE %s FORMAT RowBinaryWithNames", task->job.table->quoted);
    ask(task, &sql, FOR_DESCRIBE, on_columns);
}

/* ---- The start ---- */

static void on_capabilities(void *task, const ph_outcome *outcome)
{
    if (outcome->kind == PH_DONE)
        ask_for_columns(task);
    else
        finish(task, outcome);
}

static void release(job *self)
{
    describe_job *task = (describe_job *)self;
    ph_schema_done(&task->schema);
    catalog_done(&task->catalog);
    free((void *)task->probe.columns);
}

void ph_table_describe(ph_table *table, ph_described_fn *done, void *context)
{
    const ph_clickhouse *client = table->client;
    describe_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->timeout = PH_MAX(client_timeout(client), *client->server.version ? 0 : PH_WAKING_TIME);
    task->done = done;
    task->context = context;
    if (ph_now() >= client->capabilities_expire)
        capabilities_read(table, task->timeout, on_capabilities, task);
    else
        ask_for_columns(task);
}
