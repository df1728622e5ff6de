/* A client, and its tables. Several clients can share one ph_http. */
#pragma once

#include "pubhouse/base/http.h"
#include "pubhouse/clickhouse/table.h"
#include "pubhouse/ports.h"
#include "pubhouse/ports/finding.h"

typedef struct ph_clickhouse ph_clickhouse;

/* Reads the password; sends nothing yet. */
ph_clickhouse *ph_clickhouse_new(ph_http *http, const ph_clickhouse_settings *settings,
                                 ph_error *error);
/* Frees its tables too, and cancels the requests under way: they get no answer. Not to be called
 * from within an answer. */
void ph_clickhouse_free(ph_clickhouse *client);
/* Reads the password again, and forgets what was learnt from errors. On failure the old password
 * stays. */
PH_MUST_CHECK bool ph_clickhouse_reload(ph_clickhouse *client, ph_error *error);
/* Of the server in use. NULL until that has answered. */
const char *ph_clickhouse_version(const ph_clickhouse *client);

/* From now on it stores no row and changes no table. Each statement that would is given to `show`,
 * and the table is then described as if that had run. Call it before any port is taken. */
void ph_clickhouse_begin_dry_run(ph_clickhouse *client,
                                 void (*show)(void *context, const char *statement), void *context);

/* A new handle, which lasts as long as the client unless it is closed. Sends nothing. */
ph_table *ph_clickhouse_table(ph_clickhouse *client, const ph_table_settings *settings);
/* Its requests get no answer. No look may be under way, and it is not for within an answer. */
void ph_clickhouse_close_table(ph_clickhouse *client, ph_table *table);
/* How to make requests of it. It must have been described before any other is made. `cancel` ends
 * all but looks, also those of a review, a preview or a deletion, and may be called at any time. */
ph_table_port ph_table_port_of(ph_table *table);

/* ---- Several servers ----
 * One has to be chosen before any other request is made. From then on the client moves to another
 * by itself, and a failure that this may cure has `fails_over` set. */

bool ph_clickhouse_needs_choice(const ph_clickhouse *client);
/* Asks all of them, and takes the first that works. The answer is PH_DONE unless none does. */
void ph_clickhouse_choose(ph_clickhouse *client, const ph_server_needs *needs, ph_outcome_fn *done,
                          void *context);
void ph_clickhouse_cancel_choice(ph_clickhouse *client); /* at any time */
/* Fails if the choice was made without the table, and another server turns out to lack it. */
void ph_clickhouse_find_elsewhere(ph_clickhouse *client, ph_table *table, ph_outcome_fn *done,
                                  void *context);
/* For a table that gets rows, and has been described since the choice: from now on a server must
 * lead to the same data in it too. It fails if no other can. With one server it does nothing. */
PH_MUST_CHECK bool ph_clickhouse_admit(ph_clickhouse *client, ph_table *table, ph_error *error);
/* Reports what the choice has found of each server. */
void ph_clickhouse_review_choice(const ph_clickhouse *client, ph_reporter reporter);

typedef struct {
    const char *url; /* of the settings */
    uint64_t failovers;
} ph_server_in_use;

ph_server_in_use ph_clickhouse_server(const ph_clickhouse *client);
