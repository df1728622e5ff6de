/* The fields of a record that nothing reads, and whether its row leaves out any value.
 *
 * Writing a row only notes that an object had other members; unknown_walk.h finds them. A name that
 * has been warned of joins the tree that its object is read by, so that the next record with it
 * needs no second pass. */
#pragma once

#include "unknown_walk.h"

/* Once the converter's trees have all the fields that are wanted. */
void ph_unknown_compile(ph_converter *converter, ph_unknown_fields mode);
void ph_unknown_done(ph_unknown *self);

/* What the value of a step, and those of the steps after it, may have that is unknown. */
ph_left_over ph_unknown_below(ph_json *json, const ph_json_field *step);

/* Of the record whose row has been written. */
bool ph_unknown_has_any(ph_converter *converter);

/* Adds a colon, their names as `quote` shows them, and why they make a dead letter. Returns where
 * the first is in the record, or NULL if none is in it. */
typedef void ph_quote_function(ph_buf *out, ph_str text, size_t limit);
const char *ph_unknown_add_words(ph_converter *converter, ph_buf *out, ph_quote_function *quote);

/* After the row has been written, or has failed: fills the notes, and adds warnings. Returns
 * whether the record has unknown fields. */
bool ph_unknown_review(ph_converter *converter, bool is_converted);
