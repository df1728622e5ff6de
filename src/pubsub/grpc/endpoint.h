/* Where Pub/Sub is, and which certificates are trusted. */
#pragma once

#include "pubhouse/base.h"

#include <openssl/ssl.h>

struct grpc_endpoint {
    char *authority;     /* HOST:PORT, an IPv6 address in brackets */
    char *host;          /* no brackets */
    const char *setting; /* the one that named it */
    const char *proxy;   /* empty: none */
    SSL_CTX *tls;        /* NULL for the emulator */
};

/* Follows these settings, unless the environment names an emulator. Call grpc_endpoint_done() also
 * after a failure. */
PH_MUST_CHECK bool grpc_endpoint_init(struct grpc_endpoint *endpoint, const char *address,
                                      const char *ca_file, ph_error *error);
void grpc_endpoint_done(struct grpc_endpoint *endpoint);
