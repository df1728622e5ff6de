/* The keys that change what a string stands for: `as` and emptyString. */
#pragma once

#include "encoder.h"

ph_write_function ph_write_by_keys;

PH_MUST_CHECK bool ph_write_text_by_keys(ph_writer *writer, const ph_encoder *self, ph_str text);

/* Whether the object is Debezium's {"scale": 2, "value": "B88="}. */
bool ph_is_scaled_decimal(ph_json *json, ph_json_value object);
