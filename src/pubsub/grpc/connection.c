#include "connection.h"

#include <stdlib.h>

#define CONNECT_TIMEOUT (8 * PH_SECOND)
#define PING_INTERVAL (30 * PH_SECOND)
#define PING_TIMEOUT (15 * PH_SECOND)
#define IDLE_LIMIT (180 * PH_SECOND) /* NAT gateways forget a quiet connection without a word */
/* The most in one turn of the loop: little enough to be still in the cache when it is converted. */
#define READ_SIZE (64 * PH_KIB)
#define MAX_FRAME_SIZE (256 * PH_KIB)
#define WRITE_SIZE (128 * PH_KIB)
#define MAX_PING_REJECTIONS 3U

struct grpc_connection {
    struct grpc_pool *pool;
    struct grpc_connection *next;
    struct grpc_socket *socket;
    nghttp2_session *session;
    ph_timer *timer;
    struct grpc_exchange *exchanges;
    ph_buf output;
    bool established; /* the server has sent its SETTINGS */
    bool retired;     /* it ends with its last exchange */
    bool unread;      /* the socket may hold more than was read */
    ph_ms opened_at;
    ph_ms received_at;
    ph_ms pinged_at; /* 0: no PING is unanswered */
    char input[READ_SIZE];
};

static void wake(struct grpc_connection *connection)
{
    ph_timer_set(connection->timer, 0);
}

static struct grpc_exchange *find_exchange(const struct grpc_connection *connection, int32_t id)
{
    struct grpc_exchange *exchange = connection->exchanges;
    while (exchange && exchange->id != id)
        exchange = exchange->next;
    return exchange;
}

static void detach(struct grpc_exchange *exchange)
{
    struct grpc_exchange **link = &exchange->connection->exchanges;
    while (*link != exchange)
        link = &(*link)->next;
    *link = exchange->next;
    exchange->connection = NULL;
}

static void end_exchange(struct grpc_exchange *exchange, enum grpc_exchange_end how,
                         const char *cause)
{
    detach(exchange);
    exchange->events->ended(exchange->context, how, cause);
}

/* ---- What nghttp2 reports ---- */

static ssize_t on_body_wanted(nghttp2_session *session, int32_t id, uint8_t *into, size_t size,
                              uint32_t *flags, nghttp2_data_source *source, void *connection)
{
    (void)session, (void)source;
    struct grpc_exchange *exchange = find_exchange(connection, id);
    bool last = false;
    size = exchange ? exchange->events->produce(exchange->context, (char *)into, size, &last) : 0;
    if (last)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return size || last ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *connection)
{
    (void)session, (void)flags;
    struct grpc_exchange *exchange = find_exchange(connection, frame->hd.stream_id);
    if (exchange)
        exchange->events->header(exchange->context, (ph_str){(const char *)name, name_size},
                                 (ph_str){(const char *)value, value_size});
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *connection)
{
    (void)flags;
    /* Only streams are ever held back, so that one cannot stop the others. */
    nghttp2_session_consume_connection(session, size);
    struct grpc_exchange *exchange = find_exchange(connection, id);
    if (exchange)
        exchange->events->data(exchange->context, (ph_str){(const char *)data, size});
    return 0;
}

static void on_answered(struct grpc_connection *connection, int32_t id)
{
    struct grpc_exchange *exchange = find_exchange(connection, id);
    if (!exchange)
        return;
    /* Some servers leave the stream half open for as long as we do. */
    if (nghttp2_session_get_stream_local_close(connection->session, id) == 0)
        nghttp2_submit_rst_stream(connection->session, NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
    end_exchange(exchange, GRPC_EXCHANGE_ANSWERED, NULL);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    (void)session;
    struct grpc_connection *connection = context;
    uint8_t type = frame->hd.type;
    if (type == NGHTTP2_SETTINGS) {
        connection->established = true;
    } else if (type == NGHTTP2_GOAWAY) {
        connection->retired = true;
        connection->pool->ping_rejections += frame->goaway.error_code == NGHTTP2_ENHANCE_YOUR_CALM;
        ph_debug("Pub/Sub is closing a connection",
                 PH_TEXT("reason", nghttp2_http2_strerror(frame->goaway.error_code)));
    } else if ((type == NGHTTP2_HEADERS || type == NGHTTP2_DATA) &&
               frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        on_answered(connection, frame->hd.stream_id);
    }
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t code, void *connection)
{
    (void)session;
    struct grpc_exchange *exchange = find_exchange(connection, id);
    if (exchange) {
        ph_error cause;
        ph_fail(&cause, "the call was reset (%s)", nghttp2_http2_strerror(code));
        end_exchange(exchange, GRPC_EXCHANGE_CUT, cause.text);
    }
    return 0;
}

static nghttp2_session *new_session(struct grpc_connection *connection)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(ph_must(callbacks), on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option *options = NULL;
    nghttp2_option_new(&options);
    nghttp2_option_set_no_auto_window_update(ph_must(options), 1);
    nghttp2_session *session = NULL;
    nghttp2_session_client_new2(&session, callbacks, connection, options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);

    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, MAX_FRAME_SIZE},
    };
    nghttp2_submit_settings(ph_must(session), NGHTTP2_FLAG_NONE, settings, PH_COUNT(settings));
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, 1 << 30);
    return session;
}

