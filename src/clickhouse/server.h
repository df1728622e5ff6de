/* What one URL leads to: how to reach it, what it can do, and how it has been answering. Behind a
 * balancer that is several backends, which count as one server here. */
#pragma once

#include "balancer.h"
#include "profile.h"
#include "pubhouse/clickhouse/settings.h"
#include "reply.h"

struct server;

/* Reads the password. What the arguments point to must outlive the server. */
struct server *server_new(ph_http *http, const char *url, const ph_clickhouse_settings *settings,
                          ph_error *error);
void server_free(struct server *server);
/* As ph_clickhouse_reload(). */
PH_MUST_CHECK bool server_reload(struct server *server, ph_error *error);

/* ---- Reaching it ---- */

const char *server_url(const struct server *server);
const ph_clickhouse_settings *server_settings(const struct server *server);
/* With the credentials and the certificates. `parameters` follow the `?` of the URL. */
ph_request *server_open(const struct server *server, const char *parameters);
/* Adds the statement that gives the user a grant, such as "SELECT ON db.events". */
void server_add_grant(const struct server *server, ph_buf *sql, const char *grant);

/* ---- What it can do ---- */

/* Of the server, and of the way to it. All zero until it has answered. */
struct capabilities {
    char version[32];
    unsigned version_number; /* 2607 for 26.7 */
    char time_zone[64];
    struct profile profile;
    bool has_markers;   /* it reads FORMAT_WITH_MARKERS */
    bool signs_replies; /* its own headers get through to us */
    /* A gateway takes settings out of the URL. A SETTINGS clause makes up for most of them, but
     * comes too late for those FOR_LONG_QUERY, and cannot carry a query_id. */
    bool drops_parameters;
};

const struct capabilities *server_capabilities(const struct server *server);
const struct profile *server_profile(const struct server *server);
bool server_needs_capabilities(const struct server *server); /* they are unknown, or old */
void server_set_capabilities(struct server *server, const struct capabilities *capabilities);
/* Whether the settings FOR_LONG_QUERY take effect. */
bool server_takes_long_queries(const struct server *server);
bool server_takes_markers(const struct server *server);
/* One of the backends is older than the one that told its capabilities. */
void server_note_refusal_of_markers(struct server *server);

/* ---- Its health ---- */

/* Every reply comes here, with the timeout that its request had. */
void server_note_reply(struct server *server, const struct reply *reply, ph_ms timeout);
ph_ms server_timeout(const struct server *server);
/* For a small query that any backend can answer, so that one which hangs does not hold up the
 * others. It grows with each such query that times out. */
ph_ms server_query_timeout(const struct server *server);

/* Those that have answered, and are not known to be gone. */
const struct backend_set *server_backends(const struct server *server);
void server_forget_backends(struct server *server, const struct backend_set *gone);

/* Whether a replica of one of its shards has lately failed to answer. */
bool server_lacks_replica(const struct server *server);
void server_note_lack_of_replica(struct server *server);
