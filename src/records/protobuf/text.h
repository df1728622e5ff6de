/* The parser of .proto text, in the proto2 and proto3 syntax, and Google's well-known types,
 * which every schema can use. */
#pragma once

#include "model.h"

/* Adds the well-known types to an empty model. */
void proto_add_well_known(struct proto_model *model);
/* Adds the text's types to the model. */
PH_MUST_CHECK bool proto_parse_text(struct proto_model *model, ph_str text, ph_error *error);
