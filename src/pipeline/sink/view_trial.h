/* Finds the rows of a batch that a view throws on, by running the views' queries on ever fewer.
 *
 * INSERTs cannot find them. The table may have the whole batch by the time that a view throws, so
 * every part would be a copy. The other rows then go again under the batch's own token: whatever
 * has them discards them, and the views that have not get them. */
#pragma once

#include "checks.h"

/* After a view has thrown, and a probe has passed. */
void view_trial_begin(const struct sink_context *context, struct batch *batch);
/* Before a try that may well fail again, and add a copy of the rows: they are from a replay of view
 * failures, or a view has given an error that we do not know. False if the batch needs no trial. */
bool view_trial_begin_first(const struct sink_context *context, struct batch *batch);
/* Acts on an answer. A row that throws alone is rejected at once. True while the trial goes on;
 * otherwise `ending` is for the retry policy, unless the batch has no rows left. */
bool view_trial_continue(const struct sink_context *context, struct batch *batch,
                         enum retry_event *ending);
