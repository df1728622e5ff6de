#include "values.h"

#include <ctype.h>
#include <search.h>
#include <stdlib.h>

#define MAX_MEMBERS 20000

void *ph_grow_by_one(void *array, size_t count, size_t size)
{
    bool is_full = (count & (count - 1)) == 0; /* at each power of two */
    return is_full ? ph_resize(array, PH_MAX(2 * count, 1), size) : array;
}

/* ---- Values ---- */

static void add_offset(ph_values *values, uint32_t offset)
{
    values->offsets = ph_grow_by_one(values->offsets, values->count, sizeof offset);
    values->offsets[values->count++] = offset;
}

void ph_values_add(ph_values *values, const ph_json *json, const char *at)
{
    if (*at == 'n')
        values->is_optional = true;
    else
        add_offset(values, (uint32_t)(at - json->text.data));
}

static void add_branch(ph_values *values, const ph_shape *shape)
{
    values->shapes = ph_grow_by_one(values->shapes, values->shape_count, sizeof *values->shapes);
    values->shapes[values->shape_count++] = shape;
}

void ph_values_add_shape(ph_values *values, const ph_shape *shape)
{
    values->is_optional |= shape->is_optional || shape->kind == PH_SHAPE_NULL;
    if (shape->kind == PH_SHAPE_UNION) {
        for (size_t i = 0; i < shape->child_count; i++)
            ph_values_add_shape(values, &shape->children[i]);
    } else if (shape->kind != PH_SHAPE_NULL) {
        add_branch(values, shape);
    }
}

void ph_values_merge(ph_values *values, const ph_values *more)
{
    for (size_t i = 0; i < more->count; i++)
        add_offset(values, more->offsets[i]);
    for (size_t i = 0; i < more->shape_count; i++)
        add_branch(values, more->shapes[i]);
    values->is_optional |= more->is_optional;
}

void ph_values_done(ph_values *values)
{
    free(values->offsets);
    free(values->shapes);
    *values = (ph_values){0};
}

bool ph_values_are_declared(const ph_values *values)
{
    for (size_t i = 0; i < values->shape_count; i++)
        if (values->shapes[i]->kind == PH_SHAPE_ANY)
            return false;
    return values->shape_count > 0;
}

/* ---- Kinds ---- */

static unsigned kind_of_value(ph_json_value value)
{
    switch (value.kind) {
    case PH_JSON_FALSE:
    case PH_JSON_TRUE:
        return PH_KIND_BOOL;
    case PH_JSON_STRING:
        return PH_KIND_TEXT;
    case PH_JSON_ARRAY:
        return PH_KIND_ARRAY;
    case PH_JSON_OBJECT:
        return PH_KIND_OBJECT;
    case PH_JSON_TYPED: {
        ph_typed_tag tag = ph_typed_at(value.start).tag;
        bool is_number =
            tag == PH_TYPED_DECIMAL || (tag >= PH_TYPED_UNSIGNED && tag <= PH_TYPED_FLOAT64);
        return is_number ? PH_KIND_NUMBER : PH_KIND_TEXT;
    }
    default:
        return PH_KIND_NUMBER;
    }
}

static unsigned kind_of_shape(const ph_shape *shape)
{
    switch (shape->kind) {
    case PH_SHAPE_BOOLEAN:
        return PH_KIND_BOOL;
    case PH_SHAPE_ARRAY:
        return PH_KIND_ARRAY;
    case PH_SHAPE_MAP:
    case PH_SHAPE_RECORD:
        return PH_KIND_OBJECT;
    case PH_SHAPE_ANY:
        return 0;
    default:
        return shape->kind <= PH_SHAPE_DECIMAL ? PH_KIND_NUMBER : PH_KIND_TEXT;
    }
}

unsigned ph_values_kinds(const ph_values *values, ph_json *json)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < values->count; i++)
        kinds |= kind_of_value(ph_values_peek(values, json, i));
    for (size_t i = 0; i < values->shape_count; i++)
        kinds |= kind_of_shape(values->shapes[i]);
    return kinds;
}

ph_values ph_values_of_kind(const ph_values *values, ph_json *json, unsigned kind)
{
    ph_values some = {0};
    for (size_t i = 0; i < values->count; i++)
        if (kind_of_value(ph_values_peek(values, json, i)) == kind)
            add_offset(&some, values->offsets[i]);
    for (size_t i = 0; i < values->shape_count; i++)
        if (kind_of_shape(values->shapes[i]) == kind)
            add_branch(&some, values->shapes[i]);
    return some;
}

