/* Makes new batches of the rows of one, each with a token of its own. */
#pragma once

#include "batch.h"

/* Moves all rows of a batch that has failed into a list of sub-batches, to find the rows at fault
 * or a size that passes. */
struct batch *split_batch(struct batch *batch, uint64_t *random);
/* The same, but into one batch: for what is left when rows have been rejected. */
struct batch *split_rest(struct batch *batch, uint64_t *random);
/* Into the batches that have shared its checks. */
struct batch *split_checked(struct batch *batch, uint64_t *random);
