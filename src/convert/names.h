/* A column's name as steps into a record. A dot is a part of a field's name, or leads into it. */
#pragma once

#include "pubhouse/convert/mapping.h"
#include "pubhouse/json/fields.h"

/* The `marks` of a field in a converter's trees: what wants it. */
enum {
    PH_MARK_TAKEN = 1,    /* a column gets its value */
    PH_MARK_KEPT = 2,     /* and stores all of it, since no Tuple picks from it */
    PH_MARK_NAMED = 4,    /* it is a column's name, or a step of one */
    PH_MARK_POINTED = 8,  /* a pointer of a column or a route leads to it or through it */
    PH_MARK_THROUGH = 16, /* a name goes on into the elements, if it is an array */
    PH_MARK_WATCHED = 32, /* its members are matched by name, so another one is unknown */
    PH_MARK_TUPLE = 64,   /* a Tuple picks members from it, or from something inside it */
};

/* The last step of each way to divide a name, in the order in which they count. */
typedef struct {
    ph_json_field **ends;
    size_t count;
} ph_name_ways;

/* Adds the name's steps to a tree. The caller frees `ends`. */
ph_name_ways ph_name_add(ph_json_field *root, const char *name, ph_field_names matching);

/* Whether a name's step has found a value in its parent's. An array's index is no such step. */
static inline bool ph_name_takes_step(const ph_json_field *step)
{
    return step->value.kind != PH_JSON_MISSING &&
           (step->parent->value.kind == PH_JSON_OBJECT || ph_field_is_branch(step));
}

/* The last field from `top` down to `end` that has a value. NULL if `end` is not below `top`. */
ph_json_field *ph_name_follow(const ph_json_field *top, ph_json_field *end);

/* Whether it is an array that steps can go on in: the first thing in it that is neither null nor an
 * array, if any, is an object or a union's branch. */
bool ph_holds_objects(ph_json *json, ph_json_value value);
