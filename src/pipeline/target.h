/* A table that records go to: its sink, and the messages that wait for a fresh look at its schema.
 *
 * The table may have been altered to take a record that does not fit. So a record fails only by a
 * schema that was read after its message arrived. */
#pragma once

#include "pubhouse/pipeline.h"
#include "sink/sink.h"

struct target {
    struct sink sink;
    char *full_name; /* DATABASE.TABLE */
    const ph_mapping *mapping;
    ph_record_rules rules;
    struct queue awaiting_schema; /* messages, to each of which it holds a reference */
    ph_warning_log warnings;
    ph_ms warnings_since; /* when the last record came that has a warning to log; else PH_NEVER */
    bool warnings_wait_for_row;
    void *owner; /* for the sink's listener */
};

/* The listener gets the target as its context. Call target_done() in either case. */
PH_MUST_CHECK bool target_init(struct target *target, const ph_pipeline_target *settings,
                               const ph_pipeline_settings *pipeline,
                               const struct sink_surroundings *around, struct sink_group *group,
                               rows_left_fn *listener, ph_error *error);
void target_done(struct target *target);

static inline ph_converter *target_converter(const struct target *target)
{
    return target->sink.destination.table.version->converter;
}

bool target_schema_is_fresh_for(const struct target *target, const struct message *message);
void target_await_schema(struct target *target, struct message *message);
/* The next message whose wait is over, with the reference to it; or NULL. */
struct message *target_take_refreshed(struct target *target);

/* Whether a record's values are kept from being left out by a schema that is out of date. */
bool target_checks_schema(const struct target *target);
/* The converter's warnings about a record wait for a schema that was read after its message came.
 * If it `has_row` that leaves out a value, they wait until rows leave the sink. Should the table
 * change before that, they go with the converter. */
void target_hold_warnings(struct target *target, const struct message *message, bool has_row);
void target_log_warnings(struct target *target);

void target_find_stall(const struct target *target, struct stall *stall);
