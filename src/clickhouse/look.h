/* A look asks for the hashes of the definitions on a table's write path, and has the table compare
 * them with its history. One follows each INSERT, so tables that wait for a look share a query. */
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
