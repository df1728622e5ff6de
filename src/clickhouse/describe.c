#include "describe.h"

#include "catalog_query.h"
#include "codes.h"
#include "columns.h"
#include "defaults.h"
#include "insert.h"
#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

#define TEST_TOKEN "pubhouse"

enum {
    OLDEST_VERSION = 2408
};

struct description {
    struct request request;
    ph_table *table;
    ph_ms timeout;
    ph_ms unconfirmed_since;
    bool is_of_server_only;
    bool is_second_try;

    struct capabilities capabilities;
    struct catalog_query query;
    struct write_path path;
    ph_schema schema;
    ph_row_layout probe;

    ph_described_fn *done;
    void *context;
};

static void finish(struct description *self, const ph_outcome *outcome)
{
    request_hold(&self->request);
    bool has_info = outcome->kind == PH_DONE && !self->is_of_server_only;
    self->done(self->context, has_info ? &self->table->info : NULL, outcome);
    request_free(&self->request);
}

/* ---- How defaults are sent ---- */

static void finish_with_style(struct description *self, ph_defaults_style style)
{
    table_set_defaults_style(self->table, style);
    finish(self, &(ph_outcome){.kind = PH_DONE, .server = self->query.backend});
}

/* A transient failure tells nothing, and leaves the choice as it was. */
static void on_probed(void *context, const ph_outcome *outcome)
{
    struct description *self = context;
    ph_error *refusal = &self->table->describe.flags_refusal;
    if (outcome->kind == PH_DONE) {
        *refusal = (ph_error){0};
    } else if (ph_outcome_is_lasting(outcome)) {
        *refusal = outcome->error;
        self->table->describe.lacks_input_grant =
            outcome->code == CODE_ACCESS_DENIED && outcome->kind == PH_TABLE_CHANGED;
    }
    finish_with_style(self, *refusal->text ? PH_DEFAULTS_OMITTED : PH_DEFAULTS_FLAGGED);
}

/* Markers are best, where the server takes them (26.6 and later). Omitted columns need no grant,
 * but make an INSERT for each set of them. Flags make one INSERT, but need a grant on some
 * versions, and a SELECT cannot have every type and expression. A trial of views needs flags or
 * omitted columns, since only an INSERT can make sense of a marker. */
static void choose_defaults_style(struct description *self)
{
    ph_table *table = self->table;
    const ph_schema *schema = &table->info.schema;
    bool takes_markers =
        server_takes_markers(table->server) && !defaults_read_computed_column(schema);
    /* An older server may refuse the flags that this one takes. */
    bool has_older_peer = table->info.version < table->server->capabilities.version_number;
    if (takes_markers && (!table->path.has_views || defaults_count(schema) == 0)) {
        finish_with_style(self, PH_DEFAULTS_MARKED);
    } else if (has_older_peer || (!takes_markers && !defaults_are_many(schema))) {
        finish_with_style(self, PH_DEFAULTS_OMITTED);
    } else {
        self->probe = defaults_widest_layout(schema);
        insert_probe(table, &self->probe, on_probed, self);
    }
}

/* ---- The columns ---- */

static void on_mutations(void *self, const ph_outcome *outcome)
{
    (void)outcome;
    choose_defaults_style(self);
}

static void update_table(struct description *self, uint64_t columns_backend)
{
    struct altered_tables altered = table_update(self->table, &self->query.catalog, &self->path,
                                                 &self->schema, columns_backend);
    if (altered.count)
        columns_find_rename(self->table, altered, self->query.backend, on_mutations, self);
    else
        choose_defaults_style(self);
}

static void follow_write_path(struct description *self);

/* It was made between the query for its definition and that for its columns. */
static bool has_just_appeared(const struct description *self)
{
    return !*self->path.engine.name && *self->table->path.engine.name && !self->is_second_try;
}

static void begin_again(struct description *self)
{
    table_note_replaced(self->table, &(ph_error){.text = "the table has just been made anew"});
    self->is_second_try = true;
    catalog_done(&self->query.catalog);
    follow_write_path(self);
}

static void on_columns(void *context, const ph_outcome *outcome)
{
    static const ph_outcome waits = {.kind = PH_TRY_AGAIN,
                                     .error = {.text = "a view has just been dropped"}};
    struct description *self = context;
    if (outcome->kind != PH_DONE)
        finish(self, outcome);
    else if (has_just_appeared(self))
        begin_again(self);
    else if (table_must_wait_for_view(self->table, &self->query.catalog, self->query.backend,
                                      self->unconfirmed_since))
        finish(self, &waits);
    else
        update_table(self, outcome->server);
}

