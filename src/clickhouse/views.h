/* Runs the queries of a table's views, and stores nothing: on rows, to find those that one throws
 * on; and without, to see whether they could run at all. An INSERT without rows does not show that,
 * and one with rows leaves them in the table before a view fails.
 *
 * A view is blamed for a row only if EXPLAIN accepts the query that has thrown. */
#pragma once

#include "table.h"

/* The grant that a reply says the user lacks, as "SELECT(id) ON db.events". NULL if there is
 * none, or it is another user's, such as a view's definer's. The caller frees it. */
char *views_missing_grant(const ph_table *table, const struct reply *reply);

/* Fails if the table's `view_failure` is still there without rows. */
void views_check_again(ph_table *table, ph_outcome_fn *done, void *context);

/* A grant that is not needed to run the view is needed only for a trial. */
typedef void view_grant_fn(void *context, const char *view, const char *grant,
                           bool is_needed_to_run);

/* Tells of each grant that the user lacks, once. The answer is PH_DONE unless the server has
 * failed. */
void views_find_grants(ph_table *table, view_grant_fn *found, ph_outcome_fn *done, void *context);

/* The port's `try_views`. */
void views_try(void *table, const ph_insert *rows, ph_outcome_fn *done, void *context);
