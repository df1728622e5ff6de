/* ClickHouse over HTTP(S): describing tables, inserting rows and reading dead letters back.
 * Every request is one attempt, answered from the loop; whether to try again is the caller's. */
#pragma once

#include "pubhouse/base/loop.h"
#include "pubhouse/config.h"
#include "pubhouse/ports.h"
#include "pubhouse/ports/finding.h"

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
void ph_clickhouse_free(ph_clickhouse *client);
/* Reads the password again, and forgets what was learnt from errors. On failure the old password
 * stays. */
PH_MUST_CHECK bool ph_clickhouse_reload(ph_clickhouse *client, ph_error *error);
/* NULL until the server has answered. */
const char *ph_clickhouse_version(const ph_clickhouse *client);

/* ---- Tables ---- */

typedef struct {
    const char *database;
    const char *name;
    const char *setting; /* the one that names the table, for advice: "clickHouseTable" */
} ph_table_settings;

typedef struct ph_table ph_table;

/* A new handle, which lasts as long as the client. The texts must outlive it. Sends nothing. */
ph_table *ph_clickhouse_table(ph_clickhouse *client, const ph_table_settings *settings);
const ph_table_settings *ph_table_settings_of(const ph_table *table);

/* How to make requests of it. It must have been described before any other is made. `cancel` ends
 * all but looks, also those of a review, a preview or a deletion, and may be called at any time. */
ph_table_port ph_table_port_of(ph_table *table);

/* A table must have been described before anything below is asked about it. */
void ph_table_describe(ph_table *table, ph_ms unconfirmed_since, ph_described_fn *done,
                       void *context);
/* The latest. The pointer stays valid; what it points to may change when the loop turns. */
const ph_table_info *ph_table_info_of(const ph_table *table);
const char *ph_table_engine(const ph_table *table);
/* The statement that gives the user a privilege on it, for advice. The caller frees it. */
char *ph_table_grant(const ph_table *table, const char *privilege);

/* These are as ph_table_port describes them. */
void ph_table_look(ph_table *table, bool seeks_other_server, ph_outcome_fn *done, void *context);
void ph_table_insert(ph_table *table, const ph_insert *insert, ph_outcome_fn *done, void *context);
void ph_table_look_up(ph_table *table, const ph_lookup *lookup, ph_outcome_fn *done, void *context);
void ph_table_search(ph_table *table, const ph_search *search, ph_outcome_fn *done, void *context);
void ph_table_try_views(ph_table *table, const ph_insert *rows, ph_outcome_fn *done, void *context);
void ph_table_cancel(ph_table *table);

/* Rows for the server to print as it would store them, with what it computes. */
typedef struct {
    const ph_row_layout *layout; /* not of PH_DEFAULTS_MARKED */
    const ph_str *rows;
    size_t count;       /* at least 1 */
    const char *format; /* an output format of ClickHouse's */
    ph_buf *text;       /* the answer is added to it */
} ph_preview;

/* Stores nothing, and needs no grant. Returns how many of the rows it has taken: at least one. */
size_t ph_table_preview(ph_table *table, const ph_preview *preview, ph_outcome_fn *done,
                        void *context);

/* ---- Reviewing a table before it is used ---- */

/* What deduplicateMessages finds a table's rows by. */
typedef enum {
    PH_NO_LOOKUP,
    PH_LOOKUP_BY_MESSAGE,
    PH_LOOKUP_BY_RECORD,
} ph_lookup_key;

/* A table that has been described, how it is going to be used, and who hears of it. */
typedef struct {
    ph_table *table;
    ph_lookup_key key;
    const char *subject; /* of the findings */
    ph_reporter reporter;
} ph_review;

/* These send nothing. Those that return a result return false if they have reported an error. */

/* What can lose or change rows, and why INSERTs carry no token. */
PH_MUST_CHECK bool ph_review_losses(const ph_review *review, const ph_row_layout *layout);
/* What else can repeat rows, or keep them from a view. */
void ph_review_repeats(const ph_review *review);
/* Whether the table has the columns of `key`, in types that a lookup can search. */
PH_MUST_CHECK bool ph_review_key_columns(const ph_review *review);
/* What the last lookup, which was of one message, has shown. */
void ph_review_last_lookup(const ph_review *review);

