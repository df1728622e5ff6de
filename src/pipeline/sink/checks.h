/* The checks around each write of a batch. These come before it, each where it is needed:
 *
 *  1. Wait for a fresh schema, if a row leaves out a value that a new column might take. Else a
 *     recent look will do: it spares the repeats that a change costs which shows only afterwards.
 *  2. Look the rows up, and leave out those that are stored already (deduplicateMessages).
 *  3. Have the leases confirmed, and leave out the messages that may be another instance's.
 *
 * A table can change while an INSERT runs, and the server then confirms rows or values that it has
 * not kept. So a batch counts as stored only when a look that began afterwards shows no such
 * change. A batch whose INSERT has failed, but may have been stored, is judged in the same way.
 *
 * Where a view throws, a trial finds the rows at fault before the batch is written again. */
#pragma once

#include "backlog.h"

/* ---- Before a write: from BATCH_READY to BATCH_CHECKED ---- */

/* `is_busy`: another batch of the table is being written or confirmed. */
void checks_start(struct batch *batch, bool is_busy);
/* Takes the batch one state further. False if it has to wait. A lookup that has failed is the
 * caller's to deal with. */
bool checks_continue(struct batch *batch);
/* Writes a batch that is checked. If it stands for several that have shared their checks, their
 * series goes to the front of `backlog` instead. */
void checks_write_or_divide(struct batch *batch, struct backlog *backlog);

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

/* ---- A trial of the views ----
 * It finds the rows that a view throws on, by running the views' queries on ever fewer.
 *
 * INSERTs cannot find them. The table may have the whole batch by the time that a view throws, so
 * every part would be a copy. The other rows then go again under the batch's own token: whatever
 * has them discards them, and the views that have not get them. */

/* After a view has thrown, and a probe has passed. */
void checks_start_trial(struct batch *batch);
/* Before a try that may well fail again, and add a copy of the rows: they are from a replay of view
 * failures, or their latest `failure` is a view's error that we do not know. It runs only once. */
void checks_start_trial_if_risky(struct batch *batch, const ph_outcome *failure);
/* Lets that run again. */
void checks_forget_trial(struct batch *batch);
/* Acts on an answer. A row that throws alone is rejected at once. True while the trial goes on;
 * otherwise `ending` is for the retry policy, unless the batch has no rows left. */
bool checks_continue_trial(struct batch *batch, enum retry_event *ending);
