/* All the tables that records go to. Most are there from start to stop. Those of a name with
 * placeholders are opened when a record first names them. They are closed when they are gone, as is
 * any that createTable can make again. */
#pragma once

#include "pubhouse/pipeline/dead_letter.h"
#include "target.h"

struct targets;

struct targets *targets_new(struct context *context, struct inflight *inflight, ph_error *error);
void targets_free(struct targets *targets);

/* The target for a record of `message`, by the number that its route has for it. If that is
 * awaited, so is the message, which then comes back through targets_take_ready(). */
PH_MUST_CHECK ph_name_result targets_find(struct targets *targets, size_t number,
                                          const ph_record *record, struct message *message,
                                          struct target **target, ph_refusal *refusal);

/* With `flush`, it closes the open batches. */
ph_ms targets_step(struct targets *targets, bool flush);
/* In place of any further step; see sink_give_up(). */
void targets_give_up(struct targets *targets);
void targets_refresh_schemas(struct targets *targets);

/* Moves to `ready`, with their references, the messages that have outdated records or whose wait
 * for a table or its schema is over. */
void targets_take_ready(struct targets *targets, struct queue *ready);
/* Logs the converters' warnings that wait for no row. */
void targets_log_warnings(struct targets *targets);

bool targets_are_empty(const struct targets *targets); /* of rows */
bool targets_are_empty_or_down(const struct targets *targets);
/* A name with placeholders may always stand for one more table, which is empty and is not down. */
bool targets_have_empty_one(const struct targets *targets);
bool targets_are_down(const struct targets *targets);
bool targets_await_schemas(const struct targets *targets); /* or tables */
void targets_find_stall(const struct targets *targets, struct stall *stall);
void targets_add_stats(struct targets *targets, ph_ms now, ph_stats *stats);

/* As DATABASE.TABLE and as the settings spell them, each once. Returns their number. */
size_t targets_names(const struct targets *targets, const char *const **names);
/* Whether a column may take all attributes. If not, it adds those that columns read to `read`. */
bool targets_read_all_attributes(const struct targets *targets, ph_attribute_names *read);
