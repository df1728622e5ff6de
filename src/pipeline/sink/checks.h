/* The checks around each write of a batch. These come before it, each where it is needed:
 *
 *  1. Wait for a fresh schema, if a row leaves out a value that a new column might take. Else a
 *     recent look will do: it spares the repeats that a change costs which shows only afterwards.
 *  2. Look the rows up, and leave out those that are stored already (deduplicateMessages).
 *  3. Have the leases confirmed, and leave out the messages that may be another instance's.
 *
 * A table can change while an INSERT runs, and the server then confirms rows or values that it has
 * not kept. So a batch counts as stored only when a look that began afterwards shows no such
 * change. A batch whose INSERT has failed, but may have been stored, is judged in the same way. */
#pragma once

#include "batch.h"

/* ---- Before a write: from BATCH_READY to BATCH_CHECKED ---- */

void checks_start(struct batch *batch, struct leases *leases);
/* Takes the batch one state further. False if it has to wait. A lookup that has failed is the
 * caller's to deal with. */
bool checks_continue(struct batch *batch, struct leases *leases);
/* Writes a batch that is checked, and returns NULL. If it stands for several that have shared their
 * checks, it returns their series instead. */
struct batch *checks_write_or_divide(struct batch *batch);

/* ---- After it ---- */

enum verdict {
    VERDICT_PENDING,
    VERDICT_UNHARMED,
    VERDICT_RESEND,   /* it is prepared for that */
    VERDICT_REJECTED, /* and finished */
};

/* For a batch whose INSERT has succeeded. */
void checks_start_confirmation(struct batch *batch);
/* It asks for further looks until one reaches the server that took the INSERT, or that is gone. */
enum verdict checks_confirm(struct batch *batch);
/* Deals with the table's changes since the batch's latest try began. It is never pending. */
enum verdict checks_review_changes(struct batch *batch);

/* Warns unless the table and its views discard the rows that they have under the token. */
void checks_warn_of_resend_for_views(const struct batch *batch);
