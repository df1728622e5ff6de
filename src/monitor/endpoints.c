#include "endpoints.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_CLIENTS = 64,
    MAX_CONNECTIONS = 2 * MAX_CLIENTS, /* with those that the daemon has yet to close */
    IDLE_SECONDS = 10,
};

struct endpoints {
    struct MHD_Daemon *daemon;
    ph_watch *watch; /* of the daemon's epoll descriptor */
    ph_timer *timer;
    endpoints_page_fn *page;
    void *context;
    struct MHD_Connection *clients[MAX_CLIENTS]; /* from the oldest on */
    size_t client_count;
};

/* ---- Making room: a new client takes the place of the oldest ---- */

static void forget(struct endpoints *self, const struct MHD_Connection *client)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->client_count; i++)
        if (self->clients[i] != client)
            self->clients[kept++] = self->clients[i];
    self->client_count = kept;
}

/* The daemon then sees the connection end, and closes it. */
static void hang_up(struct endpoints *self, struct MHD_Connection *client)
{
    shutdown(MHD_get_connection_info(client, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
             SHUT_RDWR);
    forget(self, client);
}

static void on_connection(void *context, struct MHD_Connection *client, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    (void)state;
    struct endpoints *self = context;
    if (event != MHD_CONNECTION_NOTIFY_STARTED) {
        forget(self, client);
        return;
    }
    if (self->client_count == MAX_CLIENTS)
        hang_up(self, self->clients[0]);
    self->clients[self->client_count++] = client;
}

/* ---- Serving ---- */

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    (void)version, (void)upload, (void)upload_size, (void)request;
    struct endpoints *self = context;
    bool reads = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    struct page page = reads ? self->page(self->context, path)
                             : (struct page){.status = MHD_HTTP_METHOD_NOT_ALLOWED};

    struct MHD_Response *response = ph_must(
        MHD_create_response_from_buffer(page.body.size, page.body.data, MHD_RESPMEM_MUST_FREE));
    MHD_add_response_header(response, "Content-Type",
                            page.is_json ? "application/json"
                                         : "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, "Allow", "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, page.status, response);
    MHD_destroy_response(response);
    return result;
}

static void serve(void *context)
{
    struct endpoints *self = context;
    /* At its connection limit the daemon stops listening, and resumes only in the run after the
     * one that closed a connection. */
    MHD_run(self->daemon);
    MHD_run(self->daemon);
    MHD_UNSIGNED_LONG_LONG wait;
    bool has_deadline = MHD_get_timeout(self->daemon, &wait) == MHD_YES;
    ph_timer_set(self->timer, has_deadline ? ph_now() + (ph_ms)wait : PH_NEVER);
}

static void on_ready(void *context, int fd, short ready)
{
    (void)fd, (void)ready;
    serve(context);
}

/* ---- Listening ---- */

/* A connection is accepted when its request has come, or else after a second. So a probe is not
 * pushed out between the two by idle clients that keep coming back. */
static int listen_at(const struct addrinfo *address, ph_error *error)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    ph_fail(error, "%s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

static int open_listener(ph_str host, const char *port, ph_error *error)
{
    char *name = ph_str_copy(host.data[0] == '[' ? (ph_str){host.data + 1, host.size - 2} : host);
    struct addrinfo *found;
    int failure = getaddrinfo(name, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    free(name);
    if (failure) {
        ph_fail(error, "%s", gai_strerror(failure));
        return -1;
    }
    /* `localhost` is both, and a client that tries only one of them tries IPv4. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    int fd = listen_at(chosen, error);
    freeaddrinfo(found);
    return fd;
}

static void log_address(int fd, ph_str host)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char port[NI_MAXSERV] = "";
    if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    char *address = ph_format("%.*s:%s", (int)host.size, host.data, port);
    ph_info("serving metrics", PH_TEXT("address", address));
    free(address);
}

static ph_str host_of(const char *address)
{
    return ph_str_between(address, strrchr(address, ':'));
}

static int listen_on(const char *address, ph_error *error)
{
    ph_str host = host_of(address);
    int fd = open_listener(host, address + host.size + 1, error);
    if (fd < 0)
        ph_fail_within(error, "cannot listen on %s (metricsListen)", address);
    return fd;
}

bool endpoints_can_listen(const char *address, ph_error *error)
{
    int fd = listen_on(address, error);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

struct endpoints *endpoints_new(ph_loop *loop, const char *address, endpoints_page_fn *page,
                                void *context, ph_error *error)
{
    int fd = listen_on(address, error);
    if (fd < 0)
        return NULL;

    struct endpoints *self = PH_NEW(struct endpoints);
    *self = (struct endpoints){.page = page, .context = context};
    self->daemon = MHD_start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, answer, self, MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_NOTIFY_CONNECTION, on_connection,
        self, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!self->daemon) {
        ph_fail(error, "the HTTP server for %s (metricsListen) does not start", address);
        free(self);
        return NULL;
    }
    int epoll_fd = MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    self->watch = ph_watch_new(loop, epoll_fd, POLLIN, on_ready, self);
    self->timer = ph_timer_new(loop, serve, self);
    serve(self);
    log_address(fd, host_of(address));
    return self;
}

void endpoints_free(struct endpoints *self)
{
    if (!self)
        return;
    ph_watch_free(self->watch);
    ph_timer_free(self->timer);
    MHD_stop_daemon(self->daemon);
    free(self);
}
