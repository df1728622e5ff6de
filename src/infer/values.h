/* What a sample has at one place in its records: values, and the named members inside them.
 *
 * All sampled values lie in one checked document, so a value is just an offset. */
#pragma once

#include "pubhouse/json/scanner.h"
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

/* ---- What a member's name says about its values, and which names ClickHouse can have ---- */

/* The last words of names whose values are few, with those that best begin a sorting key first. */
#define KEY_WORDS "tenant service event type kind metric sensor device host source category"

/* `words` is a list in lower case, with spaces between. A name's words end at a change to a
 * capital and at anything that is no letter: `requestURL_v2` has request, url and v. */
bool name_has_word(ph_str name, const char *words);
bool name_ends_with_word(ph_str name, const char *words);
/* The place in the list, from 1, of the name's last word; 0 if it is not there. */
size_t name_rank(ph_str name, const char *words);

/* Whether it looks like something that a programmer wrote, and not like data: an id, a date. */
bool name_is_identifier(ph_str name);
bool name_suits_column(ph_str name);
bool name_suits_element(ph_str name); /* of a Tuple */
