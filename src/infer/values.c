#include "values.h"

#include "pubhouse/json/fields.h"
#include "pubhouse/json/unwrap.h"

#include <search.h>
#include <stdlib.h>

#define MAX_MEMBERS 20000

static bool has_like_branches(const ph_shape *shape);

/* ---- Values ---- */

static bool load_json(ph_json *scratch, ph_str text)
{
    const char *start = ph_json_skip_space(scratch, ph_json_load(scratch, text));
    return ph_json_expect_end(scratch, ph_json_read(scratch, start, 0, &(ph_json_value){0}));
}

ph_resolved values_as_read(ph_resolved value, ph_read_as as, ph_json *scratch)
{
    if (value.kind == PH_RESOLVED_JSON && value.json.kind == PH_JSON_STRING && as == PH_AS_JSON)
        value = (ph_resolved){.kind = PH_RESOLVED_TEXT, .text = ph_json_text(value.in, value.json)};
    if (value.kind == PH_RESOLVED_JSON && as != PH_AS_UNWRAP)
        return value;
    scratch->text.size = 0;
    if (value.kind == PH_RESOLVED_JSON) {
        ph_json_add_unwrapped(value.in, value.json, SIZE_MAX, &scratch->text);
        ph_json_index(scratch, value.in->has_typed_values);
    } else if (as != PH_AS_JSON) {
        ph_buf_add_json_string(&scratch->text, value.text);
        ph_json_index(scratch, false);
    } else if (!load_json(scratch, value.text)) {
        ph_json_load(scratch, PH_STR("null"));
    }
    const char *start = ph_json_skip_space(scratch, scratch->text.data);
    return (ph_resolved){
        .kind = PH_RESOLVED_JSON, .json = ph_json_whole(scratch, start), .in = scratch};
}

void values_add(struct values *values, const ph_json *json, const char *at)
{
    if (*at == 'n')
        values->is_optional = true;
    else
        PH_APPEND(values->offsets, values->count, (uint32_t)(at - json->text.data));
}

void values_add_shape(struct values *values, const ph_shape *shape)
{
    values->is_optional |= shape->is_optional || shape->kind == PH_SHAPE_NULL;
    values->has_like_branches |= has_like_branches(shape);
    if (shape->kind == PH_SHAPE_UNION) {
        for (size_t i = 0; i < shape->child_count; i++)
            values_add_shape(values, &shape->children[i]);
    } else if (shape->kind != PH_SHAPE_NULL) {
        PH_APPEND(values->shapes, values->shape_count, shape);
    }
}

void values_merge(struct values *values, const struct values *more)
{
    for (size_t i = 0; i < more->count; i++)
        PH_APPEND(values->offsets, values->count, more->offsets[i]);
    for (size_t i = 0; i < more->shape_count; i++)
        PH_APPEND(values->shapes, values->shape_count, more->shapes[i]);
    values->is_optional |= more->is_optional;
    values->has_like_branches |= more->has_like_branches;
}

void values_done(struct values *values)
{
    free(values->offsets);
    free(values->shapes);
    *values = (struct values){0};
}

bool values_are_declared(const struct values *values)
{
    for (size_t i = 0; i < values->shape_count; i++)
        if (values->shapes[i]->kind == PH_SHAPE_ANY)
            return false;
    return values->shape_count > 0;
}

struct tally tally_hashes(uint64_t *hashes, size_t count)
{
    struct tally all = {0};
    qsort(hashes, count, sizeof *hashes, ph_compare_hashes);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && hashes[end] == hashes[start])
            end++;
        all.distinct++;
        all.seen_once += end - start == 1;
        all.seen_twice += end - start == 2;
    }
    return all;
}

/* ---- Kinds ---- */

static unsigned kind_of_value(ph_json_value value)
{
    switch (value.kind) {
    case PH_JSON_FALSE:
    case PH_JSON_TRUE:
        return VALUE_BOOL;
    case PH_JSON_STRING:
        return VALUE_TEXT;
    case PH_JSON_ARRAY:
        return VALUE_ARRAY;
    case PH_JSON_OBJECT:
        return VALUE_OBJECT;
    case PH_JSON_TYPED: {
        ph_typed_tag tag = ph_typed_at(value.start).tag;
        bool is_number =
            tag == PH_TYPED_DECIMAL || (tag >= PH_TYPED_UNSIGNED && tag <= PH_TYPED_FLOAT64);
        return is_number ? VALUE_NUMBER : VALUE_TEXT;
    }
    default:
        return VALUE_NUMBER;
    }
}

static unsigned kind_of_shape(const ph_shape *shape)
{
    switch (shape->kind) {
    case PH_SHAPE_BOOLEAN:
        return VALUE_BOOL;
    case PH_SHAPE_ARRAY:
        return VALUE_ARRAY;
    case PH_SHAPE_MAP:
    case PH_SHAPE_RECORD:
        return VALUE_OBJECT;
    case PH_SHAPE_ANY:
        return 0;
    default:
        return shape->kind <= PH_SHAPE_DECIMAL ? VALUE_NUMBER : VALUE_TEXT;
    }
}

unsigned values_kinds(const struct values *values, ph_json *json)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < values->count; i++)
        kinds |= kind_of_value(values_peek(values, json, i));
    for (size_t i = 0; i < values->shape_count; i++)
        kinds |= kind_of_shape(values->shapes[i]);
    return kinds;
}

