/* A look asks for the hashes of the definitions on a table's write path, and has the table compare
 * them with its history. One follows each INSERT, so tables that wait for a look share a query.
 *
 * Only a difference costs a description. After a move to another server, a look can still go to the
 * one before, which took the INSERT. Otherwise good batches would be sent again. */
#pragma once

#include "table.h"

/* The looks of all of a client's tables. All zero is an empty queue. */
struct look_queue {
    struct look *waiting;
    struct look_query *running;
};

void look_queue_done(struct look_queue *queue); /* after its server's requests */

/* The port's `look`. */
void look_run(void *handle, bool seeks_other_backend, ph_outcome_fn *done, void *context);