/* ---- The write path ---- */

/* While a shard is down, what was known of the shards still counts. Else the retries of just
 * that outage would go without their token. */
static void do_without_shards(struct description *self, const ph_outcome *outcome)
{
    struct catalog_query *query = &self->query;
    bool is_denied = outcome->code == CODE_ACCESS_DENIED;
    if (!is_denied)
        catalog_reuse(&query->catalog, query->cluster, &self->table->catalog);
    catalog_set_state(&query->catalog, query->cluster,
                      is_denied ? ENTRY_DENIED : ENTRY_UNREACHABLE);
    ph_debug("cannot read the shards' tables", PH_TEXT("cluster", query->cluster),
             PH_TEXT("error", outcome->code ? outcome->error.text : "a shard is down"));
}

static void on_definitions(void *context, const struct reply *reply)
{
    struct description *self = context;
    ph_outcome outcome = catalog_query_read(&self->query, self->request.server, reply);
    bool may_be_of_shard = outcome.kind == PH_INCOMPLETE || outcome.code ||
                           reply->http.result == CURLE_OPERATION_TIMEDOUT;
    if (outcome.kind == PH_DONE || outcome.kind == PH_TRY_AGAIN) {
        follow_write_path(self);
    } else if (*self->query.cluster && may_be_of_shard) {
        do_without_shards(self, &outcome);
        follow_write_path(self);
    } else {
        finish(self, &outcome);
    }
}

static bool must_reach_changed_backend(struct description *self)
{
    uint64_t wanted = self->table->changed_backend;
    return wanted && self->query.backend != wanted && request_try_other_backend(&self->request);
}

/* Each query may reach another backend, or another replica of a shard. So it asks again about the
 * levels before, and the last answer is one server's whole write path. */
static void follow_write_path(struct description *self)
{
    struct catalog *catalog = &self->query.catalog;
    const ph_table_settings *names = &self->table->settings;
    self->path = write_path_trace(catalog, names->database, names->name,
                                  self->request.server->settings->distributed_sync);
    const char *cluster = catalog_wanted_cluster(catalog);
    if (!cluster && must_reach_changed_backend(self))
        cluster = "";
    if (cluster) {
        catalog_ask_again(catalog, cluster);
        catalog_query_send(&self->query, &self->request, cluster, CATALOG_WHOLE_DEFINITIONS,
                           self->timeout, on_definitions);
    } else {
        catalog_drop_unused(catalog);
        columns_read(self->table, self->timeout, &self->schema, on_columns, self);
    }
}

static void describe_table(struct description *self)
{
    if (self->is_of_server_only)
        finish(self, &(ph_outcome){.kind = PH_DONE});
    else
        follow_write_path(self);
}

/* ---- The server's capabilities ----
 * Its version, zone and formats, the user's profile, and whether settings in the URL reach it. None
 * of that needs a grant. */

static void read_version(struct row_reader *reader, struct capabilities *found)
{
    row_read_text(reader, found->version, sizeof found->version);
    char *dot;
    unsigned long major = strtoul(found->version, &dot, 10);
    found->version_number = *dot == '.' ? (unsigned)(major * 100 + strtoul(dot + 1, NULL, 10)) : 0;
}

/* `reader` has read all that the reply should hold. */
static ph_outcome judge_version(const struct reply *reply, const struct row_reader *reader,
                                const struct capabilities *found)
{
    ph_outcome outcome = outcome_of_query(reply);
    if (outcome.kind != PH_DONE)
        return outcome;
    if (!row_reader_is_at_end(reader) || !found->version_number)
        return outcome_of_unexpected(reply);
    if (found->version_number < OLDEST_VERSION) {
        outcome = (ph_outcome){.kind = PH_TRY_LATER, .needs_operator = true, .advice = NEEDS_NEWER};
        ph_fail(&outcome.error, "ClickHouse %s is too old", found->version);
    }
    return outcome;
}

/* The query is sent twice: without settings, and with them. */
static void ask_for_capabilities(struct description *self, request_answered_fn *answered)
{
    ph_buf sql = {0};
    ph_sql_add(&sql,
               "SELECT version(), timezone(), assumeNotNull((SELECT count() FROM system.formats"
               " WHERE name = '" FORMAT_WITH_MARKERS "' AND is_input)), ");
    profile_add_query(&sql);
    /* The query cache refuses version() and system tables. */
    ph_sql_add(&sql, " SETTINGS use_query_cache = 0 FORMAT RowBinary");
    request_wait_for_end(&self->request);
    request_open_query(&self->request, &sql);
    request_send(&self->request, self->timeout, answered);
}

