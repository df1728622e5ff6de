#include "call.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_UNARY_RESPONSE (4 * PH_MIB) /* as in gRPC's own clients */
#define MAX_HEADERS 12
#define HTTP_OK 200

struct grpc_call {
    struct grpc_channel *channel;
    struct grpc_call *next_waiting;
    struct grpc_call_spec spec;
    struct grpc_exchange exchange;
    ph_timer *timer; /* the deadline; once `over`, the report */
    char *token;

    char prefix[GRPC_PREFIX_SIZE];
    ph_str unsent_prefix;
    ph_str unsent_request;
    size_t unsent_zeros; /* an empty message is a prefix of zeros */
    bool closing;

    struct grpc_headers headers;
    ph_buf response;
    bool over;
    struct grpc_status status;
};

static void stop_waiting(struct grpc_call *call)
{
    for (struct grpc_call **link = &call->channel->waiting; *link; link = &(*link)->next_waiting) {
        if (*link == call) {
            *link = call->next_waiting;
            return;
        }
    }
}

static void report_soon(struct grpc_call *call)
{
    stop_waiting(call);
    grpc_exchange_cancel(&call->exchange);
    call->over = true;
    ph_timer_set(call->timer, 0);
}

static void fail(struct grpc_call *call, enum grpc_code code, const char *cause)
{
    call->status.code = code;
    ph_fail(&call->status.cause, "%s", cause);
    report_soon(call);
}

static void fail_unreachable(struct grpc_call *call, const char *cause)
{
    call->status.unreachable = true;
    fail(call, GRPC_UNAVAILABLE, cause);
}

/* ---- The exchange's events ---- */

static size_t take(ph_str *from, char *into, size_t room)
{
    size_t size = PH_MIN(from->size, room);
    memcpy(into, from->data, size);
    *from = ph_str_after(*from, size);
    return size;
}

static size_t produce(void *context, char *into, size_t room, bool *last)
{
    struct grpc_call *call = context;
    size_t size = take(&call->unsent_prefix, into, room);
    size += take(&call->unsent_request, into + size, room - size);
    size_t zeros = PH_MIN(call->unsent_zeros, room - size);
    memset(into + size, 0, zeros);
    call->unsent_zeros -= zeros;
    *last = call->closing && call->unsent_request.size == 0 && call->unsent_zeros == 0;
    return size + zeros;
}

static void on_header(void *context, ph_str name, ph_str value)
{
    struct grpc_call *call = context;
    grpc_headers_add(&call->headers, name, value);
}

static void on_data(void *context, ph_str bytes)
{
    struct grpc_call *call = context;
    if (call->headers.http_status != HTTP_OK) { /* a front end's error page */
        grpc_headers_to_status(&call->headers, &call->status);
        report_soon(call);
    } else if (call->spec.received) {
        call->spec.received(call->spec.context, bytes);
    } else if (call->response.size + bytes.size > MAX_UNARY_RESPONSE) {
        fail(call, GRPC_INTERNAL, "the answer is too long");
    } else {
        ph_buf_add_str(&call->response, bytes);
        if (grpc_exchange_window(&call->exchange) < NGHTTP2_INITIAL_WINDOW_SIZE / 2)
            grpc_exchange_grant(&call->exchange, MAX_UNARY_RESPONSE);
    }
}

static void on_ended(void *context, enum grpc_exchange_end how, const char *cause)
{
    struct grpc_call *call = context;
    if (how == GRPC_EXCHANGE_UNREACHABLE) {
        fail_unreachable(call, cause);
    } else if (how == GRPC_EXCHANGE_CUT) {
        fail(call, GRPC_UNAVAILABLE, cause);
    } else {
        grpc_headers_to_status(&call->headers, &call->status);
        report_soon(call);
    }
}

static const struct grpc_exchange_events exchange_events = {
    .produce = produce,
    .header = on_header,
    .data = on_data,
    .ended = on_ended,
};

/* ---- Starting ---- */

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

static void send_headers(struct grpc_call *call, const char *token)
{
    const struct grpc_channel *channel = call->channel;
    const struct grpc_call_spec *spec = &call->spec;
    char *path = ph_format("/google.pubsub.v1.%s", spec->method);
    char *bearer = token ? ph_format("Bearer %s", token) : NULL;
    const char *project = token ? credentials_quota_project(channel->credentials) : NULL;
    char timeout[32];
    snprintf(timeout, sizeof timeout, "%" PRId64 "m", spec->timeout);
    ph_buf routing = {0};
    ph_buf_printf(&routing, "%s=", spec->resource->field);
    ph_buf_add_url_encoded(&routing, ph_str_of(spec->resource->name));

    nghttp2_nv headers[MAX_HEADERS];
    size_t count = 0;
    headers[count++] = header(":method", "POST");
    headers[count++] = header(":scheme", channel->pool.endpoint->tls ? "https" : "http");
    headers[count++] = header(":path", path);
    headers[count++] = header(":authority", channel->pool.endpoint->authority);
    if (!spec->received)
        headers[count++] = header("grpc-timeout", timeout);
    headers[count++] = header("te", "trailers");
    headers[count++] = header("content-type", "application/grpc");
    headers[count++] = header("user-agent", "pubhouse/" PH_VERSION);
    headers[count++] = header("x-goog-request-params", ph_buf_text(&routing));
    if (bearer)
        headers[count++] = header("authorization", bearer);
    if (project)
        headers[count++] = header("x-goog-user-project", project);

    call->token = ph_strdup_or_null(token);
    grpc_exchange_start(&call->exchange, &call->channel->pool, headers, count);
    ph_buf_done(&routing);
    free(bearer);
    free(path);
}

