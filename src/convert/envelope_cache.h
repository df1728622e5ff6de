/* A large value of an envelope is converted once, and its other records get the same outcome.
 * Converting it for each record would take time in the square of the message's size. */
#pragma once

#include "converter.h"

/* Whether the cell's chosen source is such a value. */
bool ph_envelope_cache_applies(const ph_converter *converter, const ph_cell *cell);
/* Whether the cell has the outcome of `value`, which is in the record's document. */
bool ph_envelope_cache_has(const ph_converter *converter, const ph_cell *cell, ph_json_value value);
/* As ph_write_field(), for the cell's chosen source. */
PH_MUST_CHECK bool ph_envelope_cache_write(ph_converter *converter, ph_cell *cell);
void ph_envelope_cache_done(ph_envelope_cache *cache);
