/* What becomes of values when the server casts them from one type to another. */
#pragma once

#include "pubhouse/base.h"

/* Whether ClickHouse keeps every value of the type `from` as it is when it casts it to `to`. */
bool ph_type_holds(const char *to, const char *from);
/* Whether that cast makes a JSON of something else, or of a JSON of another type. */
bool ph_cast_makes_json(const char *to, const char *from);
