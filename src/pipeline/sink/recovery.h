/* What follows when a request of a batch fails: it gathers the facts for retry_decide(), and does
 * what that says. It owns what a sink has learnt from failures, and the rows that are deferred. */
#pragma once

#include "backlog.h"

struct recovery;

/* Sub-batches go to `backlog`, and probes take one of the `connections`. */
struct recovery *recovery_new(const struct destination *destination, struct backlog *backlog,
                              struct connection_user *connections);
void recovery_free(struct recovery *recovery);

/* ---- A batch ---- */

/* For a write or a lookup that has failed, and for any answer to a request of its own. */
void recovery_take_answer(struct recovery *recovery, struct batch *batch);
/* For a batch that backs off, or awaits a probe. False if it has to go on waiting. */
bool recovery_end_wait(struct recovery *recovery, struct batch *batch);
/* When that wait ends; PH_NEVER if no time ends it. */
ph_ms recovery_wake_time(const struct recovery *recovery, const struct batch *batch);

/* Call it before each try. It may begin a trial of the views; else the batch stays ready. */
void recovery_prepare_try(struct recovery *recovery, struct batch *batch);
void recovery_note_written(struct recovery *recovery, struct batch *batch);
/* For a batch that was written, and that a table or view may have missed all the same. */
void recovery_resend_unconfirmed(struct batch *batch);
/* For a batch between two requests: has its records converted again, if the schema calls for it. */
void recovery_follow_schema(struct batch *batch);

/* It has spent a retry since it was made, or since its last outage. */
bool recovery_has_failed(const struct batch *batch);
/* The retries are used up, and only probes go out. */
bool recovery_is_in_outage(const struct batch *batch);
/* Whether it backs off for a cause that later batches would meet too. */
bool recovery_holds_up_others(const struct batch *batch);
void recovery_find_batch_stall(const struct batch *batch, struct stall *stall);

/* ---- Deferred rows ----
 * Some rows fail in a way in which any row might, although a probe passes. They are deferred until
 * another INSERT succeeds, which shows that the table can be written to; if they then fail again,
 * they are at fault. No other INSERT may come, so now and then one of them is tried alone. */

/* Tries one, if that is due. */
ph_ms recovery_step_deferred(struct recovery *recovery);
size_t recovery_deferred_count(const struct recovery *recovery);
void recovery_take_deferred(struct recovery *recovery, struct queue *rows);
/* For when no rows are deferred any more, and none is being tried. */
void recovery_end_deferral(struct recovery *recovery);
void recovery_find_deferred_stall(const struct recovery *recovery, struct stall *stall);
/* Gives its rows back, and finishes it. */
void recovery_convert_again(struct batch *batch);
