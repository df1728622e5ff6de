#include "shapes.h"

#include "pubhouse/convert.h"
#include "text.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_SHAPES 64
#define MAX_FIXED_STRING 256 /* the server calls a longer one suspicious */
#define MAX_DECIMAL_DIGITS 76

/* ---- Copies ----
 * They lack `symbols`, which decide no type. */

static bool are_equal(const ph_shape *a, const ph_shape *b)
{
    bool equal = a->kind == b->kind && a->is_optional == b->is_optional &&
                 a->precision == b->precision && a->scale == b->scale && a->size == b->size &&
                 a->child_count == b->child_count &&
                 strcmp(a->name ? a->name : "", b->name ? b->name : "") == 0;
    for (size_t i = 0; equal && i < a->child_count; i++)
        equal = are_equal(&a->children[i], &b->children[i]);
    return equal;
}

static ph_shape copy_of(const ph_shape *shape)
{
    ph_shape *children = ph_alloc_zero(shape->child_count, sizeof *children);
    for (size_t i = 0; i < shape->child_count; i++)
        children[i] = copy_of(&shape->children[i]);
    return (ph_shape){
        .kind = shape->kind,
        .name = shape->name ? ph_strdup(shape->name) : NULL,
        .type_name = ph_strdup(shape->type_name),
        .is_optional = shape->is_optional,
        .precision = shape->precision,
        .scale = shape->scale,
        .size = shape->size,
        .children = children,
        .child_count = shape->child_count,
    };
}

static void copy_done(const ph_shape *copy)
{
    for (size_t i = 0; i < copy->child_count; i++)
        copy_done(&copy->children[i]);
    free((void *)copy->children);
    free((void *)copy->name);
    free((void *)copy->type_name);
}

void ph_shapes_keep(ph_shapes *shapes, const ph_shape *shape)
{
    for (size_t i = 0; i < shapes->count; i++)
        if (are_equal(shapes->list[i], shape))
            return;
    if (shapes->count == MAX_SHAPES)
        return;
    ph_shape *copy = PH_NEW(ph_shape);
    *copy = copy_of(shape);
    shapes->list = ph_grow_by_one(shapes->list, shapes->count, sizeof *shapes->list);
    shapes->list[shapes->count++] = copy;
}

void ph_shapes_done(ph_shapes *shapes)
{
    for (size_t i = 0; i < shapes->count; i++) {
        copy_done(shapes->list[i]);
        free(shapes->list[i]);
    }
    free(shapes->list);
}

/* ---- Pointers ---- */

static const ph_shape *child_named(const ph_shape *shape, ph_str name)
{
    if (shape->kind != PH_SHAPE_RECORD)
        return shape->child_count ? &shape->children[shape->child_count - 1] : NULL;
    for (size_t i = 0; i < shape->child_count; i++)
        if (ph_str_equal(ph_str_of(shape->children[i].name), name))
            return &shape->children[i];
    return NULL;
}

/* Each branch of a union is a shape of its own here. */
static bool is_branch(const ph_shape *shape, ph_str name)
{
    const ph_shape of_one = {PH_SHAPE_UNION, .children = shape, .child_count = 1};
    return ph_shape_branch(&of_one, name, false) != NULL;
}

void ph_add_shapes_at(ph_values *values, const ph_values *roots, const ph_json_field *field)
{
    if (!field->parent) {
        for (size_t i = 0; i < roots->shape_count; i++)
            ph_values_add_shape(values, roots->shapes[i]);
        return;
    }
    ph_values parents = {0};
    ph_add_shapes_at(&parents, roots, field->parent);
    for (size_t i = 0; i < parents.shape_count; i++) {
        const ph_shape *parent = parents.shapes[i];
        const ph_shape *child = child_named(parent, field->name);
        if ((!child || parent->kind != PH_SHAPE_RECORD) && is_branch(parent, field->name))
            child = parent;
        values->is_optional |=
            parents.is_optional || !child || child == parent || parent->kind != PH_SHAPE_RECORD;
        if (child)
            ph_values_add_shape(values, child);
    }
    ph_values_done(&parents);
}

