/* HTTP/2 connections to the endpoint, made when needed and replaced when they fail or close. */
#pragma once

#include "socket.h"

#include <nghttp2/nghttp2.h>

typedef struct ph_connection ph_connection;

typedef struct {
    ph_loop *loop;
    ph_http *http;
    const ph_endpoint *endpoint;
    ph_connection *connections; /* the newest first; only that one takes new exchanges */
    unsigned ping_rejections;   /* how often the server has found our PINGs too frequent */
} ph_pool;

void ph_pool_done(ph_pool *pool); /* its exchanges must be over */
/* Leaves input unread, on the connections that are open now, until this many bytes of it wait. */
void ph_pool_set_low_water(ph_pool *pool, int bytes);

typedef enum {
    PH_EXCHANGE_ANSWERED,
    PH_EXCHANGE_CUT,
    PH_EXCHANGE_UNREACHABLE,
} ph_exchange_end;

/* These come from within nghttp2, so they must only record what happened. */
typedef struct {
    /* Fills in more of the request's body, and sets `*last` with the end of it. After returning
     * nothing, it is not called again until ph_exchange_resume(). */
    size_t (*produce)(void *context, char *into, size_t size, bool *last);
    void (*header)(void *context, ph_str name, ph_str value);
    void (*data)(void *context, ph_str bytes);
    void (*ended)(void *context, ph_exchange_end how, const char *cause);
} ph_exchange_events;

/* A request and its response. The owner sets the first two members and clears the rest. */
typedef struct ph_exchange {
    const ph_exchange_events *events;
    void *context;
    ph_connection *connection; /* NULL before the start and after the end */
    struct ph_exchange *next;
    int32_t id;
} ph_exchange;

void ph_exchange_start(ph_exchange *exchange, ph_pool *pool, const nghttp2_nv *headers,
                       size_t count);

/* The rest do nothing to an exchange that is not under way. */

void ph_exchange_resume(ph_exchange *exchange);
/* Whether the request has gone out to a server that speaks HTTP/2. */
bool ph_exchange_is_connected(const ph_exchange *exchange);
/* How many more bytes the server may send: 65,535 at first, then only what is granted. */
size_t ph_exchange_window(const ph_exchange *exchange);
void ph_exchange_grant(ph_exchange *exchange, size_t bytes);
/* Keeps later exchanges off this one's connection, which may be dead. */
void ph_exchange_retire_connection(ph_exchange *exchange);
void ph_exchange_cancel(ph_exchange *exchange); /* no event follows */
