/* What the subscriber, the publisher and the schema client share. */
#pragma once

#include "grpc/call.h"
#include "pubhouse/pubsub/service.h"

#define CHECK_TIMEOUT (10 * PH_SECOND) /* of a call at start-up */

/* The channels, each with a connection of its own. An oversized trailer on an ack ends the whole
 * connection, which must not end the streams; and a large dead letter must not hold up a lease. */
enum pubsub_channel {
    CHANNEL_PULL,
    CHANNEL_ACK,
    CHANNEL_PUBLISH,
    CHANNEL_SCHEMA,
    CHANNEL_COUNT,
};

struct ph_pubsub {
    ph_loop *loop;
    ph_pubsub_settings settings;
    struct grpc_endpoint endpoint;
    struct credentials *credentials; /* NULL for the emulator */
    struct grpc_channel channels[CHANNEL_COUNT];
    struct grpc_resource subscription;
    struct grpc_resource topic;
    char *description;
    uint64_t random;
};

struct grpc_call *pubsub_call(ph_pubsub *pubsub, enum pubsub_channel channel,
                              const struct grpc_call_spec *spec);

/* How long a message's first lease lasts. */
static inline ph_ms pubsub_lease_length(const ph_pubsub *pubsub)
{
    return pubsub->settings.ack_deadline_seconds * PH_SECOND;
}
