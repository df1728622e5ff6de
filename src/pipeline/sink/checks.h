/* What comes before each write of a batch, from BATCH_READY to BATCH_CHECKED. Each step is left out
 * where it is not needed:
 *
 *  1. Wait for a fresh schema, if a row leaves out a value that a new column might take. Else a
 *     recent look will do: it spares the repeats that a change costs which shows only afterwards.
 *  2. Look the rows up, and leave out those that are stored already (deduplicateMessages).
 *  3. Have the leases confirmed, and leave out the messages that may be another instance's. */
#pragma once

#include "destination.h"

enum deduplication {
    DEDUPLICATE_NOTHING,
    DEDUPLICATE_MESSAGES,
    DEDUPLICATE_RECORDS,
    DEDUPLICATE_MESSAGES_IF_POSSIBLE, /* as long as the table has the columns for it */
};

/* What the code that handles a batch needs of its sink. */
struct sink_context {
    struct destination *destination;
    enum deduplication deduplication;
    struct leases *leases;
    struct row_listener listener;
    uint64_t *random;
};

bool checks_include_lookup(const struct sink_context *context);

/* Takes the batch one step further. False if it has to wait. A lookup that has failed is the
 * caller's to deal with. */
bool checks_advance(const struct sink_context *context, struct batch *batch);

/* Warns unless the table and its views discard the rows that they have under the token. */
void checks_warn_of_resend_for_views(const struct sink_context *context, const struct batch *batch);
/* Marks the rows after a failed write, by what its history says may be stored. */
void checks_note_failure(const struct sink_context *context, struct batch *batch);
