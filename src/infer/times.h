/* The type for dates and times that no schema declares. */
#pragma once

#include "place.h"

/* None unless all values are times: text that can be nothing else, or epoch numbers whose name and
 * size leave little doubt. If the column's keys are those of a time, there is always one. */
ph_scalar_choice ph_choose_time(const ph_place *place, const ph_values *values);