/* These ask the server, and copy `review`. The port's `cancel` ends them too. */

/* Whether the user has the grants that the views need, to run and to be tried. The answer is
 * PH_DONE unless the server has failed. */
void ph_review_views(const ph_review *review, ph_outcome_fn *done, void *context);
/* Warns unless the user may read the server's list of mutations. */
void ph_review_mutations(const ph_review *review, ph_outcome_fn *done, void *context);

/* ---- The same, as they were ---- */

typedef struct {
    void *context;
    /* A warning or an error. Statements in `fix` can be pasted as they are. */
    void (*found)(void *context, ph_log_level level, const char *problem, const char *fix);
} ph_findings;

/* These send nothing. Those that return a result return false if they have reported an error. */

/* What can lose or change rows, and why INSERTs carry no token. */
PH_MUST_CHECK bool ph_table_review(const ph_table *table, const ph_row_layout *layout,
                                   ph_lookup_key key, const ph_findings *findings);
/* What else can repeat rows, or keep them from a view. */
void ph_table_review_repeats(const ph_table *table, ph_lookup_key key, const ph_findings *findings);
/* Whether it has the columns. */
PH_MUST_CHECK bool ph_table_can_look_up(const ph_table *table, ph_lookup_key key,
                                        const ph_findings *findings);
/* What the last lookup, which was of one message, has shown. */
void ph_table_review_lookup(const ph_table *table, ph_lookup_key key, const ph_findings *findings);

/* Asks the server whether the user has the grants that the views need, to run and to be tried.
 * `findings` must last until the answer comes, which is PH_DONE unless the server has failed. */
void ph_table_review_views(ph_table *table, const ph_findings *findings, ph_outcome_fn *done,
                           void *context);

/* Asks whether the user may read the server's list of mutations, and warns if not. Likewise. */
void ph_table_review_mutations(ph_table *table, const ph_findings *findings, ph_outcome_fn *done,
                               void *context);

/* ---- The dead-letter table ---- */

/* The table has no key, so a dead letter is known by its contents. Rows that are equal in all that
 * is read of them are copies of one dead letter. */
typedef struct {
    int64_t failed_at_ns;
    char digest[16]; /* base64 */
} ph_dead_letter_id;

static inline bool ph_dead_letter_id_equal(const ph_dead_letter_id *a, const ph_dead_letter_id *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* A row of it, borrowed. */
typedef struct {
    ph_dead_letter_id id;
    ph_message message; /* as far as the table kept it */
    ph_str error;
    ph_str stack_trace;
} ph_stored_dead_letter;

typedef struct ph_dead_letter_reader ph_dead_letter_reader;

typedef struct {
    void *context;
    /* False: not now; it is offered again after ph_dead_letter_reader_resume(). */
    bool (*read)(void *context, const ph_stored_dead_letter *dead_letter);
    ph_outcome_fn *ended;
} ph_dead_letter_events;

/* Streams the dead letters with `since <= failed_at < until`, oldest first, and copies one after
 * the other. INT64_MIN and PH_NEVER leave the ends open. */
ph_dead_letter_reader *ph_dead_letter_reader_new(ph_table *table, ph_ms since, ph_ms until,
                                                 const ph_dead_letter_events *events);
void ph_dead_letter_reader_resume(ph_dead_letter_reader *reader);
/* After it has ended with a failure: reads on from the last row that was taken. */
void ph_dead_letter_reader_retry(ph_dead_letter_reader *reader);
void ph_dead_letter_reader_free(ph_dead_letter_reader *reader); /* before its ph_clickhouse */

/* Deletes as many of these dead letters as one statement takes, with all their copies, and returns
 * that number. With none, it tries whether it could. */
size_t ph_table_delete_dead_letters(ph_table *table, const ph_dead_letter_id *ids, size_t count,
                                    ph_outcome_fn *done, void *context);
