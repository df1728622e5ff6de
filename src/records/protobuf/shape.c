/* A few types that each use the next one twice make a tree of any size. So the tree is built a
 * level at a time, and the records that are left when it is large enough become PH_SHAPE_ANY. */
#include "shape.h"

#include <stdlib.h>

#define MAX_SIZE 20000 /* nodes; the outermost record has all its fields even so */
#define MAX_LEVELS 32
#define NANOSECOND_DIGITS 9

/* A record whose fields are still to be described, or have been. */
typedef struct record record;
struct record {
    ph_shape *shape;
    const ph_pb_type *type;
    const record *parent;
    record *next;
};

typedef struct {
    ph_pb_model *model;
    const record *current;
    record **queue_end;
    size_t size;
} builder;

static void describe_field(builder *b, const ph_pb_field *field, ph_shape *shape);

static ph_shape *add_children(builder *b, ph_shape *shape, ph_shape_kind kind, size_t count)
{
    ph_shape *children = ph_pb_alloc(b->model, count, sizeof *children);
    shape->kind = kind;
    shape->children = children;
    shape->child_count = count;
    b->size += count;
    return children;
}

static void describe_type(builder *b, const ph_pb_type *type, ph_shape *shape)
{
    shape->kind = PH_SHAPE_ANY;
    switch (type->form) {
    case PH_PB_AS_SYMBOL:
        shape->kind = PH_SHAPE_ENUM;
        shape->symbols = type->symbol_names;
        shape->symbol_count = type->symbol_count;
        break;
    case PH_PB_AS_NULL:
        shape->kind = PH_SHAPE_NULL;
        shape->is_optional = true;
        break;
    case PH_PB_AS_VALUE:
        shape->is_optional = true;
        break;
    case PH_PB_AS_TIMESTAMP:
    case PH_PB_AS_DURATION:
        shape->kind = type->form == PH_PB_AS_TIMESTAMP ? PH_SHAPE_TIMESTAMP : PH_SHAPE_SECONDS;
        shape->scale = NANOSECOND_DIGITS;
        break;
    case PH_PB_AS_WRAPPER:
        if (!ph_pb_is_map(type->fields)) /* a Struct is any JSON object */
            describe_field(b, type->fields, shape);
        break;
    default:
        *b->queue_end = ph_pb_alloc(b->model, 1, sizeof(record));
        **b->queue_end = (record){shape, type, b->current, NULL};
        b->queue_end = &(*b->queue_end)->next;
    }
    shape->type_name = type->name.data;
}

static ph_shape_kind scalar_kind(ph_pb_kind kind)
{
    const ph_pb_kind_info *info = &ph_pb_kinds[kind];
    if (info->is_integer && info->is_signed)
        return info->bits == 32 ? PH_SHAPE_INT32 : PH_SHAPE_INT64;
    if (info->is_integer)
        return info->bits == 32 ? PH_SHAPE_UINT32 : PH_SHAPE_UINT64;
    if (info->bits)
        return info->bits == 32 ? PH_SHAPE_FLOAT32 : PH_SHAPE_FLOAT64;
    if (kind == PH_PB_BOOL)
        return PH_SHAPE_BOOLEAN;
    return kind == PH_PB_STRING ? PH_SHAPE_TEXT : PH_SHAPE_BYTES;
}

static void describe_value(builder *b, const ph_pb_field *field, ph_shape *shape)
{
    if (field->type) {
        describe_type(b, field->type, shape);
    } else {
        shape->kind = scalar_kind(field->kind);
        shape->type_name = ph_pb_kinds[field->kind].name;
    }
}

static void describe_field(builder *b, const ph_pb_field *field, ph_shape *shape)
{
    if (field->label != PH_PB_REPEATED) {
        describe_value(b, field, shape);
        return;
    }
    char *type_name;
    if (ph_pb_is_map(field)) {
        ph_shape *pair = add_children(b, shape, PH_SHAPE_MAP, 2);
        describe_value(b, &field->type->fields[0], &pair[0]);
        describe_value(b, &field->type->fields[1], &pair[1]);
        type_name = ph_format("map<%s, %s>", pair[0].type_name, pair[1].type_name);
    } else {
        ph_shape *element = add_children(b, shape, PH_SHAPE_ARRAY, 1);
        describe_value(b, field, element);
        type_name = ph_format("repeated %s", element->type_name);
    }
    shape->type_name = ph_pb_keep(b->model, ph_str_of(type_name)).data;
    free(type_name);
}

static bool has_room(const builder *b, const record *r)
{
    unsigned levels = 0;
    for (const record *outer = r->parent; outer; outer = outer->parent)
        if (outer->type == r->type || ++levels == MAX_LEVELS)
            return false;
    return !r->parent || b->size + r->type->field_count <= MAX_SIZE;
}

static void describe_record(builder *b, const record *r)
{
    b->current = r;
    ph_shape *children = add_children(b, r->shape, PH_SHAPE_RECORD, r->type->field_count);
    for (size_t i = 0; i < r->type->field_count; i++) {
        const ph_pb_field *field = &r->type->fields[i];
        children[i].name = field->name.data;
        children[i].is_optional = field->label == PH_PB_OPTIONAL && !field->is_filled_in;
        describe_field(b, field, &children[i]);
    }
}

const ph_shape *ph_pb_shape_of(ph_pb_model *model, const ph_pb_type *message)
{
    record *queue = NULL;
    builder b = {.model = model, .queue_end = &queue};
    ph_shape *root = ph_pb_alloc(model, 1, sizeof *root);
    describe_type(&b, message, root);
    for (const record *r = queue; r; r = r->next)
        if (has_room(&b, r))
            describe_record(&b, r);
    return root;
}
