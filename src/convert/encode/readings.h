/* The keys that change what a string stands for: `as` and emptyString. These functions stand in
 * front of an encoder's plain ones. */
#pragma once

#include "encoder.h"

encoder_write_fn reading_write;
encoder_write_text_fn reading_write_text;

/* Whether the object is Debezium's {"scale": 2, "value": "B88="}. */
bool reading_is_scaled_decimal(ph_json *json, ph_json_value object);