/* ---- A connection's life ---- */

static void close_connection(struct grpc_connection *connection, const char *cause)
{
    while (connection->exchanges)
        end_exchange(connection->exchanges,
                     connection->established ? GRPC_EXCHANGE_CUT : GRPC_EXCHANGE_UNREACHABLE,
                     cause);
    struct grpc_connection **link = &connection->pool->connections;
    while (*link != connection)
        link = &(*link)->next;
    *link = connection->next;

    nghttp2_session_del(connection->session);
    grpc_socket_free(connection->socket);
    ph_timer_free(connection->timer);
    ph_buf_done(&connection->output);
    free(connection);
}

static void lose_connection(struct grpc_connection *connection, ph_error *cause)
{
    const struct grpc_endpoint *endpoint = connection->pool->endpoint;
    if (connection->established)
        ph_fail_within(cause, "the connection to %s was lost", endpoint->authority);
    else
        ph_fail(cause, "cannot connect to Pub/Sub at %s: no HTTP/2 greeting came (%s); check %s",
                endpoint->authority, cause->text, endpoint->setting);
    close_connection(connection, cause->text);
}

static bool receive(struct grpc_connection *connection, ph_error *error)
{
    size_t size;
    bool intact = grpc_socket_read(connection->socket, connection->input, READ_SIZE, &size, error);
    connection->unread = size == READ_SIZE;
    if (size == 0)
        return intact;
    connection->received_at = ph_now();
    connection->pinged_at = 0;
    ssize_t result =
        nghttp2_session_mem_recv(connection->session, (const uint8_t *)connection->input, size);
    return result < 0 ? ph_fail(error, "%s", nghttp2_strerror((int)result)) : intact;
}

/* Gathers frames, so that small ones share a system call and a TLS record. */
static bool gather_output(struct grpc_connection *connection, ph_error *error)
{
    while (connection->output.size < WRITE_SIZE) {
        const uint8_t *frame;
        ssize_t size = nghttp2_session_mem_send(connection->session, &frame);
        if (size <= 0)
            return size == 0 || ph_fail(error, "%s", nghttp2_strerror((int)size));
        ph_buf_add(&connection->output, frame, (size_t)size);
    }
    return true;
}

static bool transmit(struct grpc_connection *connection, ph_error *error)
{
    ph_buf *output = &connection->output;
    for (;;) {
        size_t sent;
        if (!gather_output(connection, error) ||
            !grpc_socket_write(connection->socket, ph_buf_str(output), &sent, error))
            return false;
        if (sent == 0)
            break;
        output->size -= sent;
        memmove(output->data, output->data + sent, output->size);
    }
    return nghttp2_session_want_read(connection->session) ||
           ph_fail(error, "the HTTP/2 session has ended");
}

/* When to send a PING or give up, if the server stays silent. */
static ph_ms liveness_check_at(const struct grpc_connection *connection)
{
    if (!connection->established) /* a second more lets the socket say what it was waiting for */
        return connection->opened_at + CONNECT_TIMEOUT + PH_SECOND;
    if (connection->pinged_at)
        return connection->pinged_at + PING_TIMEOUT;
    if (!connection->exchanges)
        return connection->received_at + IDLE_LIMIT;
    unsigned rejections = PH_MIN(connection->pool->ping_rejections, MAX_PING_REJECTIONS);
    return connection->received_at + (PING_INTERVAL << 2 * rejections);
}

static bool check_liveness(struct grpc_connection *connection, ph_error *error)
{
    ph_ms now = ph_now();
    if (now < liveness_check_at(connection))
        return true;
    if (!connection->established || connection->pinged_at || !connection->exchanges)
        return ph_fail(error, "the server does not answer");
    nghttp2_submit_ping(connection->session, NGHTTP2_FLAG_NONE, NULL);
    connection->pinged_at = now;
    return true;
}

