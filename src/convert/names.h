/* A column's name as steps into a record, and what those steps leave over. A dot is a part of a
 * field's name, or leads into it. */
#pragma once

#include "pubhouse/convert/mapping.h"
#include "pubhouse/json/fields.h"

/* The `marks` of a field in a converter's trees: what wants it. */
enum {
    MARK_TAKEN = 1,    /* a column gets its value */
    MARK_KEPT = 2,     /* and stores all of it, since no Tuple picks from it */
    MARK_NAMED = 4,    /* it is a column's name, or a step of one */
    MARK_POINTED = 8,  /* a pointer of a column or a route leads to it or through it */
    MARK_THROUGH = 16, /* a name goes on into the elements, if it is an array */
    MARK_WATCHED = 32, /* its members are matched by name, so another one is unknown */
    MARK_TUPLE = 64,   /* a Tuple picks members from it, or from something inside it */
};

/* The last step of each way to divide a name, in the order in which they count. */
struct name_ways {
    ph_json_field **ends;
    size_t count;
};

/* Adds the name's steps to a tree. The caller frees `ends`. */
struct name_ways names_add(ph_json_field *root, const char *name, ph_field_names matching);

/* Whether a name's step has found a value in its parent's. An array's index is no such step. */
static inline bool names_step_is_taken(const ph_json_field *step)
{
    return step->value.kind != PH_JSON_MISSING &&
           (step->parent->value.kind == PH_JSON_OBJECT || ph_field_is_branch(step));
}

/* The last field from `top` down to `end` that has a value. NULL if `end` is not below `top`. */
ph_json_field *names_follow(const ph_json_field *top, ph_json_field *end);

/* Whether it is an array that steps can go on in: the first thing in it that is neither null nor an
 * array, if any, is an object or a union's branch. */
bool names_can_go_through(ph_json *json, ph_json_value value);
/* Of the fields where the ways of a name stop, the first such array counts, or else a step that
 * names it as a branch. `so_far` and the result may be NULL. */
ph_json_field *names_choose_array(ph_json *json, ph_json_field *so_far, ph_json_field *last);
/* The step below `root` that has the same names as `step` has in its own tree, made ready to be
 * given the elements of an array. */
ph_json_field *names_step_for_elements(ph_json_field *root, const ph_json_field *step);
/* What the ways find below `top`, going on in the first element of each array. It changes the
 * values of the tree. */
ph_json_value names_find_first(ph_json *json, struct name_ways ways, const ph_json_field *top);

/* ---- What is left over ---- */

/* What the value of a field that no column takes has besides that of its children. A child with one
 * of `marks` that names its branch answers for it. */
ph_left_over names_left_beside(ph_json *json, const ph_json_field *field, unsigned marks);
/* What the value of a step, and those of the steps after it, may have that is unknown. */
ph_left_over names_left_below(ph_json *json, const ph_json_field *step);
/* A step of a column's name, or a Tuple's field, that the object of `siblings` lacks and that
 * `name` matches loosely; or NULL. `siblings` may be NULL. */
const ph_json_field *names_loose_match(const ph_json_field *siblings, ph_str name);
