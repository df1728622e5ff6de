#include "table.h"

#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

#define TIME_TO_REMAKE_VIEW (5 * PH_SECOND)

static void prepare_for_replies(ph_table *table)
{
    const struct write_path *path = &table->path;
    bool is_distributed = path->engine.kind == ENGINE_DISTRIBUTED;
    table->for_replies = (struct reply_table){
        .database = table->settings.database,
        .name = table->settings.name,
        .if_missing = table->for_replies.if_missing,
        .catalog = &table->catalog,
        .is_distributed = is_distributed,
        .has_view_into_shards = path->has_shards && path->is_fully_known && !is_distributed,
        .may_reach_shards = path->has_shards || !path->is_fully_known,
    };
}

ph_table *table_new(struct server *server, struct look_queue *looks,
                    const ph_table_settings *settings)
{
    ph_buf in_sql = {0};
    ph_sql_add_table(&in_sql, settings->database, settings->name);
    ph_table *table = PH_NEW(ph_table);
    table->server = server;
    table->settings = (ph_table_settings){
        .database = ph_strdup(settings->database),
        .name = ph_strdup(settings->name),
        .setting = ph_strdup_or_null(settings->setting),
        .definition = ph_strdup_or_null(settings->definition),
    };
    table->in_sql = ph_buf_text(&in_sql);
    table->look.queue = looks;
    table->for_replies.if_missing = ph_format("create the table, or correct %s", settings->setting);
    prepare_for_replies(table);
    return table;
}

static void forget_description(ph_table *table)
{
    ph_table_info_done(&table->info);
    catalog_done(&table->catalog);
    hazards_done(&table->hazards);
}

void table_free(ph_table *table)
{
    if (!table)
        return;
    forget_description(table);
    history_done(&table->history);
    ph_schema_done(&table->columns.agreed);
    free(table->view_failure.grant);
    free((void *)table->for_replies.if_missing);
    table_free(table->imagined.model);
    ph_schema_done(&table->imagined.own_columns);
    ph_schema_done(&table->imagined.added_columns);
    free((void *)table->settings.database);
    free((void *)table->settings.name);
    free((void *)table->settings.setting);
    free((void *)table->settings.definition);
    free(table->in_sql);
    free(table);
}

/* What a server had when it was last in use would make each change since then seem to be new. */
void table_move(ph_table *table, struct server *server, ph_ms former_since)
{
    table->server = server;
    table->columns_backend = table->changed_backend = 0;
    history_forget_servers(&table->history, former_since);
    table_reload(table);
}

void table_reload(ph_table *table)
{
    table->lookup.may_not_sync = false;
    table_set_view_failure(table, 0, NULL);
}

const ph_table_settings *ph_table_settings_of(const ph_table *table)
{
    return &table->settings;
}

const ph_table_info *ph_table_info_of(const ph_table *table)
{
    return &table->info;
}

const char *ph_table_engine(const ph_table *table)
{
    return table->path.engine.name;
}

char *ph_table_grant(const ph_table *table, const char *privilege)
{
    char *grant = ph_format("%s ON %s", privilege, table->in_sql);
    ph_buf sql = {0};
    server_add_grant(table->server, &sql, grant);
    free(grant);
    return ph_buf_text(&sql);
}

struct table_id table_id_of(const ph_table *table)
{
    return (struct table_id){
        .cluster = "", .database = table->settings.database, .name = table->settings.name};
}

ph_field table_field(const ph_table *table)
{
    return PH_TEXT("table", table->settings.name);
}

void *table_request(ph_table *table, size_t size, request_release_fn *release, ph_outcome_fn *done,
                    void *context)
{
    return request_new(table->server, &table->for_replies, size, release, done, context);
}

void table_cancel_requests(void *context)
{
    ph_table *table = context;
    const struct server_set *set = table->server->set;
    for (size_t i = 0; i < set->count; i++)
        requests_cancel(&set->servers[i], &table->for_replies);
    if (table->imagined.model)
        table_cancel_requests(table->imagined.model);
}

bool table_gets_token(const ph_table *table)
{
    return table->server->settings->deduplicate && table->path.token_risk == TOKEN_IS_SAFE;
}

/* ---- Noticing a change ---- */

