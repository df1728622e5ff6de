/* Enums, and Bool, which is one in effect. */
#pragma once

#include "scalar.h"

ph_scalar_encoder ph_encode_bool, ph_encode_enum;

const char *ph_put_enum_by_name(const ph_type *type, ph_str name, char *out);