/* ---- Types ---- */

#define BIT(kind) (1U << PH_SHAPE_##kind)

/* The first row that has all the declared kinds gives the type. */
static const struct {
    unsigned kinds;
    ph_scalar_choice choice;
} types[] = {
    {BIT(INT32), {.name = "Int32"}},
    {BIT(UINT32), {.name = "UInt32"}},
    {BIT(INT32) | BIT(UINT32) | BIT(INT64), {.name = "Int64"}},
    {BIT(UINT32) | BIT(UINT64), {.name = "UInt64"}},
    {BIT(INT32) | BIT(UINT32) | BIT(INT64) | BIT(UINT64), {.name = "Int128"}},
    {BIT(FLOAT32), {.name = "Float32"}},
    {BIT(FLOAT32) | BIT(FLOAT64) | BIT(INT32) | BIT(UINT32), {.name = "Float64"}},
    {BIT(UUID), {.name = "UUID"}},
    {BIT(ENUM), {.name = "String", PH_ROLE_CATEGORY}}, /* an Enum would refuse a new symbol */
    {BIT(DATE), {.name = "Date32", PH_ROLE_DAY}},
    {BIT(SECONDS), {"Decimal(21, 9)", .note = "a duration in seconds"}},
};

typedef struct {
    unsigned kinds;
    unsigned whole_digits;
    unsigned scale;
    size_t size; /* if all have the same */
} merged_shape;

static merged_shape merge(const ph_values *values)
{
    merged_shape all = {.size = values->shapes[0]->size};
    for (size_t i = 0; i < values->shape_count; i++) {
        const ph_shape *shape = values->shapes[i];
        unsigned whole_digits =
            shape->precision ? shape->precision - shape->scale : MAX_DECIMAL_DIGITS + 1;
        all.kinds |= 1U << shape->kind;
        all.whole_digits = PH_MAX(all.whole_digits, whole_digits);
        all.scale = PH_MAX(all.scale, shape->scale);
        all.size = all.size == shape->size ? all.size : 0;
    }
    return all;
}

static ph_scalar_choice type_of(merged_shape all)
{
    for (size_t i = 0; i < PH_COUNT(types); i++)
        if ((all.kinds & ~types[i].kinds) == 0)
            return types[i].choice;

    ph_scalar_choice choice = {0};
    if (all.kinds == BIT(DECIMAL) && all.whole_digits + all.scale <= MAX_DECIMAL_DIGITS) {
        snprintf(choice.name, sizeof choice.name, "Decimal(%u, %u)", all.whole_digits + all.scale,
                 all.scale);
    } else if (all.kinds == BIT(BYTES) && all.size && all.size <= MAX_FIXED_STRING) {
        snprintf(choice.name, sizeof choice.name, "FixedString(%zu)", all.size);
    } else if (all.kinds == BIT(TIME)) {
        snprintf(choice.name, sizeof choice.name, "Time64(%u)", all.scale);
        choice.note = "Time64 needs ClickHouse 25.12";
    } else if ((all.kinds & ~(BIT(TIMESTAMP) | BIT(LOCAL_TIMESTAMP))) == 0) {
        snprintf(choice.name, sizeof choice.name, "DateTime64(%u)", all.scale);
        choice.role = PH_ROLE_INSTANT;
    }
    return choice;
}

ph_scalar_choice ph_choose_declared(const ph_place *place, const ph_values *values)
{
    merged_shape all = merge(values);
    if (all.kinds == BIT(TEXT))
        return ph_choose_string(place, values);
    ph_scalar_choice choice = type_of(all);
    if (!*choice.name || ph_all_fit(place, values, choice.name))
        return choice;
    if (all.kinds == BIT(ENUM))
        return (ph_scalar_choice){"Int32", .note = "an enum, some of whose numbers have no name"};
    return (ph_scalar_choice){"String", .note = "some values are outside the range of their type"};
}
