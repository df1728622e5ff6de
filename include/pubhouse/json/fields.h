/* The fields that are wanted from an object, as a tree, and where the last object read has them.
 *
 * Finding all fields before writing any is what lets them come in any order, lets the last of a
 * repeated name count at no further cost, and has a message checked whole before it is judged. */
#pragma once

#include "pubhouse/json/document.h"

#define PH_PREFIX_WORDS 2

typedef struct ph_json_field ph_json_field;

/* The first 16 bytes of a name, filled up with zeros. */
typedef struct {
    uint64_t first, second;
} ph_name_head;

/* These spare a wide table a visit to each field that a record lacks. */
typedef struct {
    uint64_t matched;   /* exactly, by a member of the last object */
    uint64_t has_value; /* or may have; the others are missing */
} ph_child_bits;

struct ph_json_field {
    ph_json_value value;
    size_t index; /* among the parent's children */

    /* Producers mostly keep to one order, so the field that came next the last time is tried first,
     * by comparing the text with its key prefix: `"name":`. */
    ph_json_field *next;
    uint64_t prefix[PH_PREFIX_WORDS]; /* how it starts */
    uint64_t prefix_mask[PH_PREFIX_WORDS];
    ph_str name;
    ph_name_head head;

    ph_json_field *parent;
    ph_json_field **children;
    size_t child_count;
    ph_json_field *first;        /* the child that came first the last time */
    ph_json_field **table;       /* the children by the hash of their names, with linear probing */
    ph_json_field **loose_table; /* the same for those that match loosely; NULL if none does */
    size_t table_size;
    ph_child_bits *bits; /* for each 64 children */
    uint64_t read_count; /* of objects */
    unsigned marks;      /* for the owner of the tree */
    size_t other_count;  /* members of the last object that no child took */
    bool has_grandchildren;
    bool has_values; /* some descendant may not be missing */
    bool is_loose;
    bool has_indexes;      /* some child's name may be an array's index */
    bool may_name_branch;  /* see ph_field_allow_branch() */
    bool has_branch_steps; /* some child may */
    /* Nothing wants its value. It is in the tree only so that its name is recognized quickly. */
    bool is_unwanted;
    /* Another tree will read the same objects. So their members are noted beside the text, as far
     * as there is room, and ph_fields_read() then takes them from there without a scan. */
    bool reads_ahead;

    bool opens_strings;   /* a child is a step of a pointer, which goes on into JSON text */
    ph_inner_text *inner; /* that its string holds, if so; else NULL */
    ph_json *json;        /* that its children's values are in */

    /* Where the value is not missing: the opening quote of its name, if that matched only loosely,
     * and of a second such name, which makes it ambiguous. Else NULL. A branch has no name in the
     * text, so its value stands in. */
    const char *loose_name;
    const char *rival_name;
};

/* ---- The tree ---- */

/* Of its name with two quotes and a colon. */
static inline size_t ph_field_key_size(const ph_json_field *field)
{
    return field->name.size + 3;
}

ph_json_field *ph_fields_new(void);
void ph_fields_free(ph_json_field *root); /* takes NULL */
/* The child of that name, which is added if there is none. */
ph_json_field *ph_fields_add(ph_json_field *parent, ph_str name);
/* The same for the descendant that a JSON Pointer names; NULL if `pointer` is not one. Each step
 * may name a branch, and goes on into the JSON text of a string. */
ph_json_field *ph_fields_add_pointer(ph_json_field *root, const char *pointer);
bool ph_is_pointer(const char *text); /* of at least one step */

/* To the tree it is a name like any other. Its owner may give it the elements of an array. */
static inline bool ph_is_star(const ph_json_field *step)
{
    return ph_str_equal(step->name, PH_STR("*"));
}

/* Adds a name as a step of a JSON Pointer. */
void ph_add_pointer_step(ph_buf *out, ph_str name);
/* The child of that name, or NULL. */
ph_json_field *ph_fields_find(const ph_json_field *parent, ph_str name);
/* The same, and faster, for a name from ph_json_text(). */
ph_json_field *ph_fields_find_padded(const ph_json_field *parent, ph_str name);

