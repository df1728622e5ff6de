/* A place in the records that needs a type, and whether its values fit one. */
#pragma once

#include "pubhouse/convert/mapping.h"
#include "values.h"

/* What `timeZone: server` stands for. No type depends on the zone, and there is no server. */
#define PH_ASSUMED_SERVER_ZONE "UTC"

typedef struct {
    ph_json *json; /* holds the values */
    const ph_mapping *mapping;
    ph_column_settings keys; /* of its column, as far as they say how a value is read */
    ph_str name;             /* of the innermost field */
    unsigned depth;          /* of the arrays and objects around it, in its column */
    size_t *room;            /* bytes that the statement has left for the fields of Tuples */
} ph_place;

/* What a type is good for in a sorting key. */
typedef enum {
    PH_ROLE_NONE,
    PH_ROLE_CATEGORY,
    PH_ROLE_DAY,
    PH_ROLE_INSTANT,
} ph_key_role;

/* A type without Nullable. All zero is none. */
typedef struct {
    char name[32];
    ph_key_role role; /* a category is LowCardinality */
    const char *note; /* static; NULL if there is nothing to say */
} ph_scalar_choice;

/* Asks the real converter. */
bool ph_all_fit(const ph_place *place, const ph_values *values, const char *type);
/* The first of the NULL-terminated `types` that all values fit; none if there is no such type. */
ph_scalar_choice ph_first_fit(const ph_place *place, const ph_values *values,
                              const char *const *types);
/* Whether a JSON column takes these objects unchanged, which only the server checks. */
bool ph_server_takes_as_json(const ph_values *objects, ph_json *json);
