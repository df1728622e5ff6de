/* Whether a field of an Avro or Protobuf schema can ever fit a column. */
#include "encode/typed.h"
#include "pubhouse/convert.h"

#define DEBEZIUM_TIME "io.debezium.time."

static bool can_fit(const ph_shape *shape, const ph_type *type);

static bool shares_a_name(const ph_shape *enumeration, const ph_type *type)
{
    for (size_t i = 0; i < enumeration->symbol_count; i++)
        for (size_t k = 0; k < type->member_count; k++)
            if (ph_str_equal(ph_str_of(enumeration->symbols[i]), type->members[k].name))
                return true;
    return false;
}

static bool may_hold_seconds(const ph_shape *object)
{
    for (size_t i = 0; object->kind == PH_SHAPE_RECORD && i < object->child_count; i++)
        if (strcmp(object->children[i].name, "seconds") == 0 ||
            strcmp(object->children[i].name, "_seconds") == 0)
            return true;
    return object->kind == PH_SHAPE_MAP;
}

/* An integer column takes it as the number that it is. */
static bool is_debezium_time(const ph_shape *shape)
{
    return shape->kind >= PH_SHAPE_DATE && shape->kind <= PH_SHAPE_SECONDS && shape->type_name &&
           strncmp(shape->type_name, DEBEZIUM_TIME, strlen(DEBEZIUM_TIME)) == 0;
}

static bool fits_scalar(const ph_shape *shape, const ph_type *type)
{
    /* A token that a value of each shape is, or fits the same types as. */
    static const ph_typed_tag tags[PH_SHAPE_ANY] = {
        [PH_SHAPE_INT32] = PH_TYPED_UNSIGNED,
        [PH_SHAPE_INT64] = PH_TYPED_UNSIGNED,
        [PH_SHAPE_UINT32] = PH_TYPED_UNSIGNED,
        [PH_SHAPE_UINT64] = PH_TYPED_UNSIGNED,
        [PH_SHAPE_FLOAT32] = PH_TYPED_FLOAT32,
        [PH_SHAPE_FLOAT64] = PH_TYPED_FLOAT64,
        [PH_SHAPE_DECIMAL] = PH_TYPED_DECIMAL,
        [PH_SHAPE_TEXT] = PH_TYPED_TEXT,
        [PH_SHAPE_BYTES] = PH_TYPED_BYTES,
        [PH_SHAPE_UUID] = PH_TYPED_UUID,
        [PH_SHAPE_ENUM] = PH_TYPED_ENUM,
        [PH_SHAPE_DATE] = PH_TYPED_DATE,
        [PH_SHAPE_TIME] = PH_TYPED_TIME,
        [PH_SHAPE_TIMESTAMP] = PH_TYPED_TIMESTAMP,
        [PH_SHAPE_LOCAL_TIMESTAMP] = PH_TYPED_LOCAL_TIMESTAMP,
        [PH_SHAPE_SECONDS] = PH_TYPED_DURATION,
    };
    if (ph_type_is(type, PH_INTEGER_KINDS) && is_debezium_time(shape))
        return true;
    if (shape->kind == PH_SHAPE_BOOLEAN)
        return type->kind == PH_TYPE_BOOL || type->kind == PH_TYPE_INT ||
               type->kind == PH_TYPE_UINT;
    if (shape->kind == PH_SHAPE_RECORD || shape->kind == PH_SHAPE_MAP)
        return ph_type_is(type, PH_MOMENT_KINDS) && may_hold_seconds(shape);
    if (shape->kind == PH_SHAPE_ENUM && type->kind == PH_TYPE_ENUM)
        return shares_a_name(shape, type);
    return tags[shape->kind] && ph_typed_can_fit(tags[shape->kind], type);
}

static bool fits_map(const ph_shape *shape, const ph_type *map)
{
    if (shape->kind == PH_SHAPE_MAP)
        return can_fit(&shape->children[1], map->children[1]);
    if (shape->kind != PH_SHAPE_RECORD)
        return false;
    for (size_t i = 0; i < shape->child_count; i++)
        if (!shape->children[i].is_optional && !can_fit(&shape->children[i], map->children[1]))
            return false;
    return true;
}

