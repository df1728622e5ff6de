/* The pipeline's state, and what its files offer each other.
 *
 * The ledger owns every message. Each destination has a lane, through which messages pass:
 *
 *     waiting --intake--> rows --batcher--> batches --writer--> stored, or a verdict on them
 *
 * A message that the target's lane refuses enters the dead-letter lanes, both at once. */
#pragma once

#include "index.h"
#include "pubhouse/pipeline.h"

enum {
    MAX_STREAMS = 64
};
#define PROBE_PERIOD (5 * PH_SECOND)

/* ---- ledger.c: who is held, and acknowledging in order ---- */

typedef struct {
    ph_window held;
    size_t unplaceable_bytes; /* that have blocked the window since the stream was opened */
    size_t unplaceable_count;
    ph_ms last_delivery;
} stream_load;

typedef struct {
    held *oldest, *newest;
    size_t count;
    message_index by_id;
    message_index newest_by_key;
    stream_load streams[MAX_STREAMS];
    uint64_t deliveries;
    ph_ms last_delivery;
    bool ordered;
} ledger;

/* NULL if the message is held already. */
held *ledger_admit(ph_pipeline *p, const ph_delivery *delivery);
/* The message is stored: acknowledges and frees it, now or when its turn comes. */
void ledger_settle(ph_pipeline *p, held *message);
/* Speeds up a loop that settles a queue's messages in order, and has come to this one. */
void ledger_prefetch(const ph_pipeline *p, const queue *settling, size_t at);
/* Frees it without an ack, so that it is delivered again. */
void ledger_forget(ph_pipeline *p, held *message);
/* Keeps it leased for good, out of the way of other messages. */
void ledger_park(ph_pipeline *p, held *message);
void ledger_done(ph_pipeline *p);

/* ---- leases.c: keeping messages from being delivered to anyone else ---- */

/* A lease request, and its answer. */
typedef struct {
    enum {
        LEASE_IDLE,
        LEASE_ASKED,
        LEASE_CONFIRMED,
        LEASE_FAILED
    } state;
    ph_ms until;         /* the least that a confirmation means */
    uint64_t deliveries; /* so far; it says nothing of later ones */
} lease_request;

/* A sweep renews all that was held at its start, a stretch of the ledger at a time. */
typedef struct {
    ph_ms started_at;
    held *stretch; /* the first message of the request under way */
    held *next;    /* the first message after it; NULL at the end of the ledger */
    bool under_way;
    bool handing_back;
    lease_request request;
} sweep;

void leases_step(ph_pipeline *p);
void leases_hand_back(ph_pipeline *p);
void leases_on_removal(ph_pipeline *p, const held *message);
/* Asks for leases that outlast an INSERT. Returns how many of the messages one request covers. */
size_t leases_guard(ph_pipeline *p, held *const *messages, size_t count, lease_request *request);
void leases_confirm(const ph_pipeline *p, held *message, const lease_request *request);
/* Whether an INSERT that starts now will be over before the lease is. */
bool leases_outlast_insert(const ph_pipeline *p, const held *message);

/* ---- table.c: the schema, kept fresh ---- */

/* One state of a table's schema. Batches keep the one that their rows were made by. */
typedef struct {
    size_t references;
    ph_converter *converter;
} table_version;

typedef struct {
    ph_table_info facts;
    table_version *version;
    ph_ms read_at;   /* when the facts were asked for, which is how old they can be */
    ph_ms wanted_at; /* somebody waits for facts from after this time */
    ph_ms asked_at;
    enum {
        TABLE_IDLE,
        TABLE_ASKED,
        TABLE_ANSWERED
    } state;
    ph_table_info answer;
    ph_outcome outcome;
    unsigned failures;
} table_state;

typedef struct lane lane;

PH_MUST_CHECK bool table_init(lane *l, const ph_table_info *facts, ph_error *error);
void table_done(table_state *t);
/* True if the version has changed. */
bool table_step(lane *l);
/* Whether the schema was read after `time`. If not, it soon will be. */
bool table_is_newer_than(lane *l, ph_ms time);
/* Both take NULL. */
table_version *table_version_keep(table_version *version);
void table_version_release(table_version *version);

/* ---- A lane ---- */

typedef enum {
    BATCH_READY,
    BATCH_LOOKING_UP,
    BATCH_GUARDING,
    BATCH_WRITING,
    BATCH_BACKING_OFF,
    BATCH_AWAITING_PROBE,
    BATCH_PROBING,
    BATCH_OVER,
} batch_state;

/* The messages of one INSERT or one publish call. */
typedef struct batch batch;
struct batch {
    batch *next;
    lane *lane;
    queue messages;
    table_version *version; /* NULL for the topic */
    char token[48];

    batch_state state;
    ph_ms wake_at;
    bool answered;
    ph_outcome answer;  /* to the latest request */
    ph_outcome failure; /* the latest, other than of a probe */
    void *lent;         /* the array that the request under way reads */
    bool *found;
    uint64_t deliveries_at_lookup;
    table_version *probed; /* whose layout the latest probe was lent */
    lease_request guard;
    size_t guarded, guarding; /* messages before the request under way, and in it */

