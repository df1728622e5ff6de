/* A table can change while an INSERT runs, and the server then confirms rows or values that it has
 * not kept. So a batch counts as stored only when a look that began afterwards shows no such
 * change. A batch whose INSERT has failed, but may have been stored, is judged in the same way. */
#pragma once

#include "checks.h"

/* For a batch that has been written. */
void confirmation_begin(const struct sink_context *context, struct batch *batch);
/* It asks for further looks until one reaches the server that took the INSERT, or that is gone. */
bool confirmation_is_answered(const struct sink_context *context, struct batch *batch);
/* For a batch that is answered. True if it is stored; otherwise as confirmation_review(). */
bool confirmation_conclude(const struct sink_context *context, struct batch *batch);

/* Deals with the changes since the batch's latest try began. True if they have not harmed it.
 * Otherwise it is finished, or prepared to be sent again. */
bool confirmation_review(const struct sink_context *context, struct batch *batch);
