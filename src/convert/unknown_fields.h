/* A record's top-level fields that nothing reads, and whether its row leaves out any value.
 *
 * A name that has been warned of joins the record's tree of fields, so that the next record with it
 * needs no second pass. */
#pragma once

#include "converter.h"

/* Once the record's tree has all the fields that are wanted. */
void ph_unknown_compile(ph_converter *converter, ph_unknown_fields mode);

/* Goes through the unknown fields of the record that has been read. Start with all zero. */
typedef struct {
    const char *next;
    ph_json_value name;
    ph_json_value value;
} ph_unknown_field;

bool ph_unknown_next(ph_converter *converter, ph_unknown_field *field);

/* Adds a colon, their names as `quote` shows them, and why they make a dead letter. Returns where
 * the first is in the record, or NULL if none is in it. */
typedef void ph_quote_function(ph_buf *out, ph_str text, size_t limit);
const char *ph_unknown_add_words(ph_converter *converter, ph_buf *out, ph_quote_function *quote);

/* Makes `converter->made` an object of them. False if that would not fit the row. */
PH_MUST_CHECK bool ph_unknown_collect(ph_converter *converter);

/* After the row has been written, or has failed: fills the notes, and adds warnings. Returns
 * whether the record has unknown fields. */
bool ph_unknown_review(ph_converter *converter, bool is_converted);