/* Where its parent's value is a union's branch of the field's name, and has no member of that name,
 * the field gets that same value. If it has children, a member that matches loosely is no bar. */
void ph_field_allow_branch(ph_json_field *field);
bool ph_names_branch(ph_str name, const char *branch); /* with or without its namespace */
ph_str ph_branch_short_name(const char *branch);

static inline bool ph_field_is_branch(const ph_json_field *field)
{
    return field->value.kind != PH_JSON_MISSING && field->parent &&
           field->value.start == field->parent->value.start;
}

/* Where no member has exactly its name, each child that `parent` has now takes a member whose name
 * differs only in ASCII letter case, `_`, `-` or spaces. See ph_field_is_ambiguous(). */
void ph_fields_match_loosely(ph_json_field *parent);
void ph_field_match_loosely(ph_json_field *field); /* the same for one field */
bool ph_names_match_loosely(ph_str a, ph_str b);
int ph_names_compare_loosely(ph_str a, ph_str b); /* an order in which those are equal */

/* Goes through the children that take a name loosely. */
typedef struct {
    const ph_json_field *parent;
    ph_str name;
    uint32_t hash;
} ph_loose_search;

ph_loose_search ph_fields_search_loosely(const ph_json_field *parent, ph_str name);
ph_json_field *ph_loose_search_next(ph_loose_search *search); /* NULL ends the search */

/* ---- Its values; see matching.c ---- */

/* Whether two members of the last object matched it loosely, and none exactly. Their names are at
 * `loose_name` and `rival_name`. */
static inline bool ph_field_is_ambiguous(const ph_json_field *field)
{
    return field->rival_name && field->value.kind != PH_JSON_MISSING;
}

/* The text that the value of a field is in, unless it is missing. */
static inline ph_json *ph_field_json(const ph_json_field *field)
{
    while (field->parent && ph_field_is_branch(field))
        field = field->parent;
    return (field->parent ? field->parent : field)->json;
}

/* What its children are looked for in: its value, or that which its string holds. */
static inline ph_json_value ph_field_content(const ph_json_field *field)
{
    return field->value.kind == PH_JSON_STRING && field->inner ? field->inner->value : field->value;
}

/* Reads and checks the object at `at` as if it were outermost, and sets every value in the tree. */
const char *ph_fields_read(ph_json_field *root, ph_json *json, const char *at);
/* The same for any value that has been checked. */
void ph_fields_read_value(ph_json_field *root, ph_json *json, const char *at);
/* The same for one whose extent is known. */
void ph_fields_set(ph_json_field *root, ph_json *json, ph_json_value value);
/* Sets no other. Nothing may assign a value but this, unless that is missing. */
void ph_field_set_value(ph_json_field *field, ph_json_value value);
/* How many children are missing from this one on, in the order in which they were added. It may say
 * too few, and stops at each multiple of 64. */
static inline size_t ph_fields_missing_from(const ph_json_field *child)
{
    uint64_t later = child->parent->bits[child->index / 64].has_value >> child->index % 64;
    return later ? (size_t)__builtin_ctzll(later) : 64 - child->index % 64;
}

/* The wanted child that took the last object's member of that name, or NULL. */
ph_json_field *ph_fields_match(const ph_json_field *parent, ph_str name);

/* The kinds of members that no wanted child took, as a set. */
typedef enum {
    PH_LEFT_NOTHING = 0,
    PH_LEFT_OTHERS = 1,   /* whose names are not in the tree */
    PH_LEFT_UNWANTED = 2, /* whose names are */
    PH_LEFT_BOTH = 3,
} ph_left_over;

/* Of the last object. Unwanted children must have been added after all the others. */
static inline ph_left_over ph_fields_left_over(const ph_json_field *parent)
{
    ph_left_over left = parent->other_count ? PH_LEFT_OTHERS : PH_LEFT_NOTHING;
    for (size_t i = parent->child_count; i-- && parent->children[i]->is_unwanted;)
        if (parent->children[i]->value.kind != PH_JSON_MISSING)
            return left | PH_LEFT_UNWANTED;
    return left;
}
