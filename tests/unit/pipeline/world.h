/* A model of all that surrounds the pipeline, on a clock of its own. One seed is one history.
 *
 *     subscription <--> instances (the real pipeline) <--> one server or two: tables; and a topic
 *
 * The models know what became of every message, and note the first promise that is broken. */
#pragma once

#include "pubhouse/config.h"
#include "pubhouse/pipeline.h"

enum {
    MAX_MESSAGES = 4000,
    MAX_INSTANCES = 2,
    REPLICA_COUNT = 2,
    MODEL_STREAMS = 4,
    MODEL_KEYS = 8,
    MAX_RECORDS = 6, /* in a message */
};

#define MINUTE (60 * PH_SECOND)
#define HOUR (60 * MINUTE)

/* Where rows are stored. */
typedef enum {
    TARGET_TABLE,
    SECOND_TABLE, /* only with routes */
    DEAD_LETTER_TABLE,
    DEAD_LETTER_TOPIC,
    PLACE_COUNT,
    TABLE_COUNT = DEAD_LETTER_TOPIC,
} place;

/* What the pipeline's ports call. The first argument is the instance. */
typedef struct {
    void (*insert)(void *self, place table, const ph_insert *insert, ph_outcome_fn *done,
                   void *caller);
    void (*look_up)(void *self, place table, const ph_lookup *lookup, ph_outcome_fn *done,
                    void *caller);
    void (*look)(void *self, place table, bool seeks_other_server, ph_outcome_fn *done,
                 void *caller);
    void (*describe)(void *self, place table, ph_described_fn *done, void *caller);
    ph_ack_fn *ack;
    void (*lease)(void *self, const ph_str *ack_ids, size_t count, unsigned seconds,
                  ph_leased_fn *done, void *caller);
} model_ports;

typedef struct world world;
typedef struct instance instance;
typedef struct attempt attempt;
typedef void event_fn(world *w, void *subject);

/* ---- Messages ---- */

typedef enum {
    GOOD,
    NEEDS_WIDE_COLUMN, /* good, once `qty` has been widened */
    MALFORMED,
    MISMATCHED,
    BREAKS_CONSTRAINT, /* the server names the row */
    BREAKS_EXPRESSION, /* it does not */
    BREAKS_OBSCURELY,  /* with an error that pubhouse does not know */
    BREAKS_MEMORY_LIMIT,
    BREAKS_VIEW,
    TOO_BIG_FOR_TOPIC, /* and malformed */
    NATURE_COUNT,
} nature;

typedef struct model_message model_message;

typedef struct {
    model_message *message;
    unsigned index; /* in its message */
    nature nature;
    place table;       /* PLACE_COUNT: a route drops it */
    char new_field[8]; /* which no table has at first, and whose value is `n`; or empty */

    unsigned copies;         /* in its table */
    unsigned view_copies;    /* in that table's view, or on its shard's second replica */
    unsigned damaged_copies; /* those of `copies` that a rename has cost a value */
    /* It is good, but may be dead-lettered: with a row that a view throws on and that cannot be
     * found, after a rename, or at a stop. */
    bool may_be_incomplete;
    bool is_listed[PLACE_COUNT]; /* as failed, by a dead letter there */
    const attempt *first_stored_by[PLACE_COUNT];
    bool may_repeat;
} model_record;

struct model_message {
    unsigned number;
    ph_message content;
    model_message *previous_in_key, *next_in_key;
    model_record records[MAX_RECORDS];
    unsigned record_count;

    /* At the subscription. */
    bool acked;
    ph_ms acked_at;
    unsigned deliveries;      /* only the ack id of the last one counts */
    unsigned orderly_returns; /* from an instance that stored its last dead letters at a stop */
    unsigned ended_delivery;  /* the latest whose holder has stopped or died */
    instance *holder;         /* NULL while it is not leased */
    ph_ms lease_ends;
    bool is_dead_on_arrival; /* the last ack id was never valid */
    unsigned stream, stream_opening;

    unsigned dead_letters[PLACE_COUNT];
};

/* ---- messages.c ---- */

