/* The types that are sent as text: String, FixedString and JSON. */
#pragma once

#include "encoder.h"

ph_write_function ph_write_string, ph_write_fixed_string, ph_write_json;

bool ph_write_fixed_string_text(ph_writer *writer, const ph_encoder *self, ph_str text);
