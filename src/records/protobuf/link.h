/* Makes a model ready for reading messages. */
#pragma once

#include "model.h"

/* Finds the types that fields name, checks what the readers rely on, reads the defaults and builds
 * the indexes. A field whose type may be in a missing file keeps the kind PROTO_NAMED. */
PH_MUST_CHECK bool proto_link(struct proto_model *model, ph_error *error);
/* Fails if the message holds such a field, at any depth. Only one that passes may be read. */
PH_MUST_CHECK bool proto_check_complete(const struct proto_model *model,
                                        const struct proto_type *message, ph_error *error);
