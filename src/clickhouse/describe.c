/* Describes a table in up to three steps: the server's capabilities, if they have expired; the
 * definitions of the tables on its write path, a level at a time; and the columns. Those come last,
 * so that an ALTER in between shows at the next look. The table's info changes only when all have
 * succeeded. Then a probe may decide how defaults are sent. */
#include "capabilities.h"
#include "catalog_query.h"
#include "codes.h"
#include "columns.h"
#include "defaults.h"
#include "fitness.h"
#include "insert.h"
#include "look.h"
#include "mutations.h"

#include <stdlib.h>

typedef struct {
    job job;
    ph_ms timeout;
    ph_schema schema;
    table_catalog catalog;
    write_path path;
    const char *cluster; /* the one that is being asked */
    uint64_t server;     /* that has answered for its own tables */
    ph_ms unconfirmed_since;
    bool is_second_try;
    ph_row_layout probe;
    ph_described_fn *done;
    void *context;
} describe_job;

static void finish(describe_job *task, const ph_outcome *outcome)
{
    task->done(task->context, outcome->kind == PH_DONE ? &task->job.table->info : NULL, outcome);
    job_free(&task->job);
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
        .changes = table->info.changes,
        .defaults = table->info.defaults,
        .deduplicates = table_gets_token(table) && honours_token(table),
        .has_views = has_views,
        .has_known_views = path->has_views,
        .views_deduplicate = !path->has_repeating_view,
        .token_covers_part = profile_allows_all(&client->server.profile, FOR_VIEWS),
        .has_shards = path->has_shards,
        .shard_count = path->shard_count,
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

/* A table that can no longer be seen counts as it was last seen. */
static bool has_new_risk(const describe_job *task)
{
    if (task->path.token_risk >= TOKEN_PATH_UNKNOWN)
        return true;
    for (const catalog_entry *each = task->catalog.entries; each; each = each->next)
        if ((each->state != ENTRY_ANSWERED || !each->definitions.size) &&
            !catalog_find(&task->job.table->catalog, each))
            return true;
    return false;
}

static void count_changes(describe_job *task, ph_table_changes seen)
{
    ph_table *table = task->job.table;
    ph_table_changes *counts = &table->info.changes;
    counts->value_losses += seen.value_losses;
    counts->replacements += seen.replacements + (table->path.keeps_rows && !task->path.keeps_rows);
    if (table_gets_token(table))
        counts->token_losses += seen.token_losses + has_new_risk(task);
}

static bool has_other_definitions(const describe_job *task)
{
    for (const catalog_entry *each = task->catalog.entries; each; each = each->next)
        if (!history_has(&task->job.table->history, each))
            return true;
    return false;
}

static altered_tables store_result(describe_job *task)
{
    ph_table *table = task->job.table;
    bool was_described = table->info.schema.count > 0;
    bool had_token = table_gets_token(table);
    if (has_other_definitions(task))
        table_forget_view_failure(table);
    history_changes seen = history_update(&table->history, &task->catalog);
    count_changes(task, seen.counts);
    ph_schema_done(&table->info.schema);
    catalog_done(&table->catalog);
    table->catalog = task->catalog;
    table->path = task->path;
    table->changed_server = 0;
    table->info = info_of(table, task->schema);
    task->catalog = (table_catalog){0};
    task->schema = (ph_schema){0};
    table->unfit = why_unfit(table);
    table->info.changes.value_losses += seen.has_narrower_shard && *table->unfit.text;
    if (was_described)
        log_token_change(table, had_token);
    return seen.altered;
}

/* A view is changed by dropping it and making it anew, and would miss the rows in between. */
static bool must_wait_for_view(const describe_job *task)
{
    ph_table *table = task->job.table;
    history_meet(&table->history, &task->catalog, task->unconfirmed_since);
    if (history_misses_table(&table->history, &task->catalog)) {
        table->changed_server = task->server;
        look_wait_for_view(table);
    } else if (table->waits_for_view_until) {
        table->info.changes.replacements++; /* it is back */
        table->waits_for_view_until = 0;
    }
    if (table->waits_for_view_until && table->waits_for_view_until <= ph_now()) {
        ph_warn_counted("a view or a table is gone, so rows count as stored without it",
                        PH_TEXT("table", table->settings.name));
        table->waits_for_view_until = 0;
    }
    return table->waits_for_view_until != 0;
}

/* ---- How defaults are sent ---- */

static void finish_with_style(describe_job *task, ph_defaults_style style)
{
    task->job.table->info.defaults = style;
    finish(task, &(ph_outcome){.kind = PH_DONE, .server = task->server});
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

/* Flags need a grant on some versions, and a SELECT cannot have every type and expression. A trial
 * of views needs flags or omitted columns, since only an INSERT can make sense of a marker. */
static void choose_defaults_style(describe_job *task)
{
    ph_table *table = task->job.table;
    const ph_schema *schema = &table->info.schema;
    bool takes_markers = table->client->server.has_markers &&
                         ph_now() >= table->client->avoid_markers_until &&
                         !defaults_read_computed_column(schema);
    if (takes_markers && (!table->path.has_views || defaults_count(schema) == 0)) {
        finish_with_style(task, PH_DEFAULTS_MARKED);
    } else if (!takes_markers && !defaults_are_many(schema)) {
        finish_with_style(task, PH_DEFAULTS_OMITTED);
    } else {
        task->probe = defaults_widest_layout(schema);
        insert_now(table, &(ph_insert){.layout = &task->probe}, on_probed, task);
    }
}

/* ---- The columns ---- */

static void on_mutations(void *context, bool is_renamed)
{
    describe_job *task = context;
    task->job.table->info.changes.value_losses += is_renamed;
    choose_defaults_style(task);
}

static void look_for_rename(describe_job *task, altered_tables altered)
{
    if (altered.count)
        mutations_find_rename(task->job.table, altered, task->server, on_mutations, task);
    else
        choose_defaults_style(task);
}

static void follow_write_path(describe_job *task);

/* It was made between the question for its definition and that for its columns. */
static bool has_just_appeared(const describe_job *task)
{
    return !*task->path.engine && *task->job.table->path.engine && !task->is_second_try;
}

static void begin_again(describe_job *task)
{
    ph_fail(&task->job.table->unfit, "the table has just been made anew");
    task->is_second_try = true;
    catalog_done(&task->catalog);
    task->catalog = (table_catalog){0};
    follow_write_path(task);
}

static void on_columns(void *context, ph_schema schema, const ph_outcome *outcome)
{
    describe_job *task = context;
    ph_schema_done(&task->schema);
    task->schema = schema;
    if (outcome->kind != PH_DONE) {
        finish(task, outcome);
    } else if (has_just_appeared(task)) {
        begin_again(task);
    } else if (must_wait_for_view(task)) {
        finish(task, &(ph_outcome){.kind = PH_TRY_AGAIN,
                                   .error = {.text = "a view has just been dropped"}});
    } else {
        task->job.table->columns_server = outcome->server;
        look_for_rename(task, store_result(task));
    }
}

/* ---- The write path ---- */

static void on_definitions(job *self, const server_reply *reply);

static bool has_missed_changed_server(describe_job *task)
{
    uint64_t wanted = task->job.table->changed_server;
    return wanted && task->server != wanted && job_try_other_server(&task->job);
}

/* Each query may reach another server, or another replica of a shard. So it asks again about the
 * levels before, and the last answer is one server's whole write path. */
static void follow_write_path(describe_job *task)
{
    const ph_table_settings *table = &task->job.table->settings;
    task->path = write_path_trace(&task->catalog, table->database, table->name,
                                  task->job.client->settings.distributed_sync);
    task->cluster = catalog_wanted_cluster(&task->catalog);
    if (!task->cluster && has_missed_changed_server(task))
        task->cluster = "";
    if (task->cluster) {
        catalog_ask_again(&task->catalog, task->cluster);
        catalog_query_send(&task->job, &task->catalog, task->cluster, WHOLE_DEFINITIONS,
                           task->timeout, on_definitions);
    } else {
        catalog_drop_unused(&task->catalog);
        columns_read(task->job.table, task->timeout, on_columns, task);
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
    ph_outcome outcome = catalog_query_read(self, &task->catalog, task->cluster, reply);
    if (!*task->cluster)
        task->server = outcome.server;
    if (outcome.kind == PH_DONE || outcome.kind == PH_TRY_AGAIN) {
        follow_write_path(task);
    } else if (*task->cluster && (outcome.kind == PH_INCOMPLETE || outcome.code ||
                                  reply->http.result == CURLE_OPERATION_TIMEDOUT)) {
        do_without_shards(task, &outcome);
        follow_write_path(task);
    } else {
        finish(task, &outcome);
    }
}

/* ---- The start ---- */

static void on_capabilities(void *task, const ph_outcome *outcome)
{
    if (outcome->kind == PH_DONE)
        follow_write_path(task);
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

void ph_table_describe(ph_table *table, ph_ms unconfirmed_since, ph_described_fn *done,
                       void *context)
{
    const ph_clickhouse *client = table->client;
    describe_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->timeout =
        PH_MAX(client_query_timeout(client), *client->server.version ? 0 : PH_WAKING_TIME);
    task->unconfirmed_since = PH_MIN(unconfirmed_since, ph_now());
    task->done = done;
    task->context = context;
    if (ph_now() >= client->capabilities_expire)
        capabilities_read(table, task->timeout, on_capabilities, task);
    else
        follow_write_path(task);
}
