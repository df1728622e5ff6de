/* The client's state: how to reach the server, and what is known of it. */
#pragma once

#include "balancer.h"
#include "forced_settings.h"
#include "pubhouse/clickhouse.h"

#define FORMAT_WITH_MARKERS "RowBinaryWithNamesAndTypesAndDefaults"

/* What the server and the way to it can do; see capabilities.h. */
typedef struct {
    char version[32]; /* empty until the server has answered */
    unsigned version_number;
    char time_zone[64];
    user_profile profile;
    bool has_markers;      /* it reads FORMAT_WITH_MARKERS */
    bool signs_replies;    /* its own headers get through to us */
    bool drops_parameters; /* a gateway takes settings out of the URL */
} server_capabilities;

struct ph_clickhouse {
    ph_http *http;
    ph_clickhouse_settings settings;
    char *password;
    ph_table *tables;
    struct job *jobs;
    struct look *looks; /* that wait for a query */

    server_set servers; /* that the URL has led to, and are not known to be gone */
    server_capabilities server;
    ph_ms capabilities_expire;
    /* One of the servers behind the URL is older than the one that told its capabilities. */
    ph_ms avoid_markers_until;
    ph_ms lacks_replica_until; /* see catalog_query.h */
    struct {
        ph_ms timeout, until;
    } slow;            /* see client_query_timeout() */
    long idle_seconds; /* for which a connection can be kept and still be trusted */
};

static inline ph_ms client_timeout(const ph_clickhouse *client)
{
    return client->settings.timeout_seconds * PH_SECOND;
}

/* For a small query that any server can answer, so that one which hangs does not hold up the
 * others. It grows with each such query that times out. */
ph_ms client_query_timeout(const ph_clickhouse *client);
void client_note_timeout(ph_clickhouse *client, ph_ms timeout);

/* Whether the settings FOR_LONG_QUERY take effect. In a SETTINGS clause they come too late. */
static inline bool client_takes_long_queries(const ph_clickhouse *client)
{
    return !client->server.drops_parameters &&
           profile_allows_all(&client->server.profile, FOR_LONG_QUERY);
}
