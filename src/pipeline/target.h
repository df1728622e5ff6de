/* A table that records go to, with its sink. When a row leaves that:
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

/* What the targets of a pipeline share. */
struct target_group {
    struct context *context;
    struct inflight *inflight;
    struct sink_group *sinks;
    struct queue outdated; /* messages with such records, to each of which it holds a reference */
    ph_ms last_insert_at;
};

struct target;

/* `number` is its place among the targets of the settings. */
struct target *target_new(struct target_group *group, size_t number, const ph_open_table *table,
                          const ph_mapping *mapping, ph_batching batching, ph_error *error);
void target_free(struct target *target);

const char *target_name(const struct target *target); /* DATABASE.TABLE */
const ph_open_table *target_table(const struct target *target);
ph_converter *target_converter(const struct target *target);
struct sink *target_sink(const struct target *target);

/* ---- Records ---- */

/* Takes over a row that this converter has just made. */
void target_add(struct target *target, struct row *row, const ph_row_notes *notes);

bool target_schema_is_fresh_for(const struct target *target, const struct message *message);
void target_await_schema(struct target *target, struct message *message);
bool target_has_waiting_messages(const struct target *target);
/* Moves those whose wait is over to `ready`, with their references. */
void target_take_ready(struct target *target, struct queue *ready);

/* Call it after each record. New warnings about it wait for a schema that was read after its
 * message came. If it `has_row` that leaves out a value, they wait until rows leave the sink.
 * Should the table change before that, they go with the converter. */
void target_hold_warnings(struct target *target, const struct message *message, bool has_row);
void target_log_warnings(struct target *target); /* those that wait for no row */

/* ---- The table ---- */

void target_refresh_schema(struct target *target);
/* If the table is gone, it may give up all its rows and messages as outdated, and must then be
 * freed. Returns whether it has. */
bool target_leave_if_gone(struct target *target);

void target_find_stall(const struct target *target, struct stall *stall);
/* Adds its counts to `stats`, but for the name. */
void target_add_stats(const struct target *target, ph_ms now, ph_table_stats *stats);
