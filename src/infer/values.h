/* What a sample has at one place in its records: values, and the named members inside them.
 *
 * All sampled values lie in one checked document, so a value is just an offset. */
#pragma once

#include "names.h"
#include "pubhouse/convert/mapping.h"
#include "pubhouse/records/message_schema.h"

/* All zero is no values. */
struct values {
    uint32_t *offsets; /* of the values that are not null */
    size_t count;
    /* What schemas declare here: one for each schema and branch of a union. None for JSON. */
    const ph_shape **shapes;
    size_t shape_count;
    bool is_optional;       /* it was missing or null, or a schema lets it be */
    bool has_like_branches; /* of a union, whose values one type cannot tell apart */
};

/* The kinds of value, as bits. */
enum {
    VALUE_BOOL = 1,
    VALUE_NUMBER = 2,
    VALUE_TEXT = 4, /* with bytes, times and whatever else JSON would put in quotes */
    VALUE_ARRAY = 8,
    VALUE_OBJECT = 16,
};

/* A source's value as the JSON that its column's type gets under that `as`; null if it gets none.
 * That is put in `scratch` unless it is the value itself. */
ph_resolved values_as_read(ph_resolved value, ph_read_as as, ph_json *scratch);

void values_add(struct values *values, const ph_json *json, const char *at);
void values_add_shape(struct values *values, const ph_shape *shape);
void values_merge(struct values *values, const struct values *more);
void values_done(struct values *values);

static inline ph_json_value values_peek(const struct values *values, ph_json *json, size_t index)
{
    return ph_json_peek(json, json->text.data + values->offsets[index]);
}

static inline ph_json_value values_whole(const struct values *values, ph_json *json, size_t index)
{
    return ph_json_whole(json, json->text.data + values->offsets[index]);
}

/* Whether schemas say what the values are. */
bool values_are_declared(const struct values *values);
/* Whether they have like branches, or anything inside them has. */
bool values_hide_branches(const struct values *values);
unsigned values_kinds(const struct values *values, ph_json *json);
struct values values_of_kind(const struct values *values, ph_json *json, unsigned kind);
/* The elements of arrays, or the members' values of objects. */
struct values values_inside(const struct values *containers, ph_json *json);

struct tally {
    size_t distinct;
    size_t seen_once;
    size_t seen_twice;
    size_t bytes;
};

/* Of the values that have these hashes, which it sorts. It leaves `bytes` zero. */
struct tally tally_hashes(uint64_t *hashes, size_t count);

struct member {
    ph_str name; /* terminated */
    struct values values;
    size_t object_count; /* that have it, even as null */
    size_t shape_count;  /* that declare it */
    size_t last_object;  /* counted from 1 */
};

/* The members of some objects, in the order in which they were first seen. All zero is none. */
struct members {
    struct member **list;
    size_t count;
    bool is_partial; /* there were more names than it keeps */
    bool is_loose;   /* names that `fieldNames: loose` matches are one member */
    void *tree;
};

/* With `is_loose`, names are matched loosely unless some object has two that match. */
struct members members_collect(const struct values *objects, ph_json *json, bool is_loose);
/* NULL if there is none. */
struct member *members_find(const struct members *members, ph_str name);
/* The same, but it is added if there is room. */
struct member *members_add(struct members *members, ph_str name);
void members_done(struct members *members);
