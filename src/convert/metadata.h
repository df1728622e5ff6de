/* The cells that are not filled from a field: metadata columns, attributes, constants, a record
 * that is not parsed, and the unknown fields. */
#pragma once

#include "converter.h"

/* Whether the encoder's type can take what the source gives. */
PH_MUST_CHECK bool ph_source_check_type(const ph_cell_source *source, const ph_encoder *encoder,
                                        ph_read_as as, ph_error *error);
/* Writes the cell's chosen source. If the fault is in a value that had to be made, the writer's
 * `json` is left as the converter's `made`. */
PH_MUST_CHECK bool ph_metadata_write(ph_converter *converter, const ph_cell *cell);
