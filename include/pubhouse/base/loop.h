/* The one event loop, and HTTP requests that run on it. Nothing here blocks. */
#pragma once

#include "pubhouse/base.h"

#include <curl/curl.h>
#include <poll.h>

typedef struct ph_loop ph_loop;

ph_loop *ph_loop_new(void);
void ph_loop_free(ph_loop *loop); /* its watches and timers must be freed already */
/* Sleeps until something is due, and runs its callbacks. */
void ph_loop_turn(ph_loop *loop);
void ph_loop_run_until(ph_loop *loop, const bool *done);

/* A watch or a timer may be freed at any time, also from its own callback. */

typedef struct ph_watch ph_watch;
typedef void ph_watch_fn(void *context, int fd, short ready);

/* `events` and `ready` are poll(2)'s, level-triggered. The descriptor stays the caller's. */
ph_watch *ph_watch_new(ph_loop *loop, int fd, short events, ph_watch_fn *fn, void *context);
void ph_watch_set(ph_watch *watch, short events);
void ph_watch_free(ph_watch *watch);

typedef struct ph_timer ph_timer;
typedef void ph_timer_fn(void *context);

ph_timer *ph_timer_new(ph_loop *loop, ph_timer_fn *fn, void *context);
/* Fires once, at `when` by ph_now(). 0: as soon as the current callback's turn is over, never
 * from within this call. PH_NEVER: not at all. */
void ph_timer_set(ph_timer *timer, ph_ms when);
void ph_timer_free(ph_timer *timer);

/* ---- HTTP ---- */

typedef struct ph_http ph_http; /* a pool of connections */
typedef struct ph_request ph_request;

typedef struct {
    CURLcode result;
    const char *problem; /* unless `result` is CURLE_OK: the cause, in words */
    bool sent;           /* the server may have seen the request */
    long status;
    ph_str body; /* terminated */
    CURL *curl;  /* for headers and other details */
} ph_response;

/* The response, and the request with it, last until the callback returns. */
typedef void ph_response_fn(void *context, const ph_response *response);

ph_http *ph_http_new(ph_loop *loop);
void ph_http_free(ph_http *http); /* its requests must have ended or been cancelled */

/* A GET, until options on ph_request_curl() say otherwise. Redirects are not followed. */
ph_request *ph_request_new(ph_http *http, const char *url);
CURL *ph_request_curl(ph_request *request);
/* A control character in `value` fails the request, so that text cannot add a header. */
void ph_request_header(ph_request *request, const char *name, const char *value);
/* A longer body fails the request. The default is 1 MiB. */
void ph_request_limit_body(ph_request *request, size_t limit);
/* libcurl quietly sends a request again when a reused connection ends without a reply, though
 * the server may have acted on it. After this call the request fails instead. */
void ph_request_never_resend(ph_request *request);
/* `done` is called once, from the loop. A `timeout` of 0 is none. */
void ph_request_send(ph_request *request, ph_ms timeout, ph_response_fn *done, void *context);
/* Frees a request that has not ended, sent or not. `done` is not called. Takes NULL. */
void ph_request_cancel(ph_request *request);

/* Adds `text` percent-encoded, for a URL or a form. */
void ph_buf_add_url_encoded(ph_buf *buf, ph_str text);
