#include "describe.h"

#include "capabilities.h"
#include "catalog_query.h"
#include "codes.h"
#include "defaults.h"
#include "mutations.h"

#include <stdlib.h>

struct description {
    struct request request;
    struct table *table;
    struct describe_state *state;
    struct insert_state *inserts;
    ph_ms timeout;
    ph_ms unconfirmed_since;
    bool is_second_try;

    struct catalog_query query;
    struct write_path path;
    ph_schema schema;
    ph_row_layout probe;

    ph_described_fn *done;
    void *context;
};

void describe_state_done(struct describe_state *state)
{
    agreed_columns_done(&state->agreed);
}

static void finish(struct description *self, const ph_outcome *outcome)
{
    request_hold(&self->request);
    self->done(self->context, outcome->kind == PH_DONE ? table_info(self->table) : NULL, outcome);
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
    struct flags_refusal *refusal = &self->state->flags_refusal;
    if (outcome->kind == PH_DONE) {
        *refusal = (struct flags_refusal){0};
    } else if (!outcome_is_transient(outcome)) {
        refusal->error = outcome->error;
        refusal->lacks_grant =
            outcome->code == CODE_ACCESS_DENIED && outcome->kind == PH_TABLE_CHANGED;
    }
    finish_with_style(self, *refusal->error.text ? PH_DEFAULTS_OMITTED : PH_DEFAULTS_FLAGGED);
}

/* Flags need a grant on some versions, and a SELECT cannot have every type and expression. A trial
 * of views needs flags or omitted columns, since only an INSERT can make sense of a marker. */
static void choose_defaults_style(struct description *self)
{
    struct table *table = self->table;
    const ph_schema *schema = table_schema(table);
    bool takes_markers =
        server_takes_markers(table_server(table)) && !defaults_read_computed_column(schema);
    if (takes_markers && (!table_path(table)->has_views || defaults_count(schema) == 0)) {
        finish_with_style(self, PH_DEFAULTS_MARKED);
    } else if (!takes_markers && !defaults_are_many(schema)) {
        finish_with_style(self, PH_DEFAULTS_OMITTED);
    } else {
        self->probe = defaults_widest_layout(schema);
        insert_probe(table, self->inserts, &self->probe, on_probed, self);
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
        mutations_find_rename(self->table, altered, self->query.backend,
                              &self->state->known_renames, on_mutations, self);
    else
        choose_defaults_style(self);
}

static void follow_write_path(struct description *self);

/* It was made between the query for its definition and that for its columns. */
static bool has_just_appeared(const struct description *self)
{
    return !*self->path.engine.name && *table_path(self->table)->engine.name &&
           !self->is_second_try;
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
        catalog_reuse(&query->catalog, query->cluster, table_catalog(self->table));
    catalog_set_state(&query->catalog, query->cluster,
                      is_denied ? ENTRY_DENIED : ENTRY_UNREACHABLE);
    ph_debug("cannot read the shards' tables", PH_TEXT("cluster", query->cluster),
             PH_TEXT("error", outcome->code ? outcome->error.text : "a shard is down"));
}

static void on_definitions(void *context, const struct reply *reply)
{
    struct description *self = context;
    ph_outcome outcome = catalog_query_read(&self->query, table_server(self->table), reply);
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
    uint64_t wanted = table_changed_backend(self->table);
    return wanted && self->query.backend != wanted && request_try_other_backend(&self->request);
}

/* Each query may reach another backend, or another replica of a shard. So it asks again about the
 * levels before, and the last answer is one server's whole write path. */
static void follow_write_path(struct description *self)
{
    struct catalog *catalog = &self->query.catalog;
    const ph_table_settings *names = table_settings(self->table);
    self->path = write_path_trace(catalog, names->database, names->name,
                                  server_settings(table_server(self->table))->distributed_sync);
    const char *cluster = catalog_wanted_cluster(catalog);
    if (!cluster && must_reach_changed_backend(self))
        cluster = "";
    if (cluster) {
        catalog_ask_again(catalog, cluster);
        catalog_query_send(&self->query, &self->request, cluster, CATALOG_WHOLE_DEFINITIONS,
                           self->timeout, on_definitions);
    } else {
        catalog_drop_unused(catalog);
        columns_read(self->table, &self->state->agreed, self->timeout, &self->schema, on_columns,
                     self);
    }
}

/* ---- The start ---- */

static void on_capabilities(void *context, const ph_outcome *outcome)
{
    struct description *self = context;
    if (outcome->kind == PH_DONE)
        follow_write_path(self);
    else
        finish(self, outcome);
}

static void release(void *context)
{
    struct description *self = context;
    ph_schema_done(&self->schema);
    catalog_done(&self->query.catalog);
    free((void *)self->probe.columns);
}

void describe_run(struct table *table, struct describe_state *state, struct insert_state *inserts,
                  ph_ms unconfirmed_since, ph_described_fn *done, void *context)
{
    const struct server *server = table_server(table);
    struct description *self = table_request(table, sizeof *self, release, NULL, NULL);
    self->table = table;
    self->state = state;
    self->inserts = inserts;
    self->timeout = server_query_timeout(server);
    if (!server_capabilities(server)->version_number)
        self->timeout = PH_MAX(self->timeout, PH_WAKING_TIME);
    self->unconfirmed_since = PH_MIN(unconfirmed_since, ph_now());
    self->done = done;
    self->context = context;
    if (server_needs_capabilities(server))
        capabilities_read(table, self->timeout, on_capabilities, self);
    else
        follow_write_path(self);
}
