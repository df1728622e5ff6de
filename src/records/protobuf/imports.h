/* Reads .proto text, and the files that it imports. */
#pragma once

#include "model.h"

/* Adds their types to the model. `path` is where `text` was read from; if that is NULL, no file is
 * looked for. `digest` takes in each file that is read, even if it fails. */
PH_MUST_CHECK bool proto_load_text(struct proto_model *model, ph_str text, const char *path,
                                   uint64_t *digest, ph_error *error);
