/* What a person should know about a table before rows go to it: what can lose or repeat them. */
#include "defaults.h"
#include "fitness.h"

#include <stdlib.h>

#define UNLOCK "unlock the setting in the user's profile"

/* ---- Settings that cannot be sent ---- */

static const user_profile *profile_of(const review *r)
{
    return &r->table->client->server.profile;
}

static void warn_if_locked(review *r, const char *name, const char *wanted, const char *harm)
{
    const char *value = profile_result(profile_of(r), name, wanted);
    if (!*value || strcmp(value, wanted) == 0)
        return;
    ph_sql_add(&r->fix, UNLOCK);
    review_report(r, PH_LOG_WARN, "the user's profile keeps %s at %s, not %s, so %s", name, value,
                  wanted, harm);
}

/* A larger block does no harm, and the server joins small ones up to the minimum size. */
static void review_block_size(review *r)
{
    unsigned rows = r->table->client->settings.max_block_rows;
    const char *name = "min_insert_block_size_rows";
    sql_number wanted = sql_number_of(rows);
    if (strtoull(profile_result(profile_of(r), name, wanted.text), NULL, 10) < rows)
        warn_if_locked(r, name, wanted.text, "an INSERT that fails can be stored in part");
}

static void review_locked_settings(review *r, bool looks_up)
{
    const ph_clickhouse_settings *settings = &r->table->client->settings;
    const write_path *path = &r->table->path;
    unsigned statements =
        FOR_INSERT | (looks_up ? FOR_SELECT : 0) | (path->has_views ? FOR_VIEWS : 0);
    for (const forced_setting *each = forced_settings; each->name; each++)
        if (each->harm && each->statements & statements)
            warn_if_locked(r, each->name, each->value, each->harm);
    review_block_size(r);

    bool has_token = table_gets_token(r->table);
    const char *harm = has_token ? "a retry can repeat rows"
                                 : "of two batches with equal rows, the second can be dropped";
    warn_if_locked(r, "deduplicate_insert", has_token ? "enable" : "disable", harm);
    if (r->table->info.has_views)
        warn_if_locked(r, "deduplicate_blocks_in_dependent_materialized_views",
                       has_token ? "1" : "0", has_token ? "a retry can leave out a view" : harm);
    if (settings->distributed_sync && !path->has_shards && !path->is_fully_known)
        warn_if_locked(r, "distributed_foreground_insert", "1",
                       "a message can be acknowledged before a view's shards have its row");
    if (settings->server_enforces_timeout && looks_up)
        warn_if_locked(r, "max_execution_time", sql_number_of(settings->timeout_seconds).text,
                       "an INSERT may outlast its leases, and its rows then repeat");
}

static void review_json(review *r)
{
    const user_profile *profile = profile_of(r);
    const char *value = profile_result(profile, JSON_AS_STRING, "1");
    if (strcmp(value, "1") != 0) {
        ph_sql_add(&r->fix, *value ? UNLOCK : "use ClickHouse 24.10 or later, or a String column");
        review_report(r, PH_LOG_ERROR,
                      "a JSON or Dynamic column needs the setting " JSON_AS_STRING ", which %s",
                      *value ? "the user's profile locks" : "this server does not have");
        return;
    }
    for (const forced_setting *each = forced_settings; each->name; each++) {
        const char *wanted = value_for_rows(each, true, profile, &r->table->client->settings.extra);
        bool is_ours = wanted == each->value;
        if (!wanted || !is_ours || strcmp(profile_result(profile, each->name, wanted), wanted) == 0)
            continue;
        ph_sql_add(&r->fix, UNLOCK);
        review_report(r, PH_LOG_ERROR,
                      "a JSON or Dynamic column needs the setting %s at %s, which the user's "
                      "profile locks; otherwise %s",
                      each->name, wanted, each->harm);
    }
}

/* ---- Defaults ---- */

static void review_defaults(review *r)
{
    const char *refusal = r->table->why_no_flags.text;
    if (strstr(refusal, INPUT_GRANT)) {
        fix_grant(r, INPUT_GRANT " ON *.*");
    } else {
        ph_sql_add(&r->fix, "if the error names a setting, add it to clickHouseSettings;"
                            " or use ClickHouse 26.6 or later");
    }
    review_report(r, PH_LOG_WARN,
                  "a batch takes one INSERT for each combination of DEFAULT columns that its rows"
                  " leave out, since the server refuses to compute them in a SELECT: %s",
                  refusal);
}

/* ---- The engine ---- */

static void review_engine(review *r)
{
    if (!table_engine_is(r->table, "Memory"))
        return;
    ph_sql_add(&r->fix, "insert into a MergeTree table; pubhouse does the batching");
    review_report(r, PH_LOG_WARN,
                  "its engine keeps rows in memory, where a crash of the server loses them after"
                  " their messages are acknowledged");
}

/* ---- The token ---- */

static void fix_hidden_table(review *r, const char *database)
{
    ph_buf grant = {0};
    ph_sql_add(&grant, "SHOW TABLES ON ");
    (*database ? ph_sql_add_name : ph_sql_add)(&grant, *database ? database : "*");
    ph_sql_add(&grant, ".*");
    fix_grant(r, ph_buf_text(&grant));
    ph_buf_done(&grant);
}

