/* The cells that are not filled from a field: metadata columns, attributes, constants, a record
 * that is not parsed, and the unknown fields. */
#pragma once

#include "row.h"

/* Writes the cell's chosen source. */
PH_MUST_CHECK bool metadata_write(struct row *row, const struct cell *cell);
