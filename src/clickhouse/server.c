#include "server.h"

#include "codes.h"
#include "pubhouse/sql/quoting.h"

#include <stdlib.h>

#define CAPABILITIES_LIFE (60 * PH_SECOND)
#define MARKERS_AVOIDED_FOR (600 * PH_SECOND)
#define TIME_WITHOUT_REPLICA (30 * PH_SECOND)
#define SHORT_TIMEOUT (5 * PH_SECOND)
#define SLOW_TIME (300 * PH_SECOND) /* for which timeouts stay longer after one has passed */

enum {
    /* A balancer that picks at random misses a backend so often once in ten million times. */
    TRIES_FOR_EACH_BACKEND = 16
};

static bool read_password(struct server_set *set, ph_error *error)
{
    const ph_clickhouse_settings *settings = set->current->settings;
    char *password = settings->read_password(settings->password_source, error);
    if (!password)
        return false;
    free(set->password);
    set->password = password;
    return true;
}

bool server_set_init(struct server_set *set, ph_http *http, const ph_clickhouse_settings *settings,
                     ph_error *error)
{
    *set = (struct server_set){.count = settings->urls.count};
    set->servers = set->current = ph_alloc_zero(set->count, sizeof *set->servers);
    for (size_t i = 0; i < set->count; i++)
        set->servers[i] = (struct server){
            .http = http,
            .url = settings->urls.urls[i],
            .settings = settings,
            .set = set,
            .idle_seconds = 2,
        };
    return read_password(set, error);
}

void server_set_done(struct server_set *set)
{
    free(set->password);
    free(set->servers);
}

bool server_set_reload(struct server_set *set, ph_error *error)
{
    for (size_t i = 0; i < set->count; i++) {
        set->servers[i].capabilities_expire = 0;
        set->servers[i].avoids_markers_until = 0;
    }
    return read_password(set, error);
}

/* ---- Reaching it ---- */

static void authenticate(const struct server *server, ph_request *request)
{
    const char *user = server->settings->username;
    if (strchr(user, ':')) { /* which Basic takes for the end of the name */
        ph_request_header(request, "X-ClickHouse-User", user);
        ph_request_header(request, "X-ClickHouse-Key", server->set->password);
    } else {
        curl_easy_setopt(ph_request_curl(request), CURLOPT_USERNAME, user);
        curl_easy_setopt(ph_request_curl(request), CURLOPT_PASSWORD, server->set->password);
    }
}

static void set_certificates(const ph_clickhouse_settings *settings, CURL *curl)
{
    if (settings->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, settings->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, NULL); /* which sets the system's roots */
    }
    curl_easy_setopt(curl, CURLOPT_SSLCERT, settings->cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, settings->key_file);
    curl_easy_setopt(curl, CURLOPT_KEYPASSWD, ""); /* else OpenSSL asks at the terminal */
}

ph_request *server_open(const struct server *server, const char *parameters)
{
    char *url = ph_format("%s/?%s", server->url, parameters);
    ph_request *request = ph_request_new(server->http, url);
    free(url);
    curl_easy_setopt(ph_request_curl(request), CURLOPT_MAXAGE_CONN, server->idle_seconds);
    authenticate(server, request);
    set_certificates(server->settings, ph_request_curl(request));
    return request;
}

void server_add_grant(const struct server *server, ph_buf *sql, const char *grant)
{
    ph_buf_printf(sql, "GRANT %s TO ", grant);
    ph_sql_add_name(sql, server->settings->username);
    ph_sql_add(sql, ";");
}

/* ---- What it can do ---- */

void server_note_capabilities(struct server *server, const struct capabilities *capabilities)
{
    server->capabilities = *capabilities;
    server->capabilities_expire = ph_now() + CAPABILITIES_LIFE;
}

bool server_takes_long_queries(const struct server *server)
{
    return !server->capabilities.drops_parameters &&
           profile_allows_all(&server->capabilities.profile, FOR_LONG_QUERY);
}

bool server_takes_markers(const struct server *server)
{
    const struct server_set *set = server->set;
    for (const struct server *each = set->servers; each < set->servers + set->count; each++)
        if (!each->capabilities.has_markers || ph_now() < each->avoids_markers_until)
            return false;
    return true;
}

unsigned server_oldest_version(const struct server *server)
{
    const struct server_set *set = server->set;
    unsigned oldest = server->capabilities.version_number;
    for (const struct server *each = set->servers; each < set->servers + set->count; each++)
        if (each->capabilities.version_number)
            oldest = PH_MIN(oldest, each->capabilities.version_number);
    return oldest;
}

