/* The service that all clients are made from: its endpoint, TLS and credentials. */
#pragma once

#include "pubhouse/base/http.h"
#include "pubhouse/records/settings.h"

typedef struct ph_pubsub ph_pubsub;

/* The texts are borrowed, and NULL where they are not set. */
typedef struct {
    const char *subscription;
    const char *dead_letter_topic;
    const char *credentials_file;
    const char *endpoint; /* HOST:PORT */
    const char *ca_file;
    unsigned streams;
    unsigned ack_deadline_seconds;
    ph_payload_format payload_format;
} ph_pubsub_settings;

/* Fails on unusable credentials or certificates; sends nothing yet. */
ph_pubsub *ph_pubsub_new(ph_loop *loop, ph_http *http, const ph_pubsub_settings *settings,
                         ph_error *error);
void ph_pubsub_free(ph_pubsub *pubsub); /* after all that was made from it */
/* Reads the credentials file again. On failure nothing changes. */
PH_MUST_CHECK bool ph_pubsub_reload(ph_pubsub *pubsub, ph_error *error);
/* The endpoint and the identity, for people. */
const char *ph_pubsub_description(const ph_pubsub *pubsub);
