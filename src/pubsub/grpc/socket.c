/* libcurl resolves, connects and tunnels; its socket is then taken over. TLS is done here, because
 * libcurl would speak HTTP/2 itself on a connection that has agreed on it. */
#include "socket.h"

#include "pubhouse/base/roots.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define EMULATOR_VARIABLE "PUBSUB_EMULATOR_HOST"
#define WRITE_BUFFER_SIZE (132 * PH_KIB)

/* ---- The endpoint ---- */

/* People write the emulator's address as a URL too, and env files leave white space. */
static ph_str bare_address(const char *text)
{
    text += strspn(text, " \t");
    if (ph_starts_with_any_case(text, "http://"))
        text += strlen("http://");
    size_t size = strlen(text);
    while (size && (text[size - 1] == '/' || isspace((uint8_t)text[size - 1])))
        size--;
    return (ph_str){text, size};
}

static bool set_address(struct grpc_endpoint *endpoint, const char *text, ph_error *error)
{
    ph_str address = bare_address(text);
    const char *colon = memrchr(address.data, ':', address.size);
    char *end = NULL;
    long port = colon ? strtol(colon + 1, &end, 10) : 0;
    ph_str host = {address.data, colon ? (size_t)(colon - address.data) : 0};
    if (host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']')
        host = (ph_str){host.data + 1, host.size - 2};
    endpoint->host = ph_str_copy(host);
    if (host.size == 0 || strpbrk(endpoint->host, "/@?#[] ") || port < 1 || port > UINT16_MAX ||
        end != address.data + address.size)
        return ph_fail(error, "%s must be HOST:PORT", endpoint->setting);
    /* gcloud prints the emulator's IPv6 address without brackets. */
    bool ipv6 = strchr(endpoint->host, ':') != NULL;
    endpoint->authority = ph_format(ipv6 ? "[%s]:%ld" : "%s:%ld", endpoint->host, port);
    return true;
}

/* The variables that libcurl reads for an https URL; it applies no_proxy by itself. */
static const char *https_proxy(void)
{
    static const char *const names[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"};
    for (size_t i = 0; i < PH_COUNT(names); i++)
        if (ph_getenv(names[i]))
            return ph_getenv(names[i]);
    return "";
}

static bool set_up_tls(struct grpc_endpoint *endpoint, const char *ca_file, ph_error *error)
{
    static const uint8_t protocols[] = {2, 'h', '2'};
    SSL_CTX *tls = endpoint->tls = ph_must(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_alpn_protos(tls, protocols, sizeof protocols);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    /* As with libcurl, the file may hold an intermediate certificate in place of its root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    /* Many records to a system call, in place of two calls to a record. */
    SSL_CTX_set_read_ahead(tls, 1);
    SSL_CTX_set_default_read_buffer_len(tls, 64 * PH_KIB);

    if (!ca_file)
        return ph_roots_apply(tls, error);
    ERR_clear_error();
    if (SSL_CTX_load_verify_locations(tls, ca_file, NULL))
        return true;
    unsigned long cause = ERR_peek_error();
    return ph_fail(error, "cannot load certificates from %s: %s; check pubsubCaFile", ca_file,
                   ERR_GET_LIB(cause) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(cause))
                                                     : "it holds none in PEM form");
}

bool grpc_endpoint_init(struct grpc_endpoint *endpoint, const char *address, const char *ca_file,
                        ph_error *error)
{
    const char *emulator = ph_getenv(EMULATOR_VARIABLE);
    if (emulator) {
        *endpoint = (struct grpc_endpoint){.setting = EMULATOR_VARIABLE, .proxy = ""};
        return set_address(endpoint, emulator, error);
    }
    *endpoint = (struct grpc_endpoint){.setting = "pubsubEndpoint", .proxy = https_proxy()};
    return set_address(endpoint, address, error) && set_up_tls(endpoint, ca_file, error);
}

void grpc_endpoint_done(struct grpc_endpoint *endpoint)
{
    free(endpoint->authority);
    free(endpoint->host);
    SSL_CTX_free(endpoint->tls);
}

/* ---- A socket ---- */

struct grpc_socket {
    ph_loop *loop;
    const struct grpc_endpoint *endpoint;
    ph_request *connecting;
    int fd;
    ph_watch *watch;
    SSL *tls;
    bool open;
    struct grpc_socket_events events;
};

static void fail_to_open(struct grpc_socket *sock, const char *cause, const char *setting)
{
    ph_error error;
    ph_fail(&error, "cannot connect to Pub/Sub at %s: %s; check %s", sock->endpoint->authority,
            cause, setting);
    sock->events.failed(sock->events.context, error.text);
}

/* Whether the last operation on the socket only has to wait. If not, says why it failed. */
static bool would_block(const struct grpc_socket *sock, ph_error *error)
{
    int kind = sock->tls ? SSL_get_error(sock->tls, 0) : SSL_ERROR_SYSCALL;
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE ||
        (!sock->tls && errno == EAGAIN))
        return true;
    const char *reason = kind == SSL_ERROR_SSL ? ERR_reason_error_string(ERR_peek_error()) : NULL;
    if (!reason)
        reason = errno ? strerror(errno) : "the server closed the connection";
    return ph_fail(error, "%s", reason);
}

