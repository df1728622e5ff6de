/* Finds a record's unknown fields, at any depth.
 *
 * It goes through the record with all that reads each value: steps of names and pointers, and the
 * types of columns. A member is unknown if its object is matched by name and none of them takes it.
 * This is a second pass, so it is made only for a record that may have a name that is new. */
#pragma once

#include "converter.h"

typedef struct {
    ph_str path; /* its steps, with dots between them; none for an index, and * for a Map's key */
    ph_str name; /* the last of them, as far as it is in `path` */
    ph_json *json;
    ph_json_value value; /* missing if only the path is known */
    const char *at;      /* of it, or of the string that holds it, in the record; else NULL */

    ph_json_field *siblings; /* the parent of the names that it is not among; else NULL */
    bool is_always_unknown;  /* its name says so, wherever `siblings` is matched */
    const ph_type *tuple;    /* that lacks it, in the column of `cell`; else NULL */
    const ph_cell *cell;
    unsigned array_count; /* that a name with dots goes through to reach it */
} ph_found_field;

/* Returns whether to go on. What `field` points to lasts until then. */
typedef bool ph_unknown_visitor(void *context, const ph_found_field *field);

/* Of the record that has been read. Returns whether it has any. Without a visitor it stops at the
 * first. */
bool ph_unknown_visit(ph_converter *converter, ph_unknown_visitor *visitor, void *context);

/* Makes `converter->made` the record less all that is known. False if it would not fit the row. */
PH_MUST_CHECK bool ph_unknown_collect(ph_converter *converter);

/* The record's place in the envelope's tree, if pointers into the envelope lead to it; or NULL. */
const ph_json_field *ph_place_in_envelope(const ph_converter *converter);
