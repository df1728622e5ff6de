/* Connects the pipeline's ports to the real services, and gives it its settings. */
#pragma once

#include "destinations.h"
#include "pubhouse/pipeline.h"

/* The Pub/Sub clients behind the ports. They may be set after the ports are made. */
typedef struct {
    ph_subscriber *subscriber;
    ph_publisher *publisher;
    struct cli_call_slot *calls; /* for the answers on their way to the pipeline */
} cli_pubsub_clients;

/* Frees what the ports have allocated, but not the clients. No answer may come after this. */
void cli_pubsub_clients_done(cli_pubsub_clients *clients);

/* The targets must have been described. The caller frees the array. */
ph_pipeline_target *cli_pipeline_targets(const cli_destinations *destinations);
ph_pipeline_settings cli_pipeline_settings(const ph_config *config,
                                           const ph_pipeline_target *targets,
                                           ph_schema_port schemas, ph_budget *budget);
ph_subscription_settings cli_subscription_settings(const ph_config *config,
                                                   const cli_destinations *destinations,
                                                   cli_pubsub_clients *clients);