void table_set_view_failure(ph_table *table, int code, char *grant)
{
    free(table->view_failure.grant);
    table->view_failure.code = code;
    table->view_failure.grant = grant;
}

void table_note_replaced(ph_table *table, const ph_error *error)
{
    table->refusal = *error;
}

void table_note_failure(ph_table *table, const ph_outcome *outcome)
{
    if (outcome->is_missing && !outcome->in_view && !outcome->in_shard)
        table_note_replaced(table, &outcome->error);
    if (outcome->in_view) /* its views may differ from the other backends' */
        table->changed_backend = outcome->server;
}

/* Each view or table that has left the write path gets the whole time. False if none has. */
static bool wait_for_missing(ph_table *table, const struct catalog *catalog, bool must_be_asked_for)
{
    ph_ms since = history_note_missing(&table->history, catalog, must_be_asked_for);
    if (since)
        table->waits_for_view_until =
            PH_MAX(table->waits_for_view_until, since + TIME_TO_REMAKE_VIEW);
    return since != 0;
}

static bool has_known_hashes(const ph_table *table, const struct catalog *hashes)
{
    for (const struct catalog_entry *known = table->catalog.entries; known; known = known->next) {
        if (known->state == ENTRY_DENIED)
            continue;
        const struct catalog_entry *entry = catalog_find(hashes, &known->id);
        if (!entry || !history_has(&table->history, entry) ||
            (entry->is_missing_somewhere && !known->is_missing_somewhere))
            return false;
    }
    return true;
}

bool table_is_unchanged(ph_table *table, const struct catalog *hashes, uint64_t backend)
{
    if (has_known_hashes(table, hashes) && !table->waits_for_view_until)
        return true;
    table->changed_backend = backend;
    wait_for_missing(table, hashes, true); /* it may be back before the table is described */
    return false;
}

bool table_must_wait_for_view(ph_table *table, const struct catalog *catalog, uint64_t backend,
                              ph_ms unconfirmed_since)
{
    history_meet(&table->history, catalog, unconfirmed_since);
    if (wait_for_missing(table, catalog, false)) {
        table->changed_backend = backend;
    } else if (table->waits_for_view_until) {
        table->info.changes.replacements++; /* it is back */
        table->waits_for_view_until = 0;
    }
    if (table->waits_for_view_until && table->waits_for_view_until <= ph_now()) {
        ph_warn_counted("a view or a table is gone, so rows count as stored without it",
                        table_field(table));
        table->waits_for_view_until = 0;
    }
    return table->waits_for_view_until != 0;
}

/* ---- Taking a new description ---- */

static bool has_new_definition(const ph_table *table, const struct catalog *catalog)
{
    for (const struct catalog_entry *each = catalog->entries; each; each = each->next)
        if (!history_has(&table->history, each))
            return true;
    return false;
}

/* A table that can no longer be seen counts as it was last seen. */
static bool has_new_risk(const ph_table *table, const struct catalog *catalog,
                         const struct write_path *path)
{
    if (path->token_risk >= TOKEN_PATH_UNKNOWN)
        return true;
    for (const struct catalog_entry *each = catalog->entries; each; each = each->next)
        if ((each->state != ENTRY_ANSWERED || !each->definitions) &&
            !catalog_find(&table->catalog, &each->id))
            return true;
    return false;
}

static void count_changes(ph_table *table, const struct history_changes *seen,
                          const struct catalog *catalog, const struct write_path *path)
{
    ph_table_changes *counts = &table->info.changes;
    counts->replacements += seen->replacements;
    if (table->path.keeps_rows && !path->keeps_rows)
        counts->replacements++;
    if (!table_gets_token(table))
        return;
    counts->token_losses += seen->token_losses;
    if (has_new_risk(table, catalog, path))
        counts->token_losses++;
}

static bool has_quorum(const struct server *server)
{
    const char *quorum = server->settings->quorum;
    if (!quorum)
        quorum = profile_result(&server->capabilities.profile, "insert_quorum", NULL);
    return strcmp(quorum, "auto") == 0 || strtoul(quorum, NULL, 10) > 1;
}

static bool honours_token(const ph_table *table)
{
    const struct profile *profile = &table->server->capabilities.profile;
    return table->path.stores_once &&
           strcmp(profile_result(profile, "deduplicate_insert", "enable"), "disable") != 0;
}

