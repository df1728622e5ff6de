/* The parser of .proto text, in the proto2 and proto3 syntax. */
#pragma once

#include "model.h"

/* Adds the text's types to the model. */
PH_MUST_CHECK bool ph_pb_parse_text(ph_pb_model *model, ph_str text, ph_error *error);
