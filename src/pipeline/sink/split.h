/* Makes new batches of the rows of one, each with a token of its own.
 *
 * There can be as many as there are rows, and a batch takes far more memory than a small row. So
 * they wait as a series: one `struct batch` that stands for all of them, with a mark on each row at
 * which one ends. What is set in a series holds for each of its batches. */
#pragma once

#include "batch.h"

/* Moves all of `rows`, which `version` has made, into a series of batches that have at most `limit`
 * rows and can each be one INSERT. */
struct batch *split_rows(struct schema_version *version, struct queue *rows, size_t limit,
                         uint64_t *random);
/* Moves all rows of a batch that has failed into a series of sub-batches, to find the rows at fault
 * or a size that passes. */
struct batch *split_batch(struct batch *batch, uint64_t *random);
/* The same, but into one batch: for what is left when rows have been rejected. */
struct batch *split_rest(struct batch *batch, uint64_t *random);
/* Into the batches that have shared its checks. */
struct batch *split_checked(struct batch *batch, uint64_t *random);

/* Takes the first batch out of a list of series, but at most `limit` rows. */
struct batch *split_take_first(struct batch **list, size_t limit, uint64_t *random);
