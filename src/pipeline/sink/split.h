/* Splits a batch that has failed, to find the rows at fault or a size that passes. */
#pragma once

#include "batch.h"

/* Moves all rows into a list of sub-batches, in the order in which they should be tried. */
struct batch *split_batch(struct batch *batch, uint64_t *random);
