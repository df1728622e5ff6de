/* Nullable, Array and Tuple. */
#pragma once

#include "encoder.h"

ph_write_function ph_write_nullable, ph_write_array, ph_write_tuple;
