/* The format in which an INSERT's rows are sent, and its header. */
#pragma once

#include "pubhouse/ports/storage.h"

/* With PH_DEFAULTS_FLAGGED, what a column that takes its default is sent as. The column's index
 * completes each name. */
#define FLAG_FIELD "pubhouse_flag_%zu"
#define VALUE_FIELD "pubhouse_value_%zu"

/* Whether the rows have a cell for that column of their layout. */
bool row_format_has(const ph_insert *insert, size_t column);
size_t row_format_count(const ph_insert *insert); /* of such columns */

/* These are for rows that have at least one cell. */
const char *row_format_name(const ph_insert *insert);
void row_format_add_header(ph_buf *head, const ph_insert *insert);
void row_format_add_structure(ph_buf *sql, const ph_insert *insert); /* as "`a` UInt8, `b` Date" */
