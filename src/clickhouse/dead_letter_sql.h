/* The SQL that reading and deleting dead letters share, so that both mean the same rows. */
#pragma once

#include "pubhouse/convert.h"

#define FAILED_AT_NS "ifNull(toUnixTimestamp64Nano(toDateTime64(failed_at, 9, 'UTC')), 0)"

/* The payload, error, stack trace, publish time, message id, ordering key and attributes, whatever
 * columns and types the table has. */
void dead_letter_sql_add_contents(ph_buf *sql, const ph_schema *schema);
/* The `digest` of a ph_dead_letter_id. */
void dead_letter_sql_add_digest(ph_buf *sql, const ph_schema *schema);
/* Adds " AND ..." that lets the server skip most rows outside this span of FAILED_AT_NS. */
void dead_letter_sql_add_span(ph_buf *sql, int64_t first_ns, int64_t last_ns);
