/* All the target tables of a pipeline. */
#pragma once

#include "target.h"

struct targets {
    struct target *all;
    size_t count;
    struct sink_group group;

    const char **table_names; /* each once, though two targets can have one table */
    ph_table_stats *table_stats;
    size_t table_count;
};

/* Each target gets `owner` and `listener`. Call targets_done() in either case. */
PH_MUST_CHECK bool targets_init(struct targets *targets, const ph_pipeline_settings *settings,
                                const struct sink_surroundings *around, void *owner,
                                rows_left_fn *listener, ph_error *error);
void targets_done(struct targets *targets);

/* With `flush`, it closes the open batches. */
ph_ms targets_step(struct targets *targets, bool flush);

/* In place of any further step; see sink_give_up(). */
void targets_give_up(struct targets *targets);

bool targets_are_empty(const struct targets *targets);
bool targets_are_down(const struct targets *targets);
void targets_find_stall(const struct targets *targets, struct stall *stall);
void targets_add_stats(struct targets *targets, ph_ms now, ph_stats *stats);
