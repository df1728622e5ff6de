/* A request to the client, carried out as one HTTP exchange after another. Each exchange is given
 * its parameters and settings, is then opened, and is then sent. */
#pragma once

#include "server.h"

/* Encoded, this still fits the 8 KiB that gateways commonly allow a URL. */
enum {
    LONGEST_STATEMENT_IN_URL = 2000
};

/* A query that is put together from parts takes no more of them beyond this size. */
#define ENOUGH_SQL (32 * PH_KIB)

/* `self` is what request_new() has returned. */
typedef void request_answered_fn(void *self, const struct reply *reply);
typedef void request_release_fn(void *self);

/* Each kind of request has this as its first member. */
struct request {
    struct request *next;
    struct server *server; /* that it goes to */
    const struct reply_table *table;
    bool is_held;          /* see request_hold() */
    bool expects_no_table; /* may be set: a server that lacks the table is then well */
    request_release_fn *release;
    ph_outcome_fn *done;
    void *context;
    struct affinity affinity; /* may be set, to go on with a series that others have begun */

    /* Of the next exchange. */
    ph_buf parameters;
    ph_buf settings; /* those of them that are settings, as SQL, if a gateway drops them */

    /* Of the latest. */
    ph_request *http; /* NULL once it has ended */
    curl_mime *form;
    struct body *body;
    const ph_insert *rows;
    struct reply_headers headers;
    request_answered_fn *answered;
    ph_ms timeout;
};

/* Allocates `size` cleared bytes. `table` is NULL if the request is about none, or about several.
 * `release`, which may be NULL, frees what the rest of those bytes own. `done` is for
 * request_finish(). */
PH_ALLOCATES void *request_new(struct server *server, const struct reply_table *table, size_t size,
                               request_release_fn *release, ph_outcome_fn *done, void *context);
/* Calls `done`, and frees the request. */
void request_finish(struct request *request, const ph_outcome *outcome);
/* Frees it without an answer. */
void request_free(struct request *request);
/* Ends its exchange. The next goes to `server`. */
void request_move(struct request *request, struct server *server);
/* Keeps it from being cancelled with its table's, for whoever is going to free it. */
void request_hold(struct request *request);
void requests_cancel(struct server *server, const struct reply_table *table);
void requests_cancel_all(struct server *server);
/* Has all that wait for the server time out now. */
void requests_give_up(struct server *server, const char *problem);

/* ---- Parameters and settings ---- */

/* A parameter of the HTTP interface. */
void request_parameter(struct request *request, const char *name, const char *value);
/* Has the server hold its reply back, so that the status tells of an error. */
void request_wait_for_end(struct request *request);
/* A server setting, without which the request must fail. Of two values the last counts. */
void request_require(struct request *request, const char *name, const char *value);
/* One of `forced_settings`. False if the profile does not allow it, and it is not sent. */
bool request_force(struct request *request, const char *name, const char *value);
void request_force_all(struct request *request, enum statement_kind kind);
void request_add_own_settings(struct request *request); /* the user's clickHouseSettings */
/* What keeps the server from changing the values of rows. It must follow the user's settings. */
void request_add_row_settings(struct request *request, const ph_row_layout *layout);
/* Adds the settings so far as a SETTINGS clause, if they would not arrive in the URL. */
void request_add_settings_clause(const struct request *request, ph_buf *sql);

/* ---- Opening an exchange ----
 * Each of these uses up the parameters and settings, and frees `sql`. All but the INSERT end in a
 * random comment, so that no gateway can answer them from a cache. */

void request_open_query(struct request *request, ph_buf *sql); /* as the body */
/* With a form, for external tables. The statement goes in the URL, or in the form. */
void request_open_form(struct request *request, ph_buf *sql, bool is_in_url);
/* For a query that reads an INSERT's rows as the external table EXTERNAL_ROWS, which needs no grant
 * and stores nothing. It gets the settings of an INSERT. `insert` must last until the reply. */
void request_open_with_rows(struct request *request, ph_buf *sql, const ph_insert *insert);
/* `header` goes between the statement and the rows. `insert` must last until the reply. */
void request_open_insert(struct request *request, ph_buf *sql, ph_str header,
                         const ph_insert *insert);

/* ---- Once it is open ---- */

/* Adds an external table in RowBinary to the form. A NULL `structure` is in the URL instead, with
 * the format. */
void request_add_table(struct request *request, const char *name, const char *structure,
                       ph_str rows);
void request_limit_reply(struct request *request, size_t size);
CURL *request_curl(const struct request *request); /* NULL once the exchange has ended */
void request_send(struct request *request, ph_ms timeout, request_answered_fn *answered);
/* Opens and sends a query that any server can answer at once. */
void request_send_trivial(struct request *request, ph_ms timeout, request_answered_fn *answered);

/* ---- Behind a balancer ---- */

/* After a reply from an unwanted backend: whether the next exchange may yet reach another. */
bool request_try_other_backend(struct request *request);
/* Sends a query that nobody waits for, or not, by chance. Else the requests of each try could add
 * up to whole rounds of a balancer that takes its backends in turn, and miss the wanted one. */
void request_shift_turns(struct server *server);
