/* The unknown fields of the record that a row has read: by their paths, or as an object for the
 * source unknownFields. */
#pragma once

#include "pubhouse/convert/observer.h"
#include "unknown_walk.h"

struct found_field {
    ph_unknown_field field; /* its value is missing if only the path is known */
    const char *at;         /* as a place's */
    struct mismatch mismatch;
};

/* Returns whether to go on. What `found` points to lasts until then. */
typedef bool unknown_field_fn(void *context, const struct found_field *found);

/* Returns whether there are any. Without a visitor it stops at the first. */
bool unknown_fields_visit(struct row *row, unknown_field_fn *visitor, void *context);
/* Makes `row->made` the record less all that is known. False if it would not fit the row. */
PH_MUST_CHECK bool unknown_fields_collect(struct row *row);

/* The record's place in the tree for its parents, if pointers into those lead to it; or NULL. What
 * they read of the record is not unknown. */
const ph_json_field *unknown_fields_place_in_parent(const struct row *row);
