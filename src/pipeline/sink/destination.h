/* The table or topic of a sink, and who hears what has become of its rows. It does not change. */
#pragma once

#include "pipeline/inflight/leases.h"
#include "table_schema.h"

enum deduplication {
    DEDUPLICATE_NOTHING,
    DEDUPLICATE_MESSAGES,
    DEDUPLICATE_RECORDS,
    DEDUPLICATE_MESSAGES_IF_POSSIBLE, /* as long as the table has the columns for it */
};

/* Hears of the rows that leave a sink, takes them over and gives each its `state`. `why` is NULL
 * unless they are rejected. It must not add rows to that sink during the call. */
typedef void rows_left_fn(void *owner, const struct queue *rows, enum row_state state,
                          const ph_outcome *why);

struct destination {
    const char *name;
    struct table_schema *table; /* NULL for a topic */
    ph_table_port port;
    ph_topic_port topic;
    enum deduplication deduplication;
    const char *last_line; /* only for dead letters: of the stack_trace of those to look up */
    uint64_t key;          /* tells it from the pipeline's others, and is the same in each run */
    /* It does not wait for an operator, since the source would rather stop. */
    bool rejects_on_lasting_error;
    bool adds_columns;
    rows_left_fn *rows_left;
    void *owner;
    struct context *context;
    struct leases *leases;
    ph_table_stats *stats; /* in which its rows, writes and retries are counted */
};

/* A topic is like a table without columns, views or shards. */
static inline const ph_table_info *destination_info(const struct destination *destination)
{
    static const ph_table_info of_topic;
    return destination->table ? table_schema_info(destination->table) : &of_topic;
}

static inline struct schema_version *destination_version(const struct destination *destination)
{
    return destination->table ? table_schema_version(destination->table) : NULL;
}

/* Whether rows are looked up before they are written. */
static inline bool destination_has_lookups(const struct destination *destination)
{
    const ph_schema *schema = &destination_info(destination)->schema;
    if (destination->deduplication == DEDUPLICATE_MESSAGES_IF_POSSIBLE)
        return ph_schema_find(schema, PH_MESSAGE_ID_COLUMN) &&
               ph_schema_find(schema, PH_PUBLISH_TIME_COLUMN);
    return destination->deduplication != DEDUPLICATE_NOTHING;
}

/* Hands all of `rows` to the owner, and empties the queue. */
static inline void destination_report(const struct destination *destination, struct queue *rows,
                                      enum row_state state, const ph_outcome *why)
{
    if (rows->count)
        destination->rows_left(destination->owner, rows, state, why);
    queue_done(rows);
}
