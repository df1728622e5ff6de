/* Makes a parsed model ready for use: finds the types that fields name, checks what the readers
 * rely on, reads the defaults and builds the indexes. */
#pragma once

#include "model.h"

PH_MUST_CHECK bool proto_link(struct proto_model *model, ph_error *error);
