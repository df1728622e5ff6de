/* SQL in a fix is whole statements, each ending in a semicolon, so that they can be pasted. */
#include "pubhouse/clickhouse/review.h"

#include "codes.h"
#include "columns.h"
#include "ddl.h"
#include "defaults.h"
#include "lookup.h"
#include "pubhouse/sql/quoting.h"
#include "view_queries.h"
#include "views.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define ID PH_MESSAGE_ID_COLUMN
#define TIME PH_PUBLISH_TIME_COLUMN
#define RECORD PH_RECORD_INDEX_COLUMN
#define UNLOCK "unlock the setting in the user's profile"

/* With an index, a lookup of one message reads a granule of a few parts. */
enum {
    MOST_ROWS_READ = 100000
};

/* ---- Composing a finding ---- */

struct reviewer {
    const ph_review *review;
    ph_table *table;
    const struct write_path *path;
    const struct server *server;
    const ph_clickhouse_settings *settings;
    bool looks_up;
    ph_buf fix; /* of the next finding */
    bool has_error;
};

static struct reviewer reviewer_of(const ph_review *review)
{
    ph_table *table = review->table;
    return (struct reviewer){
        .review = review,
        .table = table,
        .path = &table->path,
        .server = table->server,
        .settings = table->server->settings,
        .looks_up = review->key != PH_NO_LOOKUP,
    };
}

