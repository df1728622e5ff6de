/* ClickHouse over HTTP(S): describing tables, inserting rows and reading dead letters back.
 * Every request is one attempt, answered from the loop; whether to try again is the caller's. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/loop.h"
#include "pubhouse/storage.h"

/* An idle hosted service can take a minute or more to wake. */
#define PH_WAKING_TIME (120 * PH_SECOND)

typedef struct ph_clickhouse ph_clickhouse;

/* Reads the password; sends nothing yet. `config` must outlive it. */
ph_clickhouse *ph_clickhouse_new(ph_http *http, const ph_config *config, ph_error *error);
/* Cancels the requests under way: they get no answer. */
void ph_clickhouse_free(ph_clickhouse *clickhouse);
/* Reads the password file again. On failure the old password stays. */
PH_MUST_CHECK bool ph_clickhouse_reload(ph_clickhouse *clickhouse, ph_error *error);

/* A table must have been described before anything else is asked about it. */
void ph_clickhouse_describe(ph_clickhouse *clickhouse, ph_destination table, ph_described_fn *done,
                            void *context);
/* The latest facts, valid until the loop turns. */
const ph_table_info *ph_clickhouse_table_info(const ph_clickhouse *clickhouse,
                                              ph_destination table);
const char *ph_clickhouse_engine(const ph_clickhouse *clickhouse, ph_destination table);
/* Whether it is a Distributed table that would deal the same rows out differently next time. */
bool ph_clickhouse_shards_at_random(const ph_clickhouse *clickhouse, ph_destination table);
const char *ph_clickhouse_version(const ph_clickhouse *clickhouse);

void ph_clickhouse_insert(ph_clickhouse *clickhouse, ph_destination table, const ph_insert *insert,
                          ph_outcome_fn *done, void *context);
void ph_clickhouse_look_up(ph_clickhouse *clickhouse, ph_destination table, const ph_lookup *lookup,
                           ph_outcome_fn *done, void *context);
/* Whether the table has what a lookup needs. If not, `fix` gets the statements that add it. */
PH_MUST_CHECK bool ph_clickhouse_can_look_up(const ph_clickhouse *clickhouse, ph_destination table,
                                             ph_buf *fix, ph_error *error);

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
ph_letter_reader *ph_letter_reader_new(ph_clickhouse *clickhouse, ph_ms since, ph_ms until,
                                       const ph_letter_events *events);
void ph_letter_reader_resume(ph_letter_reader *reader);
void ph_letter_reader_free(ph_letter_reader *reader); /* before its ph_clickhouse */
