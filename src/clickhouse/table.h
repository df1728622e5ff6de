/* What is known of a table: its names, its latest description, and how that has changed. */
#pragma once

#include "history.h"
#include "pubhouse/clickhouse/table.h"
#include "request.h"
#include "write_path.h"

/* Others may read it. They write only the part that is named after them. */
struct ph_table {
    ph_table *next; /* of its client */
    struct server *server;
    ph_table_settings settings;
    char *in_sql; /* its name, quoted and with its database */
    struct reply_table for_replies;

    /* As it was last described. */
    ph_table_info info;
    struct catalog catalog;
    struct write_path path;
    struct hazards hazards;
    uint64_t columns_backend; /* one that has the columns of `info`; 0 if all have */
    ph_error refusal; /* why rows or their values could be lost in it; empty if they could not */

    struct history history;
    ph_ms waits_for_view_until; /* 0 unless one has just been dropped */
    uint64_t changed_backend;   /* that the next description should be of; or 0 */
    /* One that each INSERT would meet again, and leave another copy of its rows. */
    struct {
        int code;    /* 0 once the views' queries have passed without rows */
        char *grant; /* that the user has lacked; else NULL */
    } view_failure;

    /* What only a dry run has made; see imagined.h. */
    struct {
        bool is_table;
        ph_schema own_columns; /* by its definition */
        ph_table *model;       /* or the table that this takes them from */
        ph_schema added_columns;
    } imagined;

    /* What a request leaves for the next of its kind. */
    struct {
        ph_error flags_refusal; /* empty unless the server has refused PH_DEFAULTS_FLAGGED */
        bool lacks_input_grant; /* which was the reason */
    } describe;
    struct {
        ph_schema agreed; /* what all backends had when they last agreed */
        struct backend_set agreed_by;
        uint64_t renames; /* the hash of those that were found last */
    } columns;
    struct {
        struct look_queue *queue; /* the client's */
        struct affinity affinity;
        const struct server *server; /* that the latest has gone to */
    } look;
    struct {
        bool spans_many_partitions;
        struct affinity refusals; /* since one has passed, by others than `columns_backend` */
    } insert;
    struct {
        bool may_not_sync;
        bool missed_replica; /* the last went to another backend than its SYNC REPLICA */
        uint64_t read_rows;  /* by the last */
    } lookup;
    struct {
        uint64_t blamed; /* the hash of the trial that has thrown last, and is sound */
    } views;
};

ph_table *table_new(struct server *server, struct look_queue *looks,
                    const ph_table_settings *settings);
void table_free(ph_table *table);
/* Its next requests go to `server`. The one before has had them since `former_since`. */
void table_move(ph_table *table, struct server *server, ph_ms former_since);
/* Forgets what was learnt from errors, since a person may have put it right. */
void table_reload(ph_table *table);

/* See request_new(). */
PH_ALLOCATES void *table_request(ph_table *table, size_t size, request_release_fn *release,
                                 ph_outcome_fn *done, void *context);
void table_cancel_requests(void *context); /* the port's `cancel` */
struct engine
table_engine_to_be(const ph_table *table); /* by its `definition`; it may be unnamed */
struct table_id table_id_of(const ph_table *table);
ph_field table_field(const ph_table *table); /* for the log */
bool table_gets_token(const ph_table *table);

/* ---- Changes ---- */

/* Takes over `grant`. A code of 0 forgets the failure, as a new definition does. */
void table_set_view_failure(ph_table *table, int code, char *grant);
/* It takes no rows until it has been described again. Those that reached its successor before that
 * would be taken for rows that the old one has lost, and be sent twice. */
void table_note_replaced(ph_table *table, const ph_error *error);
/* Takes note of an outcome that says that the table is missing, or that a view has failed. */
void table_note_failure(ph_table *table, const ph_outcome *outcome);

/* Compares what a look has seen on `backend` with the history, and takes note of a difference. */
bool table_is_unchanged(ph_table *table, const struct catalog *hashes, uint64_t backend);

/* A view is changed by dropping it and making it anew, and would miss the rows in between. So a
 * catalog that lacks one is not taken for a few seconds. `unconfirmed_since` is as in the port. */
bool table_must_wait_for_view(ph_table *table, const struct catalog *catalog, uint64_t backend,
                              ph_ms unconfirmed_since);
/* Takes over the catalog and the schema, leaves them empty, and counts the changes that they show.
 * Returns the tables in which a column may have been renamed. */
struct altered_tables table_update(ph_table *table, struct catalog *catalog,
                                   const struct write_path *path, ph_schema *schema,
                                   uint64_t columns_backend);
/* In place of that, for a table that is imagined: a MergeTree with these columns and no views. */
void table_imagine(ph_table *table, const ph_schema *columns);

/* These complete that. */
void table_count_rename(ph_table *table);
void table_set_defaults_style(ph_table *table, ph_defaults_style style);
