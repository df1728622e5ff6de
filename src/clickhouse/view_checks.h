/* Asks whether a table's views could run at all. An INSERT without rows does not show that, and one
 * with rows leaves them in the table before a view fails. */
#pragma once

#include "table.h"

/* The grant that an outcome says the user lacks, as "SELECT(id) ON db.events". NULL if there is
 * none, or it is another user's, such as a view's definer's. The caller frees it. */
char *view_checks_missing_grant(const struct table *table, const ph_outcome *outcome);

/* Fails if an INSERT's failure, with that code and that missing grant or NULL, is still there
 * without rows. */
void view_checks_repeat(struct table *table, int code, const char *grant, ph_outcome_fn *done,
                        void *context);

struct view_grant {
    const char *grant;
    const char *view;
    bool is_needed_to_run; /* else only for a trial */
};

typedef void view_grant_fn(void *context, const struct view_grant *missing);

/* Tells of each grant that the user lacks, once. The answer is PH_DONE unless the server has
 * failed. */
void view_checks_find_grants(struct table *table, view_grant_fn *found, ph_outcome_fn *done,
                             void *context);
