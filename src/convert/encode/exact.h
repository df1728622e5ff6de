/* Values for a column that must keep all their digits. */
#pragma once

#include "family.h"

/* For a type of number: as its own function, but it refuses what that would round, and text
 * that is more than a number, such as "007". */
scalar_encode_fn exact_encode_number;
/* For a type of time. times.h refuses what the type would cut, and this what reading text would. */
scalar_encode_fn exact_encode_time;

/* Whether the text of a time or a duration has a fraction that goes on after nine digits. */
bool exact_is_finer_than_nanoseconds(ph_str text);
