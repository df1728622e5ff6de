/* The type for the values at a place, with all that is inside them. */
#pragma once

#include "place.h"

typedef struct {
    char *text;       /* a Tuple's has a line for each field, and their notes */
    const char *note; /* static; NULL if there is nothing to say */
    ph_key_role role; /* none if it is Nullable */
} ph_type_choice;

/* The caller frees its text. */
ph_type_choice ph_choose_type(const ph_place *place, const ph_values *values);

/* Adds the lines for a column or a Tuple's field. */
void ph_add_definition(ph_buf *out, ph_str name, const ph_type_choice *type, bool is_last);
/* About the bytes that this takes, without any Tuple in the type. */
size_t ph_definition_size(ph_str name);