typedef struct {
    nature nature;
    place table;
} record_plan;

/* `key` 0 is none. A record that is malformed makes its whole message so. */
model_message *publish_records(world *w, const record_plan *records, unsigned count, size_t padding,
                               unsigned key);
/* One record, for the target table. */
model_message *publish(world *w, nature kind, size_t padding, unsigned key);
void publish_good(world *w, unsigned count);
unsigned serial_of(const model_record *record); /* its field `n` */
uint64_t quantity_of(const model_record *record);
bool has_record_that(const model_message *message, nature kind);

/* ---- subscription.c ---- */

typedef struct {
    bool ordered;
    bool exactly_once;
    ph_ms down_until;
    ph_ms longest_delay;
    unsigned lost_acks;    /* percent */
    unsigned dead_ack_ids; /* likewise; with exactly-once delivery */
    size_t cap;            /* on a stream's outstanding messages, below its window; or 0 */
    bool sends_ahead;      /* as far as the windows go, whether or not the subscriber can read */

    model_message *messages;
    unsigned count, acked;
    model_message *last_in_key[MODEL_KEYS + 1];
    bool has_news; /* something may have become deliverable */
    ph_ms next_expiry;
    ph_ms next_closing; /* of a stream that is behind */
    unsigned redeliveries, expiries, acks_out_of_order;
    unsigned acks_sent, lease_requests;
} subscription;

/* Ends the leases that have run out and delivers what it can. Returns when to call it next. */
ph_ms subscription_serve(world *w);
/* Takes a message from whoever holds it, to deliver it under a new ack id. */
void subscription_revoke(world *w, model_message *r);
ph_ack_fn subscription_ack;
void subscription_lease(void *self, const ph_str *ack_ids, size_t count, unsigned seconds,
                        ph_leased_fn *done, void *caller);
void subscription_set_pulling(void *self, bool pulling);
void subscription_reopen(void *self, unsigned stream);
/* Its process has ended. */
void subscription_disconnect(instance *in);

/* ---- server.c ---- */

typedef enum {
    REFUSES,
    NEVER_ANSWERS,
    FAILS_OBSCURELY,     /* with an error that pubhouse does not know */
    BLAMES_ROWS,         /* with an error that usually is their fault; probes get it too */
    THROWS_ON_EVERY_ROW, /* with an error that pubhouse does not know; probes pass */
    HAS_NO_MEMORY,       /* for any row; probes pass */
} outage_kind;

typedef struct {
    ph_ms until;
    outage_kind kind;
} outage;

typedef enum {
    KILLED,
    FROZEN, /* it goes on with its requests afterwards */
    READ_ONLY,
} replica_trouble;

/* One of two servers. */
typedef struct {
    replica_trouble trouble;
    ph_ms until; /* it is well from then on */
    ph_token_kind token_kind;
    struct request *requests;
} replica;

/* An INSERT with rows, or a publish call. */
struct attempt {
    attempt *next;
    place destination;
    ph_ms sent_at;
    const char *token;
    uint64_t hash;        /* of the bytes */
    bool uses_token;      /* as far as its sender knew, that was safe */
    bool is_deduplicated; /* by the table as it was when it was sent */
    bool made_view_throw;
    unsigned renames;       /* of the table, when it was sent */
    model_record **records; /* of a dead letter, the message's first */
    size_t count;
    uint8_t *listed;          /* for each dead letter, a bit for each record that it lists */
    bool *in_table, *in_view; /* the rows that it has stored */
    size_t stored;            /* how many are in the table */
    bool running, was_answered;

    const replica *replica;     /* NULL unless there are two */
    ph_ms stored_at, shared_at; /* when its rows are there, and on the other */
    bool was_frozen;
    const attempt *repeats; /* one under its token, which was of another kind */
};

typedef enum {
    PLAIN_TABLE,
    TABLE_WITH_VIEW,
    NULL_TABLE_WITH_VIEW, /* the view's target counts as the table */
    TWO_SHARDS,           /* each with two replicas, which are written one after the other */
} table_layout;