struct values values_of_kind(const struct values *values, ph_json *json, unsigned kind)
{
    struct values some = {0};
    for (size_t i = 0; i < values->count; i++)
        if (kind_of_value(values_peek(values, json, i)) == kind)
            PH_APPEND(some.offsets, some.count, values->offsets[i]);
    for (size_t i = 0; i < values->shape_count; i++)
        if (kind_of_shape(values->shapes[i]) == kind)
            PH_APPEND(some.shapes, some.shape_count, values->shapes[i]);
    return some;
}

struct values values_inside(const struct values *containers, ph_json *json)
{
    struct values inside = {0};
    for (size_t i = 0; i < containers->count; i++) {
        ph_json_value container = values_peek(containers, json, i);
        for (const char *at = ph_json_first(json, container); *at != ']' && *at != '}';
             at = ph_json_pass(json, at)) {
            if (container.kind == PH_JSON_OBJECT)
                ph_json_name(json, &at);
            values_add(&inside, json, at);
        }
    }
    for (size_t i = 0; i < containers->shape_count; i++) {
        const ph_shape *shape = containers->shapes[i];
        for (size_t k = shape->kind == PH_SHAPE_MAP; k < shape->child_count; k++)
            values_add_shape(&inside, &shape->children[k]);
    }
    return inside;
}

/* ---- Unions ---- */

/* The kinds whose member of a Variant the branch may get. */
static unsigned kinds_of_branch(const ph_shape *branch)
{
    if (branch->kind == PH_SHAPE_DECIMAL) /* a long one is text */
        return VALUE_NUMBER | VALUE_TEXT;
    return branch->kind == PH_SHAPE_ANY ? ~0U : kind_of_shape(branch);
}

static bool has_like_branches(const ph_shape *shape)
{
    unsigned kinds = 0;
    for (size_t i = 0; shape->kind == PH_SHAPE_UNION && i < shape->child_count; i++) {
        if (kinds & kinds_of_branch(&shape->children[i]))
            return true;
        kinds |= kinds_of_branch(&shape->children[i]);
    }
    return false;
}

static bool hides_branches(const ph_shape *shape)
{
    for (size_t i = 0; i < shape->child_count; i++)
        if (hides_branches(&shape->children[i]))
            return true;
    return has_like_branches(shape);
}

bool values_hide_branches(const struct values *values)
{
    for (size_t i = 0; i < values->shape_count; i++)
        if (hides_branches(values->shapes[i]))
            return true;
    return values->has_like_branches;
}

/* ---- Members ---- */

static int compare_exactly(const void *left, const void *right)
{
    return ph_str_compare(((const struct member *)left)->name,
                          ((const struct member *)right)->name);
}

static int compare_loosely(const void *left, const void *right)
{
    return ph_names_compare_loosely(((const struct member *)left)->name,
                                    ((const struct member *)right)->name);
}

struct member *members_find(const struct members *members, ph_str name)
{
    struct member **found = tfind(&(struct member){.name = name}, &members->tree,
                                  members->is_loose ? compare_loosely : compare_exactly);
    return found ? *found : NULL;
}

struct member *members_add(struct members *members, ph_str name)
{
    struct member *member = members_find(members, name);
    if (member)
        return member;
    if (members->count == MAX_MEMBERS) {
        members->is_partial = true;
        return NULL;
    }
    member = PH_NEW(struct member);
    member->name = (ph_str){ph_str_copy(name), name.size};
    PH_APPEND(members->list, members->count, member);
    return *(struct member **)ph_must(
        tsearch(member, &members->tree, members->is_loose ? compare_loosely : compare_exactly));
}

/* False if the object has two names for one member. */
static bool add_object(struct members *members, ph_json *json, ph_json_value object, size_t number)
{
    bool is_distinct = true;
    for (const char *at = ph_json_first(json, object); *at != '}'; at = ph_json_pass(json, at)) {
        struct member *member = members_add(members, ph_json_text(json, ph_json_name(json, &at)));
        if (!member)
            continue;
        is_distinct &= member->last_object != number;
        member->object_count += member->last_object != number;
        member->last_object = number;
        values_add(&member->values, json, at);
    }
    return is_distinct;
}

static bool add_declared(struct members *members, const ph_shape *record, size_t number)
{
    bool is_distinct = true;
    for (size_t i = 0; record->kind == PH_SHAPE_RECORD && i < record->child_count; i++) {
        struct member *member = members_add(members, ph_str_of(record->children[i].name));
        if (!member)
            continue;
        is_distinct &= member->last_object != number;
        member->shape_count++;
        member->last_object = number;
        values_add_shape(&member->values, &record->children[i]);
    }
    return is_distinct;
}

struct members members_collect(const struct values *objects, ph_json *json, bool is_loose)
{
    struct members members = {.is_loose = is_loose};
    bool is_distinct = true;
    size_t number = 0;
    for (size_t i = 0; i < objects->shape_count; i++)
        is_distinct &= add_declared(&members, objects->shapes[i], ++number);
    for (size_t i = 0; i < objects->count; i++)
        is_distinct &= add_object(&members, json, values_peek(objects, json, i), ++number);
    if (is_loose && !is_distinct) {
        members_done(&members);
        return members_collect(objects, json, false);
    }
    for (size_t i = 0; i < members.count; i++) {
        struct member *member = members.list[i];
        member->values.is_optional |= objects->is_optional ||
                                      member->object_count < objects->count ||
                                      member->shape_count < objects->shape_count;
    }
    return members;
}

static void free_member(void *node)
{
    struct member *member = node;
    values_done(&member->values);
    free((void *)member->name.data);
    free(member);
}

void members_done(struct members *members)
{
    tdestroy(members->tree, free_member);
    free(members->list);
    *members = (struct members){0};
}
