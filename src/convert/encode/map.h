/* Map, from an object. */
#pragma once

#include "encoder.h"

ph_write_function ph_write_map;
