/* A byte stream to the endpoint: TCP, through a proxy if there is one, under TLS. */
#pragma once

#include "endpoint.h"
#include "pubhouse/base/http.h"

struct grpc_socket;

/* NULL: there may be bytes to read, or room to write. Else the socket could not be made. The
 * callback may free the socket. */
typedef void grpc_socket_fn(void *context, const ph_error *error);

struct grpc_socket *grpc_socket_open(ph_loop *loop, ph_http *http,
                                     const struct grpc_endpoint *endpoint, ph_ms timeout,
                                     grpc_socket_fn *fn, void *context);
void grpc_socket_free(struct grpc_socket *sock);
bool grpc_socket_is_open(const struct grpc_socket *sock);
/* The callback comes for input only once this many bytes wait, or at its end. At first, 1. */
void grpc_socket_set_low_water(struct grpc_socket *sock, int bytes);

/* Both move as much as they can without waiting, and count it in `*moved` even if they then find
 * the socket broken. After a read that fills `into`, read again without waiting for the
 * callback. */
PH_MUST_CHECK bool grpc_socket_read(struct grpc_socket *sock, char *into, size_t size,
                                    size_t *moved, ph_error *error);
PH_MUST_CHECK bool grpc_socket_write(struct grpc_socket *sock, ph_str bytes, size_t *moved,
                                     ph_error *error);
