#include "insert.h"

#include "codes.h"
#include "defaults.h"
#include "pubhouse/sql/quoting.h"
#include "search.h"
#include "views.h"

struct insert {
    struct request request;
    ph_table *table;
    ph_insert insert;
    bool lifted_partition_limit;
};

/* ---- The settings ---- */

/* Without a token the server would compare contents, and take two equal batches for one. */
static void set_deduplication(struct insert *self)
{
    struct request *request = &self->request;
    const char *token = self->insert.token;
    bool on = table_gets_token(self->table);
    request_require(request, "insert_deduplicate", on ? "1" : "0");
    request_force(request, "deduplicate_insert", on ? "enable" : "disable");
    request_force(request, "deduplicate_insert_select",
                  on ? "enable_even_for_bad_queries" : "disable");
    request_force(request, "deduplicate_blocks_in_dependent_materialized_views", on ? "1" : "0");
    if (token && on)
        request_require(request, "insert_deduplication_token", token);
    if (token) /* no try starts while an earlier one runs */
        request_parameter(request, "query_id", token);
}

/* Where these matter, an INSERT must fail rather than go without them. */
static void set_vital_settings(struct insert *self, const ph_clickhouse_settings *settings)
{
    struct request *request = &self->request;
    request_require(request, "async_insert", "0");
    request_add_row_settings(request, self->insert.layout);
    const char *waits_for_shards = settings->distributed_sync ? "1" : "0";
    if (settings->distributed_sync && self->table->path.has_shards)
        request_require(request, "distributed_foreground_insert", waits_for_shards);
    else
        request_force(request, "distributed_foreground_insert", waits_for_shards);
    if (settings->quorum)
        request_require(request, "insert_quorum", settings->quorum);
}

static void set_settings(struct insert *self)
{
    struct request *request = &self->request;
    const ph_clickhouse_settings *settings = request->server->settings;
    /* By default a read-only replica retries for minutes, so that we time out and never learn the
     * cause. This takes three seconds. The user's own settings can override it, and only it. */
    request_force(request, "insert_keeper_max_retries", "5");
    request_add_own_settings(request);

    request_wait_for_end(request);
    bool selects = self->insert.layout->defaults == PH_DEFAULTS_FLAGGED;
    request_force_all(request, selects ? FOR_INSERT | FOR_SELECT : FOR_INSERT);
    set_vital_settings(self, settings);
    struct setting_number block_rows = setting_number_of(settings->max_block_rows);
    request_force(request, "max_insert_block_size", block_rows.text);
    request_force(request, "min_insert_block_size_rows", block_rows.text);
    if (self->table->info.has_views)
        request_force_all(request, FOR_VIEWS);
    if (settings->server_enforces_timeout)
        request_force(request, "max_execution_time",
                      setting_number_of(settings->timeout_seconds).text);
    self->lifted_partition_limit = self->table->insert.spans_many_partitions &&
                                   request_force(request, "max_partitions_per_insert_block", "0");
    set_deduplication(self);
}

/* ---- The statement ---- */

static void add_statement(ph_buf *sql, const struct insert *self)
{
    const ph_insert *insert = &self->insert;
    const ph_row_layout *layout = insert->layout;
    bool all_defaults = row_format_count(insert) == 0;
    ph_buf names = {0};
    for (size_t i = 0; i < layout->count; i++) {
        if (row_format_has(insert, i) || (all_defaults && i == 0)) {
            ph_buf_separate(&names, ", ");
            ph_sql_add_name(&names, layout->columns[i].name);
        }
    }
    ph_buf_printf(sql, "INSERT INTO %s (%s)", self->table->in_sql, ph_buf_text(&names));
    ph_buf_done(&names);
    request_add_settings_clause(&self->request, sql);
    if (layout->defaults == PH_DEFAULTS_FLAGGED)
        defaults_add_select(sql, &self->table->settings, &self->table->info.schema, insert);
    ph_buf_printf(sql, " FORMAT %s",
                  all_defaults ? "RowBinaryWithDefaults" : row_format_name(insert));
}

/* Rows without a cell cannot be counted, so each gets one: a marker, which no ALTER can misread. */
static void add_markers(ph_buf *head, size_t count)
{
    memset(ph_buf_reserve(head, count), 1, count);
    head->size += count;
}

static void on_answer(void *context, const struct reply *reply);

static void send_insert(struct insert *self)
{
    const ph_insert *insert = &self->insert;
    ph_buf sql = {0};
    ph_buf header = {0};
    set_settings(self);
    add_statement(&sql, self);
    if (row_format_count(insert))
        row_format_add_header(&header, insert);
    else
        add_markers(&header, insert->count);
    self->request.affinity = self->table->insert.refusals;
    request_open_insert(&self->request, &sql, ph_buf_str(&header), insert);
    ph_buf_done(&header);
    request_send(&self->request, server_timeout(self->request.server), on_answer);
}

