/* Finds a record's unknown fields, at any depth.
 *
 * It goes through the record with all that reads each value: steps of names and pointers, and the
 * types of columns. A member is unknown if its object is matched by name and none of them takes it.
 * This is a second pass, so it is made only for a record that may have a name that is new. */
#pragma once

#include "row.h"

/* A value, and the way to it. */
struct place {
    struct place *outer;
    ph_json *json;
    ph_json_value value;
    ph_json_value name; /* in the `json` of `outer`; missing for an element */
    size_t index;       /* of an element */
    ph_str step;        /* for a path, where that is not the name */
    ph_str branch;      /* a further step for a path, or empty */
    const char *at;     /* of it, or of the string that holds it, in the record; else NULL */
    size_t copied;      /* for the visitor: a count of its members or elements, from 0 */

    size_t first_reader; /* its readers are the stack from there on */
    bool is_kept;        /* a column stores all of it */
};

/* What an unknown field was compared with. */
struct mismatch {
    ph_json_field *siblings; /* the parent of the names that it is not among; else NULL */
    bool is_always_unknown;  /* its name says so, wherever `siblings` is matched */
    const ph_type *tuple;    /* that lacks it, in the type of `column`; else NULL */
    const struct column *column;
    unsigned array_count; /* that a name with dots goes through to reach it */
};

struct walk_visitor {
    void *context;
    /* Returns whether to go on. */
    bool (*found)(void *context, const struct place *here, const struct mismatch *mismatch);
    /* After all that is inside a value. May be NULL. */
    void (*left)(void *context, const struct place *here);
};

/* Goes through the value of `root`, which is the row's tree for the record or for its parents.
 * False if the visitor has stopped it. */
bool unknown_walk(struct row *row, ph_json_field *root, struct walk_visitor visitor);
