/* The type for strings that are neither times nor numbers. */
#pragma once

#include "place.h"

/* The last words of names whose values are few, with those that best begin a sorting key first. */
#define PH_KEY_WORDS "tenant service event type kind metric sensor device host source category"

/* None unless all are UUIDs or all are IP addresses. */
ph_scalar_choice ph_choose_address(const ph_place *place, const ph_values *values);
/* String, as a category if there seem to be few different ones. */
ph_scalar_choice ph_choose_string(const ph_place *place, const ph_values *values);
