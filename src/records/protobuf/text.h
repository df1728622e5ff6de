/* The parser of .proto text. */
#pragma once

#include "model.h"

/* Adds the text's types to the model, and fills in `file`, but does not follow its imports. Errors
 * name `path`, which may be NULL, and must last as long as the model. */
PH_MUST_CHECK bool proto_parse_text(struct proto_model *model, struct proto_file *file, ph_str text,
                                    const char *path, ph_error *error);
