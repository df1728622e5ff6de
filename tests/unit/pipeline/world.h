/* A model of all that surrounds the pipeline, on a clock of its own. One seed is one history.
 *
 *     subscription <--> instances (the real pipeline) <--> server: two tables and a topic
 *
 * The models know what became of every message, and note the first promise that is broken. */
#pragma once

#include "pubhouse/pipeline.h"

enum {
    MAX_MESSAGES = 4000,
    MAX_INSTANCES = 2,
    MODEL_STREAMS = 4,
    MODEL_KEYS = 8,
};

#define MINUTE (60 * PH_SECOND)
#define HOUR (60 * MINUTE)

typedef struct world world;
typedef struct instance instance;

/* ---- Messages ---- */

typedef enum {
    GOOD,
    NEEDS_WIDE_COLUMN, /* good, once `qty` has been widened */
    MALFORMED,
    MISFIT,
    BREAKS_CONSTRAINT, /* the server names the row */
    BREAKS_EXPRESSION, /* it does not */
    BREAKS_OBSCURELY,  /* with an error that pubhouse does not know */
    BREAKS_MEMORY_LIMIT,
    BREAKS_VIEW,
    TOO_BIG_FOR_TOPIC, /* and malformed */
    NATURE_COUNT,
} nature;

typedef struct record record;
struct record {
    unsigned number;
    nature nature;
    ph_message message;
    record *previous_in_key;

    /* At the subscription. */
    bool acked;
    ph_ms acked_at;
    unsigned deliveries; /* only the ack id of the last one counts */
    instance *holder;    /* NULL while it is not leased */
    ph_ms lease_ends;
    unsigned stream, stream_opening;

    /* At the server. */
    unsigned copies[PH_DESTINATION_COUNT];
    bool shared_view_failure;
};

/* ---- subscription.c ---- */

typedef struct {
    bool ordered;
    ph_ms down_until;
    ph_ms longest_delay;
    unsigned lost_acks; /* percent */

    record *records;
    unsigned count, acked;
    record *last_in_key[MODEL_KEYS + 1];
    bool has_news; /* something may have become deliverable */
    ph_ms next_expiry;
    unsigned redeliveries, expiries, acks_out_of_order;
} subscription;

/* `key` 0 is none. */
record *publish(world *w, nature kind, size_t padding, unsigned key);
void publish_good(world *w, unsigned count);
uint64_t quantity_of(const record *r);
/* Ends the leases that have run out and delivers what it can. Returns when to call it next. */
ph_ms subscription_serve(world *w);
/* Takes a message from whoever holds it, to deliver it under a new ack id. */
void subscription_revoke(world *w, record *r);
void subscription_ack(void *self, ph_str ack_id);
void subscription_lease(void *self, const ph_str *ack_ids, size_t count, unsigned seconds,
                        ph_leased_fn *done, void *asker);
void subscription_set_pulling(void *self, bool pulling);
void subscription_reopen(void *self, unsigned stream);

/* ---- server.c ---- */

typedef enum {
    REFUSES,
    NEVER_ANSWERS,
    FAILS_OBSCURELY, /* with an error that pubhouse does not know */
    BLAMES_ROWS,     /* with an error that usually is their fault; probes get it too */
    HAS_NO_MEMORY,   /* for any row; probes pass */
} outage_kind;

typedef struct {
    ph_ms until;
    outage_kind kind;
} outage;

/* An INSERT with rows, or a publish call. */
typedef struct attempt attempt;
struct attempt {
    attempt *next;
    ph_destination destination;
    ph_ms sent_at;
    const char *token;
    uint64_t hash; /* of the bytes */
    record **records;
    size_t count;
    size_t stored; /* of the rows, from the first on */
    bool running;
};

