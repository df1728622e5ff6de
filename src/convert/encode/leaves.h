/* The types without parts: those of scalar.h, String and FixedString. The commonest values of each
 * have a short cut. */
#pragma once

#include "encoder.h"

encoder_write_fn leaf_write_scalar;  /* any fixed-width type */
encoder_write_fn leaf_write_integer; /* up to 64 bits */
encoder_write_fn leaf_write_float;   /* Float32 and Float64 */
encoder_write_fn leaf_write_string, leaf_write_fixed_string;

encoder_write_text_fn leaf_write_scalar_text, leaf_write_string_text, leaf_write_fixed_string_text;
