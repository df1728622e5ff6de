/* The retry policy: what to do with a batch whose write has failed. It is one pure function.
 *
 * A row is rejected only if it fails alone, with an error that is not transient, both before and
 * after a probe has passed. A probe is an INSERT without rows. Every other failure is an outage,
 * and is waited out with the same bytes under the same token. Rows that violate a CHECK constraint
 * or make a view throw are found by queries, which store nothing.
 *
 * The dead letters that a replay replaces are the exception: it would rather stop than go on
 * storing rows while it waits for an operator, or searches for the rows that a view throws on. */
#pragma once

#include "pubhouse/ports/storage.h"

enum retry_action {
    RETRY_RESEND,        /* at once */
    RETRY_BACK_OFF,      /* resend after a wait that grows with `failures` */
    RETRY_FAIL_OVER,     /* resend after a moment, in which another server takes over */
    RETRY_PROBE,         /* the history says why */
    RETRY_DEFER,         /* until another INSERT succeeds */
    RETRY_SEARCH,        /* ask the server which rows violate the constraint */
    RETRY_REJECT_FOUND,  /* reject those, and send the others under a new token */
    RETRY_TRY_VIEWS,     /* find and reject the rows that they throw on */
    RETRY_SPLIT,         /* into sub-batches, each under a new token */
    RETRY_CONVERT_AGAIN, /* by the table's new schema */
    RETRY_REJECT,
};

/* All zero is the history of a new batch. */
struct retry_history {
    unsigned failures;  /* since the last probe that ended an outage */
    unsigned failovers; /* failures that have not counted, since another server was at hand */
    unsigned timeouts;  /* since the last probe that failed or was slow */
    enum {
        STORED_NOTHING,
        STORED_PART,    /* perhaps: some partitions or shards, before another refused its rows */
        STORED_UNKNOWN, /* anything from nothing to all, in the table and in each of its views */
    } stored;
    /* What speaks for the rows, rather than the server, being at fault. */
    enum {
        EVIDENCE_NONE,
        EVIDENCE_RETRIES_FAILED,
        EVIDENCE_PROBE_PASSED,
    } evidence;
    /* Why it waits for a probe. */
    enum {
        PROBE_NONE,
        PROBE_FOR_OUTAGE,    /* the retries are used up: is the server back? */
        PROBE_FOR_REJECTION, /* would the server take any INSERT? */
        PROBE_FOR_TIMEOUT,   /* is it quick without these rows? */
    } probe;
    /* The first error that pubhouse does not know, of this batch or of one that it is from. */
    struct {
        int code;
        size_t rows; /* 0: there was none */
    } unlisted;
    bool search_has_failed; /* for this batch or one that it is from */
};

enum retry_event {
    WRITE_FAILED,
    LOOKUP_FAILED,
    SEARCH_FAILED,
    SEARCH_FOUND_ROWS,
    TRIAL_FAILED,
    TRIAL_FOUND_NONE,
    TRIAL_FOUND_ROWS,
    TRIAL_PASSED,       /* one that came before a try */
    TRIAL_THREW_ON_ALL, /* likewise; it stands for that try */
    PROBE_FAILED,
    PROBE_PASSED_SLOWLY,
    PROBE_PASSED,
};

/* Whether other INSERTs to the destination have succeeded. */
enum other_inserts {
    OTHER_INSERTS_UNKNOWN,
    OTHER_INSERTS_PASSED_SINCE_FAILING,  /* of the batch, or of the one that it is from */
    OTHER_INSERTS_PASSED_SINCE_DEFERRAL, /* of its rows, which was to see whether they would */
};

struct retry_situation {
    const ph_outcome *failure;       /* of the latest write */
    const ph_outcome *probe_failure; /* with PROBE_FAILED */
    size_t rows;
    size_t first_row_size;
    bool schema_has_changed;
    bool view_failure_is_clean; /* a view that fails leaves no row anywhere */
    bool has_shards;
    bool has_had_slow_batch;       /* the table has, and it was halved */
    bool rejects_on_lasting_error; /* as the destination says */
    enum other_inserts other_inserts;
    size_t deferred_rows;
    unsigned max_retries;
};

struct retry_decision {
    enum retry_action action;
    struct retry_history history; /* from now on */
};

struct retry_decision retry_decide(struct retry_history history, enum retry_event event,
                                   const struct retry_situation *situation);
/* The history of rows that go on in a new batch: only what has been learnt about them. */
struct retry_history retry_inherit(struct retry_history history);

/* Whether a batch keeps its bytes and token although the table's schema has changed. */
bool retry_keeps_old_rows(struct retry_history history, const ph_outcome *failure);
/* Whether the failure may be the rows' fault, so that other batches should not wait for it. */
bool retry_suspects_rows(struct retry_history history, const ph_outcome *failure, size_t rows);
/* Whether the server blames the rows, or their number. */
bool retry_is_rejection(const ph_outcome *failure);