typedef struct {
    ph_table_info tables[PH_TABLE_COUNT];
    outage outages[PH_DESTINATION_COUNT];
    size_t most_rows; /* that fit in a query's memory; 0: any number */
    ph_ms longest_delay;
    /* Percentages of the writes. */
    unsigned passing_failures, lost_replies, partial_writes, late_writes;

    attempt *attempts, *last_attempt;
    unsigned probes;
} server;

void server_create(world *w, ph_destination table, const char *structure);
void server_alter(world *w, const char *column, const char *type);
void server_break(world *w, ph_destination destination, outage_kind kind, ph_ms duration);
void server_describe(void *self, ph_destination table, ph_described_fn *done, void *asker);
void server_insert(void *self, ph_destination table, const ph_insert *insert, ph_outcome_fn *done,
                   void *asker);
void server_look_up(void *self, ph_destination table, const ph_lookup *lookup, ph_outcome_fn *done,
                    void *asker);
void server_publish(void *self, const ph_dead_letter *letters, size_t count, ph_outcome_fn *done,
                    void *asker);

/* ---- rows.c ---- */

/* The message that a payload or an id belongs to. */
record *record_of(world *w, ph_str text);
/* The message that a row was made from. Every cell is checked. */
record *read_row(world *w, const ph_row_layout *layout, ph_str row);
bool header_fits(const ph_row_layout *layout, const ph_schema *schema);
uint64_t hash_insert(const ph_insert *insert);

/* ---- instance.c ---- */

typedef struct {
    unsigned opening; /* a number for each time that it is opened */
    ph_window outstanding;
} model_stream;

struct instance {
    world *world;
    ph_pipeline *pipeline; /* NULL while it is not running */
    unsigned life;         /* answers to an earlier one are dropped */
    ph_budget budget;
    size_t peak_bytes;
    ph_ms wake_at;
    enum {
        SERVING,
        DRAINING,
        LEAVING,
    } phase;
    ph_ms stop_deadline;

    bool pulling;
    model_stream streams[MODEL_STREAMS];
    ph_ms acks_done_at, leases_done_at;
    unsigned writes_under_way[PH_DESTINATION_COUNT];
};

void instance_start(instance *in);
void instance_stop(instance *in); /* as on TERM */
void instance_kill(instance *in);
/* Has it stepped in this turn. */
void instance_stir(instance *in);
ph_ms instance_serve(instance *in);
ph_stats instance_stats(instance *in);

/* ---- world.c ---- */

typedef void event_fn(world *w, void *subject);
typedef struct event event;

struct world {
    ph_ms now;
    uint64_t random;
    ph_config config;
    subscription subscription;
    server server;
    instance instances[MAX_INSTANCES];
    /* Lets a test put something between the pipeline and the models. */
    void (*tamper)(ph_pipeline_ports *ports);

    bool promises_one_copy;
    size_t largest_message; /* with its row and all else that is held for it */
    char broken[256];       /* the first promise that was; empty if none */

    event *events;
    ph_buf blocks;
};

/* With pubhouse's defaults, a dead-letter table, and nothing going wrong. No instance runs yet. */
world *world_new(uint64_t seed);
void world_free(world *w);
ph_ms world_wall_now(const world *w);
void *world_alloc(world *w, size_t size); /* cleared; freed with the world */
void world_at(world *w, ph_ms time, event_fn *happen, void *subject);
/* Runs until `done`, which may be NULL, or a broken promise, for `limit` at most. */
bool world_run_until(world *w, bool (*done)(const world *w), ph_ms limit);
void world_run(world *w, ph_ms duration);
bool all_acked(const world *w);
PH_PRINTF(3, 4) void expect(world *w, bool holds, const char *format, ...);

/* From `low` to `high`, both included. */
int64_t between(world *w, int64_t low, int64_t high);
bool chance(world *w, unsigned percent);
/* Mostly short, now and then up to `longest`. */
ph_ms some_delay(world *w, ph_ms longest);

/* ---- schedule.c ---- */

/* Draws settings, messages and faults, and lives through them until every message is settled. */
void simulate(world *w, bool deduplicate_messages);
