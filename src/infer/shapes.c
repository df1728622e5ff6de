#include "shapes.h"

#include "declared.h"

#include <stdlib.h>

#define MAX_SHAPES 64

/* ---- Copies ----
 * They lack what decides no type, such as `symbols`. */

static bool are_equal(const ph_shape *a, const ph_shape *b)
{
    bool equal = a->kind == b->kind && a->is_optional == b->is_optional &&
                 a->precision == b->precision && a->scale == b->scale && a->size == b->size &&
                 a->child_count == b->child_count && ph_texts_equal(a->name, b->name) &&
                 ph_texts_equal(a->branch_name, b->branch_name);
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
        .name = ph_strdup_or_null(shape->name),
        .branch_name = ph_strdup_or_null(shape->branch_name),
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
    free((void *)copy->branch_name);
}

bool shapes_add(struct shapes *shapes, const ph_shape *shape)
{
    for (size_t i = 0; i < shapes->count; i++)
        if (are_equal(&shapes->list[i], shape))
            return false;
    if (shapes->count == MAX_SHAPES)
        return false;
    PH_APPEND(shapes->list, shapes->count, copy_of(shape));
    return true;
}

void shapes_done(struct shapes *shapes)
{
    for (size_t i = 0; i < shapes->count; i++)
        copy_done(&shapes->list[i]);
    free(shapes->list);
}

/* ---- What they declare ---- */

/* Sets the query's schema and its way to the records to the next pair. False past the last. */
static bool next_query(const struct shapes *shapes, size_t *number, struct declared_query *query)
{
    const ph_payload_settings *payload = shapes->payload;
    if (*number == PH_MAX(payload->records_at_count, 1) * shapes->count)
        return false;
    query->splits = payload->split;
    query->message = &shapes->list[*number % shapes->count];
    query->records_at =
        payload->records_at_count ? payload->records_at[*number / shapes->count] : NULL;
    ++*number;
    return true;
}

void shapes_declare_records(const struct shapes *shapes, struct values *values)
{
    struct declared_query query = {.source =
                                       &(const ph_source){.kind = PH_SOURCE_RECORD, .text = ""}};
    for (size_t number = 0; next_query(shapes, &number, &query);) {
        struct declared found = declared_find(&query);
        for (size_t i = 0; i < found.count; i++) {
            const ph_shape *shape = found.shapes[i].shape;
            if (shape->kind == PH_SHAPE_RECORD || shape->kind == PH_SHAPE_MAP)
                PH_APPEND(values->shapes, values->shape_count, shape);
        }
        free(found.shapes);
    }
}

/* Several branches of a union are declared as that union: by the first, while the rest give NULL.
 */
static const ph_shape *shape_to_declare(const struct declared *found, size_t index)
{
    const struct declared_shape *own = &found->shapes[index];
    for (size_t i = 0; own->in_union && i < found->count; i++)
        if (i != index && found->shapes[i].in_union == own->in_union)
            return i > index ? own->in_union : NULL;
    return own->shape;
}

/* A name's values are not collected through arrays, so neither are its shapes. */
static void declare_source(const struct shapes *shapes, struct declared_query query,
                           struct values *values)
{
    for (size_t number = 0; next_query(shapes, &number, &query);) {
        struct declared found = declared_find(&query);
        values->is_optional |= found.is_optional;
        for (size_t i = 0; i < found.count; i++) {
            const ph_shape *shape = shape_to_declare(&found, i);
            if (shape && (query.source || !found.shapes[i].array_count))
                values_add_shape(values, shape);
        }
        free(found.shapes);
    }
}

void shapes_declare_column(const struct shapes *shapes, const ph_column_settings *column,
                           ph_field_names matching, struct values *values)
{
    if (ph_as_finds_value(column->as))
        return;
    struct declared_query query = {.name = column->name, .matching = matching};
    if (column_goes_by_name(column))
        declare_source(shapes, query, values);
    for (size_t i = 0; i < column->source_count; i++) {
        query.source = &column->sources[i];
        if (query.source->kind == PH_SOURCE_POINTER ||
            query.source->kind == PH_SOURCE_MESSAGE_POINTER)
            declare_source(shapes, query, values);
    }
}

bool column_goes_by_name(const ph_column_settings *column)
{
    for (size_t i = 0; i < column->source_count; i++)
        if (column->sources[i].kind == PH_SOURCE_NONE)
            return true;
    return !column->source_count && !column->value;
}
