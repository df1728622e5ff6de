#include "insert.h"

#include "codes.h"
#include "defaults.h"
#include "pubhouse/sql/query.h"
#include "pubhouse/sql/quoting.h"
#include "views.h"

#define NEW_HASH_VERSION 2607 /* of deduplication, which has no other from then on */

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
    if (self->insert.query_id) /* no try starts while an earlier one runs */
        request_parameter(request, "query_id", self->insert.query_id);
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

/* ---- The rows that violate a CHECK constraint ----
 * One query finds them all, stores nothing and needs no grant: the rows go as an external table,
 * over which the server evaluates the condition. Splitting the batch would take several INSERTs and
 * a part for each such row. */

#define CONDITION_MARK ". Expression: ("

struct search {
    struct request request;
    ph_table *table;
    ph_search search;
    ph_error reason; /* for the rows that are found */
};

/* The definition whose constraints can be searched for, or NULL. */
static const struct definition *definition_of(const ph_table *table)
{
    const struct write_path *path = &table->path;
    return path->store && !path->has_shards ? path->store->definitions : NULL;
}

/* By its text, which an ALTER cannot give another meaning, unlike its place in the list. */
static uint64_t identity_of(ph_str condition)
{
    return ph_hash(condition, 0) | 1;
}

/* The query cannot compute a column as the table does, nor repeat what rand() or now() gave. */
static bool reads_only_plain_columns(const ph_schema *schema, ph_str condition)
{
    ph_buf computed = {0};
    for (const ph_column *each = schema->columns; each < schema->columns + schema->count; each++)
        if (each->kind != PH_COLUMN_PLAIN)
            ph_names_add(&computed, each->name);
    bool is_plain = !ph_ddl_varies(condition, &computed);
    ph_buf_done(&computed);
    return is_plain;
}

/* The server quotes the condition before any value. */
static bool is_quoted_in(ph_str error, ph_str condition)
{
    const char *mark = ph_str_find(error, CONDITION_MARK);
    if (!mark)
        return false;
    ph_str rest = ph_str_between(mark + strlen(CONDITION_MARK), error.data + error.size);
    return ph_str_take_prefix(&rest, condition) &&
           ph_str_starts_with(rest, PH_STR("). Column values"));
}

/* What identifies the constraint that the error names; 0 unless its condition is one that the query
 * is sure to evaluate as the INSERT did. */
static uint64_t searchable_constraint(const ph_table *table, ph_str error)
{
    const struct definition *definition = definition_of(table);
    for (size_t i = 0; definition && i < definition->constraint_count; i++) {
        ph_str condition = definition->constraints[i].condition;
        if (is_quoted_in(error, condition) &&
            reads_only_plain_columns(&table->info.schema, condition))
            return identity_of(condition);
    }
    return 0;
}

static const ph_ddl_constraint *find_constraint(const ph_table *table, uint64_t identity)
{
    const struct definition *definition = definition_of(table);
    for (size_t i = 0; definition && i < definition->constraint_count; i++)
        if (identity_of(definition->constraints[i].condition) == identity)
            return &definition->constraints[i];
    return NULL;
}

/* A byte for each row. It counts only if it agrees with the INSERT about the row that it named. */
static bool read_violations(const ph_search *search, ph_str bytes)
{
    size_t named = search->failure->row;
    if (bytes.size != search->insert.count || named == 0 || named > bytes.size ||
        memchr(bytes.data, 1, bytes.size) != bytes.data + named - 1)
        return false;
    for (size_t i = 0; i < bytes.size; i++)
        search->violates[i] = bytes.data[i] == 1;
    return true;
}

static void on_searched(void *context, const struct reply *reply)
{
    struct search *self = context;
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind == PH_DONE && read_violations(&self->search, reply->http.body))
        outcome = (ph_outcome){
            .kind = PH_ROWS_REJECTED, .code = CODE_VIOLATED_CONSTRAINT, .error = self->reason};
    else
        ph_debug("cannot search for the rows that violate a constraint", table_field(self->table),
                 PH_ERROR(&outcome.error));
    request_finish(&self->request, &outcome);
}

/* In the server's own words, but for the values. */
static void write_reason(struct search *self, const ph_ddl_constraint *constraint)
{
    ph_str condition = ph_str_cut(constraint->condition, 400);
    ph_fail(&self->reason,
            "Code: %d. Constraint %.*s for table %s is violated. Expression: (%.*s)."
            " (VIOLATED_CONSTRAINT)",
            CODE_VIOLATED_CONSTRAINT, (int)constraint->name.size, constraint->name.data,
            self->table->in_sql, (int)condition.size, condition.data);
}

void insert_search(void *table, const ph_search *search, ph_outcome_fn *done, void *context)
{
    const ph_ddl_constraint *constraint = find_constraint(table, search->failure->constraint);
    if (!constraint) {
        done(context,
             &(ph_outcome){.kind = PH_TABLE_CHANGED, .error = {.text = "the constraint is gone"}});
        return;
    }
    struct search *self = table_request(table, sizeof *self, NULL, done, context);
    self->table = table;
    self->search = *search;
    write_reason(self, constraint);

    ph_buf sql = {0};
    ph_buf_printf(&sql,
                  "SELECT toUInt8(ifNull((%.*s) = 0, 0)) FROM " EXTERNAL_ROWS " FORMAT RowBinary",
                  (int)constraint->condition.size, constraint->condition.data);
    request_open_with_rows(&self->request, &sql, &self->search.insert);
    request_limit_reply(&self->request, search->insert.count + PH_MIB);
    request_send(&self->request, server_timeout(self->request.server), on_searched);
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

static void note_view_failure(struct insert *self, const struct reply *reply,
                              const ph_outcome *outcome)
{
    const ph_table_info *info = &self->table->info;
    bool may_leave_rows = outcome->in_view || (outcome->code == CODE_ACCESS_DENIED &&
                                               (info->has_views || info->has_shards));
    bool may_last = outcome->needs_operator && !info->view_failure_is_clean;
    if (self->insert.count && may_leave_rows && may_last)
        table_set_view_failure(self->table, outcome->code, views_missing_grant(self->table, reply));
}

static ph_token_kind token_kind_of(const struct insert *self)
{
    unsigned version = self->request.server->capabilities.version_number;
    if (version < VIEW_TOKEN_BY_NAME_VERSION && self->table->info.has_known_views)
        return PH_TOKEN_OF_VIEWS_BEFORE_25_8;
    return version < NEW_HASH_VERSION ? PH_TOKEN_BEFORE_26_7 : PH_TOKEN_SINCE_26_7;
}

static void on_answer(void *context, const struct reply *reply)
{
    struct insert *self = context;
    ph_table *table = self->table;
    ph_outcome outcome = outcome_of_insert(reply, &self->insert);
    outcome.token_kind = token_kind_of(self);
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
        outcome.constraint = searchable_constraint(table, reply->http.body);
    note_view_failure(self, reply, &outcome);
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
    const ph_error *trouble = insert->count ? server_reason_to_leave(table->server) : NULL;
    if (trouble) /* each try there could leave another copy of the rows */
        request_finish(&self->request,
                       &(ph_outcome){.kind = PH_TRY_LATER, .fails_over = true, .error = *trouble});
    else if (*table->refusal.text)
        request_finish(&self->request,
                       &(ph_outcome){.kind = PH_TABLE_CHANGED,
                                     .needs_operator = true,
                                     .is_withheld = hazards_first_error(&table->hazards),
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
