#include "wiring.h"

#include "pubhouse/service/settings.h"

#include <stdlib.h>

/* ---- Clocks ---- */

static ph_ms now(void *context)
{
    (void)context;
    return ph_now();
}

static ph_ms wall_now(void *context)
{
    (void)context;
    return ph_wall_now();
}

/* ---- Tables ---- */

static void describe(void *table, ph_ms unconfirmed_since, ph_described_fn *done, void *caller)
{
    ph_table_describe(table, unconfirmed_since, done, caller);
}

static void look(void *table, bool seeks_other_server, ph_outcome_fn *done, void *caller)
{
    ph_table_look(table, seeks_other_server, done, caller);
}

static void insert(void *table, const ph_insert *request, ph_outcome_fn *done, void *caller)
{
    ph_table_insert(table, request, done, caller);
}

static void look_up(void *table, const ph_lookup *request, ph_outcome_fn *done, void *caller)
{
    ph_table_look_up(table, request, done, caller);
}

static void search(void *table, const ph_search *request, ph_outcome_fn *done, void *caller)
{
    ph_table_search(table, request, done, caller);
}

static void try_views(void *table, const ph_insert *rows, ph_outcome_fn *done, void *caller)
{
    ph_table_try_views(table, rows, done, caller);
}

static void cancel(void *table)
{
    ph_table_cancel(table);
}

static ph_pipeline_table pipeline_table_of(ph_table *table)
{
    if (!table)
        return (ph_pipeline_table){0};
    return (ph_pipeline_table){
        .database = ph_table_settings_of(table)->database,
        .name = ph_table_settings_of(table)->name,
        .port = {table, describe, look, insert, look_up, search, try_views, cancel},
        .info = ph_table_info_of(table),
    };
}

/* ---- Pub/Sub ---- */

/* Who waits for a call whose answer has to be translated. Slots are used again. */
struct cli_call_slot {
    struct cli_call_slot *next;
    void *caller; /* NULL: the slot is free */
    ph_outcome_fn *published;
};

static struct cli_call_slot *take_slot(cli_pubsub_clients *clients, void *caller)
{
    struct cli_call_slot **link = &clients->calls;
    while (*link && (*link)->caller)
        link = &(*link)->next;
    if (!*link)
        *link = PH_NEW(struct cli_call_slot);
    (*link)->caller = caller;
    return *link;
}

void cli_pubsub_clients_done(cli_pubsub_clients *clients)
{
    for (struct cli_call_slot *next; clients->calls; clients->calls = next) {
        next = clients->calls->next;
        free(clients->calls);
    }
}

static void on_published(void *context, ph_publish_result result, const ph_error *error)
{
    struct cli_call_slot *call = context;
    ph_outcome outcome = {.kind = PH_DONE};
    if (result != PH_PUBLISHED) {
        outcome.kind = result == PH_PUBLISH_REFUSED ? PH_ROWS_REJECTED : PH_TRY_LATER;
        outcome.error = *error;
    }
    call->published(call->caller, &outcome);
    call->caller = NULL;
}

static void publish(void *context, const ph_dead_letter *letters, size_t count, ph_outcome_fn *done,
                    void *caller)
{
    cli_pubsub_clients *clients = context;
    struct cli_call_slot *call = take_slot(clients, caller);
    call->published = done;
    ph_publisher_publish(clients->publisher, letters, count, on_published, call);
}

static ph_subscriber *subscriber_of(void *clients)
{
    return ((cli_pubsub_clients *)clients)->subscriber;
}

static void ack(void *clients, ph_str ack_id)
{
    ph_subscriber_ack(subscriber_of(clients), ack_id);
}

static void ack_superseded(void *clients, ph_str ack_id)
{
    ph_subscriber_ack_superseded(subscriber_of(clients), ack_id);
}

static void lease(void *clients, const ph_str *ack_ids, size_t count, unsigned seconds,
                  ph_leased_fn *done, void *caller)
{
    ph_subscriber_lease(subscriber_of(clients), ack_ids, count, seconds, done, caller);
}

static void set_pulling(void *clients, bool pulling)
{
    ph_subscriber_set_pulling(subscriber_of(clients), pulling);
}

static void reopen(void *clients, unsigned stream)
{
    ph_subscriber_reopen(subscriber_of(clients), stream);
}

/* ---- Settings ---- */

ph_pipeline_target *cli_pipeline_targets(const cli_destinations *destinations)
{
    ph_pipeline_target *targets = ph_alloc_zero(destinations->target_count, sizeof *targets);
    for (size_t i = 0; i < destinations->target_count; i++) {
        const ph_target *target = destinations->targets[i].target;
        targets[i] = (ph_pipeline_target){
            .table = pipeline_table_of(destinations->targets[i].table.handle),
            .mapping = &target->mapping,
            .batching = ph_batching_of(target->window_seconds, target->batch_row_count),
        };
    }
    return targets;
}

ph_pipeline_settings cli_pipeline_settings(const ph_config *config,
                                           const ph_pipeline_target *targets,
                                           ph_schema_port schemas, ph_budget *budget)
{
    return (ph_pipeline_settings){
        .subscription = config->input_subscription ? config->input_subscription : "",
        .rules = ph_record_rules_of(config),
        .targets = targets,
        .target_count = config->target_count,
        .writes =
            {
                .max_rows = config->max_insert_block_size,
                .max_retries = config->max_retries,
                .concurrency = config->insert_concurrency,
                .timeout_seconds = config->insert_timeout_seconds,
                .schema_refresh_seconds = config->schema_refresh_seconds,
                .deduplicate_messages = config->deduplicate_messages,
            },
        .clock = {NULL, now, wall_now},
        .schemas = schemas,
        .budget = budget,
        .seed = ph_random_seed(),
    };
}

ph_subscription_settings cli_subscription_settings(const ph_config *config,
                                                   const cli_destinations *destinations,
                                                   cli_pubsub_clients *clients)
{
    return (ph_subscription_settings){
        .port = {clients, ack, ack_superseded, lease, set_pulling, reopen},
        .streams = config->pull_streams,
        .ack_deadline_seconds = config->ack_deadline_seconds,
        .dead_letter_table = pipeline_table_of(destinations->dead_letters.table.handle),
        .dead_letter_topic = config->dead_letter_topic,
        .topic_port = {clients, publish},
    };
}
