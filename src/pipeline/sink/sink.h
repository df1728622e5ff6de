/* A sink is one table or topic, with its own rows, batches, schema and health:
 *
 *     sink_add() --> batcher --> writer --> the table or topic
 *
 * It never acknowledges a message or makes a dead letter. It reports each row to its listener. */
#pragma once

#include "batcher.h"
#include "pipeline/stall.h"
#include "writer.h"

enum sink_state {
    SINK_WORKING,
    SINK_STALLED, /* some rows cannot be stored, but others are still tried */
    SINK_DOWN,    /* the retries are used up, and only probes go out */
};

struct sink_settings {
    const char *name;
    ph_batching batching;
    unsigned concurrency;
    struct writer_settings writer;
    enum deduplication deduplication;
    const char *subscription; /* for dead letters: whose are looked up */
    struct row_listener listener;
};

/* What all sinks of a pipeline have in common. */
struct sink_surroundings {
    const struct clock *clock;
    ph_budget *budget;
    struct leases *leases;
    struct flow *flow;
    uint64_t *random;
};

/* Sinks that share their limits: all the target tables, or one destination of dead letters. */
struct sink_group {
    struct batch_pool pool;
    struct connections connections;
    size_t batches; /* started or pending, as each sink last counted them */
};

struct sink {
    enum sink_state state;
    struct stall stall;
    unsigned concurrency;
    ph_budget *budget;
    struct flow *flow;
    struct sink_group *group;

    struct destination destination;
    struct batcher batcher;
    struct writer writer;
    struct batch *active;      /* batches that have been started */
    bool new_rows_are_next;    /* they take turns with sub-batches */
    size_t batches;            /* its part of the group's */
    struct queue abandoned;    /* its rows, once it has given up */
    struct connection reading; /* of the schema */
};

/* `limit` is that of the open batches. */
void sink_group_init(struct sink_group *group, struct batch_load limit, unsigned concurrency,
                     const struct sink_surroundings *around);

/* `group` must outlive the sink. Call sink_done() in either case. */
PH_MUST_CHECK bool sink_init_table(struct sink *sink, const struct sink_settings *settings,
                                   const struct sink_surroundings *around, struct sink_group *group,
                                   const struct table_schema_settings *table,
                                   const ph_table_info *info, ph_error *error);
void sink_init_topic(struct sink *sink, const struct sink_settings *settings,
                     const struct sink_surroundings *around, struct sink_group *group,
                     ph_topic_port port);
void sink_done(struct sink *sink); /* takes one that is all zero */

/* Takes over a row that the table's current converter has made. Its wait began at `since`. */
static inline void sink_add(struct sink *sink, struct row *row, ph_ms since)
{
    batcher_add(&sink->batcher, row, since, row->message->is_overdue);
}

/* With `flush`, it closes the open batch. */
ph_ms sink_step(struct sink *sink, bool flush);

/* For a table, in place of any further step. It writes no more, and marks as given up each message
 * with a row that a redelivery would not take to a view. */
void sink_give_up(struct sink *sink);
/* Rejects all its rows of the messages that any sink has marked, so that these can end. */
void sink_reject_given_up(struct sink *sink);

bool sink_is_empty(const struct sink *sink);
size_t sink_row_count(const struct sink *sink);
void sink_find_stall(const struct sink *sink, struct stall *stall);

static inline struct table_schema *sink_schema(struct sink *sink)
{
    return &sink->destination.table;
}