typedef struct {
    ph_table_info tables[TABLE_COUNT];
    table_layout layouts[PLACE_COUNT];
    outage outages[PLACE_COUNT];
    unsigned editions[PLACE_COUNT]; /* grows with each change to a table or its views */
    bool view_is_gone;              /* the target table's, until it is made anew */
    bool token_loses_rows;          /* in that view */
    size_t most_rows;               /* that fit in a query's memory; 0: any number */
    size_t most_rows_in_time; /* an INSERT of more is stored, but after its timeout; likewise */
    ph_ms longest_delay;
    /* Percentages of the writes. */
    unsigned transient_failures, lost_replies, partial_writes, late_writes;

    void (*at_next_insert)(world *w, void *subject); /* into the target table; may be NULL */
    attempt *attempts, *last_attempt;
    unsigned probes, lookups, looks, trials;
    bool cannot_search, cannot_try_views;

    bool has_replicas;
    replica replicas[REPLICA_COUNT];
    ph_ms longest_lag;
    unsigned moves;        /* of instances, from one to the other */
    ph_ms may_stall_until; /* a request has just failed that neither could have served */
    /* It comes with that request, counted from 1; 0: never. */
    unsigned requests_until_trouble;
    event_fn *trouble;
} server;

void server_lay_out(world *w, place table, table_layout layout);
void server_create(world *w, place table, const char *structure);
void server_alter(world *w, const char *column, const char *type);
/* These change the target table too. */
void server_rename_column(world *w);
void server_remake_view(world *w, ph_ms gap);
void server_add_view_that_token_starves(world *w);
void server_break(world *w, place destination, outage_kind kind, ph_ms duration);
void server_describe(void *self, place table, ph_described_fn *done, void *caller);
void server_look(void *self, place table, bool seeks_other_server, ph_outcome_fn *done,
                 void *caller);
void server_try_views(void *self, place table, const ph_insert *rows, ph_outcome_fn *done,
                      void *caller);
void server_add_columns(void *self, place table, const ph_schema *columns, ph_outcome_fn *done,
                        void *caller);
void server_insert(void *self, place table, const ph_insert *insert, ph_outcome_fn *done,
                   void *caller);
void server_look_up(void *self, place table, const ph_lookup *lookup, ph_outcome_fn *done,
                    void *caller);
void server_search(void *self, place table, const ph_search *search, ph_outcome_fn *done,
                   void *caller);
void server_publish(void *self, const ph_dead_letter *dead_letters, size_t count,
                    ph_outcome_fn *done, void *caller);

/* ---- replicas.c ---- */

/* Makes it two servers. Call it before an instance starts. */
void replicas_add(world *w);
/* Does nothing to one that is in trouble already. */
void replica_break(world *w, unsigned index, replica_trouble trouble, ph_ms duration);

/* ---- storage.c ---- */

/* Carries out a write that has reached its destination, and says how it went. */
void storage_write(world *w, attempt *write, ph_outcome *outcome);
/* Whether its message may be acknowledged, as far as this record goes. */
bool storage_has(const world *w, const model_record *record);
/* Lets the records that an instance holds be dead-lettered. With NULL, those of any instance. */
void storage_excuse_held(world *w, const instance *holder);
/* For an INSERT that a frozen server commits when its sender is gone. No lease lasts that long, and
 * whoever has its messages now does not know its token. */
void storage_excuse_repeats(const attempt *write);
/* A sender learns from the answer that its token was of another kind, so it warns after the repeat.
 */
void storage_check_late_warnings(world *w);
bool server_is_out(const world *w, place destination, outage_kind kind);

/* ---- rows.c ---- */

/* The message that an id or an ack id belongs to. */
model_message *message_of(world *w, ph_str id);
/* The record that a row was made from. Every cell is checked. Of a dead letter it is the first, and
 * `listed` gets a bit for each record that has failed. */
model_record *read_row(world *w, const ph_row_layout *layout, ph_str row, uint8_t *listed);
/* The bits of a list like "3,7-9"; of NULL, all. */
uint8_t bits_of_list(const char *list);
bool header_fits(const ph_row_layout *layout, const ph_schema *schema);
uint64_t hash_insert(const ph_insert *insert);

