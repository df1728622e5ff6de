/* Asks which records a table holds. The cost follows the span of publish times that is read, not
 * the number of ids, so the query names a few tight ranges. */
#pragma once

#include "table.h"

/* What a lookup has shown. */
struct lookup_facts {
    uint64_t read_rows;
    bool missed_replica; /* it went to another backend than its SYNC REPLICA */
};

/* What one lookup in a table leaves for the next. All zero at first. */
struct lookup_state {
    bool may_not_sync;
    struct lookup_facts last;
};

/* A person may have given the grant to sync. */
void lookup_forget_denial(struct lookup_state *state);

/* Whether the query finds the rows again whose publish time is in this column. */
bool lookup_can_search_time(const ph_column *column);
/* Likewise for a message's id, or a record's number. */
bool lookup_can_search_key(const ph_column *column);

/* The port's `look_up`. */
void lookup_run(struct table *table, struct lookup_state *state, const ph_lookup *lookup,
                ph_outcome_fn *done, void *context);