ph_values ph_values_inside(const ph_values *containers, ph_json *json)
{
    ph_values inside = {0};
    for (size_t i = 0; i < containers->count; i++) {
        ph_json_value container = ph_values_peek(containers, json, i);
        for (const char *at = ph_json_first(json, container); *at != ']' && *at != '}';
             at = ph_json_pass(json, at)) {
            if (container.kind == PH_JSON_OBJECT)
                ph_json_name(json, &at);
            ph_values_add(&inside, json, at);
        }
    }
    for (size_t i = 0; i < containers->shape_count; i++) {
        const ph_shape *shape = containers->shapes[i];
        for (size_t k = shape->kind == PH_SHAPE_MAP; k < shape->child_count; k++)
            ph_values_add_shape(&inside, &shape->children[k]);
    }
    return inside;
}

/* ---- Members ---- */

static int compare_exactly(const void *left, const void *right)
{
    ph_str a = ((const ph_member *)left)->name;
    ph_str b = ((const ph_member *)right)->name;
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

/* -1 at the end. */
static int take_letter(ph_str name, size_t *at)
{
    while (*at < name.size) {
        char letter = name.data[(*at)++];
        if (letter != '_' && letter != '-' && letter != ' ')
            return tolower((uint8_t)letter);
    }
    return -1;
}

static int compare_loosely(const void *left, const void *right)
{
    for (size_t left_at = 0, right_at = 0;;) {
        int a = take_letter(((const ph_member *)left)->name, &left_at);
        int b = take_letter(((const ph_member *)right)->name, &right_at);
        if (a != b || a < 0)
            return a - b;
    }
}

ph_member *ph_members_find(const ph_members *members, ph_str name)
{
    ph_member **found = tfind(&(ph_member){.name = name}, &members->tree,
                              members->is_loose ? compare_loosely : compare_exactly);
    return found ? *found : NULL;
}

ph_member *ph_members_add(ph_members *members, ph_str name)
{
    ph_member *member = ph_members_find(members, name);
    if (member)
        return member;
    if (members->count == MAX_MEMBERS) {
        members->is_partial = true;
        return NULL;
    }
    member = PH_NEW(ph_member);
    member->name = (ph_str){ph_str_copy(name), name.size};
    members->list = ph_grow_by_one(members->list, members->count, sizeof *members->list);
    members->list[members->count++] = member;
    return *(ph_member **)ph_must(
        tsearch(member, &members->tree, members->is_loose ? compare_loosely : compare_exactly));
}

/* False if the object has two names for one member. */
static bool add_object(ph_members *members, ph_json *json, ph_json_value object, size_t number)
{
    bool is_distinct = true;
    for (const char *at = ph_json_first(json, object); *at != '}'; at = ph_json_pass(json, at)) {
        ph_member *member = ph_members_add(members, ph_json_text(json, ph_json_name(json, &at)));
        if (!member)
            continue;
        is_distinct &= member->last_object != number;
        member->object_count += member->last_object != number;
        member->last_object = number;
        ph_values_add(&member->values, json, at);
    }
    return is_distinct;
}

static bool add_declared(ph_members *members, const ph_shape *record, size_t number)
{
    bool is_distinct = true;
    for (size_t i = 0; record->kind == PH_SHAPE_RECORD && i < record->child_count; i++) {
        ph_member *member = ph_members_add(members, ph_str_of(record->children[i].name));
        if (!member)
            continue;
        is_distinct &= member->last_object != number;
        member->shape_count++;
        member->last_object = number;
        ph_values_add_shape(&member->values, &record->children[i]);
    }
    return is_distinct;
}

ph_members ph_members_of(const ph_values *objects, ph_json *json, bool is_loose)
{
    ph_members members = {.is_loose = is_loose};
    bool is_distinct = true;
    size_t number = 0;
    for (size_t i = 0; i < objects->shape_count; i++)
        is_distinct &= add_declared(&members, objects->shapes[i], ++number);
    for (size_t i = 0; i < objects->count; i++)
        is_distinct &= add_object(&members, json, ph_values_peek(objects, json, i), ++number);
    if (is_loose && !is_distinct) {
        ph_members_done(&members);
        return ph_members_of(objects, json, false);
    }
    for (size_t i = 0; i < members.count; i++) {
        ph_member *member = members.list[i];
        member->values.is_optional |= objects->is_optional ||
                                      member->object_count < objects->count ||
                                      member->shape_count < objects->shape_count;
    }
    return members;
}

static void free_member(void *node)
{
    ph_member *member = node;
    ph_values_done(&member->values);
    free((void *)member->name.data);
    free(member);
}

void ph_members_done(ph_members *members)
{
    tdestroy(members->tree, free_member);
    free(members->list);
    *members = (ph_members){0};
}