/* What gives a Tuple's element its value. NULL if nothing does, which is not a matter of types. */
static const ph_shape *source_of(const ph_shape *shape, const ph_type *element)
{
    if (shape->kind != PH_SHAPE_RECORD)
        return &shape->children[shape->child_count - 1];
    for (size_t i = 0; i < shape->child_count; i++)
        if (strcmp(shape->children[i].name, element->field) == 0)
            return &shape->children[i];
    return NULL;
}

static bool fits_tuple(const ph_shape *shape, const ph_type *tuple)
{
    bool is_object = shape->kind == PH_SHAPE_RECORD || shape->kind == PH_SHAPE_MAP;
    bool has_names = !tuple->child_count || tuple->children[0]->field;
    if (is_object ? !has_names : shape->kind != PH_SHAPE_ARRAY)
        return false;
    for (size_t i = 0; i < tuple->child_count; i++) {
        const ph_shape *source = source_of(shape, tuple->children[i]);
        if (source && !can_fit(source, tuple->children[i]))
            return false;
    }
    return true;
}

static bool can_fit(const ph_shape *shape, const ph_type *type)
{
    if (shape->kind == PH_SHAPE_NULL || shape->kind == PH_SHAPE_ANY)
        return true;
    if (shape->kind == PH_SHAPE_UNION) {
        for (size_t i = 0; i < shape->child_count; i++)
            if (can_fit(&shape->children[i], type))
                return true;
        return false;
    }
    switch (type->kind) {
    case PH_TYPE_STRING:
    case PH_TYPE_DYNAMIC:
        return true;
    case PH_TYPE_FIXED_STRING:
        return shape->kind != PH_SHAPE_BYTES || shape->size <= type->size;
    case PH_TYPE_NULLABLE:
    case PH_TYPE_VARIANT:
        for (size_t i = 0; i < type->child_count; i++)
            if (can_fit(shape, type->children[i]))
                return true;
        return false;
    case PH_TYPE_ARRAY:
        return shape->kind == PH_SHAPE_ARRAY && can_fit(shape->children, type->children[0]);
    case PH_TYPE_MAP:
        return fits_map(shape, type);
    case PH_TYPE_TUPLE:
        return fits_tuple(shape, type);
    case PH_TYPE_JSON:
        return shape->kind == PH_SHAPE_RECORD || shape->kind == PH_SHAPE_MAP;
    case PH_TYPE_OPAQUE:
        return false;
    default:
        return fits_scalar(shape, type);
    }
}

bool ph_shape_can_fit(const ph_shape *shape, const char *column_type)
{
    ph_error ignored;
    ph_type *type = ph_type_parse(column_type, &ignored);
    bool fits = type && !type->unfillable && can_fit(shape, type);
    ph_type_free(type);
    return fits;
}

/* A branch that has a logical type goes by the name of the type under it. */
static bool is_branch_named(const ph_shape *shape, ph_str step)
{
    switch (shape->kind) {
    case PH_SHAPE_DATE:
        return ph_str_equal(step, PH_STR("int"));
    case PH_SHAPE_TIME:
        return ph_str_equal(step, shape->scale == 3 ? PH_STR("int") : PH_STR("long"));
    case PH_SHAPE_TIMESTAMP:
    case PH_SHAPE_LOCAL_TIMESTAMP:
    case PH_SHAPE_SECONDS:
        return ph_str_equal(step, PH_STR("long"));
    case PH_SHAPE_TEXT:
        return ph_str_equal(step, PH_STR("string")) || ph_names_branch(step, shape->type_name);
    default:
        return ph_names_branch(step, shape->type_name);
    }
}

static bool may_be_fixed(const ph_shape *shape)
{
    return shape->size || shape->kind == PH_SHAPE_DECIMAL || shape->kind == PH_SHAPE_UUID;
}

const ph_shape *ph_shape_branch(const ph_shape *shape, ph_str step, bool is_loose)
{
    bool is_union = shape->kind == PH_SHAPE_UNION;
    const ph_shape *branches = is_union ? shape->children : shape;
    size_t count = is_union ? shape->child_count : shape->is_optional;
    const ph_shape *fixed = NULL;
    for (size_t i = 0; i < count; i++) {
        if (is_branch_named(&branches[i], step) ||
            (is_loose && ph_names_match_loosely(step, ph_branch_short_name(branches[i].type_name))))
            return &branches[i];
        if (may_be_fixed(&branches[i]))
            fixed = fixed ? shape : &branches[i];
    }
    return fixed;
}
