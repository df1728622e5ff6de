/* The cells that are not filled from a field: metadata columns and attributes. */
#pragma once

#include "converter.h"

/* What fills the cell, in words. */
const char *ph_metadata_phrase(const ph_cell *cell);
/* Whether the cell's type can take what fills it. */
PH_MUST_CHECK bool ph_metadata_check(const ph_cell *cell, ph_error *error);
/* The last attribute of that name, or NULL. */
const ph_str *ph_find_attribute(const ph_message *message, const char *name);
PH_MUST_CHECK bool ph_metadata_write(ph_writer *writer, const ph_cell *cell,
                                     const ph_record *record);
