/* HTTP requests, by libcurl's multi interface on the event loop. */
#pragma once

#include "pubhouse/base/loop.h"

#include <curl/curl.h>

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
/* It uses the connections of `whole`, and answers on a part of the loop. Free it like one. */
ph_http *ph_http_new_part(ph_http *whole, ph_loop *part);
ph_loop *ph_http_loop(const ph_http *http);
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
/* Has a request that is under way time out now. `done` is called at once. */
void ph_request_give_up(ph_request *request, const char *problem);
/* Frees a request that has not ended, sent or not. `done` is not called. Takes NULL. */
void ph_request_cancel(ph_request *request);

/* Adds `text` percent-encoded, for a URL or a form. */
void ph_buf_add_url_encoded(ph_buf *buf, ph_str text);
