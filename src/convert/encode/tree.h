/* Builds a column's tree of encoders, and chooses the functions that write each type. */
#pragma once

#include "encoder.h"
#include "keys.h"

/* Borrows `type`. Fails if a key cannot apply to the type, a zone is unknown or a timeFormat is
 * bad; the error does not name the column. Either way, encoder_tree_done() must follow. */
PH_MUST_CHECK bool encoder_tree_init(struct encoder *encoder, const ph_type *type,
                                     const struct encoder_options *options, ph_error *error);
void encoder_tree_done(struct encoder *encoder);
