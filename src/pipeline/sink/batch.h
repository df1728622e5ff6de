/* The rows of one INSERT or one publish call, through all its tries.
 *
 * ClickHouse discards an INSERT whose token it has seen, whatever its rows are. So a token always
 * stands for the same bytes: a batch that loses a row, or is split, gets a new one. The exception
 * is a batch that loses the rows that a view throws on; see view_trial.h. */
#pragma once

#include "connections.h"
#include "pipeline/inflight/leases.h"
#include "retry.h"
#include "row.h"
#include "table_schema.h"

enum batch_state {
    BATCH_READY,
    BATCH_AWAITING_SCHEMA, /* a reading or a look; see checks.h */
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

struct batch {
    struct batch *next;
    enum batch_state state;
    bool is_sub_batch;
    struct queue rows;
    struct schema_version *version; /* NULL for a topic */
    char token[48];
    /* Not 0 for several batches that share their checks, and then go on in parts of this size. */
    size_t part_rows;

    /* The request under way. */
    struct connection connection;
    ph_ms sent_at;
    bool is_answered;
    ph_outcome answer;
    void *request_items;           /* what it reads, an item for each row */
    bool *marks;                   /* what it fills, a mark for each row */
    struct schema_version *probed; /* whose layout the latest probe borrowed */

    /* The table's counts when its latest try began, and the look that it waits for. */
    ph_table_changes changes;
    struct {
        uint64_t number; /* 0: it has asked for none since its latest write */
        ph_ms until;     /* when it would go on without */
        unsigned misses; /* looks that have reached another server than its INSERT */
    } look;

    /* How far a trial of the views has come: the rows before `passed` are good. */
    struct {
        size_t passed;
        size_t span;     /* the rows after those that are being tried */
        size_t suspects; /* the rows after those among which one throws; 0 if none is known to */
        size_t found;
        unsigned samples; /* single rows that it will try, until one passes */
        bool comes_first; /* before a try, not after a probe */
        unsigned timeouts;
        bool has_run;
    } trial;

    /* What this try has found out before its INSERT; see checks.h. */
    struct {
        ph_ms schema_after;  /* it needs a schema that was read after this time */
        uint64_t deliveries; /* of all messages so far, when the checks began */
        size_t looked_up;    /* rows, from the first on */
        uint32_t *record_numbers;
        bool found_rows_to_resend;
        struct queue to_lease; /* messages */
        struct lease_request lease;
        bool have_passed; /* it is a part of a batch that was checked as a whole */
    } checks;

    /* What has gone wrong. */
    struct retry_history history;
    ph_outcome failure; /* the latest */
    /* The rows are suspect if other writes have succeeded since these times, which are PH_NEVER
     * until they come. `others` is what has been concluded so far. */
    ph_ms failing_since; /* its first failure, or that of the batch that it is from */
    ph_ms waiting_since; /* when its rows began to wait for another write to succeed */
    enum other_writes others;
    ph_ms written_at; /* when the latest write that has been answered was sent */
    ph_ms awaits_probe_since;
    ph_ms wake_at;
    bool has_stalled; /* it has used up its retries at least once */
};

/* Takes the first `count` of `rows`, which `version` has made. */
struct batch *batch_new(struct schema_version *version, struct queue *rows, size_t count,
                        uint64_t *random);
void batch_free(struct batch *batch, ph_budget *budget);

/* Whether an earlier try, also of a batch that it is from, may have stored its rows. */
static inline bool batch_is_in_doubt(const struct batch *batch)
{
    return row_at(&batch->rows, 0)->state == ROW_IN_DOUBT;
}

/* The only way to change the state. It asserts that the change is allowed. */
void batch_set_state(struct batch *batch, enum batch_state state);
void batch_renew_token(struct batch *batch, uint64_t *random);
/* Gives it a mark for each row, all false. */
void batch_clear_marks(struct batch *batch);
/* Moves the marked rows to `to`. If there are any, it gets a new token. */
void batch_take_marked(struct batch *batch, struct queue *to, uint64_t *random);
/* Hands all its rows to the listener, and finishes it. */
void batch_report(struct batch *batch, enum row_state state, const struct row_listener *listener);

/* A list of batches, linked by `next`. */
void batch_list_append(struct batch **list, struct batch *batches);
void batch_list_free(struct batch *list, ph_budget *budget);