/* Rows go back to the caller first, whose checks of them may have expired. */
static void send_again(struct insert *self)
{
    if (self->insert.count)
        request_finish(&self->request, &(ph_outcome){.kind = PH_TRY_AGAIN});
    else
        send_insert(self);
}

/* ---- Learning from the answer ---- */

/* The rows were made for the columns of another backend, which may yet take them. An outcome with
 * advice is not about columns. */
static bool may_pass_elsewhere(struct insert *self, const ph_outcome *outcome)
{
    struct affinity *refusals = &self->table->insert.refusals;
    uint64_t wanted = self->table->columns_backend;
    bool has_other_columns =
        outcome->kind == PH_TABLE_CHANGED && !outcome->advice && !outcome->maybe_stored;
    if (has_other_columns && wanted && wanted != outcome->server) {
        affinity_note_reply(refusals, outcome->server);
        if (affinity_try_another(refusals, self->request.server))
            return true;
    }
    *refusals = (struct affinity){0};
    return false;
}

/* Returns whether that makes the next try differ. */
static bool lift_partition_limit(struct insert *self)
{
    const struct profile *profile = &self->request.server->capabilities.profile;
    bool can_lift = !self->lifted_partition_limit &&
                    profile_allows(profile, "max_partitions_per_insert_block", "0");
    self->table->insert.spans_many_partitions = true;
    ph_warn_counted(can_lift ? "a batch spans too many partitions; lifting the limit"
                             : "a batch spans too many partitions, and the limit is locked",
                    table_field(self->table), PH_INT("rows", self->insert.count),
                    PH_TEXT("fix", "a coarser PARTITION BY makes fewer, larger parts"));
    return can_lift;
}

static void note_view_failure(struct insert *self, const ph_outcome *outcome)
{
    const ph_table_info *info = &self->table->info;
    bool may_leave_rows = outcome->in_view || (outcome->code == CODE_ACCESS_DENIED &&
                                               (info->has_views || info->has_shards));
    bool may_last = outcome->needs_operator && !info->view_failure_is_clean;
    if (self->insert.count && may_leave_rows && may_last)
        table_set_view_failure(self->table, outcome->code,
                               views_missing_grant(self->table, outcome));
}

static void on_answer(void *context, const struct reply *reply)
{
    struct insert *self = context;
    ph_table *table = self->table;
    ph_outcome outcome = outcome_of_insert(reply, &self->insert);
    if (may_pass_elsewhere(self, &outcome)) {
        request_shift_turns(table->server);
        send_again(self);
        return;
    }
    if (reply_has_too_many_partitions(reply) && lift_partition_limit(self))
        outcome.kind = PH_TRY_AGAIN;
    if (outcome.code == CODE_UNKNOWN_FORMAT && self->insert.layout->defaults == PH_DEFAULTS_MARKED)
        server_note_refusal_of_markers(table->server);
    if (outcome.code == CODE_VIOLATED_CONSTRAINT && !outcome.in_view && !outcome.in_shard)
        outcome.constraint = search_constraint_in(table, reply->http.body);
    note_view_failure(self, &outcome);
    table_note_failure(table, &outcome);
    request_finish(&self->request, &outcome);
}

/* ---- Whether to send it ---- */

static void on_views_checked(void *context, const ph_outcome *outcome)
{
    struct insert *self = context;
    if (outcome->kind != PH_DONE) {
        request_finish(&self->request, outcome);
        return;
    }
    table_set_view_failure(self->table, 0, NULL);
    send_again(self);
}

static struct insert *insert_new(ph_table *table, const ph_insert *insert, ph_outcome_fn *done,
                                 void *context)
{
    struct insert *self = table_request(table, sizeof *self, NULL, done, context);
    self->table = table;
    self->insert = *insert;
    return self;
}

void insert_run(void *handle, const ph_insert *insert, ph_outcome_fn *done, void *context)
{
    ph_table *table = handle;
    struct insert *self = insert_new(table, insert, done, context);
    if (*table->refusal.text)
        request_finish(&self->request, &(ph_outcome){.kind = PH_TABLE_CHANGED,
                                                     .needs_operator = true,
                                                     .error = table->refusal});
    else if (table->view_failure.code)
        views_check_again(table, on_views_checked, self);
    else
        send_insert(self);
}

void insert_probe(ph_table *table, const ph_row_layout *layout, ph_outcome_fn *done, void *context)
{
    send_insert(insert_new(table, &(ph_insert){.layout = layout}, done, context));
}
