/* What the server's JSON type refuses although it is valid JSON. */
#pragma once

#include "json/scanner.h"

/* Why the server might reject the object, which has been checked and has no tokens; or NULL. In
 * doubt it gives a reason, so it is only for where a value may be left out. */
const char *ph_why_json_is_not_storable(ph_json *json, ph_json_value object);
