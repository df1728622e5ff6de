/* What a person should know about a table before rows go to it: what can lose or repeat them. */
#pragma once

#include "pubhouse/clickhouse/table.h"
#include "pubhouse/ports/finding.h"

/* What deduplicateMessages finds a table's rows by. */
typedef enum {
    PH_NO_LOOKUP,
    PH_LOOKUP_BY_MESSAGE,
    PH_LOOKUP_BY_RECORD,
} ph_lookup_key;

/* A table that has been described, how it is going to be used, and who hears of it. */
typedef struct {
    ph_table *table;
    ph_lookup_key key;
    const char *subject; /* of the findings */
    ph_reporter reporter;
} ph_review;

/* These send nothing. Those that return a result return false if they have reported an error. */

/* What can lose or change rows, and why INSERTs carry no token. */
PH_MUST_CHECK bool ph_review_losses(const ph_review *review, const ph_row_layout *layout);
/* What else can repeat rows, or keep them from a view. */
void ph_review_repeats(const ph_review *review);
/* Whether the table has the columns of `key`, in types that a lookup can search. */
PH_MUST_CHECK bool ph_review_key_columns(const ph_review *review);
/* What the last lookup, which was of one message, has shown. */
void ph_review_last_lookup(const ph_review *review);

/* These ask the server, and copy `review`. The port's `cancel` ends them too. */

/* Whether the user has the grants that the views need, to run and to be tried. The answer is
 * PH_DONE unless the server has failed. */
void ph_review_views(const ph_review *review, ph_outcome_fn *done, void *context);
/* Whether the user may add columns, if the table `gets_columns`; and if it is imagined, whether the
 * user could create and fill it. The answer is PH_DONE unless the server has failed. */
void ph_review_changes(const ph_review *review, bool gets_columns, ph_outcome_fn *done,
                       void *context);
/* Warns unless the user may read the server's list of mutations. */
void ph_review_mutations(const ph_review *review, ph_outcome_fn *done, void *context);
