/* The fields that are wanted from an object, as a tree, and where the last object read has them.
 *
 * Finding all fields before writing any is what lets them come in any order, lets the last of a
 * repeated name count at no further cost, and has a message checked whole before it is judged. */
#pragma once

#include "scanner.h"

#define PH_PREFIX_WORDS 2

typedef struct ph_json_field ph_json_field;

struct ph_json_field {
    ph_json_value value;
    uint64_t found_in; /* the parent's `read_count` when the value was set */
    uint64_t read_count;

    /* Producers mostly keep to one order, so the field that came next the last time is tried first,
     * by comparing the text with its key prefix: `"name":`. */
    ph_json_field *next;
    uint64_t prefix[PH_PREFIX_WORDS]; /* how it starts */
    uint64_t prefix_mask[PH_PREFIX_WORDS];
    ph_str name;

    ph_json_field *parent;
    ph_json_field **children;
    size_t child_count;
    ph_json_field *first;  /* the child that came first the last time */
    ph_json_field **table; /* the children by the hash of their names, with linear probing */
    size_t table_size;
    bool has_grandchildren;
};

ph_json_field *ph_fields_new(void);
void ph_fields_free(ph_json_field *root); /* takes NULL */
/* The child of that name, which is added if there is none. */
ph_json_field *ph_fields_add(ph_json_field *parent, ph_str name);
/* The same for the descendant that a JSON Pointer names; NULL if `pointer` is not one. */
ph_json_field *ph_fields_add_pointer(ph_json_field *root, const char *pointer);

/* Reads and checks the object at `at` as if it were outermost, and sets every value in the tree. */
const char *ph_fields_read(ph_json_field *root, ph_json *json, const char *at);
void ph_fields_clear(ph_json_field *parent); /* its children become missing */
