/* From a row of the dead-letter table back to the message that it was made of, as far as the row,
 * its stack_trace and --attribute tell. */
#pragma once

#include "pubhouse/clickhouse.h"
#include "pubhouse/pipeline/dead_letter.h"
#include "pubhouse/service/replay.h"

struct restorer;

/* Both must outlive it. */
struct restorer *restorer_new(const ph_config *config, const ph_replay_options *options);
void restorer_free(struct restorer *restorer); /* takes NULL */

/* It borrows from the row. */
struct restored {
    const ph_stored_dead_letter *row;
    ph_trace trace;
    ph_kept_attributes attributes;
};

/* False if the row is left for another replay, or cannot be replayed; it is then counted as that.
 * Otherwise free `restored->attributes` afterwards. */
PH_MUST_CHECK bool restorer_take(const struct restorer *restorer, const ph_stored_dead_letter *row,
                                 struct restored *restored, ph_replay_counts *counts);
/* Warns if it lacks an attribute that a column is filled from. */
ph_message restorer_message(const struct restorer *restorer, const struct restored *restored);

/* Warns of the columns of a target whose source the dead-letter table does not keep. */
void restorer_warn_of_lost_metadata(const ph_schema *target, const ph_mapping *mapping,
                                    const ph_schema *dead_letters);
