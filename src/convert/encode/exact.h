/* Numbers for a column that must keep all their digits. Times have that rule in times.h. */
#pragma once

#include "family.h"

/* For a type of number: as its own function, but it refuses what that would round, and the zeros
 * before the digits of "007". */
scalar_encode_fn exact_encode_number;
