/* The table or topic that a sink writes to, and the requests that a batch makes of it. Each request
 * puts the batch in the state that waits for it, and the answer ends up in `batch->answer`. */
#pragma once

#include "batch.h"

struct destination {
    enum {
        DESTINATION_TABLE,
        DESTINATION_TOPIC,
    } kind;
    const char *name;
    const char *subscription; /* as in a ph_lookup */
    const struct clock *clock;
    ph_topic_port topic;
    struct table_schema table; /* all zero for a topic */
};

/* Whether the schema has changed since the batch's rows were made. */
static inline bool destination_has_changed(const struct destination *destination,
                                           const struct batch *batch)
{
    return batch->version != destination->table.version;
}

void destination_write(const struct destination *destination, struct batch *batch);
/* An INSERT without rows. A topic has no such thing, so there it just passes. */
void destination_probe(const struct destination *destination, struct batch *batch);
/* Marks the rows that violate the constraint of its latest failure. */
void destination_search(const struct destination *destination, struct batch *batch);
/* Tries the views on the rows that `batch->trial` has chosen. */
void destination_try_views(const struct destination *destination, struct batch *batch);
/* Marks those of the next rows that are stored, and advances `checks.looked_up` past them.
 * The server refuses while the batch's last INSERT is running. */
void destination_look_up(const struct destination *destination, struct batch *batch,
                         bool by_record);

/* How many of the first `count` rows one request can take. */
size_t destination_capacity(const struct destination *destination, const struct queue *rows,
                            size_t count);
