/* Rows that fail in a way in which any row might, although a probe passes. They are set aside until
 * another write succeeds, which shows that the table can be written to; if they then fail again,
 * they are at fault. No other write may come, so now and then one of them is tried alone. */
#pragma once

#include "batch.h"

/* All zero, and then set_aside_reset(). */
struct set_aside {
    ph_ms since;         /* PH_NEVER: no rows wait, and none is being tried */
    ph_ms failing_since; /* when the batches that they are from first failed */
    struct queue rows;
    ph_table_changes changes;     /* as the first of them knew them */
    struct retry_history history; /* of the latest */
    ph_error error;               /* likewise */
    unsigned tries;
    ph_ms next_try_at;
};

/* Takes the rows of `batch`, which have to be of the table's current version. */
void set_aside_add(struct set_aside *aside, struct batch *batch, ph_ms now, uint64_t *random);
ph_ms set_aside_next_try(const struct set_aside *aside);
/* For when a write has succeeded, though that is no proof yet. */
void set_aside_try_now(struct set_aside *aside, ph_ms now);
/* Moves a row to `rows`, to be tried alone. */
void set_aside_take_one(struct set_aside *aside, struct queue *rows, ph_ms now, uint64_t *random);
/* Makes new batches of such rows go on where these left off. */
void set_aside_resume(const struct set_aside *aside, struct batch *batches,
                      enum other_writes others);
/* For when no rows wait any more. */
void set_aside_reset(struct set_aside *aside);
