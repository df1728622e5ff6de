#include "wiring.h"

#include "pubhouse/service/settings.h"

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

ph_pipeline_table wiring_table(const ph_destination *destination)
{
    ph_table *table = destination->table;
    return (ph_pipeline_table){
        .database = ph_table_settings_of(table)->database,
        .name = ph_table_settings_of(table)->name,
        .port = ph_table_port_of(table),
        .info = ph_table_info_of(table),
    };
}

ph_pipeline_target *wiring_targets(const ph_clients *clients)
{
    const ph_config *config = ph_clients_config(clients);
    ph_pipeline_target *targets = ph_alloc_zero(config->target_count, sizeof *targets);
    for (size_t i = 0; i < config->target_count; i++) {
        const ph_target *target = &config->targets[i];
        targets[i] = (ph_pipeline_target){
            .table = wiring_table(&ph_clients_targets(clients)[i]),
            .mapping = &target->mapping,
            .batching = ph_batching_of(target->window_seconds, target->batch_row_count),
        };
    }
    return targets;
}

ph_pipeline_settings wiring_settings(ph_clients *clients, const ph_pipeline_target *targets,
                                     ph_budget *budget)
{
    const ph_config *config = ph_clients_config(clients);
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
        .clock = {.now = now, .wall_now = wall_now},
        .schemas = ph_clients_schema_port(clients),
        .budget = budget,
        .seed = ph_random_seed(),
    };
}