static void clear_errors(void)
{
    ERR_clear_error();
    errno = 0;
}

static void fail_handshake(struct grpc_socket *sock, const char *cause)
{
    long result = SSL_get_verify_result(sock->tls);
    bool misnamed =
        result == X509_V_ERR_HOSTNAME_MISMATCH || result == X509_V_ERR_IP_ADDRESS_MISMATCH;
    ph_error error;
    if (result == X509_V_OK)
        ph_fail(&error, "the TLS handshake failed (%s)", cause);
    else
        ph_fail(&error, "its certificate is %s (%s)", misnamed ? "for another name" : "not trusted",
                X509_verify_cert_error_string(result));
    fail_to_open(sock, error.text,
                 result == X509_V_OK || misnamed ? sock->endpoint->setting : "pubsubCaFile");
}

static void become_open(struct grpc_socket *sock)
{
    sock->open = true;
    ph_watch_set(sock->watch, POLLIN);
    sock->events.ready(sock->events.context);
}

static void continue_handshake(struct grpc_socket *sock)
{
    clear_errors();
    if (SSL_connect(sock->tls) != 1) {
        ph_error cause;
        if (would_block(sock, &cause))
            ph_watch_set(sock->watch, SSL_want_write(sock->tls) ? POLLOUT : POLLIN);
        else
            fail_handshake(sock, cause.text);
        return;
    }
    const uint8_t *protocol;
    unsigned size;
    SSL_get0_alpn_selected(sock->tls, &protocol, &size);
    if (ph_str_equal((ph_str){(const char *)protocol, size}, PH_STR("h2")))
        become_open(sock);
    else
        fail_to_open(sock, "it does not offer HTTP/2 by ALPN", sock->endpoint->setting);
}

static void on_ready(void *context, int fd, short ready)
{
    (void)fd, (void)ready;
    struct grpc_socket *sock = context;
    if (sock->open)
        sock->events.ready(sock->events.context);
    else
        continue_handshake(sock);
}

/* With it, several records share a system call. */
static void buffer_writes(SSL *tls)
{
    BIO *buffer = ph_must(BIO_new(BIO_f_buffer()));
    BIO_set_write_buffer_size(buffer, WRITE_BUFFER_SIZE);
    BIO_up_ref(SSL_get_wbio(tls));
    SSL_set0_wbio(tls, BIO_push(buffer, SSL_get_wbio(tls)));
}

static void start_tls(struct grpc_socket *sock)
{
    const char *host = sock->endpoint->host;
    sock->tls = ph_must(SSL_new(sock->endpoint->tls));
    SSL_set_hostflags(sock->tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool named = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(sock->tls), host) ||
                 (SSL_set1_host(sock->tls, host) && SSL_set_tlsext_host_name(sock->tls, host));
    if (!named || !SSL_set_fd(sock->tls, sock->fd)) {
        fail_to_open(sock, "TLS cannot use this host name", sock->endpoint->setting);
        return;
    }
    buffer_writes(sock->tls);
    continue_handshake(sock);
}

