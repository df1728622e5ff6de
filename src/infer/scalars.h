/* The guesser's rules for values that have no parts: numbers, times and text. */
#pragma once

#include "proposal.h"
#include "pubhouse/convert/mapping.h"
#include "values.h"

/* Fewer records than this say little about the next, and so do fewer values at one place. */
#define REAL_SAMPLE 20

/* A place in the records that needs a type. */
struct place {
    ph_json *json; /* holds the values */
    const ph_mapping *mapping;
    ph_column_settings keys; /* of its column, as far as they say how a value is read */
    ph_str name;             /* of the innermost field */
    unsigned depth;          /* of the arrays and objects around it, in its column */
    size_t *room;            /* bytes that the statement has left for the fields of Tuples */
    unsigned server_version; /* 0 if the server may be taken to have every type */
    bool has_few_values;     /* see guess_for_one_value() */
    bool has_few_records;    /* so any value may be missing, unless a schema says otherwise */
};

/* For a value whose source and `as: json` have been applied already. `settings` may be NULL. */
ph_column_settings place_keys_of(const ph_column_settings *settings);
bool place_keys_decide_type(const struct place *place);
/* Whether a column of the type, with the place's keys, takes all of the values and rounds none. */
bool place_fits(const struct place *place, const struct values *values,
                const struct proposal *type);

/* For values without parts, or for any if the keys decide the type. */
struct proposal scalars_guess(const struct place *place, const struct values *values);
/* A String, which takes any value. */
struct proposal scalars_string(const struct place *place, const struct values *values,
                               enum type_note note);
/* The same for a DateTime64 that has every digit. */
struct proposal scalars_instant(const struct place *place, const struct values *values);
/* Whether they are numbers that, as times since 1970, lie in this century. */
bool scalars_are_epochs(const struct place *place, const struct values *values);
