/* What a reply means. The table `rules` in reply.c gives each of the server's errors its outcome,
 * and the pipeline's retry policy acts on that. Pure functions: no I/O, no clock, no state. */
#pragma once

#include "catalog.h"
#include "pubhouse/base/http.h"
#include "pubhouse/ports/storage.h"

/* All zero before the first line. */
struct reply_headers {
    int code;       /* of an exception; else 0 */
    bool is_signed; /* it has one of ClickHouse's own headers */
    bool counts_rows;
    uint64_t written_rows;
    uint64_t read_rows;
    char backend_name[64];
    bool keeps_alive;
    long keep_alive_seconds;
};

void reply_read_header(struct reply_headers *headers, const char *line);

/* What has to be known of the table that a request is about. */
struct reply_table {
    const char *database;
    const char *name;
    const char *if_missing;        /* the advice for a table that does not exist */
    const struct catalog *catalog; /* of its write path; needed only for requests with rows */
    bool is_distributed;           /* the table itself */
    bool has_view_into_shards;     /* and all on its write path can be seen */
    bool may_reach_shards;         /* the table, or one that its views write to */
};

/* A reply, and what has to be known of its request in order to read it. */
struct reply {
    ph_response http;
    struct reply_headers headers;

    const char *url;
    uint64_t server;       /* tells the URLs of a list apart; 0 if there is only one */
    bool should_be_signed; /* earlier replies were */
    bool fails_over;       /* as in ph_outcome */
    bool expects_no_table; /* as in the request */
    const struct reply_table *table;
    const ph_insert *rows; /* that it carried; NULL if none */
};

/* The code of the server's exception, or 0. */
int reply_code(const struct reply *reply);
uint64_t reply_backend(const struct reply *reply); /* see server.h */
/* The request was sent, and we or a gateway gave up waiting for the answer. */
bool reply_has_timed_out(const struct reply *reply);
/* Anything on the way can say 200. */
bool reply_lacks_signature(const struct reply *reply);
bool reply_has_too_many_partitions(const struct reply *reply);

/* How a server is doing, from worst to best. */
enum health {
    HEALTH_UNFIT, /* it leads to other data, which no reply alone shows */
    HEALTH_DOWN,
    HEALTH_IMPAIRED, /* it answers, with an error that another server may not have */
    HEALTH_WELL,
};

/* A timeout says nothing, since it may be the request that is slow. */
enum health reply_health(const struct reply *reply);

/* For a request that stores nothing: PH_DONE or PH_TRY_LATER. */
ph_outcome outcome_of_query(const struct reply *reply);
/* For a reply that claims success, but is not what was asked for. */
ph_outcome outcome_of_unexpected(const struct reply *reply);
ph_outcome outcome_of_insert(const struct reply *reply, const ph_insert *insert);
/* For a query that does what a view would: PH_VIEW_REJECTED if it throws as that can. */
ph_outcome outcome_of_trial(const struct reply *reply);
