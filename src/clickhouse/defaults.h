/* Having a query compute DEFAULTs, for a server that cannot leave single cells to them.
 *
 * Rows with flags (PH_DEFAULTS_FLAGGED) are inserted by a SELECT such as:
 *
 *     WITH if(pubhouse_flag_1, _CAST((a + 1), 'UInt8'), pubhouse_value_1) AS b SELECT a, b
 *     FROM input('a UInt8, pubhouse_flag_1 UInt8, pubhouse_value_1 UInt8') WHERE ...
 *
 * The statement says how to read the bytes, so no ALTER can have them misread. But a SELECT is
 * silently cast to the table's types. So the WHERE throws unless the types and expressions are
 * still those that were described. The server fixes an INSERT's types before it gets that far. */
#pragma once

#include "pubhouse/clickhouse/settings.h"
#include "pubhouse/ports/storage.h"

size_t defaults_count(const ph_schema *schema); /* of the columns that have one */
/* Whether grouping rows by the columns that they omit could make more than a handful of INSERTs. */
bool defaults_are_many(const ph_schema *schema);

/* Whether a DEFAULT reads a MATERIALIZED or ALIAS column. For a marked cell the server would
 * compute that column without the row's own values, and so store a wrong DEFAULT. */
bool defaults_read_computed_column(const ph_schema *schema);

/* Adds what the server would give a cell of this column that has no value. */
void defaults_add_value(ph_buf *sql, const ph_column *column);
/* Adds every column of the table to a SELECT that reads the rows. They must not have markers. */
void defaults_add_columns(ph_buf *sql, const ph_schema *schema, const ph_insert *insert);
/* Likewise adds a WITH clause that defines the columns which do not come as they are. */
void defaults_add_with(ph_buf *sql, const ph_schema *schema, const ph_insert *insert);
/* Adds the SELECT above. */
void defaults_add_select(ph_buf *sql, const ph_table_settings *table, const ph_schema *schema,
                         const ph_insert *insert);

/* A layout with flags and with every column that can be written. Free its `columns`. */
ph_row_layout defaults_widest_layout(const ph_schema *schema);