void server_note_refusal_of_markers(struct server *server)
{
    server->avoids_markers_until = ph_now() + MARKERS_AVOIDED_FOR;
}

/* ---- Its backends ---- */

static size_t index_of(const struct backend_set *set, uint64_t backend)
{
    size_t index = 0;
    while (index < set->count && set->backends[index] != backend)
        index++;
    return index;
}

bool backend_set_has(const struct backend_set *set, uint64_t backend)
{
    return index_of(set, backend) < set->count;
}

void backend_set_add(struct backend_set *set, uint64_t backend)
{
    if (backend && !backend_set_has(set, backend) && set->count < MOST_BACKENDS)
        set->backends[set->count++] = backend;
}

void backend_set_remove(struct backend_set *set, uint64_t backend)
{
    size_t index = index_of(set, backend);
    if (index < set->count)
        set->backends[index] = set->backends[--set->count];
}

void affinity_note_reply(struct affinity *affinity, uint64_t backend)
{
    bool repeats = backend == affinity->backend && affinity->state != AFFINITY_LEAVING;
    affinity->state = repeats ? AFFINITY_REPEATS : AFFINITY_VARIES;
    affinity->backend = backend;
}

void affinity_leave(struct affinity *affinity)
{
    if (affinity->state == AFFINITY_REPEATS)
        affinity->state = AFFINITY_LEAVING;
}

bool affinity_try_another(struct affinity *affinity, const struct server *server)
{
    if (affinity->misses >= TRIES_FOR_EACH_BACKEND * server->backends.count)
        return false;
    affinity->misses++;
    affinity_leave(affinity);
    return true;
}

void server_forget_backends(struct server *server, const struct backend_set *gone)
{
    for (size_t i = 0; i < gone->count; i++)
        backend_set_remove(&server->backends, gone->backends[i]);
}

/* ---- Its health ---- */

ph_ms server_timeout(const struct server *server)
{
    return server->settings->timeout_seconds * PH_SECOND;
}

ph_ms server_query_timeout(const struct server *server)
{
    if (server->backends.count < 2)
        return server_timeout(server);
    bool was_slow = ph_now() < server->slow.until;
    return PH_MIN(was_slow ? server->slow.timeout : SHORT_TIMEOUT, server_timeout(server));
}

/* It may be that all backends are slow, and not that one hangs. */
static void note_timeout(struct server *server, ph_ms timeout)
{
    ph_ms usual = server_query_timeout(server);
    if (timeout > usual)
        return;
    server->slow.timeout = PH_MAX(usual, 2 * timeout);
    server->slow.until = ph_now() + SLOW_TIME;
}

/* Its file may have been rotated. If that cannot be read, the server's error stands. */
static void note_refusal_of_password(struct server *server)
{
    char *refused = ph_strdup(server->set->password);
    ph_error error;
    if (read_password(server->set, &error) && strcmp(refused, server->set->password) != 0)
        ph_info("the password has changed; using the new one",
                PH_TEXT("user", server->settings->username));
    free(refused);
}

void server_note_reply(struct server *server, struct reply *reply, ph_ms timeout)
{
    const struct server_observer *observer = &server->set->observer;
    reply->fails_over = observer->hear && observer->hear(observer->context, server, reply);
    backend_set_add(&server->backends, reply_backend(reply));
    /* An INSERT that meets the server closing an idle connection has an unknown outcome. */
    if (reply->headers.keeps_alive)
        server->idle_seconds = PH_MAX(reply->headers.keep_alive_seconds - 2, 1);
    if (reply_has_timed_out(reply))
        note_timeout(server, timeout);
    if (reply->http.status != 200) /* the server may have been replaced */
        server->capabilities_expire = 0;
    if (reply_code(reply) == CODE_AUTHENTICATION_FAILED || reply->http.status == 401)
        note_refusal_of_password(server);
}

const ph_error *server_reason_to_leave(const struct server *server)
{
    const struct server_observer *observer = &server->set->observer;
    return observer->reason_to_leave ? observer->reason_to_leave(observer->context) : NULL;
}

void server_note_change(const struct server *server, const struct ph_table *table)
{
    const struct server_observer *observer = &server->set->observer;
    if (observer->note_change)
        observer->note_change(observer->context, table);
}

bool server_lacks_replica(const struct server *server)
{
    return ph_now() < server->lacks_replica_until;
}

void server_note_lack_of_replica(struct server *server)
{
    server->lacks_replica_until = ph_now() + TIME_WITHOUT_REPLICA;
}
