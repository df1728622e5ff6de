/* String and FixedString. */
#pragma once

#include "encoder.h"

ph_write_function ph_write_string, ph_write_fixed_string;

bool ph_write_fixed_string_text(ph_writer *writer, const ph_encoder *self, ph_str text);