static void send_or_wait(struct grpc_call *call)
{
    struct grpc_channel *channel = call->channel;
    const char *token = channel->credentials ? credentials_token(channel->credentials) : NULL;
    const char *cause;
    if (token || !channel->credentials) {
        send_headers(call, token);
    } else if (credentials_have_failed(channel->credentials, &cause)) {
        fail_unreachable(call, cause);
    } else {
        call->next_waiting = channel->waiting;
        channel->waiting = call;
    }
}

void grpc_channel_on_token(struct grpc_channel *channel)
{
    struct grpc_call *call = channel->waiting;
    channel->waiting = NULL;
    for (struct grpc_call *next; call; call = next) {
        next = call->next_waiting;
        send_or_wait(call);
    }
}

/* ---- Ending ---- */

static void time_out(struct grpc_call *call)
{
    const struct grpc_endpoint *endpoint = call->channel->pool.endpoint;
    ph_error cause;
    ph_fail(&cause, "Pub/Sub at %s did not answer within %" PRId64 " s", endpoint->authority,
            call->spec.timeout / PH_SECOND);
    if (!call->exchange.connection) {
        fail_unreachable(call, "no access token came in time; check credentialsFile");
    } else if (!grpc_exchange_is_connected(&call->exchange)) {
        fail(call, GRPC_DEADLINE_EXCEEDED, cause.text);
    } else if (!call->spec.received) {
        grpc_exchange_retire_connection(&call->exchange);
        fail(call, GRPC_DEADLINE_EXCEEDED, cause.text);
    }
}

static ph_str unary_response(struct grpc_call *call)
{
    const ph_buf *response = &call->response;
    size_t size;
    if (response->size >= GRPC_PREFIX_SIZE && grpc_read_prefix(response->data, &size) &&
        size == response->size - GRPC_PREFIX_SIZE)
        return (ph_str){response->data + GRPC_PREFIX_SIZE, size};
    if (call->status.code == GRPC_OK && !call->spec.received)
        fail(call, GRPC_INTERNAL, "the answer is not one whole gRPC message");
    return (ph_str){0};
}

static void on_timer(void *context)
{
    struct grpc_call *call = context;
    if (!call->over) {
        time_out(call);
        return;
    }
    if (call->status.code == GRPC_UNAUTHENTICATED && call->token)
        credentials_refused(call->channel->credentials, call->token);
    ph_str response = unary_response(call);
    call->spec.ended(call->spec.context, &call->status, response);
    grpc_call_cancel(call);
}

struct grpc_call *grpc_call_start(struct grpc_channel *channel, const struct grpc_call_spec *spec)
{
    struct grpc_call *call = PH_NEW(struct grpc_call);
    call->channel = channel;
    call->spec = *spec;
    call->exchange = (struct grpc_exchange){.events = &exchange_events, .context = call};
    uint32_t size = htonl((uint32_t)spec->request.size);
    memcpy(call->prefix + 1, &size, sizeof size);
    call->unsent_prefix = (ph_str){call->prefix, sizeof call->prefix};
    call->unsent_request = spec->request;
    call->closing = !spec->received;
    call->timer = ph_timer_new(channel->pool.loop, on_timer, call);
    ph_ms start = channel->credentials ? credentials_expected_by(channel->credentials) : 0;
    ph_timer_set(call->timer, PH_MAX(start, ph_now()) + spec->timeout);
    send_or_wait(call);
    return call;
}

void grpc_call_cancel(struct grpc_call *call)
{
    if (!call)
        return;
    stop_waiting(call);
    grpc_exchange_cancel(&call->exchange);
    ph_timer_free(call->timer);
    ph_buf_done(&call->headers.details);
    ph_buf_done(&call->status.details);
    ph_buf_done(&call->response);
    free(call->token);
    free(call);
}

void grpc_call_send_empty(struct grpc_call *call)
{
    call->unsent_zeros += GRPC_PREFIX_SIZE;
    grpc_exchange_resume(&call->exchange);
}

void grpc_call_close_sending(struct grpc_call *call)
{
    call->closing = true;
    grpc_exchange_resume(&call->exchange);
}

struct grpc_exchange *grpc_call_exchange(struct grpc_call *call)
{
    return &call->exchange;
}