static void serve(struct grpc_connection *connection, bool readable)
{
    ph_error error;
    bool open = grpc_socket_is_open(connection->socket);
    if ((readable && !receive(connection, &error)) || !check_liveness(connection, &error) ||
        (open && !transmit(connection, &error)))
        lose_connection(connection, &error);
    else if (connection->retired && !connection->exchanges)
        close_connection(connection, NULL);
    else
        ph_timer_set(connection->timer, connection->unread ? 0 : liveness_check_at(connection));
}

static void on_timer(void *context)
{
    struct grpc_connection *connection = context;
    serve(connection, connection->unread);
}

static void on_ready(void *connection)
{
    serve(connection, true);
}

static void on_failed(void *connection, const char *cause)
{
    close_connection(connection, cause);
}

static struct grpc_connection *usable_connection(struct grpc_pool *pool)
{
    struct grpc_connection *connection = pool->connections;
    if (connection && !nghttp2_session_check_request_allowed(connection->session)) {
        connection->retired = true; /* it has run out of stream ids, for one */
        wake(connection);
    }
    if (connection && !connection->retired)
        return connection;

    connection = PH_NEW(struct grpc_connection);
    connection->pool = pool;
    connection->next = pool->connections;
    connection->opened_at = ph_now();
    connection->session = new_session(connection);
    connection->timer = ph_timer_new(pool->loop, on_timer, connection);
    struct grpc_socket_events events = {
        .context = connection, .ready = on_ready, .failed = on_failed};
    connection->socket =
        grpc_socket_open(pool->loop, pool->http, pool->endpoint, CONNECT_TIMEOUT, events);
    return pool->connections = connection;
}

void grpc_pool_done(struct grpc_pool *pool)
{
    for (struct grpc_connection *connection = pool->connections, *next; connection;
         connection = next) {
        next = connection->next;
        close_connection(connection, NULL);
    }
}

void grpc_pool_set_low_water(struct grpc_pool *pool, int bytes)
{
    for (struct grpc_connection *connection = pool->connections; connection;
         connection = connection->next)
        grpc_socket_set_low_water(connection->socket, bytes);
}

/* ---- Exchanges ---- */

void grpc_exchange_start(struct grpc_exchange *exchange, struct grpc_pool *pool,
                         const nghttp2_nv *headers, size_t count)
{
    struct grpc_connection *connection = usable_connection(pool);
    nghttp2_data_provider body = {.read_callback = on_body_wanted};
    exchange->id = nghttp2_submit_request(connection->session, NULL, headers, count, &body, NULL);
    exchange->connection = connection;
    exchange->next = connection->exchanges;
    connection->exchanges = exchange;
    wake(connection);
    if (exchange->id < 0)
        end_exchange(exchange, GRPC_EXCHANGE_CUT, nghttp2_strerror(exchange->id));
}

void grpc_exchange_resume(struct grpc_exchange *exchange)
{
    if (!exchange->connection)
        return;
    nghttp2_session_resume_data(exchange->connection->session, exchange->id);
    wake(exchange->connection);
}

bool grpc_exchange_is_connected(const struct grpc_exchange *exchange)
{
    return exchange->connection && exchange->connection->established &&
           nghttp2_session_find_stream(exchange->connection->session, exchange->id);
}

size_t grpc_exchange_window(const struct grpc_exchange *exchange)
{
    if (!exchange->connection)
        return 0;
    int32_t window =
        nghttp2_session_get_stream_local_window_size(exchange->connection->session, exchange->id);
    return window > 0 ? (size_t)window : 0;
}

void grpc_exchange_grant(struct grpc_exchange *exchange, size_t bytes)
{
    if (!grpc_exchange_is_connected(exchange))
        return;
    nghttp2_submit_window_update(exchange->connection->session, NGHTTP2_FLAG_NONE, exchange->id,
                                 (int32_t)bytes);
    wake(exchange->connection);
}

void grpc_exchange_retire_connection(struct grpc_exchange *exchange)
{
    if (exchange->connection)
        exchange->connection->retired = true;
}

void grpc_exchange_cancel(struct grpc_exchange *exchange)
{
    struct grpc_connection *connection = exchange->connection;
    if (!connection)
        return;
    nghttp2_submit_rst_stream(connection->session, NGHTTP2_FLAG_NONE, exchange->id, NGHTTP2_CANCEL);
    detach(exchange);
    wake(connection);
}
