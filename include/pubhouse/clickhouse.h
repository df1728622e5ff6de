/* ClickHouse over HTTP(S): describing tables, inserting rows and reading dead letters back.
 * Every request is one attempt, answered from the loop; whether to try again is the caller's. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/loop.h"
#include "pubhouse/storage.h"

/* An idle hosted service can take a minute or more to wake. */
#define PH_WAKING_TIME (120 * PH_SECOND)

/* ---- The client ---- */

/* What it points to must outlive the client. What is unset is NULL. */
typedef struct {
    const char *url;
    const char *username;
    /* Returns the password as it is now, which the client frees, or NULL. */
    char *(*read_password)(const void *source, ph_error *error);
    const void *password_source;
    const char *ca_file;
    const char *cert_file;
    const char *key_file;
    unsigned timeout_seconds;

    /* For INSERTs. */
    bool compress;
    bool deduplicate;
    bool distributed_sync;
    bool server_enforces_timeout; /* so that an INSERT ends in time even if this process dies */
    unsigned max_block_rows;
    const char *quorum; /* digits or "auto" */
    ph_pairs extra;     /* the user's own server settings */
} ph_clickhouse_settings;

typedef struct ph_clickhouse ph_clickhouse;

/* Reads the password; sends nothing yet. */
ph_clickhouse *ph_clickhouse_new(ph_http *http, const ph_clickhouse_settings *settings,
                                 ph_error *error);
/* Frees its tables too, and cancels the requests under way: they get no answer. */
void ph_clickhouse_free(ph_clickhouse *clickhouse);
/* Reads the password again, and forgets what was learnt from errors. On failure the old password
 * stays. */
PH_MUST_CHECK bool ph_clickhouse_reload(ph_clickhouse *clickhouse, ph_error *error);
/* NULL until the server has answered. */
const char *ph_clickhouse_version(const ph_clickhouse *clickhouse);

/* ---- Tables ---- */

typedef struct {
    const char *database;
    const char *name;
    const char *setting; /* the one that names the table, for advice: "clickHouseTable" */
} ph_table_settings;

typedef struct ph_table ph_table;

/* A new handle, which lasts as long as the client. The texts must outlive it. Sends nothing. */
ph_table *ph_clickhouse_table(ph_clickhouse *clickhouse, const ph_table_settings *settings);
const ph_table_settings *ph_table_settings_of(const ph_table *table);

/* A table must have been described before anything below is asked about it. */
void ph_table_describe(ph_table *table, ph_described_fn *done, void *context);
/* The latest. The pointer stays valid; what it points to may change when the loop turns. */
const ph_table_info *ph_table_info_of(const ph_table *table);
const char *ph_table_engine(const ph_table *table);
/* Whether it is a Distributed table that would deal the same rows out differently next time. */
bool ph_table_shards_at_random(const ph_table *table);

void ph_table_insert(ph_table *table, const ph_insert *insert, ph_outcome_fn *done, void *context);
void ph_table_look_up(ph_table *table, const ph_lookup *lookup, ph_outcome_fn *done, void *context);
/* Whether the table has what a lookup needs. If not, `fix` gets the statements that add it. */
PH_MUST_CHECK bool ph_table_can_look_up(const ph_table *table, ph_buf *fix, ph_error *error);

/* ---- Reading the dead-letter table ---- */

typedef struct ph_letter_reader ph_letter_reader;

typedef struct {
    void *context;
    /* The message as far as the table kept it, borrowed. False: not now; it is offered again
     * after ph_letter_reader_resume(). */
    bool (*letter)(void *context, const ph_message *message, bool view_failure);
    ph_outcome_fn *ended;
} ph_letter_events;

/* Streams the letters with `since <= failed_at < until`, oldest first. INT64_MIN and PH_NEVER
 * leave the ends open. */
ph_letter_reader *ph_letter_reader_new(ph_table *table, ph_ms since, ph_ms until,
                                       const ph_letter_events *events);
void ph_letter_reader_resume(ph_letter_reader *reader);
void ph_letter_reader_free(ph_letter_reader *reader); /* before its ph_clickhouse */
