/* Builds a column's tree of encoders: the rule of each type (what_fits.h), under the column's keys.
 */
#pragma once

#include "keys.h"

/* Borrows `type`. Fails if a key cannot apply to the type, a zone is unknown or a timeFormat is
 * bad; the error does not name the column. Either way, encoder_tree_done() must follow. */
PH_MUST_CHECK bool encoder_tree_init(struct encoder *encoder, const ph_type *type,
                                     const struct encoder_options *options, ph_error *error);
void encoder_tree_done(struct encoder *encoder);
