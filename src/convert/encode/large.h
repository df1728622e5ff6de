/* Keeps time in proportion to a value's size, for the two kinds of type where it would not be.
 *
 * A Map, a named Tuple and a Variant each read through their value before they write it, so in a
 * deep type the innermost bytes would be read once for each level. And the padding of a wide
 * FixedString can be many megabytes for a small message, all written before it is refused. */
#pragma once

#include "encoder.h"

/* For an encoder whose children are built. Returns whether it needs ph_write_large(). */
bool ph_prepare_for_large_values(ph_encoder *self);

ph_write_function ph_write_large;