static ph_table_info info_of(const ph_table *table, ph_schema schema)
{
    const struct capabilities *server = &table->server->capabilities;
    const struct write_path *path = &table->path;
    bool has_views = path->has_views || !path->is_fully_known;
    bool has_several_servers = table->server->set->count > 1;
    ph_table_info info = {
        .schema = schema,
        .limits = write_path_column_limits(path, &table->catalog),
        .changes = table->info.changes,
        .defaults = table->info.defaults,
        .deduplicates = table_gets_token(table) && honours_token(table),
        .has_views = has_views,
        .has_known_views = path->has_views,
        .views_deduplicate = !path->has_repeating_view,
        .token_covers_part = profile_allows_all(&server->profile, FOR_VIEWS),
        .has_shards = path->has_shards,
        .shard_count = path->shard_count,
        .fans_out =
            has_views || path->has_shards || has_quorum(table->server) || has_several_servers,
        .has_several_servers = has_several_servers,
        .view_failure_is_clean = has_views && !path->can_fail_partly,
        .version = server_oldest_version(table->server),
    };
    _Static_assert(sizeof info.time_zone == sizeof server->time_zone, "it is copied whole");
    memcpy(info.time_zone, server->time_zone, sizeof info.time_zone);
    return info;
}

static void find_hazards(ph_table *table)
{
    table->hazards =
        hazards_find(&table->catalog, &table->path, table->server->capabilities.version_number);
    table->refusal = (ph_error){0};
    const struct hazard *hazard = hazards_first_error(&table->hazards);
    if (hazard)
        ph_fail(&table->refusal, "%s; %s", hazard->problem, hazard->fix);
}

static void log_token_change(const ph_table *table)
{
    const struct write_path *path = &table->path;
    if (table_gets_token(table))
        ph_info("INSERTs carry a token from now on", table_field(table));
    else
        ph_warn("INSERTs no longer carry a token, so a retry can repeat rows", table_field(table),
                PH_TEXT("because", path->risky->id.name),
                PH_TEXT("reason", token_risk_in_words(path->token_risk)));
}

struct altered_tables table_update(ph_table *table, struct catalog *catalog,
                                   const struct write_path *path, ph_schema *schema,
                                   uint64_t columns_backend)
{
    bool was_described = table->info.schema.count > 0;
    bool had_token = table_gets_token(table);
    bool is_new = has_new_definition(table, catalog);
    if (is_new)
        table_set_view_failure(table, 0, NULL);
    struct history_changes seen = history_update(&table->history, catalog);
    count_changes(table, &seen, catalog, path);

    forget_description(table);
    table->catalog = *catalog;
    table->path = *path;
    table->info = info_of(table, *schema);
    table->columns_backend = columns_backend;
    table->changed_backend = 0;
    *catalog = (struct catalog){0};
    *schema = (ph_schema){0};
    prepare_for_replies(table);
    find_hazards(table);

    if (was_described && is_new)
        server_note_change(table->server, table);
    if (seen.has_narrower_shard && hazards_first_error(&table->hazards))
        table->info.changes.value_losses++;
    if (was_described && had_token != table_gets_token(table)) /* a review tells the first state */
        log_token_change(table);
    return seen.altered;
}

struct engine table_engine_to_be(const ph_table *table)
{
    const char *definition = table->settings.definition;
    return engine_named(ph_ddl_engine_of_definition(ph_str_of(definition ? definition : "")));
}

void table_imagine(ph_table *table, const ph_schema *columns)
{
    forget_description(table);
    struct table_id id = table_id_of(table);
    struct engine engine = {.name = "yet to be created", .kind = ENGINE_MERGE_TREE};
    table->path = (struct write_path){
        .engine = engine,
        .store = catalog_want(&table->catalog, &id),
        .store_engine = engine,
        .is_fully_known = true,
        .keeps_rows = true,
        .stores_once = true,
    };
    table->info = info_of(table, ph_schema_copy(columns));
    table->info.defaults = PH_DEFAULTS_OMITTED;
}

void table_count_rename(ph_table *table)
{
    table->info.changes.value_losses++;
}

void table_set_defaults_style(ph_table *table, ph_defaults_style style)
{
    table->info.defaults = style;
}