static void review_hidden_views(review *r)
{
    const catalog_entry *each = r->table->catalog.entries;
    while (each && (*each->cluster || each->definitions.size))
        each = each->next;
    if (!each || !r->table->path.has_views)
        return;
    fix_hidden_table(r, each->database);
    review_report(r, PH_LOG_WARN,
                  "the user cannot see %s.%s, so pubhouse cannot tell which grants its views need,"
                  " and a row that one throws on takes its batch with it",
                  each->database, each->name);
}

static void fix_token_risk(review *r)
{
    const write_path *path = &r->table->path;
    switch (path->token_risk) {
    case TOKEN_TABLE_HIDDEN:
        fix_hidden_table(r, path->risky->database);
        return;
    case TOKEN_SHARDS_DENIED:
        fix_grant(r, "REMOTE, SHOW TABLES ON *.*");
        return;
    case TOKEN_SHARDS_UNREACHABLE:
        ph_sql_add(&r->fix, "none is needed if they come back; logLevel debug shows their error");
        return;
    case TOKEN_RANDOM_SHARDING:
        ph_sql_add(&r->fix, "shard by a value of the message, and join other tables on the shards");
        return;
    case TOKEN_SENT_IN_PIECES:
        ph_sql_add(&r->fix, "set insertDistributedSync to true");
        return;
    default:
        ph_sql_add(&r->fix,
                   "let rows pass only one Distributed table, and keep views on the shards");
        return;
    }
}

static void review_token(review *r, bool looks_up)
{
    const write_path *path = &r->table->path;
    if (!r->table->client->settings.deduplicate || path->token_risk == TOKEN_IS_SAFE)
        return;
    fix_token_risk(r);
    if (!looks_up)
        ph_sql_add(&r->fix, " (or add the columns " PH_MESSAGE_ID_COLUMN
                            " and " PH_PUBLISH_TIME_COLUMN ", and set deduplicateMessages)");
    review_report(
        r, PH_LOG_WARN,
        "%s %s. A token could lose rows there, so INSERTs carry no token and a retry can repeat"
        " rows",
        path->risky->name, token_risk_in_words(path->token_risk));
}

bool ph_table_review(const ph_table *table, const ph_row_layout *layout, ph_lookup_key key,
                     const ph_findings *findings)
{
    review r = {.table = table, .findings = findings};
    review_fitness(&r);
    review_engine(&r);
    if (layout->has_json)
        review_json(&r);
    if (layout->defaults == PH_DEFAULTS_OMITTED && defaults_are_many(&table->info.schema))
        review_defaults(&r);
    review_locked_settings(&r, key != PH_NO_LOOKUP);
    review_token(&r, key != PH_NO_LOOKUP);
    review_hidden_views(&r);
    return !r.has_error;
}

/* ---- Repeats ---- */

static void fix_deduplication(review *r)
{
    const ph_table *table = r->table;
    const char *engine = table->path.store_engine;
    if (!table->client->settings.deduplicate)
        ph_sql_add(&r->fix, "set insertDeduplicate to true");
    else if (!table_gets_token(table) || table->path.stores_once)
        ph_sql_add(&r->fix, "see the warning above");
    else if (strstr(engine, "Replicated") || strstr(engine, "Shared"))
        fix_alter_store(r, "MODIFY SETTING replicated_deduplication_window = 1000");
    else if (strstr(engine, "MergeTree"))
        fix_alter_store(r, "MODIFY SETTING non_replicated_deduplication_window = 1000");
    else if (strcmp(engine, "Null") == 0)
        ph_sql_add(&r->fix, "set non_replicated_deduplication_window on the tables of its views");
    else
        ph_sql_add(&r->fix, "only the MergeTree engines can deduplicate");
}

void ph_table_review_repeats(const ph_table *table, ph_lookup_key key, const ph_findings *findings)
{
    review r = {.table = table, .findings = findings};
    const char *problem = NULL;
    bool is_null = strcmp(table->path.store_engine, "Null") == 0;
    if (key != PH_NO_LOOKUP && is_null) {
        ph_sql_add(&r.fix, "turn it off, or insert into a table that keeps its rows");
        review_report(&r, PH_LOG_WARN,
                      "deduplicateMessages does nothing, since a Null table has no rows");
    }
    if (table->info.deduplicates && !table->info.views_deduplicate) {
        ph_sql_add(&r.fix, "give each view's table a non_replicated_deduplication_window");
        review_report(
            &r, PH_LOG_WARN,
            "a view's table does not deduplicate, so a retried INSERT can repeat rows there");
    }
    if (table->info.deduplicates)
        return;
    if (key != PH_NO_LOOKUP && !is_null)
        problem = table->info.has_known_views
                      ? "a batch that may be stored is sent again whole, since a view can miss rows"
                        " otherwise, and without a token that repeats them"
                      : NULL;
    else if (!table->client->settings.deduplicate)
        problem = "insertDeduplicate is off, so a retried INSERT can repeat rows";
    else if (table_gets_token(table)) /* else ph_table_review() has said why */
        problem = "it does not deduplicate, so a retried INSERT can repeat rows";
    if (problem) {
        fix_deduplication(&r);
        review_report(&r, PH_LOG_WARN, "%s", problem);
    }
}
