/* Finds the rows of a batch that a view throws on, by running the views' queries on ever fewer.
 *
 * INSERTs cannot find them. The table may have the whole batch by the time that a view throws, so
 * every part would be a copy. The other rows then go again under the batch's own token: whatever
 * has them discards them, and the views that have not get them. */
#pragma once

#include "batch.h"

/* After a view has thrown, and a probe has passed. */
void view_trial_start(struct batch *batch);
/* Before a try that may well fail again, and add a copy of the rows: they are from a replay of view
 * failures, or their latest `failure` is a view's error that we do not know. It runs only once. */
void view_trial_start_if_risky(struct batch *batch, const ph_outcome *failure);
/* Lets that run again. */
void view_trial_forget(struct batch *batch);
/* Acts on an answer. A row that throws alone is rejected at once. True while the trial goes on;
 * otherwise `ending` is for the retry policy, unless the batch has no rows left. */
bool view_trial_continue(struct batch *batch, enum retry_event *ending);
