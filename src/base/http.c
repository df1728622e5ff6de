#include "pubhouse/base/http.h"

#include "pubhouse/base/roots.h"

#include <stdlib.h>

enum {
    SPARE_CONNECTIONS = 40 /* that are kept beside those in use, for each part */
};

struct ph_http {
    ph_http *whole; /* itself, unless it is a part */
    ph_loop *loop;

    /* Of the whole. */
    CURLM *multi;
    ph_timer *timer;
    long requests, parts;
    const char *roots_folder;
};

struct ph_request {
    ph_http *http;
    CURL *curl;
    struct curl_slist *headers;
    ph_buf body;
    size_t body_limit;
    bool connected;
    bool only_once;
    char *refusal; /* why this side gave the request up */
    char curl_problem[CURL_ERROR_SIZE];
    ph_response_fn *done;
    void *context;
};

/* ---- The pool ---- */

static void finish(CURL *curl, CURLcode result)
{
    char *owner = NULL;
    curl_easy_getinfo(curl, CURLINFO_PRIVATE, &owner);
    ph_request *request = (void *)owner;

    long cause = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    const char *words = *request->curl_problem ? request->curl_problem : curl_easy_strerror(result);
    ph_error problem;
    if (request->refusal)
        ph_fail(&problem, "%s", request->refusal);
    else if (strstr(words, "Unsupported proxy")) /* which goes on to quote it, password and all */
        ph_fail(&problem, "the proxy's URL is malformed, or of an unsupported kind");
    else if (result == CURLE_COULDNT_CONNECT && cause)
        ph_fail(&problem, "%s (%s)", words, strerror((int)cause));
    else
        ph_fail(&problem, "%s", words);

    ph_buf_text(&request->body);
    ph_response response = {
        .result = result,
        .problem = problem.text,
        .sent = request->connected,
        .body = ph_buf_str(&request->body),
        .curl = curl,
    };
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    const char *pipeline = ph_loop_enter(request->http->loop);
    request->done(request->context, &response);
    ph_log_set_pipeline(pipeline);
    ph_request_cancel(request);
}

static void drive(ph_http *http, curl_socket_t socket, int events)
{
    int count;
    curl_multi_socket_action(http->multi, socket, events, &count);
    for (CURLMsg *news; (news = curl_multi_info_read(http->multi, &count));)
        if (news->msg == CURLMSG_DONE)
            finish(news->easy_handle, news->data.result);
}

static void on_ready(void *http, int fd, short ready)
{
    drive(http, fd,
          (ready & (POLLIN | POLLHUP) ? CURL_CSELECT_IN : 0) |
              (ready & POLLOUT ? CURL_CSELECT_OUT : 0) | (ready & POLLERR ? CURL_CSELECT_ERR : 0));
}

static void on_timeout(void *http)
{
    drive(http, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *curl, curl_socket_t socket, int what, void *context, void *watch)
{
    (void)curl;
    ph_http *http = context;
    short events =
        (short)((what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0));
    if (what == CURL_POLL_REMOVE)
        ph_watch_free(watch);
    else if (watch)
        ph_watch_set(watch, events);
    else
        curl_multi_assign(http->multi, socket,
                          ph_watch_new(http->loop, socket, events, on_ready, http));
    return 0;
}

static int set_timeout(CURLM *multi, long wait, void *context)
{
    (void)multi;
    ph_http *http = context;
    /* One more, because ph_now() rounds down and libcurl ignores a call that comes early. */
    ph_timer_set(http->timer, wait < 0 ? PH_NEVER : wait == 0 ? 0 : ph_now() + wait + 1);
    return 0;
}

ph_http *ph_http_new(ph_loop *loop)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    ph_http *http = PH_NEW(ph_http);
    http->whole = http;
    http->roots_folder = ph_roots_folder();
    http->loop = loop;
    http->multi = ph_must(curl_multi_init());
    http->timer = ph_timer_new(loop, on_timeout, http);
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETDATA, http);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERFUNCTION, set_timeout);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERDATA, http);
    return http;
}

ph_http *ph_http_new_part(ph_http *whole, ph_loop *part)
{
    ph_http *http = PH_NEW(ph_http);
    *http = (ph_http){.whole = whole, .loop = part};
    whole->parts++;
    return http;
}

ph_loop *ph_http_loop(const ph_http *http)
{
    return http->loop;
}

void ph_http_free(ph_http *http)
{
    if (!http)
        return;
    if (http->whole == http) {
        curl_multi_cleanup(http->multi);
        ph_timer_free(http->timer);
        curl_global_cleanup();
    } else {
        http->whole->parts--;
    }
    free(http);
}

/* ---- A request ---- */

