/* The tables that records go to, each with its sink. When a row leaves that:
 *
 *     stored, found   the record is done
 *     rejected        the record has failed
 *     released        the message will get no ack
 *     outdated        the record is converted again
 *
 * A table may have been altered to take a record that does not fit. So a record fails only by a
 * schema that was read after its message arrived, and its message waits here for that. */
#pragma once

#include "inflight/inflight.h"
#include "pubhouse/pipeline/dead_letter.h"

struct targets;

struct targets *targets_new(struct context *context, struct inflight *inflight, ph_error *error);
void targets_free(struct targets *targets);

/* With `flush`, it closes the open batches. */
ph_ms targets_step(struct targets *targets, bool flush);
/* In place of any further step; see sink_give_up(). */
void targets_give_up(struct targets *targets);
void targets_refresh_schemas(struct targets *targets);
/* Moves to `ready`, with their references, the messages that have outdated records or whose wait
 * for a schema is over. */
void targets_take_ready(struct targets *targets, struct queue *ready);
/* Logs the converters' warnings that wait for no row. */
void targets_log_warnings(struct targets *targets);

bool targets_are_empty(const struct targets *targets); /* of rows */
bool targets_have_empty_one(const struct targets *targets);
bool targets_are_down(const struct targets *targets);
bool targets_await_schemas(const struct targets *targets);
void targets_find_stall(const struct targets *targets, struct stall *stall);
void targets_add_stats(struct targets *targets, ph_ms now, ph_stats *stats);

/* Each once, though two targets can have one table. Returns their number. */
size_t targets_tables(const struct targets *targets, const ph_table_stats **tables);
/* Whether a column takes all attributes. If not, it adds those that columns read to `read`. */
bool targets_read_all_attributes(const struct targets *targets, ph_attribute_names *read);

/* ---- One of them ---- */

struct target;

/* By the number that routes know it by. It stays in place. */
struct target *targets_at(const struct targets *targets, size_t index);

const char *target_name(const struct target *target); /* DATABASE.TABLE */
ph_converter *target_converter(const struct target *target);
/* Takes over a row that this converter has just made. */
void target_add(struct target *target, struct row *row, const ph_row_notes *notes);

bool target_schema_is_fresh_for(const struct target *target, const struct message *message);
void target_await_schema(struct target *target, struct message *message);
/* Call it after each record. New warnings about it wait for a schema that was read after its
 * message came. If it `has_row` that leaves out a value, they wait until rows leave the sink.
 * Should the table change before that, they go with the converter. */
void target_hold_warnings(struct target *target, const struct message *message, bool has_row);
