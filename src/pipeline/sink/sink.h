/* A sink writes rows to one table or topic, with its own batches, retries and health:
 *
 *     sink_add() --> backlog --> checks --> write --> checks --> the owner
 *                       ^          ^          |
 *                       +----------+------ recovery <--> retry_decide()
 *
 * It never acknowledges a message or makes a dead letter. It reports each row to its owner. */
#pragma once

#include "destination.h"
#include "pipeline/inflight/flow.h"

/* Sinks that share their limits: all the target tables, or one destination of dead letters. */
struct sink_group;

/* One sink has at most `concurrency` batches under way, and no more than the settings allow. */
struct sink_group *sink_group_new(struct context *context, struct flow *flow, unsigned concurrency);
void sink_group_free(struct sink_group *group); /* after its sinks; takes NULL */
/* Call it after the sinks' steps. */
ph_ms sink_group_step(const struct sink_group *group);

struct sink;

/* It copies `destination`, whose table must outlive it, and steps that table. */
struct sink *sink_new(struct sink_group *group, const struct destination *destination,
                      ph_batching batching);
void sink_free(struct sink *sink);

struct arena *sink_arena(struct sink *sink); /* for its rows */
/* Takes over a row that the table's current converter has made. Its wait began at `since`. */
void sink_add(struct sink *sink, struct row *row, ph_ms since);
/* With `flush`, it closes the open batch. */
ph_ms sink_step(struct sink *sink, bool flush);

/* For a table that is gone: reports all rows as outdated, after which the sink must be freed.
 * False, with nothing done, while it awaits an answer. */
bool sink_return_rows(struct sink *sink);
/* For a table, in place of any further step. It writes no more, and marks as given up each message
 * with a row that a redelivery would not take to a view. */
void sink_give_up(struct sink *sink);
/* Rejects all its rows of the messages that any sink has marked, so that these can end. */
void sink_reject_given_up(struct sink *sink);

size_t sink_row_count(const struct sink *sink);
bool sink_is_empty(const struct sink *sink);
/* Some of its rows wait for a request that has failed to be tried again. */
bool sink_is_failing(const struct sink *sink);
/* The retries are used up, and only probes go out. */
bool sink_is_down(const struct sink *sink);
/* It may be stalled without being down: some rows cannot be stored, but others are still tried. */
void sink_find_stall(const struct sink *sink, struct stall *stall);
