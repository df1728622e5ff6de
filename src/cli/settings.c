#include "settings.h"

ph_pubsub_settings cli_pubsub_settings(const ph_config *config)
{
    return (ph_pubsub_settings){
        .subscription = config->input_subscription,
        .dead_letter_topic = config->dead_letter_topic,
        .credentials_file = config->credentials_file,
        .endpoint = config->pubsub_endpoint,
        .ca_file = config->pubsub_ca_file,
        .streams = config->pull_streams,
        .ack_deadline_seconds = config->ack_deadline_seconds,
        .drops_late_deliveries = config->deduplicate_messages,
    };
}
