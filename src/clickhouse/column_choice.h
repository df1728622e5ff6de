/* Which columns rows are made for, while an ALTER spreads over the servers behind one URL.
 *
 * A server refuses rows that have a column too many, but takes those that have left out a value. So
 * the servers that are known to lag do not count, and of the others, one must have every column. */
#pragma once

#include "balancer.h"
#include "pubhouse/convert.h"

typedef struct {
    uint64_t server;
    ph_schema schema;
} server_columns;

/* What all servers had when they last agreed. All zero if they never have. */
typedef struct {
    ph_schema schema;
    server_set servers;
} agreed_columns;

/* True if all `answers` are equal. It then updates `agreed`. */
bool columns_agree(const server_columns *answers, size_t count, agreed_columns *agreed);
/* Of answers that do not agree. At a tie it keeps to `current`. NULL if none will do. */
const server_columns *columns_choose(const server_columns *answers, size_t count,
                                     const agreed_columns *agreed, const ph_schema *current,
                                     ph_error *error);
