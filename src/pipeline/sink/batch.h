/* The rows of one INSERT or one publish call through all its tries, and the requests about them.
 *
 * ClickHouse discards an INSERT whose token it has seen, whatever its rows are. So a token always
 * stands for the same bytes: a batch that loses a row, or is split, gets a new one. The exception
 * is a batch that loses the rows that a view throws on; see checks.h.
 *
 * There can be as many batches as rows, and a batch takes far more memory than a small row. So they
 * wait as a series: one `struct batch` that stands for all of them, with a mark on each row at
 * which one ends. What is set in a series holds for each of its batches. */
#pragma once

#include "connections.h"
#include "destination.h"
#include "retry.h"

/* The main ways; batch_set_state() has them all.
 *
 *     READY <--> AWAITING_SCHEMA
 *       |
 *       +--> LOOKING_UP --> LEASING --> CHECKED --> WRITING --> CONFIRMING --> FINISHED
 *       ^         |                                    |            |             ^
 *       |         +-------------- failed --------------+         changed          |
 *       |                           v                               |             |
 *       +------ resend ------- retry policy ---- split, defer, -----|-------------+
 *       |                       |   |    ^  ^    convert again,     |
 *       +------ BACKING_OFF <---+   |    |  |    reject             |
 *                    ^              v    |  +--> SEARCHING,         |
 *                    |  AWAITING_PROBE --> PROBING    TRYING_VIEWS  |
 *                    +----------------------------------------------+
 *
 * A try skips the states that it does not need. */
enum batch_state {
    BATCH_READY,
    BATCH_AWAITING_SCHEMA, /* a reading or a look */
    BATCH_LOOKING_UP,
    BATCH_LEASING,
    BATCH_CHECKED, /* it may be written now */
    BATCH_WRITING,
    BATCH_CONFIRMING,   /* it is written, and waits for a look at the table */
    BATCH_SEARCHING,    /* for the rows that violate a constraint */
    BATCH_TRYING_VIEWS, /* for the rows that they throw on */
    BATCH_BACKING_OFF,
    BATCH_AWAITING_PROBE,
    BATCH_PROBING,
    BATCH_FINISHED, /* its rows have left it */
};

/* What checks.c has found out in the latest try. */
struct batch_checks {
    bool lacks_columns;  /* some row does, so it waits until it is converted again */
    ph_ms schema_after;  /* it needs a schema that was read after this time */
    uint64_t deliveries; /* of all messages so far, when the checks began */
    size_t looked_up;    /* rows, from the first on */
    bool found_rows_to_resend;
    struct queue to_lease; /* messages */
    struct lease_request lease;

    uint64_t look;    /* that it waits for; 0: it has asked for none since its latest write */
    ph_ms look_until; /* when it would go on without */
    uint64_t server;  /* that took its INSERT */
    unsigned misses;  /* looks that have reached another */
};

/* How far a trial of the views has come. */
struct view_trial {
    enum trial_state {
        TRIAL_NOT_RUN,
        TRIAL_BEFORE_TRY,
        TRIAL_AFTER_PROBE,
        TRIAL_HAS_RUN,
    } state;
    size_t passed;   /* the rows before this one are good */
    size_t span;     /* the rows after those that are being tried */
    size_t suspects; /* the rows after those among which one throws; 0 if none is known to */
    size_t found;
    size_t samples; /* single rows that it will try, until one passes */
    unsigned timeouts;
};

/* What has gone wrong, as recovery.c keeps it. */
struct batch_recovery {
    struct retry_history history;
    ph_outcome *failure;  /* the latest; NULL if there was none since it was last written */
    bool has_stalled;     /* it has used up its retries since then */
    unsigned token_kinds; /* of the servers that may have stored it */
    ph_ms wake_at;
    ph_ms awaits_probe_since, probed_at;

    /* The rows are suspect if other INSERTs have succeeded since these times, which are PH_NEVER
     * until they come. */
    ph_ms failing_since; /* its first failure, or that of the batch that it is from */
    ph_ms deferred_at;   /* when its rows began to wait for another INSERT to succeed */
    enum other_inserts other_inserts; /* what has been concluded so far */
};

