/* What one URL leads to: how to reach it, what it can do, and how it has been answering. Behind a
 * balancer that is several backends, which count as one server here. */
#pragma once

#include "profile.h"
#include "pubhouse/clickhouse/settings.h"
#include "reply.h"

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

enum {
    MOST_BACKENDS = 32 /* that are remembered */
};

/* All zero is an empty set. */
struct backend_set {
    uint64_t backends[MOST_BACKENDS];
    size_t count;
};

/* Others may read it. */
struct server {
    ph_http *http;
    const char *url;
    const ph_clickhouse_settings *settings;
    struct server_set *set;
    struct request *requests; /* under way; request.c keeps the list */

    struct capabilities capabilities;
    ph_ms capabilities_expire;
    ph_ms avoids_markers_until;

    struct backend_set backends; /* that have answered, and are not known to be gone */
    ph_ms lacks_replica_until;
    struct {
        ph_ms timeout, until;
    } slow;            /* see server_query_timeout() */
    long idle_seconds; /* for which a connection can be kept and still be trusted */
};

struct ph_table;

/* Hears how several servers are doing. All zero is nobody. */
struct server_observer {
    void *context;
    /* Every reply. Returns whether it is a failure that another server may cure. */
    bool (*hear)(void *context, const struct server *server, const struct reply *reply);
    /* A table of the one in use has a new definition. */
    void (*note_change)(void *context, const struct ph_table *table);
    /* Why the one in use is about to be left; NULL if it is not. */
    const ph_error *(*reason_to_leave)(void *context);
};

/* The servers of a client, one for each URL. */
struct server_set {
    struct server *servers;
    size_t count;
    char *password;
    struct server *current;
    struct server *former; /* the one in use before that, while it answers; or NULL */
    struct server_observer observer;
    struct {
        void (*show)(void *context, const char *statement); /* NULL unless it is a dry run */
        void *context;
    } dry_run;
};

/* Reads the password. What the arguments point to must outlive the set. Call server_set_done() in
 * either case. */
PH_MUST_CHECK bool server_set_init(struct server_set *set, ph_http *http,
                                   const ph_clickhouse_settings *settings, ph_error *error);
void server_set_done(struct server_set *set);
/* As ph_clickhouse_reload(). */
PH_MUST_CHECK bool server_set_reload(struct server_set *set, ph_error *error);

/* ---- Reaching it ---- */

/* With the credentials and the certificates. `parameters` follow the `?` of the URL. */
ph_request *server_open(const struct server *server, const char *parameters);
/* Adds the statement that gives the user a grant, such as "SELECT ON db.events". */
void server_add_grant(const struct server *server, ph_buf *sql, const char *grant);

/* ---- What it can do ---- */

void server_note_capabilities(struct server *server, const struct capabilities *capabilities);
/* Whether the settings FOR_LONG_QUERY take effect. */
bool server_takes_long_queries(const struct server *server);
/* These two are about all of its set, since a batch may go on to any. */
bool server_takes_markers(const struct server *server);
unsigned server_oldest_version(const struct server *server); /* of those that have answered */
/* One of the backends is older than the one that told its capabilities. */
void server_note_refusal_of_markers(struct server *server);

/* ---- Its backends ----
 * A request cannot say which it wants, so whoever needs a certain one asks again until that
 * answers. Each is known by a hash of the name in its replies, which is `server` in ph_outcome. */

bool backend_set_has(const struct backend_set *set, uint64_t backend);
/* Both do nothing for 0, which names no backend. */
void backend_set_add(struct backend_set *set, uint64_t backend);
void backend_set_remove(struct backend_set *set, uint64_t backend);

/* Where a series of requests has led. All zero is its start. */
struct affinity {
    uint64_t backend; /* that has sent the latest reply */
    /* A balancer may keep each connection on one backend. */
    enum {
        AFFINITY_VARIES,
        AFFINITY_REPEATS, /* the last two have reached the same */
        AFFINITY_LEAVING, /* so the next closes its connection afterwards */
    } state;
    unsigned misses;
};

void affinity_note_reply(struct affinity *affinity, uint64_t backend);
/* The next request should reach another backend than the latest. */
void affinity_leave(struct affinity *affinity);
/* The same, but false once so many requests have missed a backend that it is not worth another.
 *
 * The caller then makes do with the backends that have answered, and a later request corrects that.
 * So this gives up far sooner than the pipeline, which sends rows again, and may repeat them, when
 * it takes the backend of an INSERT for gone. */
bool affinity_try_another(struct affinity *affinity, const struct server *server);

/* Until they answer again. */
void server_forget_backends(struct server *server, const struct backend_set *gone);

/* ---- Its health ---- */

/* Every reply comes here, with the timeout that its request had. It sets `fails_over`. */
void server_note_reply(struct server *server, struct reply *reply, ph_ms timeout);
/* For these two, see the observer. */
const ph_error *server_reason_to_leave(const struct server *server);
void server_note_change(const struct server *server, const struct ph_table *table);
ph_ms server_timeout(const struct server *server);
/* For a small query that any backend can answer, so that one which hangs does not hold up the
 * others. It grows with each such query that times out. */
ph_ms server_query_timeout(const struct server *server);

/* Whether a replica of one of its shards has lately failed to answer. */
bool server_lacks_replica(const struct server *server);
void server_note_lack_of_replica(struct server *server);
