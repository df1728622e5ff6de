/* The format in which an INSERT's rows are sent, and its header. */
#pragma once

#include "pubhouse/storage.h"

/* Whether the rows have a cell for that column of their layout. */
bool row_format_has(const ph_insert *insert, size_t column);
size_t row_format_count(const ph_insert *insert); /* of such columns */

/* These two are for rows that have at least one cell. */
const char *row_format_name(const ph_insert *insert);
void row_format_add_header(ph_buf *head, const ph_insert *insert);
