/* Google's well-known types, which every schema can use. */
#pragma once

#include "model.h"

#define PROTO_GOOGLE "google.protobuf"

void proto_add_well_known(struct proto_model *model); /* to an empty one */
bool proto_is_well_known_file(ph_str name);           /* as an import spells it */
