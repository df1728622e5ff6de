/* What the server's JSON type would refuse or change, although it is valid JSON. */
#pragma once

#include "pubhouse/json/scanner.h"

/* Whether the server surely stores the object, which has been checked and has no typed values, as
 * it is. In doubt it says no, so it is only for where a value may be left out. */
bool ph_json_is_storable(ph_json *json, ph_json_value object);
