/* Google's well-known types, which every schema can use. */
#pragma once

#include "model.h"

/* Adds them to an empty model. */
void ph_pb_add_well_known(ph_pb_model *model);
/* Whether .proto text may import this path. */
bool ph_pb_is_well_known_file(ph_str path);