    unsigned failures; /* in this round of tries */
    ph_ms failing_since;
    ph_ms sent_at;       /* the latest try */
    ph_ms doubted_at;    /* when it first failed, unsplittable, in a way that any rows might */
    bool others_pass;    /* one that was sent after that was stored before the latest try */
    bool owes_view;      /* a view has failed on it, and has only this token to get the rows by */
    bool maybe_stored;   /* so neither its bytes nor its token should change */
    bool is_piece;       /* of a batch that was split */
    bool retries_spent;  /* on an unlisted error, by it or the batch that it came from */
    bool accused;        /* the probe is to show that the rows, not the server, are at fault */
    bool server_is_well; /* a probe has shown that */
    bool stalled;        /* it has used up its retries at least once */
};

struct lane {
    ph_pipeline *pipeline;
    ph_destination destination;
    const char *name; /* NULL if the destination is not configured */
    table_state table;
    ph_batching batching;

    queue waiting;     /* for room to be converted */
    size_t too_little; /* the room in which the first of them did not fit */
    queue rows;        /* closed batches, then the open one */
    size_t closed;     /* how many of `rows` */
    bool had_to_wait;  /* closed batches have found no free slot */
    struct {
        ph_ms opened_at, closes_at;
        size_t charge, payload_bytes;
        uint64_t streams; /* a bit for each that has contributed */
        bool has_ordering_key;
        bool overdue; /* one of its rows is */
    } open;

    batch *pieces;      /* that wait for a slot */
    bool rows_are_next; /* they take turns with the pieces of split batches */
    batch *active;
    ph_ms last_good_try; /* when the latest write that succeeded was sent */
    ph_ms next_probe_at; /* of a stalled batch */
};

/* ---- intake.c: from message to row ---- */

void intake_add(lane *l, held *message);
/* Drops the rows of `count` messages at the front of `from`, to be made again. */
void intake_take_back(lane *l, queue *from, size_t count, bool overdue);
void intake_step(lane *l);

/* ---- batcher.c: from rows to batches ---- */

void batcher_add(lane *l, held *message);
void batcher_step(lane *l);
/* Adds to `pieces` what is to be written next, if anything is closed. */
void batcher_cut(lane *l);
/* Sends all rows back to be converted again. */
void batcher_reset(lane *l);

/* ---- writer.c: trying a batch ---- */

/* Of the first `count` messages of `from`. It goes to the front of the lane's pieces. */
batch *batch_new(lane *l, table_version *version, queue *from, size_t count);
/* Moves the first of the lane's pieces behind all the others. */
void writer_defer_piece(lane *l);
void writer_step(lane *l);
bool writer_is_idle(const lane *l);
/* The message is at this lane's destination, or never will be. */
void writer_stored(lane *l, held *message);
void writer_done(lane *l);

/* ---- verdict.c: what an answer means for a batch ---- */

void verdict_on_write(batch *b);
void verdict_on_probe(batch *b);
/* For a failure that says nothing about the rows. */
void verdict_retry(batch *b);
/* Ends the batch, and sends its messages back to be converted again. */
void verdict_convert_again(batch *b);

/* ---- dead_letters.c ---- */

typedef struct {
    char summary[256];
    uint64_t count;
} reason_count;

/* Dead letters and arrivals in the current period and the one before it. */
typedef struct {
    ph_ms period_end;
    uint64_t letters[2];
    uint64_t received_before[2];
    reason_count reasons[16];
} letter_tally;

/* Sends the message, which has its cause, to every dead-letter destination. */
void dead_letters_route(ph_pipeline *p, held *message);
/* One destination has stored the letter, or never will. */
void dead_letters_answered(ph_pipeline *p, held *message, bool stored);
void dead_letters_refused(lane *l, held *message, const char *why);
/* The fields of the message's row in the dead-letter table, as a JSON object. */
void dead_letters_describe(const ph_pipeline *p, const held *message, ph_buf *json);
void dead_letters_step(ph_pipeline *p);

/* ---- pipeline.c ---- */

struct ph_pipeline {
    const ph_config *config;
    ph_pipeline_ports ports;
    ph_budget *budget;
    ph_window window;
    uint64_t random;
    ph_document *document;

    ph_ms now, wall_now;
    bool clock_is_stale;
    ph_ms wake_at;

    ledger ledger;
    sweep sweep;
    lane lanes[PH_DESTINATION_COUNT];
    queue suspects; /* misfits, until a fresh schema confirms them */
    letter_tally tally;
    ph_buf row, letter; /* scratch */

    enum {
        RUNNING,
        DRAINING,
        HANDING_BACK
    } phase;
    bool pulling;
    ph_stats stats;
    ph_ms last_insert_at;
    ph_ms stalled_since; /* PH_NEVER while all is well */
    ph_ms next_stall_report;
    ph_error stall;
};

/* Whether `time` has come. If not, the pipeline will be stepped then. */
static inline bool is_due(ph_pipeline *p, ph_ms time)
{
    if (time <= p->now)
        return true;
    p->wake_at = PH_MIN(p->wake_at, time);
    return false;
}

/* For work that a part creates for one whose turn in this step is over. */
static inline void step_again(ph_pipeline *p)
{
    p->wake_at = p->now;
}

static inline bool is_table(const lane *l)
{
    return l->destination != PH_DEAD_LETTER_TOPIC;
}

static inline bool is_target(const lane *l)
{
    return l->destination == PH_TARGET_TABLE;
}