/* Whether the proxy speaks TLS. That cannot work, since libcurl hands over only the socket. */
static bool tunnels_under_tls(const struct grpc_socket *sock, const ph_response *response)
{
    long tunnel_status = 0;
    curl_easy_getinfo(response->curl, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    bool met_proxy = tunnel_status || response->result == CURLE_PEER_FAILED_VERIFICATION;
    return met_proxy && ph_starts_with_any_case(sock->endpoint->proxy, "https:");
}

static void on_connected(void *context, const ph_response *response)
{
    struct grpc_socket *sock = context;
    sock->connecting = NULL;
    if (tunnels_under_tls(sock, response)) {
        fail_to_open(sock, "a proxy with an https:// URL is not supported", "https_proxy");
        return;
    }
    if (response->result != CURLE_OK) {
        fail_to_open(sock, response->problem,
                     *sock->endpoint->proxy ? "pubsubEndpoint, https_proxy and no_proxy"
                                            : sock->endpoint->setting);
        return;
    }
    curl_socket_t fd = CURL_SOCKET_BAD;
    curl_easy_getinfo(response->curl, CURLINFO_ACTIVESOCKET, &fd);
    sock->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (sock->fd < 0) {
        fail_to_open(sock, fd == CURL_SOCKET_BAD ? "it hung up" : strerror(errno),
                     sock->endpoint->setting);
        return;
    }
    sock->watch = ph_watch_new(sock->loop, sock->fd, POLLIN, on_ready, sock);
    if (sock->endpoint->tls)
        start_tls(sock);
    else
        become_open(sock);
}

struct grpc_socket *grpc_socket_open(ph_loop *loop, ph_http *http,
                                     const struct grpc_endpoint *endpoint, ph_ms timeout,
                                     struct grpc_socket_events events)
{
    struct grpc_socket *sock = PH_NEW(struct grpc_socket);
    *sock = (struct grpc_socket){.loop = loop, .endpoint = endpoint, .fd = -1, .events = events};
    char *url = ph_format("http://%s", endpoint->authority);
    sock->connecting = ph_request_new(http, url);
    free(url);
    CURL *curl = ph_request_curl(sock->connecting);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, endpoint->proxy);
    curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
    ph_request_send(sock->connecting, timeout, on_connected, sock);
    return sock;
}

void grpc_socket_free(struct grpc_socket *sock)
{
    ph_request_cancel(sock->connecting);
    ph_watch_free(sock->watch);
    SSL_free(sock->tls);
    if (sock->fd >= 0)
        close(sock->fd);
    free(sock);
}

bool grpc_socket_is_open(const struct grpc_socket *sock)
{
    return sock->open;
}

void grpc_socket_set_low_water(struct grpc_socket *sock, int bytes)
{
    if (sock->open)
        setsockopt(sock->fd, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
}

static size_t read_some(struct grpc_socket *sock, char *into, size_t size)
{
    ssize_t got = sock->tls ? SSL_read(sock->tls, into, (int)size) : recv(sock->fd, into, size, 0);
    return got > 0 ? (size_t)got : 0;
}

static size_t write_some(struct grpc_socket *sock, const char *from, size_t size)
{
    ssize_t put = sock->tls ? SSL_write(sock->tls, from, (int)size) : send(sock->fd, from, size, 0);
    return put > 0 ? (size_t)put : 0;
}

bool grpc_socket_read(struct grpc_socket *sock, char *into, size_t size, size_t *moved,
                      ph_error *error)
{
    clear_errors();
    for (*moved = 0; *moved < size;) {
        size_t got = read_some(sock, into + *moved, size - *moved);
        if (got == 0)
            return would_block(sock, error);
        *moved += got;
    }
    return true;
}

bool grpc_socket_write(struct grpc_socket *sock, ph_str bytes, size_t *moved, ph_error *error)
{
    clear_errors();
    for (*moved = 0; *moved < bytes.size;) {
        size_t put = write_some(sock, bytes.data + *moved, bytes.size - *moved);
        if (put == 0) {
            ph_watch_set(sock->watch, POLLIN | POLLOUT);
            return would_block(sock, error);
        }
        *moved += put;
    }
    bool is_flushed = !sock->tls || BIO_flush(SSL_get_wbio(sock->tls)) > 0;
    ph_watch_set(sock->watch, is_flushed ? POLLIN : POLLIN | POLLOUT);
    return is_flushed || errno == EAGAIN || ph_fail(error, "%s", strerror(errno));
}
