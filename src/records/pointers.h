/* Looks JSON Pointers up in a value of any kind. A table's row needs an object, but recordsAt and
 * routes also meet arrays and scalars. */
#pragma once

#include "pubhouse/json/fields.h"

/* Reads and checks the value at `at`, and sets every value in the tree, the root's included.
 * Returns the position after it, or NULL on a syntax error. */
const char *ph_pointers_read(ph_json_field *root, ph_json *json, const char *at);

static inline bool ph_is_missing_or_null(ph_json_value value)
{
    return value.kind == PH_JSON_MISSING || value.kind == PH_JSON_NULL;
}