struct batch {
    struct batch *next;
    const struct destination *destination;
    enum batch_state state;
    enum {
        FROM_NEW_ROWS,
        FROM_CHECKED_BATCH, /* until its first try, which may do with the checks of that one */
        FROM_FAILED_BATCH,  /* a sub-batch */
    } origin;
    struct queue rows;
    struct schema_version *version; /* that has made them; NULL for a topic */
    ph_table_changes changes;       /* the table's counts when its latest try began */
    char token[48];
    char query_id[32]; /* in a load that has a `file_key`; else the token is that too */
    /* Not 0 for several batches that share their checks, and then go on in parts of this size. */
    size_t part_rows;
    ph_ms written_at; /* when its latest write was sent */

    /* The request that its state waits for. */
    struct connection connection;
    ph_outcome *answer;  /* NULL until it comes */
    bool *marks;         /* what it fills, a mark for each row */
    void *request_items; /* this and the next two are what it borrows */
    uint32_t *record_numbers;
    struct schema_version *probed;

    struct batch_checks checks;
    struct batch_recovery recovery;
    struct view_trial trial;
};

void batch_free(struct batch *batch);
/* The only way to change the state. It asserts that the change is allowed, and drops the answer. */
void batch_set_state(struct batch *batch, enum batch_state state);
void batch_renew_token(struct batch *batch);

/* Gives it a mark for each row, all false. */
void batch_clear_marks(struct batch *batch);
/* Reports the marked rows, and returns how many there were. If any, it gets a new token. */
size_t batch_report_marked(struct batch *batch, enum row_state state, const ph_outcome *why);
/* Reports all its rows, and finishes it. */
void batch_report(struct batch *batch, enum row_state state, const ph_outcome *why);

static inline ph_ms batch_now(const struct batch *batch)
{
    return batch->destination->context->clock.now;
}

/* Whether an earlier try, also of a batch that it is from, may have stored its rows. */
static inline bool batch_is_in_doubt(const struct batch *batch)
{
    return row_at(&batch->rows, 0)->state == ROW_IN_DOUBT;
}

/* Whether one of its own tries may have. */
static inline bool batch_may_be_stored(const struct batch *batch)
{
    return batch->recovery.history.stored != STORED_NOTHING;
}

/* Whether the schema has changed since its rows were made. */
static inline bool batch_is_outdated(const struct batch *batch)
{
    return batch->version != destination_version(batch->destination);
}

/* ---- Series ---- */

/* Moves all of `rows`, which are of the table's current version, into a series of batches that have
 * at most `limit` rows and can each be one INSERT. */
struct batch *batch_new_series(const struct destination *destination, struct queue *rows,
                               size_t limit);
/* Notes that a batch is to end after the first `count` rows. */
void batch_end_part(struct batch *batch, size_t count);
/* Moves all its rows into a series of the parts so noted, and finishes it. */
struct batch *batch_divide(struct batch *batch);
/* Takes the first batch out of a list of series, but at most `limit` rows. */
struct batch *batch_list_take(struct batch **list, size_t limit);

void batch_list_append(struct batch **list, struct batch *batches);
size_t batch_list_length(const struct batch *list);
size_t batch_list_row_count(const struct batch *list);
/* Moves their rows to `rows`. The batches stay, since an answer may still come. */
void batch_list_take_rows(struct batch *list, struct queue *rows);
void batch_list_free(struct batch *list);

/* ---- Requests. Each puts the batch in the state that waits for it ---- */

bool batch_awaits_answer(const struct batch *batch);
void batch_write(struct batch *batch);
/* An INSERT without rows. A topic has no such thing, so there it just passes. */
void batch_probe(struct batch *batch);
/* Marks the rows that violate the constraint of `failure`. */
void batch_search(struct batch *batch, const ph_outcome *failure);
void batch_try_views(struct batch *batch, size_t first, size_t count);
/* Marks those of these rows that are stored. The server refuses while its last INSERT runs. */
void batch_look_up(struct batch *batch, size_t first, size_t count);
