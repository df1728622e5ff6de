/* Writes the cells of the record that a row has read, in the table's order, and goes on after a
 * fault as far as onError allows. A cell that has had a fault keeps its state until
 * row_forget_faults(). */
#pragma once

#include "row.h"

/* Appends the row to `out`; on failure, a part of it. Of a dropped value it notes only the cause.
 */
ph_convert_result cells_write(struct row_scratch *row, size_t row_limit, ph_buf *out,
                              ph_refusal *refusal);
/* The same, afresh, but it also goes on after a cell that fails, and gives each cell with a fault
 * one of the row's refusals. The bytes are thrown away. */
ph_convert_result cells_find_faults(struct row_scratch *row, size_t row_limit, ph_refusal *refusal);
