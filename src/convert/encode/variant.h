/* Variant, whose members are tried from the one that suits the value best. */
#pragma once

#include "encoder.h"

ph_write_function ph_write_variant;

bool ph_write_variant_text(ph_writer *writer, const ph_encoder *self, ph_str text);
