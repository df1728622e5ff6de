/* What the subscriber, the publisher and the schema client share. */
#pragma once

#include "grpc/call.h"
#include "pubhouse/pubsub.h"

#define PH_CHECK_TIMEOUT (10 * PH_SECOND) /* of a call at start-up */

/* The channels, each with a connection of its own. An oversized trailer on an ack ends the whole
 * connection, which must not end the streams; and a large dead letter must not hold up a lease. */
enum {
    PH_CHANNEL_PULL,
    PH_CHANNEL_ACK,
    PH_CHANNEL_PUBLISH,
    PH_CHANNEL_SCHEMA,
    PH_CHANNEL_COUNT,
};

struct ph_pubsub {
    ph_loop *loop;
    ph_pubsub_settings settings;
    ph_endpoint endpoint;
    ph_credentials *credentials; /* NULL for the emulator */
    bool tokens_wanted;
    bool had_token;
    ph_channel channels[PH_CHANNEL_COUNT];
    ph_resource subscription;
    ph_resource topic;
    char *description;
    uint64_t random;
};

ph_call *ph_pubsub_call(ph_pubsub *pubsub, unsigned channel, const ph_call_spec *spec);