static ph_outcome read_capabilities(const struct reply *reply, struct capabilities *found)
{
    struct row_reader reader = {.rest = reply->http.body};
    read_version(&reader, found);
    row_read_text(&reader, found->time_zone, sizeof found->time_zone);
    found->has_markers = row_read_uint64(&reader);
    profile_read(&found->profile, &reader);
    found->signs_replies = reply->headers.is_signed;
    return judge_version(reply, &reader, found);
}

/* The value that a setting is sent with to see whether it arrives; NULL if it is not sent. */
static const char *test_value(const struct profile *profile, const struct forced_setting *setting)
{
    const char *value = setting->value;
    if (strcmp(setting->name, "insert_deduplication_token") == 0)
        value = TEST_TOKEN;
    if (strcmp(setting->name, "async_insert") == 0)
        value = "0";
    return value && profile_allows(profile, setting->name, value) ? value : NULL;
}

static bool have_all_arrived(const struct profile *before, const struct profile *after)
{
    for (const struct forced_setting *each = forced_settings; each->name; each++) {
        const char *sent = test_value(before, each);
        if (sent && strcmp(profile_result(after, each->name, NULL), sent) != 0)
            return false;
    }
    return true;
}

static void on_capabilities_with_settings(void *context, const struct reply *reply)
{
    struct description *self = context;
    struct capabilities seen;
    ph_outcome outcome = read_capabilities(reply, &seen);
    if (outcome.kind != PH_DONE) {
        finish(self, &outcome);
        return;
    }
    self->capabilities.drops_parameters =
        !have_all_arrived(&self->capabilities.profile, &seen.profile);
    server_note_capabilities(self->request.server, &self->capabilities);
    self->request.affinity = (struct affinity){0}; /* the definitions are a series of their own */
    describe_table(self);
}

static void on_capabilities(void *context, const struct reply *reply)
{
    struct description *self = context;
    ph_outcome outcome = read_capabilities(reply, &self->capabilities);
    if (outcome.kind != PH_DONE) {
        finish(self, &outcome);
        return;
    }
    for (const struct forced_setting *each = forced_settings; each->name; each++) {
        const char *value = test_value(&self->capabilities.profile, each);
        if (value)
            request_parameter(&self->request, each->name, value);
    }
    ask_for_capabilities(self, on_capabilities_with_settings);
}

static void on_version(void *context, const struct reply *reply)
{
    struct description *self = context;
    struct row_reader reader = {.rest = reply->http.body};
    read_version(&reader, &self->capabilities);
    ph_outcome outcome = judge_version(reply, &reader, &self->capabilities);
    if (outcome.kind == PH_DONE || outcome.code == CODE_CANNOT_CACHE_RESULT)
        ask_for_capabilities(self, on_capabilities);
    else
        finish(self, &outcome);
}

/* The first contact is in words that even a very old server understands. */
static void ask_for_version(struct description *self)
{
    ph_buf sql = {0};
    ph_sql_add(&sql, "SELECT version() FORMAT RowBinary");
    request_open_query(&self->request, &sql);
    request_send(&self->request, self->timeout, on_version);
}

/* ---- The start ---- */

static void release(void *context)
{
    struct description *self = context;
    ph_schema_done(&self->schema);
    catalog_done(&self->query.catalog);
    free((void *)self->probe.columns);
}

static void begin(ph_table *table, ph_ms unconfirmed_since, bool is_of_server_only,
                  ph_described_fn *done, void *context)
{
    struct description *self = table_request(table, sizeof *self, release, NULL, NULL);
    const struct server *server = self->request.server;
    self->table = table;
    self->timeout = server_query_timeout(server);
    if (!server->capabilities.version_number)
        self->timeout = PH_MAX(self->timeout, PH_WAKING_TIME);
    self->unconfirmed_since = PH_MIN(unconfirmed_since, ph_now());
    self->is_of_server_only = is_of_server_only;
    self->done = done;
    self->context = context;
    if (!server->capabilities.version_number)
        ask_for_version(self);
    else if (ph_now() >= server->capabilities_expire)
        ask_for_capabilities(self, on_capabilities);
    else
        describe_table(self);
}

void describe_run(void *table, ph_ms unconfirmed_since, ph_described_fn *done, void *context)
{
    begin(table, unconfirmed_since, false, done, context);
}

void describe_server(ph_table *table, ph_described_fn *done, void *context)
{
    begin(table, PH_NEVER, true, done, context);
}
