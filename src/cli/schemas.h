/* Fetches Avro and Protobuf schema revisions from Pub/Sub, to which it connects only when the first
 * is needed. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/ports.h"
#include "pubhouse/pubsub.h"
#include "pubhouse/records/decoder.h"

/* Set `config`. A command that has any of the next three lends them; the others are made. */
typedef struct {
    const ph_config *config;
    ph_loop *loop;
    ph_http *http;
    ph_pubsub *pubsub;

    struct {
        ph_loop *loop;
        ph_http *http;
        ph_pubsub *pubsub;
    } owned;
    ph_schema_client *client;
    struct cli_fetch *fetches;
} cli_schemas;

/* Cancels what is under way. Call it before freeing what was lent. */
void cli_schemas_done(cli_schemas *schemas);

ph_schema_port cli_schema_port(cli_schemas *schemas);

/* As ph_decoder_open() with all the room, but it fetches the message's schema if need be, and waits
 * for one answer. PH_OPEN_NEEDS_SCHEMA then means that fetching failed, and `refusal` says why. */
ph_open_result cli_open_message(cli_schemas *schemas, ph_decoder *decoder,
                                const ph_message *message, ph_refusal *refusal);
