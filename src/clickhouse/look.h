/* A look asks for the hashes of the definitions on a table's write path, and has the table compare
 * them with its history. One follows each INSERT, so tables that wait for a look share a query. */
#pragma once

#include "table.h"

/* The looks of all of a client's tables. */
struct look_queue;

struct look_queue *look_queue_new(struct request_pool *pool);
void look_queue_free(struct look_queue *queue); /* after its pool's requests */

/* The port's `look`. `affinity` is of this table's looks. */
void look_run(struct look_queue *queue, struct table *table, struct affinity *affinity,
              bool seeks_other_backend, ph_outcome_fn *done, void *context);
