/* Writes one cell of a row, or leaves it to the server. */
#pragma once

#include "converter.h"

/* What precedes a cell that has a mark. */
enum {
    PH_CELL_HAS_VALUE,
    PH_CELL_TAKES_DEFAULT,
};

PH_INLINE bool ph_cell_has_mark(const ph_cell *cell, ph_defaults_style style)
{
    return style == PH_DEFAULTS_MARKED || (style == PH_DEFAULTS_FLAGGED && cell->server_default);
}

/* For a cell whose only field is missing or null. */
PH_MUST_CHECK bool ph_write_absent_cell(ph_converter *self, const ph_cell *cell);
/* Chooses the source, too. Returns NULL, or the cell that the recorded fault is of. */
PH_MUST_CHECK ph_cell *ph_write_cell(ph_converter *self, ph_cell *cell);
/* Once its source has been chosen. */
bool ph_cell_has_value(const ph_cell *cell);
