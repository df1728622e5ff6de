/* What is known of a table: its names, its latest description, and how that has changed. */
#pragma once

#include "hazards.h"
#include "history.h"
#include "request.h"
#include "view_queries.h"

struct table;

struct table *table_new(struct request_pool *pool, const ph_table_settings *settings);
void table_free(struct table *table);

const ph_table_settings *table_settings(const struct table *table);
const char *table_in_sql(const struct table *table); /* its name, quoted and with its database */
ph_field table_field(const struct table *table);     /* for the log */

/* ---- Requests about it ---- */

struct server *table_server(const struct table *table);
/* See request_new(). */
PH_ALLOCATES void *table_request(struct table *table, size_t size, request_release_fn *release,
                                 ph_outcome_fn *done, void *context);
void table_cancel_requests(struct table *table);
void table_shift_turns(struct table *table); /* see request_pool_shift_turns() */

/* ---- As it was last described ---- */

const ph_table_info *table_info(const struct table *table);
const ph_schema *table_schema(const struct table *table);
const struct catalog *table_catalog(const struct table *table);
const struct write_path *table_path(const struct table *table);
const struct hazards *table_hazards(const struct table *table);
/* One that has the columns of table_schema(); 0 if all have. */
uint64_t table_columns_backend(const struct table *table);
/* It grows with each description that has a definition which is new. */
unsigned table_revision(const struct table *table);
bool table_gets_token(const struct table *table);
/* See view_queries_find(). */
struct view_list table_views(struct table *table, const ph_insert *rows);

/* False while rows could be lost in it, or their values. */
PH_MUST_CHECK bool table_takes_rows(const struct table *table, ph_error *error);
/* It takes none until it has been described again. Rows that reached its successor before that
 * would be taken for rows that the old one has lost, and be sent twice. */
void table_note_replaced(struct table *table, const ph_error *error);
/* The same, if the outcome says that it does not exist. */
void table_note_if_missing(struct table *table, const ph_outcome *outcome);

/* ---- Changes ---- */

/* Compares what a look has seen on `backend` with the history, and takes note of a difference. */
bool table_is_unchanged(struct table *table, const struct catalog *hashes, uint64_t backend);
/* The one that the next description should be of; or 0. */
uint64_t table_changed_backend(const struct table *table);
void table_note_changed_backend(struct table *table, uint64_t backend);

/* A view is changed by dropping it and making it anew, and would miss the rows in between. So a
 * catalog that lacks one is not taken for a few seconds. `unconfirmed_since` is as in the port. */
bool table_must_wait_for_view(struct table *table, const struct catalog *catalog, uint64_t backend,
                              ph_ms unconfirmed_since);
/* Takes over the catalog and the schema, leaves them empty, and counts the changes that they show.
 * Returns the tables in which a column may have been renamed. */
struct altered_tables table_update(struct table *table, struct catalog *catalog,
                                   const struct write_path *path, ph_schema *schema,
                                   uint64_t columns_backend);
/* These complete that. */
void table_count_rename(struct table *table);
void table_set_defaults_style(struct table *table, ph_defaults_style style);
