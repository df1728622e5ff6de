/* The unknown fields of the record that a row has read: by their paths, or as an object for the
 * source unknownFields.
 *
 * A walk goes through the record with all that reads each value: steps of names and pointers, and
 * the types of columns. A member, at any depth, is unknown if its object is matched by name and
 * none of them takes it. This is a second pass, so it is made only for a record that may have a
 * name that is new. */
#pragma once

#include "pubhouse/convert/observer.h"
#include "row.h"

struct found_field {
    ph_unknown_field field;  /* its value is missing if only the path is known */
    const char *at;          /* of it, or of the string that holds it, in the record; else NULL */
    ph_json_field *siblings; /* the parent of the names that it is not among; else NULL */
    bool is_always_unknown;  /* its name says so, wherever `siblings` is matched */
};

/* Returns whether to go on. What `found` points to lasts until then. */
typedef bool unknown_field_fn(void *context, const struct found_field *found);

/* Returns whether there are any. Without a visitor it stops at the first. Under addColumn it leaves
 * out the top-level fields, which are for new_values.h, and those that are empty. */
bool unknown_fields_visit(struct row_scratch *row, unknown_field_fn *visitor, void *context);
/* Makes `row->made` the record less all that is known. False if it would not fit the row. */
PH_MUST_CHECK bool unknown_fields_collect(struct row_scratch *row);

/* The record's place in the tree for its parents, if pointers into those lead to it; or NULL. What
 * they read of the record is not unknown. */
const ph_json_field *unknown_fields_place_in_parent(const struct row_scratch *row);
