/* Where Pub/Sub is, and a byte stream to there: TCP, through a proxy if there is one, under TLS. */
#pragma once

#include "pubhouse/base/http.h"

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

struct grpc_socket;

/* Either may free the socket. */
struct grpc_socket_events {
    void *context;
    void (*ready)(void *context); /* there may be bytes to read, or room to write */
    void (*failed)(void *context, const char *cause); /* the socket could not be made */
};

struct grpc_socket *grpc_socket_open(ph_loop *loop, ph_http *http,
                                     const struct grpc_endpoint *endpoint, ph_ms timeout,
                                     struct grpc_socket_events events);
void grpc_socket_free(struct grpc_socket *sock);
bool grpc_socket_is_open(const struct grpc_socket *sock);
/* It is ready for input only once this many bytes wait, or at its end. At first, 1. */
void grpc_socket_set_low_water(struct grpc_socket *sock, int bytes);

/* Both move as much as they can without waiting, and count it in `*moved` even if they then find
 * the socket broken. After a read that fills `into`, read again without waiting for `ready`. */
PH_MUST_CHECK bool grpc_socket_read(struct grpc_socket *sock, char *into, size_t size,
                                    size_t *moved, ph_error *error);
PH_MUST_CHECK bool grpc_socket_write(struct grpc_socket *sock, ph_str bytes, size_t *moved,
                                     ph_error *error);
