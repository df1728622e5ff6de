/* An INSERT names its columns and carries their types, so that after an ALTER the server refuses
 * the rows instead of misreading them. */
#include "insert.h"

#include "body.h"
#include "codes.h"
#include "defaults.h"
#include "fitness.h"
#include "job.h"
#include "row_format.h"
#include "search.h"
#include "view_checks.h"

#define MARKERS_AVOIDED_FOR (600 * PH_SECOND)

typedef struct {
    job job;
    ph_insert insert;
    insert_body body;
    bool lifted_partition_limit;
    ph_outcome_fn *done;
    void *context;
} insert_job;

static void add_statement(ph_buf *sql, const job *self, const ph_insert *insert)
{
    const ph_row_layout *layout = insert->layout;
    bool all_defaults = row_format_count(insert) == 0;
    const char *separator = " (";
    ph_buf_printf(sql, "INSERT INTO %s", self->table->quoted);
    for (size_t i = 0; i < layout->count; i++) {
        if (row_format_has(insert, i) || (all_defaults && i == 0)) {
            ph_sql_add(sql, separator);
            ph_sql_add_name(sql, layout->columns[i].name);
            separator = ", ";
        }
    }
    ph_sql_add(sql, ")");
    job_add_settings_clause(self, sql);
    if (layout->defaults == PH_DEFAULTS_FLAGGED)
        defaults_add_select(sql, self->table, insert);
    ph_sql_add(sql, " FORMAT ");
    ph_sql_add(sql, all_defaults ? "RowBinaryWithDefaults" : row_format_name(insert));
}

/* Rows without a cell cannot be counted, so each gets one: a marker, which no ALTER can misread. */
static void add_markers(ph_buf *head, size_t count)
{
    memset(ph_buf_reserve(head, count), 1, count);
    head->size += count;
}

static void compose(insert_job *task)
{
    const ph_insert *insert = &task->insert;
    ph_buf *head = &task->body.head;
    add_statement(head, &task->job, insert);
    if (head->size <= LONGEST_STATEMENT_IN_URL) {
        job_parameter(&task->job, "query", ph_buf_text(head));
        head->size = 0;
    } else {
        ph_buf_add_byte(head, '\n');
    }
    if (row_format_count(insert))
        row_format_add_header(head, insert);
    else
        add_markers(head, insert->count);
    task->body.rows = insert->rows;
    task->body.count = insert->count;
    task->body.skip = insert->layout->bitmap_size;
}

/* Without a token the server would compare contents, and take two equal batches for one. */
static void set_deduplication(job *self, const char *token)
{
    bool on = table_gets_token(self->table);
    job_require(self, "insert_deduplicate", on ? "1" : "0");
    job_force(self, "deduplicate_insert", on ? "enable" : "disable");
    job_force(self, "deduplicate_insert_select", on ? "enable_even_for_bad_queries" : "disable");
    job_force(self, "deduplicate_blocks_in_dependent_materialized_views", on ? "1" : "0");
    if (token && on)
        job_require(self, "insert_deduplication_token", token);
    if (token)
        job_parameter(self, "query_id", token); /* no try starts while an earlier one runs */
}

/* Where these matter, an INSERT must fail rather than go without them. */
static void set_vital_settings(job *self, const ph_row_layout *layout)
{
    const ph_clickhouse_settings *settings = &self->client->settings;
    job_require(self, "async_insert", "0");
    job_set_row_settings(self, layout);
    if (settings->distributed_sync && self->table->path.has_shards)
        job_require(self, "distributed_foreground_insert", "1");
    else
        job_force(self, "distributed_foreground_insert", settings->distributed_sync ? "1" : "0");
    if (settings->quorum)
        job_require(self, "insert_quorum", settings->quorum);
}

static void set_settings(insert_job *task)
{
    job *self = &task->job;
    const ph_clickhouse_settings *settings = &self->client->settings;
    /* By default a read-only replica retries for minutes, so that we time out and never learn the
     * cause. This takes three seconds. The user's own settings can override it, and only it. */
    job_force(self, "insert_keeper_max_retries", "5");
    job_add_own_settings(self);

    job_parameter(self, "wait_end_of_query", "1");
    bool selects = task->insert.layout->defaults == PH_DEFAULTS_FLAGGED;
    job_force_all(self, selects ? FOR_INSERT | FOR_SELECT : FOR_INSERT);
    set_vital_settings(self, task->insert.layout);
    sql_number block_rows = sql_number_of(settings->max_block_rows);
    job_force(self, "max_insert_block_size", block_rows.text);
    job_force(self, "min_insert_block_size_rows", block_rows.text);
    if (self->table->info.has_views)
        job_force_all(self, FOR_VIEWS);
    if (settings->server_enforces_timeout)
        job_force(self, "max_execution_time", sql_number_of(settings->timeout_seconds).text);
    if (self->table->spans_many_partitions)
        task->lifted_partition_limit = job_force(self, "max_partitions_per_insert_block", "0");
    set_deduplication(self, task->insert.token);
}

