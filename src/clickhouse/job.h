/* A job is one call of the client's interface, carried out as one HTTP request after another. */
#pragma once

#include "reply.h"
#include "table.h"

/* Encoded, this still fits the 8 KiB that gateways commonly allow a URL. */
enum {
    LONGEST_STATEMENT_IN_URL = 2000
};

#define LARGEST_DEFINITIONS (16 * PH_MIB) /* in one reply */

typedef struct job job;
typedef void answered_fn(job *self, const server_reply *reply);

/* Each kind of job has this as its first member. */
struct job {
    job *next;
    ph_clickhouse *client;
    ph_table *table;
    void (*release)(job *self); /* frees what the rest of it owns; may be NULL */

    ph_buf parameters; /* of the next request's URL */
    ph_buf settings;   /* those of them that are settings, as SQL, if a gateway drops them */
    ph_request *request;
    const ph_insert *rows; /* whoever attaches rows to the request sets it, to keep them unlogged */
    reply_headers headers;
    answered_fn *answered;
    ph_ms timeout;
    server_route route;
};

PH_ALLOCATES void *job_new(size_t size, ph_table *table);
void job_free(job *self); /* cancels its request */

/* A parameter of the HTTP interface. */
void job_parameter(job *self, const char *name, const char *value);
/* A server setting, without which the request must fail. Of two values the last counts. */
void job_require(job *self, const char *name, const char *value);
/* One of `forced_settings`. False if the profile does not allow it, and it is not sent. */
bool job_force(job *self, const char *name, const char *value);
void job_force_all(job *self, statement_kind kind);
void job_add_own_settings(job *self); /* the user's clickHouseSettings */
/* What keeps the server from changing the values of rows. It must follow the user's settings. */
void job_set_row_settings(job *self, const ph_row_layout *layout);
/* Adds the settings so far as a SETTINGS clause, if they would not arrive in the URL. */
void job_add_settings_clause(const job *self, ph_buf *sql);

/* Makes the request, which uses up the parameters and settings. */
ph_request *job_request(job *self);
/* The same, with `sql` as the body, which no cache can answer: see sql_make_unique(). Frees it. */
ph_request *job_query(job *self, ph_buf *sql);
void job_send(job *self, ph_ms timeout, answered_fn *answered);
/* After a reply from an unwanted server: whether the next request may yet reach another. */
bool job_try_other_server(job *self);
/* Sends a query that nobody waits for, or not, by chance. Else the requests of each try could add
 * up to whole rounds of a balancer that takes its servers in turn, and never reach the wanted one.
 */
void job_shift_turns(ph_table *table);
