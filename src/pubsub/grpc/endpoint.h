/* Where Pub/Sub is, and which certificates are trusted. */
#pragma once

#include "pubhouse/pubsub.h"

#include <openssl/ssl.h>

typedef struct {
    char *authority;     /* HOST:PORT, an IPv6 address in brackets */
    char *host;          /* no brackets */
    const char *setting; /* the one that named it */
    const char *proxy;   /* empty: none */
    SSL_CTX *tls;        /* NULL for the emulator */
} ph_endpoint;

/* Follows the settings and the environment. Call ph_endpoint_done() also after a failure. */
PH_MUST_CHECK bool ph_endpoint_init(ph_endpoint *endpoint, const ph_pubsub_settings *settings,
                                    ph_error *error);
void ph_endpoint_done(ph_endpoint *endpoint);
