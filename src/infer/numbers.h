/* The type for numbers that no schema declares. */
#pragma once

#include "place.h"

/* The values are numbers, some of which may be in quotes. None if one is not, or if strings alone
 * are more likely codes than quantities. */
ph_scalar_choice ph_choose_number(const ph_place *place, const ph_values *values);

/* Whether a 64-bit integer holds a number or, unless it is an integer, a double does. */
bool ph_has_64_bits(ph_str number, bool is_integer);