static size_t receive(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    ph_request *request = context;
    if (size > request->body_limit - request->body.size) {
        free(request->refusal);
        request->refusal = ph_format("the reply is longer than %zu bytes", request->body_limit);
        return 0;
    }
    ph_buf_add(&request->body, data, size);
    return size;
}

static int about_to_send(void *context, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    ph_request *request = context;
    if (request->connected && request->only_once && !request->refusal)
        request->refusal = ph_strdup("the connection ended without a reply");
    request->connected |= !request->refusal;
    return request->refusal ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static CURLcode prepare_tls(CURL *curl, void *tls, void *context)
{
    (void)curl;
    ph_request *request = context;
    ph_error error;
    if (ph_roots_apply(tls, &error))
        return CURLE_OK;
    free(request->refusal);
    request->refusal = ph_strdup(error.text);
    return CURLE_SSL_CACERT_BADFILE;
}

/* libcurl keeps the file that it has read only if it is given no folder of certificates. */
static void trust_system_roots(ph_request *request)
{
    curl_easy_setopt(request->curl, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(request->curl, CURLOPT_CAPATH, request->http->whole->roots_folder);
    curl_easy_setopt(request->curl, CURLOPT_SSL_CTX_FUNCTION, prepare_tls);
    curl_easy_setopt(request->curl, CURLOPT_SSL_CTX_DATA, request);
}

/* Left alone, the pool shrinks with the number of requests and drops good connections. */
static void count_requests(ph_http *http, int change)
{
    http->requests += change;
    curl_multi_setopt(http->multi, CURLMOPT_MAXCONNECTS,
                      http->requests + SPARE_CONNECTIONS * PH_MAX(http->parts, 1));
}

ph_request *ph_request_new(ph_http *http, const char *url)
{
    ph_request *request = PH_NEW(ph_request);
    CURL *curl = ph_must(curl_easy_init());
    count_requests(http->whole, 1);
    request->http = http;
    request->curl = curl;
    request->body_limit = PH_MIB;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    /* With a connection to each request, one that hangs cannot take others with it. */
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "pubhouse/" PH_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    /* Else a request that ends during a hanging name look-up blocks until that is over. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    trust_system_roots(request);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, request);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, request->curl_problem);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, request);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, about_to_send);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, request);
    request->headers = ph_must(curl_slist_append(NULL, "Expect:"));
    return request;
}

CURL *ph_request_curl(ph_request *request)
{
    return request->curl;
}

void ph_request_header(ph_request *request, const char *name, const char *value)
{
    char *line = ph_format("%s: %s", name, value);
    const char *at = line;
    while ((uint8_t)*at >= ' ' && *at != 0x7f)
        at++;
    if (*at == '\0')
        request->headers = ph_must(curl_slist_append(request->headers, line));
    else if (!request->refusal)
        request->refusal = ph_format("the header %s holds a control character", name);
    free(line);
}

/* Lets the second attempt get as far as about_to_send(), whose error says what happened. */
static int feign_rewinding(void *context, curl_off_t offset, int origin)
{
    (void)context, (void)offset, (void)origin;
    return CURL_SEEKFUNC_OK;
}

void ph_request_never_resend(ph_request *request)
{
    request->only_once = true;
    curl_easy_setopt(request->curl, CURLOPT_SEEKFUNCTION, feign_rewinding);
}

void ph_request_limit_body(ph_request *request, size_t limit)
{
    request->body_limit = limit;
}

void ph_request_send(ph_request *request, ph_ms timeout, ph_response_fn *done, void *context)
{
    request->done = done;
    request->context = context;
    curl_easy_setopt(request->curl, CURLOPT_HTTPHEADER, request->headers);
    curl_easy_setopt(request->curl, CURLOPT_TIMEOUT_MS, (long)timeout);
    curl_multi_add_handle(request->http->whole->multi, request->curl);
}

void ph_request_give_up(ph_request *request, const char *problem)
{
    free(request->refusal);
    request->refusal = ph_strdup(problem);
    /* First, since `done` may free its body. */
    curl_multi_remove_handle(request->http->whole->multi, request->curl);
    finish(request->curl, CURLE_OPERATION_TIMEDOUT);
}

void ph_request_cancel(ph_request *request)
{
    if (!request)
        return;
    curl_multi_remove_handle(request->http->whole->multi, request->curl);
    curl_easy_cleanup(request->curl);
    count_requests(request->http->whole, -1);
    curl_slist_free_all(request->headers);
    ph_buf_done(&request->body);
    free(request->refusal);
    free(request);
}

void ph_buf_add_url_encoded(ph_buf *buf, ph_str text)
{
    if (text.size == 0)
        return;
    char *encoded = ph_must(curl_easy_escape(NULL, text.data, (int)text.size));
    ph_buf_add_text(buf, encoded);
    curl_free(encoded);
}
