/* HTTP/2 connections to the endpoint, made when needed and replaced when they fail or close. */
#pragma once

#include "socket.h"

#include <nghttp2/nghttp2.h>

struct grpc_connection;

struct grpc_pool {
    ph_loop *loop;
    ph_http *http;
    const struct grpc_endpoint *endpoint;
    struct grpc_connection *connections; /* the newest first; only that one takes new exchanges */
    unsigned ping_rejections;            /* how often the server has found our PINGs too frequent */
};

void grpc_pool_done(struct grpc_pool *pool); /* its exchanges must be over */
/* Leaves input unread, on the connections that are open now, until this many bytes of it wait. */
void grpc_pool_set_low_water(struct grpc_pool *pool, int bytes);

enum grpc_exchange_end {
    GRPC_EXCHANGE_ANSWERED,
    GRPC_EXCHANGE_CUT,
    GRPC_EXCHANGE_UNREACHABLE,
};

/* These come from within nghttp2, so they must only record what happened. */
struct grpc_exchange_events {
    /* Fills in more of the request's body, and sets `*last` with the end of it. After returning
     * nothing, it is not called again until grpc_exchange_resume(). */
    size_t (*produce)(void *context, char *into, size_t size, bool *last);
    void (*header)(void *context, ph_str name, ph_str value);
    void (*data)(void *context, ph_str bytes);
    void (*ended)(void *context, enum grpc_exchange_end how, const char *cause);
};

/* A request and its response. The owner sets the first two members and clears the rest. */
struct grpc_exchange {
    const struct grpc_exchange_events *events;
    void *context;
    struct grpc_connection *connection; /* NULL before the start and after the end */
    struct grpc_exchange *next;
    int32_t id;
};

void grpc_exchange_start(struct grpc_exchange *exchange, struct grpc_pool *pool,
                         const nghttp2_nv *headers, size_t count);

/* The rest do nothing to an exchange that is not under way. */

void grpc_exchange_resume(struct grpc_exchange *exchange);
/* Whether the request has gone out to a server that speaks HTTP/2. */
bool grpc_exchange_is_connected(const struct grpc_exchange *exchange);
/* How many more bytes the server may send: 65,535 at first, then only what is granted. */
size_t grpc_exchange_window(const struct grpc_exchange *exchange);
void grpc_exchange_grant(struct grpc_exchange *exchange, size_t bytes);
/* Keeps later exchanges off this one's connection, which may be dead. */
void grpc_exchange_retire_connection(struct grpc_exchange *exchange);
void grpc_exchange_cancel(struct grpc_exchange *exchange); /* no event follows */
