/* The client's state, and what its files offer each other. */
#pragma once

#include "codes.h"
#include "pubhouse/clickhouse.h"
#include "wire.h"

#define FORMAT_WITH_MARKERS "RowBinaryWithNamesAndTypesAndDefaults"

struct ph_table {
    ph_table *next;
    ph_clickhouse *clickhouse;
    ph_table_settings settings;
    char *advice; /* for when it is missing */
    char *quoted; /* with its database, for SQL */
    ph_table_info facts;
    char *engine;
    char *engine_full; /* with its arguments and settings */
    bool shards_at_random;
    ph_ms survey_expires;

    /* Learnt from errors. */
    bool spans_many_partitions;
    bool may_not_sync;
};

typedef struct job job;

struct ph_clickhouse {
    ph_http *http;
    ph_clickhouse_settings settings;
    char *password;
    ph_table *tables;
    job *jobs;

    char *version;
    uint64_t allowed_pins; /* a bit for each; see pins.c */
    bool has_markers;
    bool refused_markers; /* so some server behind the URL is older than the one surveyed */
    bool signs_replies;   /* its own headers get through to us */
    long idle_seconds;    /* for which a connection can be kept and still be trusted */
};

/* ---- job.c: one call of the interface, as one HTTP request after another ---- */

typedef struct {
    int code; /* of an exception; else 0 */
    bool is_signed;
    bool counts_rows;
    uint64_t written_rows;
} reply_headers;

/* Each kind of job has this as its first member. */
struct job {
    job *next;
    ph_clickhouse *clickhouse;
    ph_table *table;
    void (*release)(job *self); /* frees what the rest of it owns; may be NULL */

    ph_buf parameters; /* of the next request */
    ph_request *request;
    reply_headers headers;
    void (*answered)(job *self, const ph_response *response);
};

typedef void answered_fn(job *self, const ph_response *response);

PH_ALLOCATES void *job_new(size_t size, ph_table *table);
void job_free(job *self); /* cancels its request */
void job_parameter(job *self, const char *name, const char *value);
void job_number(job *self, const char *name, uint64_t value);
/* Makes the request, which uses up the parameters. */
ph_request *job_request(job *self);
/* The same, with `sql` as the body. Frees `sql`. */
ph_request *job_query(job *self, ph_buf *sql);
void job_send(job *self, ph_ms timeout, answered_fn *answered);

/* ---- pins.c: server settings that must not be left to a user's profile ---- */

typedef enum {
    PINS_DESCRIBE = 1 << 0,
    PINS_INSERT = 1 << 1,
    PINS_SELECT = 1 << 2,
} pin_group;

/* Adds an SQL expression whose value is `allowed_pins`. */
void pins_add_survey(ph_buf *sql);
void job_pin_group(job *self, pin_group group);
/* False if the server does not know the setting, or the user may not change it. */
bool job_pin(job *self, const char *name, const char *value);
bool can_pin(const ph_clickhouse *clickhouse, const char *name);

/* ---- outcome.c: what a reply means ---- */

/* For a request that stores nothing: PH_DONE or PH_TRY_LATER. */
ph_outcome outcome_of_query(const job *self, const ph_response *response);
ph_outcome outcome_of_insert(const job *self, const ph_response *response, const ph_insert *insert);
/* For a reply that claims success, but is not what was asked for. */
ph_outcome outcome_of_nonsense(const job *self, const ph_response *response);
bool is_too_many_partitions(const ph_outcome *outcome);

/* ---- engine.c: what follows from a table's engine ---- */

bool engine_is(const ph_table *table, const char *family);
bool engine_deduplicates(const ph_table *table);
bool engine_shards_at_random(const ph_table *table);
