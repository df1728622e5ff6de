/* What a sample has at one place in its records, and the places inside that one.
 *
 * All sampled values lie in one checked document, so a value is just an offset. */
#pragma once

#include "pubhouse/json/scanner.h"
#include "pubhouse/records/message_schema.h"

/* All zero is no values. */
typedef struct {
    uint32_t *offsets; /* of the values that are not null */
    size_t count;
    /* What schemas declare here: one for each schema and branch of a union. None for JSON. */
    const ph_shape **shapes;
    size_t shape_count;
    bool is_optional; /* it was missing or null, or a schema lets it be */
} ph_values;

/* The kinds of value, as bits. */
enum {
    PH_KIND_BOOL = 1,
    PH_KIND_NUMBER = 2,
    PH_KIND_TEXT = 4, /* with bytes, times and whatever else JSON would put in quotes */
    PH_KIND_ARRAY = 8,
    PH_KIND_OBJECT = 16,
};

/* Makes room for one more element in an array that only ever grows by this function. */
PH_ALLOCATES void *ph_grow_by_one(void *array, size_t count, size_t size);

void ph_values_add(ph_values *values, const ph_json *json, const char *at);
void ph_values_add_shape(ph_values *values, const ph_shape *shape);
void ph_values_merge(ph_values *values, const ph_values *more);
void ph_values_done(ph_values *values);

static inline ph_json_value ph_values_peek(const ph_values *values, ph_json *json, size_t index)
{
    return ph_json_peek(json, json->text.data + values->offsets[index]);
}

/* Whether schemas say what the values are. */
bool ph_values_are_declared(const ph_values *values);
unsigned ph_values_kinds(const ph_values *values, ph_json *json);
ph_values ph_values_of_kind(const ph_values *values, ph_json *json, unsigned kind);
/* The elements of arrays, or the members' values of objects. */
ph_values ph_values_inside(const ph_values *containers, ph_json *json);

typedef struct {
    ph_str name; /* terminated */
    ph_values values;
    size_t object_count; /* that have it, even as null */
    size_t shape_count;  /* that declare it */
    size_t last_object;  /* counted from 1 */
} ph_member;

/* The members of some objects, in the order in which they were first seen. All zero is none. */
typedef struct {
    ph_member **list;
    size_t count;
    bool is_partial; /* there were more names than it keeps */
    bool is_loose;   /* names that `fieldNames: loose` matches are one member */
    void *tree;
} ph_members;

/* With `is_loose`, names are matched loosely unless some object has two that match. */
ph_members ph_members_of(const ph_values *objects, ph_json *json, bool is_loose);
/* NULL if there is none. */
ph_member *ph_members_find(const ph_members *members, ph_str name);
/* The same, but it is added if there is room. */
ph_member *ph_members_add(ph_members *members, ph_str name);
void ph_members_done(ph_members *members);