/* ---- instance.c ---- */

typedef struct {
    unsigned opening; /* a number for each time that it is opened */
    ph_window window; /* zero while it is closed */
    ph_window outstanding;
    bool is_closing;
    ph_buf unread; /* what has been sent on it */
    ph_ms behind_since;
} model_stream;

/* The context of a table's port. */
typedef struct {
    instance *from;
    place table;
    /* As the table was last described. */
    unsigned edition, renames;
    bool sends_token;
    bool is_cancelled;
    replica *looked_at;
} table_client;

/* Which of two servers an instance uses. All zero is the first. */
typedef struct {
    unsigned current;
    bool is_leaving, current_is_down;
    bool reaches_former; /* with a look that seeks another server */
    ph_ms moved_at, trusts_standby_at;
} model_route;

struct instance {
    world *world;
    model_ports ports;
    table_client clients[TABLE_COUNT];
    model_route route;
    ph_pipeline *pipeline; /* NULL while it is not running */
    unsigned life;         /* answers to an earlier one are dropped */
    ph_budget budget;
    size_t peak_bytes;
    ph_ms wake_at;
    bool is_stalled;
    enum {
        SERVING,
        DRAINING,
        GIVING_UP,
        LEAVING,
    } phase;
    ph_ms stop_deadline;

    bool pulling;
    model_stream streams[MODEL_STREAMS];
    const model_message
        *held_back; /* the last that found no room, if the service waited for that */
    ph_ms acks_done_at, leases_done_at;
    unsigned writes_under_way[PLACE_COUNT];
};

void instance_start(instance *in);
void instance_stop(instance *in); /* as on TERM */
void instance_kill(instance *in);
/* Has it stepped in this turn. */
void instance_wake(instance *in);
ph_ms instance_serve(instance *in);
ph_stats instance_stats(instance *in);

/* ---- world.c ---- */

typedef struct event event;

struct world {
    ph_ms now;
    uint64_t random;
    ph_config config;
    size_t default_batch_rows; /* in place of 1,000, so that a few messages are paced; or 0 */
    subscription subscription;
    server server;
    instance instances[MAX_INSTANCES];
    /* Lets a test put something between the pipeline and the models. */
    void (*tamper)(model_ports *ports);

    bool promises_one_copy;
    bool repeats_if_warned; /* that promise ends when the log says that rows may repeat */
    bool promises_no_stall; /* while a server works */
    size_t largest_message; /* with its row and all else that is held for it */
    char broken[256];       /* the first promise that was; empty if none */

    event *events;
    ph_buf blocks;
};

/* With pubhouse's defaults, a dead-letter table, and nothing going wrong. No instance runs yet. */
world *world_new(uint64_t seed);
void world_free(world *w);
ph_ms world_wall_now(const world *w);
ph_window world_window(const world *w);       /* of each stream */
void *world_alloc(world *w, size_t size);     /* cleared; freed with the world */
char *world_copy(world *w, const char *text); /* likewise */
void world_at(world *w, ph_ms time, event_fn *happen, void *subject);
/* Runs until `done`, which may be NULL, or a broken promise, for `limit` at most. */
bool world_run_until(world *w, bool (*done)(const world *w), ph_ms limit);
void world_run(world *w, ph_ms duration);
bool all_acked(const world *w);
bool log_has_warned_of_repeats(void);
PH_PRINTF(3, 4) void expect(world *w, bool holds, const char *format, ...);

/* From `low` to `high`, both included. */
int64_t between(world *w, int64_t low, int64_t high);
bool chance(world *w, unsigned percent);
/* Mostly short, now and then up to `longest`. */
ph_ms some_delay(world *w, ph_ms longest);

/* Sets splitMessages, and routes to the second table. */
void world_use_routes(world *w);
/* Sets addColumn. Some records then have a field that is new. */
void world_add_columns(world *w);
bool adds_columns(const world *w);

/* ---- schedule.c ---- */

/* Draws settings, messages and faults, and lives through them until every message is settled. */
void simulate(world *w, bool deduplicate_messages);