/* Reports the problem, and uses up the fix. */
PH_PRINTF(3, 4) static void report(struct reviewer *r, ph_log_level level, const char *format, ...)
{
    char problem[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    ph_finding finding = {
        .level = level,
        .subject = r->review->subject,
        .problem = problem,
        .fix = ph_buf_text(&r->fix),
    };
    ph_report(r->review->reporter, &finding);
    ph_buf_done(&r->fix);
    r->has_error |= level == PH_LOG_ERROR;
}

static void fix(struct reviewer *r, const char *words)
{
    ph_buf_add_text(&r->fix, words);
}

static void fix_by_grant(struct reviewer *r, const char *grant)
{
    server_add_grant(r->server, &r->fix, grant);
}

static void fix_by_alter(struct reviewer *r, const char *action)
{
    write_path_add_alter(r->path, &r->fix, action);
}

/* ---- Settings that cannot be sent ---- */

static void warn_if_locked(struct reviewer *r, const char *name, const char *wanted,
                           const char *harm)
{
    const struct profile *profile = &r->server->capabilities.profile;
    if (!profile_overrides(profile, name, wanted))
        return;
    fix(r, UNLOCK);
    report(r, PH_LOG_WARN, "the user's profile keeps %s at %s, not %s, so %s", name,
           profile_result(profile, name, wanted), wanted, harm);
}

/* A larger block does no harm, and the server joins small ones up to the minimum size. */
static void review_block_size(struct reviewer *r)
{
    unsigned rows = r->settings->max_block_rows;
    const char *name = "min_insert_block_size_rows";
    struct setting_number wanted = setting_number_of(rows);
    if (strtoull(profile_result(&r->server->capabilities.profile, name, wanted.text), NULL, 10) <
        rows)
        warn_if_locked(r, name, wanted.text, "an INSERT that fails can be stored in part");
}

static void review_locked_deduplication(struct reviewer *r)
{
    bool has_token = table_gets_token(r->table);
    const char *harm = has_token ? "a retry can repeat rows"
                                 : "of two batches with equal rows, the second can be dropped";
    warn_if_locked(r, "deduplicate_insert", has_token ? "enable" : "disable", harm);
    if (r->table->info.has_views)
        warn_if_locked(r, "deduplicate_blocks_in_dependent_materialized_views",
                       has_token ? "1" : "0", has_token ? "a retry can leave out a view" : harm);
}

static void review_locked_settings(struct reviewer *r)
{
    unsigned statements =
        FOR_INSERT | (r->looks_up ? FOR_SELECT : 0) | (r->path->has_views ? FOR_VIEWS : 0);
    for (const struct forced_setting *each = forced_settings; each->name; each++)
        if (each->harm && each->statements & statements)
            warn_if_locked(r, each->name, each->value, each->harm);
    review_block_size(r);
    review_locked_deduplication(r);
    if (r->settings->distributed_sync && !r->path->has_shards && !r->path->is_fully_known)
        warn_if_locked(r, "distributed_foreground_insert", "1",
                       "a message can be acknowledged before a view's shards have its row");
    if (r->settings->server_enforces_timeout && r->looks_up)
        warn_if_locked(r, "max_execution_time",
                       setting_number_of(r->settings->timeout_seconds).text,
                       "an INSERT may outlast its leases, and its rows then repeat");
}

static void review_json(struct reviewer *r)
{
    const struct profile *profile = &r->server->capabilities.profile;
    const char *value = profile_result(profile, JSON_AS_STRING, "1");
    if (strcmp(value, "1") != 0) {
        fix(r, *value ? UNLOCK : "use ClickHouse 24.10 or later, or a String column");
        report(r, PH_LOG_ERROR,
               "a JSON or Dynamic column needs the setting " JSON_AS_STRING ", which %s",
               *value ? "the user's profile locks" : "this server does not have");
        return;
    }
    for (const struct forced_setting *each = forced_settings; each->name; each++) {
        const char *wanted = profile_value_for_rows(profile, each, true, &r->settings->extra);
        bool is_ours = wanted && wanted == each->value;
        if (!is_ours || !profile_overrides(profile, each->name, wanted))
            continue;
        fix(r, UNLOCK);
        report(r, PH_LOG_ERROR,
               "a JSON or Dynamic column needs the setting %s at %s, which the user's "
               "profile locks; otherwise %s",
               each->name, wanted, each->harm);
    }
}

/* ---- What else can lose or change rows ---- */

static void review_hazards(struct reviewer *r)
{
    const struct hazards *hazards = &r->table->hazards;
    for (size_t i = 0; i < hazards->count; i++) {
        fix(r, hazards->items[i].fix);
        report(r, hazards->items[i].level, "%s", hazards->items[i].problem);
    }
    if (r->path->engine.kind == ENGINE_MEMORY) {
        fix(r, "insert into a MergeTree table; pubhouse does the batching");
        report(r, PH_LOG_WARN,
               "its engine keeps rows in memory, where a crash of the server loses them after"
               " their messages are acknowledged");
    }
}

static void review_defaults(struct reviewer *r)
{
    if (r->table->describe.lacks_input_grant)
        fix_by_grant(r, INPUT_GRANT " ON *.*");
    else
        fix(r, "if the error names a setting, add it to clickHouseSettings;"
               " or use ClickHouse 26.6 or later");
    report(r, PH_LOG_WARN,
           "a batch takes one INSERT for each combination of DEFAULT columns that its rows"
           " leave out, since the server refuses to compute them in a SELECT: %s",
           r->table->describe.flags_refusal.text);
}

static void fix_hidden_table(struct reviewer *r, const struct table_id *table)
{
    ph_buf grant = {0};
    ph_sql_add(&grant, "SHOW TABLES ON ");
    if (*table->database)
        ph_sql_add_name(&grant, table->database);
    else
        ph_sql_add(&grant, "*");
    ph_sql_add(&grant, ".*");
    fix_by_grant(r, ph_buf_text(&grant));
    ph_buf_done(&grant);
}

static void review_hidden_views(struct reviewer *r)
{
    const struct catalog_entry *each = r->table->catalog.entries;
    while (each && (table_id_is_on_shards(&each->id) || each->definitions))
        each = each->next;
    if (!each || !r->path->has_views)
        return;
    fix_hidden_table(r, &each->id);
    report(r, PH_LOG_WARN,
           "the user cannot see %s.%s, so pubhouse cannot tell which grants its views need,"
           " and a row that one throws on takes its batch with it",
           each->id.database, each->id.name);
}

static void fix_token_risk(struct reviewer *r)
{
    switch (r->path->token_risk) {
    case TOKEN_TABLE_HIDDEN:
        fix_hidden_table(r, &r->path->risky->id);
        return;
    case TOKEN_SHARDS_DENIED:
        fix_by_grant(r, "REMOTE, SHOW TABLES ON *.*");
        return;
    case TOKEN_SHARDS_UNREACHABLE:
        fix(r, "none is needed if they come back; logLevel debug shows their error");
        return;
    case TOKEN_RANDOM_SHARDING:
        fix(r, "shard by a value of the message, and join other tables on the shards");
        return;
    case TOKEN_SENT_IN_PIECES:
        fix(r, "set insertDistributedSync to true");
        return;
    default:
        fix(r, "let rows pass only one Distributed table, and keep views on the shards");
        return;
    }
}

static void review_token(struct reviewer *r)
{
    if (!r->settings->deduplicate || r->path->token_risk == TOKEN_IS_SAFE)
        return;
    fix_token_risk(r);
    if (!r->looks_up)
        fix(r, " (or add the columns " ID " and " TIME ", and set deduplicateMessages)");
    report(r, PH_LOG_WARN,
           "%s %s. A token could lose rows there, so INSERTs carry no token and a retry can repeat"
           " rows",
           r->path->risky->id.name, token_risk_in_words(r->path->token_risk));
}

bool ph_review_losses(const ph_review *review, const ph_row_layout *layout)
{
    struct reviewer r = reviewer_of(review);
    review_hazards(&r);
    if (layout->has_json)
        review_json(&r);
    if (layout->defaults == PH_DEFAULTS_OMITTED && defaults_are_many(&r.table->info.schema) &&
        !r.table->imagined.is_table)
        review_defaults(&r);
    review_locked_settings(&r);
    review_token(&r);
    review_hidden_views(&r);
    return !r.has_error;
}

/* ---- Repeats ---- */

static void warn_of_repeats(struct reviewer *r, const char *problem)
{
    const struct engine *engine = &r->path->store_engine;
    if (!r->settings->deduplicate)
        fix(r, "set insertDeduplicate to true");
    else if (!table_gets_token(r->table) || r->path->stores_once)
        fix(r, "see the warning above");
    else if (engine->replication != REPLICATION_NONE)
        fix_by_alter(r, "MODIFY SETTING replicated_deduplication_window = 1000");
    else if (engine->kind == ENGINE_MERGE_TREE)
        fix_by_alter(r, "MODIFY SETTING non_replicated_deduplication_window = 1000");
    else if (engine->kind == ENGINE_NULL)
        fix(r, "set non_replicated_deduplication_window on the tables of its views");
    else
        fix(r, "only the MergeTree engines can deduplicate");
    report(r, PH_LOG_WARN, "%s", problem);
}

void ph_review_repeats(const ph_review *review)
{
    struct reviewer r = reviewer_of(review);
    const ph_table_info *info = &r.table->info;
    bool is_null = r.path->store_engine.kind == ENGINE_NULL;
    if (r.looks_up && is_null) {
        fix(&r, "turn it off, or insert into a table that keeps its rows");
        report(&r, PH_LOG_WARN, "deduplicateMessages does nothing, since a Null table has no rows");
    }
    if (info->deduplicates) {
        if (!info->views_deduplicate) {
            fix(&r, "give each view's table a non_replicated_deduplication_window");
            report(
                &r, PH_LOG_WARN,
                "a view's table does not deduplicate, so a retried INSERT can repeat rows there");
        }
    } else if (r.looks_up && !is_null) {
        if (info->has_known_views)
            warn_of_repeats(&r, "a batch that may be stored is sent again whole, since a view can"
                                " miss rows otherwise, and without a token that repeats them");
    } else if (!r.settings->deduplicate) {
        warn_of_repeats(&r, "insertDeduplicate is off, so a retried INSERT can repeat rows");
    } else if (table_gets_token(r.table)) { /* else ph_review_losses() has said why */
        warn_of_repeats(&r, "it does not deduplicate, so a retried INSERT can repeat rows");
    }
}

/* ---- Lookups ---- */

static const struct key_column {
    const char *name;
    const char *type;
    bool (*can_search)(const ph_column *column);
} key_columns[] = {
    {ID, "String", lookup_can_search_key},
    {TIME, "DateTime64(6)", lookup_can_search_time},
    {RECORD, "UInt32", lookup_can_search_key},
};

static bool is_by_record(const struct reviewer *r)
{
    return r->review->key == PH_LOOKUP_BY_RECORD;
}

static size_t count_key_columns(const struct reviewer *r)
{
    return is_by_record(r) ? 3 : 2;
}

/* Only MATERIALIZE covers the rows that are there already. A projection cannot gain a column, so
 * each key has its own. */
static void fix_by_projection(struct reviewer *r)
{
    if (r->path->store_engine.kind != ENGINE_MERGE_TREE)
        return;
    if (r->path->store_engine.merges_rows) /* it refuses a projection by default */
        fix_by_alter(r, "MODIFY SETTING deduplicate_merge_projection_mode = 'rebuild'");
    if (is_by_record(r)) {
        fix_by_alter(r, "ADD PROJECTION IF NOT EXISTS pubhouse_records"
                        " (SELECT " TIME ", " ID ", " RECORD " ORDER BY " TIME ")");
        fix_by_alter(r, "MATERIALIZE PROJECTION pubhouse_records");
    } else {
        fix_by_alter(r, "ADD PROJECTION IF NOT EXISTS pubhouse_ids"
                        " (SELECT " TIME ", " ID " ORDER BY " TIME ")");
        fix_by_alter(r, "MATERIALIZE PROJECTION pubhouse_ids");
    }
}

static void review_missing_key_columns(struct reviewer *r)
{
    ph_buf additions = {0};
    for (size_t i = 0; i < count_key_columns(r); i++) {
        if (ph_schema_find(&r->table->info.schema, key_columns[i].name))
            continue;
        ph_buf_separate(&additions, ", ");
        ph_buf_printf(&additions, "ADD COLUMN IF NOT EXISTS %s %s", key_columns[i].name,
                      key_columns[i].type);
    }
    if (!additions.size)
        return;
    fix_by_alter(r, ph_buf_text(&additions));
    fix_by_projection(r);
    if (table_id_is_on_shards(&r->path->store->id))
        ph_buf_printf(&r->fix, " then here: ALTER TABLE %s %s;", r->table->in_sql, additions.data);
    ph_buf_done(&additions);
    report(r, PH_LOG_ERROR, "deduplicateMessages needs the columns %s",
           is_by_record(r) ? ID ", " TIME " and " RECORD : ID " and " TIME);
}

static void review_key_column(struct reviewer *r, const struct key_column *wanted)
{
    const ph_column *column = ph_schema_find(&r->table->info.schema, wanted->name);
    if (!column_is_stored_as_given(column)) {
        fix(r, "make it an ordinary column");
        report(r, PH_LOG_ERROR, "deduplicateMessages needs %s to come from Pub/Sub", column->name);
    } else if (!wanted->can_search(column)) {
        ph_buf_printf(&r->fix, "make it a %s", wanted->type);
        report(r, PH_LOG_ERROR, "deduplicateMessages cannot search a %s of type %s", column->name,
               column->type);
    }
}

bool ph_review_key_columns(const ph_review *review)
{
    struct reviewer r = reviewer_of(review);
    review_missing_key_columns(&r);
    if (r.has_error)
        return false;
    for (size_t i = 0; i < count_key_columns(&r); i++)
        review_key_column(&r, &key_columns[i]);
    return !r.has_error;
}

void ph_review_last_lookup(const ph_review *review)
{
    struct reviewer r = reviewer_of(review);
    if (r.table->lookup.read_rows > MOST_ROWS_READ) {
        fix_by_projection(&r);
        if (!r.fix.size)
            fix(&r, "keep the rows in a MergeTree table with a projection on " TIME);
        report(&r, PH_LOG_WARN,
               "a lookup of one message read %" PRIu64 " rows, and each INSERT needs a lookup",
               r.table->lookup.read_rows);
    }
    if (r.table->lookup.missed_replica) {
        fix(&r, "let clickHouseUrl lead to one replica at a time");
        report(&r, PH_LOG_WARN,
               "SYSTEM SYNC REPLICA and the lookup reached different servers, so the lookup can"
               " miss rows, which then repeat");
    }
    if (r.server->capabilities.drops_parameters) {
        fix(&r, "let the gateway pass on every parameter, or go around it");
        report(&r, PH_LOG_WARN,
               "a gateway drops URL parameters; if it drops or replaces query_id, a lookup cannot"
               " wait for an INSERT that is still running, and rows can repeat");
    }
}

/* ---- What takes a request ---- */

struct review_request {
    struct request request;
    ph_review review;
    enum ddl_probe probe, last_probe;
};

static struct review_request *review_request_new(const ph_review *review, ph_outcome_fn *done,
                                                 void *context)
{
    struct review_request *self = table_request(review->table, sizeof *self, NULL, done, context);
    self->review = *review;
    return self;
}

static void review_view_left_out(struct reviewer *r)
{
    ph_row_layout layout = defaults_widest_layout(&r->table->info.schema);
    struct view_list views = view_queries_find(r->table, &(ph_insert){.layout = &layout});
    if (views.left_out) {
        fix(r, server_takes_long_queries(r->server)
                   ? "let the rows pass through fewer views"
                   : "let the user set max_query_size and max_ast_elements in the URL");
        report(r, PH_LOG_WARN,
               "a trial of its view %s would be too long, so a row that this throws on takes"
               " its batch with it",
               views.left_out);
    }
    view_list_done(&views);
    free((void *)layout.columns);
}

static void on_view_grant(void *context, const char *view, const char *grant, bool is_needed_to_run)
{
    struct review_request *self = context;
    struct reviewer r = reviewer_of(&self->review);
    fix_by_grant(&r, grant);
    if (is_needed_to_run)
        report(&r, PH_LOG_ERROR, "its view %s runs as the user, who lacks a grant for it", view);
    else
        report(&r, PH_LOG_WARN,
               "the user may not try its view %s, so a row that this throws on takes its"
               " batch with it",
               view);
}

static void on_views_checked(void *context, const ph_outcome *outcome)
{
    struct review_request *self = context;
    request_finish(&self->request, outcome);
}

void ph_review_views(const ph_review *review, ph_outcome_fn *done, void *context)
{
    struct reviewer r = reviewer_of(review);
    review_view_left_out(&r);
    views_find_grants(r.table, on_view_grant, on_views_checked,
                      review_request_new(review, done, context));
}

static void report_failed_probe(struct review_request *self, const ph_outcome *outcome)
{
    struct reviewer r = reviewer_of(&self->review);
    const char *privilege = ddl_probe_privilege(self->probe);
    if (!privilege) {
        fix(&r, "give createTable all that follows the table's name in CREATE TABLE");
        report(&r, PH_LOG_ERROR, "createTable: %s", outcome->error.text);
        return;
    }
    ph_buf grant = {0};
    ph_buf_printf(&grant, "%s ON ", privilege);
    if (self->probe == PROBE_ENGINE) {
        ph_sql_add_name(&grant, table_engine_to_be(r.table).name);
    } else if (r.table->imagined.is_table) {
        ph_sql_add_name(&grant, r.table->settings.database);
        ph_sql_add(&grant, ".*");
    } else {
        ph_sql_add(&grant, r.table->in_sql);
    }
    fix_by_grant(&r, ph_buf_text(&grant));
    ph_buf_done(&grant);
    report(&r, PH_LOG_ERROR, "%s needs the grant %s, which the user lacks",
           self->probe == PROBE_ADD_COLUMN ? "unknownFields: addColumn" : "createTable", privilege);
}

static void on_probed(void *context, const ph_outcome *outcome)
{
    struct review_request *self = context;
    if (outcome->blames_table)
        report_failed_probe(self, outcome);
    if (outcome->blames_table && self->probe == PROBE_CREATE_TABLE)
        self->probe = PROBE_ENGINE; /* which would fail for the same reason */
    if (outcome->kind != PH_DONE && !outcome->blames_table)
        request_finish(&self->request, outcome);
    else if (self->probe == self->last_probe)
        request_finish(&self->request, &(ph_outcome){.kind = PH_DONE});
    else
        ddl_probe(self->review.table, ++self->probe, on_probed, self);
}

static void review_column_ban(struct reviewer *r)
{
    ph_column_ban ban = r->table->info.limits.ban;
    struct engine engine =
        r->table->imagined.is_table ? table_engine_to_be(r->table) : r->path->engine;
    if (ban == PH_BAN_FOR_ENGINE || (*engine.name && engine.kind != ENGINE_MERGE_TREE)) {
        fix(r, r->table->imagined.is_table
                   ? "correct the engine in createTable, or set unknownFields to warn or deadLetter"
                   : "set unknownFields to warn or deadLetter, and add columns by hand");
        report(r, PH_LOG_ERROR,
               "unknownFields: addColumn needs a table of the MergeTree family, and this is %s",
               engine.name);
    } else if (ban != PH_BAN_NONE) {
        fix(r, ban == PH_BAN_FOR_HIDDEN_VIEW
                   ? "grant SHOW TABLES on the databases of its views and of their tables"
                   : "let the view name its columns");
        report(r, PH_LOG_WARN, "a new field makes a dead letter and no column, since %s",
               ph_column_ban_in_words(ban));
    }
}

void ph_review_changes(const ph_review *review, bool gets_columns, ph_outcome_fn *done,
                       void *context)
{
    struct reviewer r = reviewer_of(review);
    if (gets_columns)
        review_column_ban(&r);
    if (r.has_error || (!gets_columns && !r.table->imagined.is_table)) {
        done(context, &(ph_outcome){.kind = PH_DONE});
        return;
    }
    struct review_request *self = review_request_new(review, done, context);
    self->probe = r.table->imagined.is_table ? PROBE_DEFINITION : PROBE_ADD_COLUMN;
    self->last_probe = gets_columns ? PROBE_ADD_COLUMN : PROBE_INSERT;
    ddl_probe(r.table, self->probe, on_probed, self);
}

static void on_mutations_tried(void *context, const ph_outcome *outcome)
{
    struct review_request *self = context;
    if (outcome->code == CODE_ACCESS_DENIED) {
        struct reviewer r = reviewer_of(&self->review);
        fix_by_grant(&r, MUTATIONS_GRANT);
        report(&r, PH_LOG_WARN, MUTATIONS_DENIED);
    }
    request_finish(&self->request, outcome);
}

void ph_review_mutations(const ph_review *review, ph_outcome_fn *done, void *context)
{
    columns_try_mutations(review->table, on_mutations_tried,
                          review_request_new(review, done, context));
}
