/* The types that hold bytes or other values: String, FixedString, Nullable, Array and Tuple. */
#pragma once

#include "encoder.h"

encoder_write_fn container_write_string, container_write_fixed_string, container_write_nullable,
    container_write_array, container_write_tuple;
encoder_write_text_fn container_write_string_text, container_write_fixed_string_text,
    container_write_nullable_text, container_refuse_text;

/* ---- Large values ----
 * These keep time in proportion to a value's size, for two kinds of type where it would not be.
 *
 * A Map, a named Tuple and a Variant each read through their value before they write it, so in a
 * deep type the innermost bytes would be read once for each level. And the padding of a wide
 * FixedString can be many megabytes for a small message, all written before it is refused. */

/* For an encoder whose children are built. Returns whether it needs container_write_large(). */
bool container_prepare_for_large_values(struct encoder *self);
encoder_write_fn container_write_large; /* around the encoder's `write_once` */
