/* What a reply means. Pure functions: no I/O, no clock, no state. */
#pragma once

#include "pubhouse/base/loop.h"
#include "pubhouse/ports/storage.h"

typedef struct {
    int code;       /* of an exception; else 0 */
    bool is_signed; /* it has one of ClickHouse's own headers */
    bool counts_rows;
    uint64_t written_rows;
    uint64_t read_rows;
    char server_name[64];
} reply_headers;

/* A reply, and what has to be known of its request in order to read it. */
typedef struct {
    ph_response http;
    reply_headers headers;

    const ph_insert *rows; /* that it carried; NULL if none */
    const char *culprits;  /* if they have failed, as add_culprits() words them; else NULL */
    const char *url;
    const char *database;
    const char *table;
    const char *if_missing;    /* the advice for a table that does not exist */
    bool should_be_signed;     /* earlier replies were */
    bool is_distributed;       /* the table itself */
    bool has_view_into_shards; /* and all on its write path can be seen */
    bool may_reach_shards;     /* the table, or one that its views write to */
} server_reply;

/* For a request that stores nothing: PH_DONE or PH_TRY_LATER. */
ph_outcome outcome_of_query(const server_reply *reply);
ph_outcome outcome_of_insert(const server_reply *reply, const ph_insert *insert);
/* For a query that does what a view would: PH_VIEW_REJECTED if it throws as that can. */
ph_outcome outcome_of_trial(const server_reply *reply);
/* For a reply that claims success, but is not what was asked for. */
ph_outcome outcome_of_unexpected(const server_reply *reply);

/* Where a text last has a phrase, or NULL. */
const char *find_last(ph_str text, const char *phrase);

/* The code of the server's exception, or 0. */
int reply_code(const server_reply *reply);
/* What tells apart the servers behind one URL; 0 if it names none. */
uint64_t reply_server(const server_reply *reply);
/* The request was sent, and we or a gateway gave up waiting for the answer. */
bool has_timed_out(const ph_response *response);
/* Whether a failure says nothing about its statement: no server has answered, or a busy one. */
bool is_passing_trouble(const ph_outcome *outcome);
bool is_too_many_partitions(const ph_outcome *outcome);