static ph_outcome_kind on_too_many_partitions(insert_job *task, const ph_outcome *outcome)
{
    job *self = &task->job;
    bool can_lift =
        !task->lifted_partition_limit &&
        profile_allows(&self->client->server.profile, "max_partitions_per_insert_block", "0");
    self->table->spans_many_partitions = true;
    ph_warn_counted(can_lift ? "a batch spans too many partitions; lifting the limit"
                             : "a batch spans too many partitions, and the limit is locked",
                    PH_TEXT("table", self->table->settings.name),
                    PH_INT("rows", task->insert.count),
                    PH_TEXT("fix", "a coarser PARTITION BY makes fewer, larger parts"));
    if (can_lift)
        return PH_TRY_AGAIN;
    return outcome->in_view ? PH_VIEW_REJECTED : PH_TOO_BIG;
}

/* The rows were made for the columns of another server behind the URL, which may yet take them. */
static bool may_pass_elsewhere(ph_table *table, const ph_outcome *outcome)
{
    bool is_elsewhere = table->columns_server && table->columns_server != outcome->server;
    if (outcome->kind == PH_TABLE_CHANGED && !outcome->maybe_stored && is_elsewhere) {
        route_note_reply(&table->refusals, outcome->server);
        if (route_try_other_server(&table->refusals, &table->client->servers))
            return true;
    }
    table->refusals = (server_route){0};
    return false;
}

/* Rows go back to the caller first, whose checks of them may have expired. */
static void send_again(ph_table *table, const ph_insert *insert, ph_outcome_fn *done, void *context)
{
    if (insert->count)
        done(context, &(ph_outcome){.kind = PH_TRY_AGAIN});
    else
        insert_now(table, insert, done, context);
}

static void on_answer(job *self, const server_reply *reply)
{
    insert_job *task = (insert_job *)self;
    ph_outcome outcome = outcome_of_insert(reply, &task->insert);
    if (may_pass_elsewhere(self->table, &outcome)) {
        job_shift_turns(self->table);
        send_again(self->table, &task->insert, task->done, task->context);
        job_free(self);
        return;
    }
    if (is_too_many_partitions(&outcome))
        outcome.kind = on_too_many_partitions(task, &outcome);
    ph_defaults_style style = task->insert.layout->defaults;
    if (outcome.code == CODE_ACCESS_DENIED && style == PH_DEFAULTS_FLAGGED &&
        strstr(outcome.error.text, INPUT_GRANT))
        outcome.kind = PH_TABLE_CHANGED; /* the next description chooses another style */
    if (outcome.code == CODE_UNKNOWN_FORMAT && style == PH_DEFAULTS_MARKED) {
        self->client->avoid_markers_until = ph_now() + MARKERS_AVOIDED_FOR;
        outcome.kind = PH_TABLE_CHANGED;
    }
    if (outcome.code == CODE_VIOLATED_CONSTRAINT && !outcome.in_view && !outcome.in_shard)
        outcome.constraint = searchable_constraint(self->table, reply->http.body);
    if (task->insert.count)
        views_note_failure(self->table, &outcome);
    if (outcome.in_view) /* its views may differ from the other servers' */
        self->table->changed_server = outcome.server;
    note_if_missing(self->table, &outcome);
    task->done(task->context, &outcome);
    job_free(self);
}

static void release(job *self)
{
    body_done(&((insert_job *)self)->body);
}

void insert_now(ph_table *table, const ph_insert *insert, ph_outcome_fn *done, void *context)
{
    insert_job *task = job_new(sizeof *task, table);
    task->job.release = release;
    task->job.route = table->refusals;
    task->insert = *insert;
    task->done = done;
    task->context = context;
    set_settings(task);
    compose(task);

    ph_request *request = job_request(&task->job);
    task->job.rows = &task->insert;
    ph_request_never_resend(request);
    body_attach(&task->body, request, table->client->settings.compress);
    job_send(&task->job, client_timeout(table->client), on_answer);
}

/* ---- Holding an INSERT back ---- */

typedef struct {
    job job;
    ph_insert insert;
    ph_outcome_fn *done;
    void *context;
} held_job;

static void on_views_checked(void *context, const ph_outcome *outcome)
{
    held_job *task = context;
    if (outcome->kind == PH_DONE)
        send_again(task->job.table, &task->insert, task->done, task->context);
    else
        task->done(task->context, outcome);
    job_free(&task->job);
}

void ph_table_insert(ph_table *table, const ph_insert *insert, ph_outcome_fn *done, void *context)
{
    if (*table->unfit.text) {
        done(context, &(ph_outcome){
                          .kind = PH_TABLE_CHANGED, .needs_operator = true, .error = table->unfit});
    } else if (table->view_failure.code) {
        held_job *task = job_new(sizeof *task, table);
        task->insert = *insert;
        task->done = done;
        task->context = context;
        views_check_again(table, on_views_checked, task);
    } else {
        insert_now(table, insert, done, context);
    }
}
