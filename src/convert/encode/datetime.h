/* Date, DateTime and Time, and their wider forms. Digits beyond a type's scale are dropped. */
#pragma once

#include "convert/values/calendar.h"
#include "scalar.h"

ph_scalar_encoder ph_encode_date, ph_encode_datetime, ph_encode_time;

/* For a Date or a DateTime. A moment without an offset is in the type's zone. */
const char *ph_put_moment(const ph_type *type, ph_moment moment, char *out);
const char *ph_put_time(const ph_type *type, ph_duration time, char *out);
