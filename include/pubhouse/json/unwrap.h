/* What `as: unwrap` makes of a whole value that has been checked. */
#pragma once

#include "pubhouse/json/text.h"

#define PH_ENTRY_KEY "key"
#define PH_ENTRY_VALUE "value"

/* An object with one member that is not null stands for that member's value, and so on. One with
 * none comes back as a null in the object's place. Any other value stands for itself. */
ph_json_value ph_json_without_wrappers(ph_json *json, ph_json_value value);

/* Whether it is an array of objects that each have a scalar `key`, and some a `value`. */
bool ph_json_is_entry_list(ph_json *json, ph_json_value value);

/* Adds the value without its wrappers, also inside arrays, and with an object for each list of
 * entries. Typed values stay so. It stops soon after `out` has passed `limit` bytes, and then
 * returns false. */
bool ph_json_add_unwrapped(ph_json *json, ph_json_value value, size_t limit, ph_buf *out);
