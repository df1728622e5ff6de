/* libcurl resolves, connects and tunnels; its socket is then taken over. TLS is done here, because
 * libcurl would speak HTTP/2 itself on a connection that has agreed on it. */
#include "link.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

struct ph_link {
    ph_loop *loop;
    const ph_endpoint *endpoint;
    ph_request *dial;
    int fd;
    ph_watch *watch;
    SSL *tls;
    bool open;
    ph_link_fn *fn;
    void *context;
};

static void fail_to_open(ph_link *link, const char *cause, const char *setting)
{
    ph_error error;
    ph_fail(&error, "cannot connect to Pub/Sub at %s: %s; check %s", link->endpoint->authority,
            cause, setting);
    link->fn(link->context, &error);
}

/* Why the last operation on the link failed, unless it only has to wait. */
static const char *breakage(const ph_link *link)
{
    int kind = link->tls ? SSL_get_error(link->tls, 0) : SSL_ERROR_SYSCALL;
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE ||
        (!link->tls && errno == EAGAIN))
        return NULL;
    const char *reason = kind == SSL_ERROR_SSL ? ERR_reason_error_string(ERR_peek_error()) : NULL;
    if (reason)
        return reason;
    return errno ? strerror(errno) : "the server closed the connection";
}

static void forget_errors(void)
{
    ERR_clear_error();
    errno = 0;
}

static void fail_handshake(ph_link *link, const char *cause)
{
    long verdict = SSL_get_verify_result(link->tls);
    bool misnamed =
        verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
    ph_error error;
    if (verdict == X509_V_OK)
        ph_fail(&error, "the TLS handshake failed (%s)", cause);
    else
        ph_fail(&error, "its certificate is %s (%s)", misnamed ? "for another name" : "not trusted",
                X509_verify_cert_error_string(verdict));
    fail_to_open(link, error.text,
                 verdict == X509_V_OK || misnamed ? link->endpoint->setting : "pubsubCaFile");
}

static void become_open(ph_link *link)
{
    link->open = true;
    ph_watch_set(link->watch, POLLIN);
    link->fn(link->context, NULL);
}

static void shake_hands(ph_link *link)
{
    forget_errors();
    if (SSL_connect(link->tls) != 1) {
        const char *cause = breakage(link);
        if (cause)
            fail_handshake(link, cause);
        else
            ph_watch_set(link->watch, SSL_want_write(link->tls) ? POLLOUT : POLLIN);
        return;
    }
    const uint8_t *protocol;
    unsigned size;
    SSL_get0_alpn_selected(link->tls, &protocol, &size);
    if (ph_str_equal((ph_str){(const char *)protocol, size}, PH_STR("h2")))
        become_open(link);
    else
        fail_to_open(link, "it does not offer HTTP/2 by ALPN", link->endpoint->setting);
}

static void on_ready(void *context, int fd, short ready)
{
    (void)fd, (void)ready;
    ph_link *link = context;
    if (link->open)
        link->fn(link->context, NULL);
    else
        shake_hands(link);
}

static void start_tls(ph_link *link)
{
    const char *host = link->endpoint->host;
    link->tls = ph_must(SSL_new(link->endpoint->tls));
    SSL_set_hostflags(link->tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool named = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(link->tls), host) ||
                 (SSL_set1_host(link->tls, host) && SSL_set_tlsext_host_name(link->tls, host));
    if (named && SSL_set_fd(link->tls, link->fd))
        shake_hands(link);
    else
        fail_to_open(link, "TLS cannot use this host name", link->endpoint->setting);
}

/* libcurl's TLS session with a proxy does not come with its socket. */
static bool tunnels_under_tls(const ph_link *link, const ph_response *response)
{
    long tunnel_status = 0;
    curl_easy_getinfo(response->curl, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    bool met_proxy = tunnel_status || response->result == CURLE_PEER_FAILED_VERIFICATION;
    return met_proxy && strncasecmp(link->endpoint->proxy, "https:", strlen("https:")) == 0;
}

static void on_dialled(void *context, const ph_response *response)
{
    ph_link *link = context;
    link->dial = NULL;
    if (tunnels_under_tls(link, response)) {
        fail_to_open(link, "a proxy with an https:// URL is not supported", "https_proxy");
        return;
    }
    if (response->result != CURLE_OK) {
        fail_to_open(link, response->problem,
                     *link->endpoint->proxy ? "pubsubEndpoint, https_proxy and no_proxy"
                                            : link->endpoint->setting);
        return;
    }
    curl_socket_t socket = CURL_SOCKET_BAD;
    curl_easy_getinfo(response->curl, CURLINFO_ACTIVESOCKET, &socket);
    link->fd = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (link->fd < 0) {
        fail_to_open(link, socket == CURL_SOCKET_BAD ? "it hung up" : strerror(errno),
                     link->endpoint->setting);
        return;
    }
    link->watch = ph_watch_new(link->loop, link->fd, POLLIN, on_ready, link);
    if (link->endpoint->tls)
        start_tls(link);
    else
        become_open(link);
}

ph_link *ph_link_open(ph_loop *loop, ph_http *http, const ph_endpoint *endpoint, ph_ms timeout,
                      ph_link_fn *fn, void *context)
{
    ph_link *link = PH_NEW(ph_link);
    *link = (ph_link){.loop = loop, .endpoint = endpoint, .fd = -1, .fn = fn, .context = context};
    char *url = ph_format("http://%s", endpoint->authority);
    link->dial = ph_request_new(http, url);
    free(url);
    CURL *curl = ph_request_curl(link->dial);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, endpoint->proxy);
    curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
    ph_request_send(link->dial, timeout, on_dialled, link);
    return link;
}

void ph_link_free(ph_link *link)
{
    ph_request_cancel(link->dial);
    ph_watch_free(link->watch);
    SSL_free(link->tls);
    if (link->fd >= 0)
        close(link->fd);
    free(link);
}

bool ph_link_is_open(const ph_link *link)
{
    return link->open;
}

static size_t read_some(ph_link *link, char *into, size_t size)
{
    ssize_t got = link->tls ? SSL_read(link->tls, into, (int)size) : recv(link->fd, into, size, 0);
    return got > 0 ? (size_t)got : 0;
}

static size_t write_some(ph_link *link, const char *from, size_t size)
{
    ssize_t put = link->tls ? SSL_write(link->tls, from, (int)size) : send(link->fd, from, size, 0);
    return put > 0 ? (size_t)put : 0;
}

static bool only_has_to_wait(const ph_link *link, ph_error *error)
{
    const char *cause = breakage(link);
    return !cause || ph_fail(error, "%s", cause);
}

bool ph_link_read(ph_link *link, char *into, size_t size, size_t *moved, ph_error *error)
{
    forget_errors();
    for (*moved = 0; *moved < size;) {
        size_t got = read_some(link, into + *moved, size - *moved);
        if (got == 0)
            return only_has_to_wait(link, error);
        *moved += got;
    }
    return true;
}

bool ph_link_write(ph_link *link, ph_str bytes, size_t *moved, ph_error *error)
{
    forget_errors();
    for (*moved = 0; *moved < bytes.size;) {
        size_t put = write_some(link, bytes.data + *moved, bytes.size - *moved);
        if (put == 0) {
            ph_watch_set(link->watch, POLLIN | POLLOUT);
            return only_has_to_wait(link, error);
        }
        *moved += put;
    }
    ph_watch_set(link->watch, POLLIN);
    return true;
}
