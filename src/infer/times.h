/* The type for dates and times that no schema declares. */
#pragma once

#include "place.h"

static inline bool ph_has_time_keys(const ph_column_settings *keys)
{
    return keys->time_format || keys->time_zone || keys->has_epoch_unit;
}

/* None unless all values are times: text that can be nothing else, or epoch numbers whose name and
 * size leave little doubt. If the column's keys are those of a time, there is always one. */
ph_scalar_choice ph_choose_time(const ph_place *place, const ph_values *values);
