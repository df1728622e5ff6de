#include "format.h"

#include "binary.h"
#include "json.h"

#include <stdlib.h>

#define MAX_SHAPE_DEPTH 64

struct avro_schema {
    struct avro_types types;
    struct avro_json_memory json_memory;
};

/* ---- The shape ---- */

static const ph_shape_kind plain_kinds[] = {
    [AVRO_NULL] = PH_SHAPE_NULL,     [AVRO_BOOLEAN] = PH_SHAPE_BOOLEAN,
    [AVRO_INT] = PH_SHAPE_INT32,     [AVRO_LONG] = PH_SHAPE_INT64,
    [AVRO_FLOAT] = PH_SHAPE_FLOAT32, [AVRO_DOUBLE] = PH_SHAPE_FLOAT64,
    [AVRO_BYTES] = PH_SHAPE_BYTES,   [AVRO_STRING] = PH_SHAPE_TEXT,
    [AVRO_FIXED] = PH_SHAPE_BYTES,   [AVRO_ENUM] = PH_SHAPE_ENUM,
    [AVRO_RECORD] = PH_SHAPE_RECORD, [AVRO_ARRAY] = PH_SHAPE_ARRAY,
    [AVRO_MAP] = PH_SHAPE_MAP,       [AVRO_UNION] = PH_SHAPE_UNION,
};

static const ph_shape_kind logical_kinds[] = {
    [AVRO_DECIMAL] = PH_SHAPE_DECIMAL,
    [AVRO_BIG_DECIMAL] = PH_SHAPE_DECIMAL,
    [AVRO_UUID] = PH_SHAPE_UUID,
    [AVRO_DATE] = PH_SHAPE_DATE,
    [AVRO_TIME] = PH_SHAPE_TIME,
    [AVRO_TIMESTAMP] = PH_SHAPE_TIMESTAMP,
    [AVRO_LOCAL_TIMESTAMP] = PH_SHAPE_LOCAL_TIMESTAMP,
    [AVRO_DURATION] = PH_SHAPE_RECORD,
    [AVRO_SECONDS] = PH_SHAPE_SECONDS,
};

/* A union of one type and perhaps null is that type. */
static const struct avro_type *without_null(const struct avro_type *type)
{
    if (type->kind != AVRO_UNION || type->member_count == 0 ||
        type->member_count - avro_is_nullable(type) > 1)
        return type;
    const struct avro_type *first = type->members[0].type;
    return first->kind == AVRO_NULL ? type->members[type->member_count - 1].type : first;
}

static void defer(struct shape_tree *tree, ph_shape *shape, const struct avro_type *type)
{
    const struct avro_type *inner = without_null(type);
    shape->is_optional = avro_is_nullable(type);
    if (inner != type && inner->kind != AVRO_NULL)
        shape->branch_name = inner->name;
    shape_tree_defer(tree, shape, inner);
}

/* Its shape's children or symbols. */
static size_t count_parts(const struct avro_type *type)
{
    if (type->logical == AVRO_DURATION)
        return AVRO_DURATION_PARTS;
    if (type->item)
        return type->kind == AVRO_MAP ? 2 : 1;
    return type->member_count - (type->kind == AVRO_UNION && avro_is_nullable(type));
}

static void add_children(struct shape_tree *tree, ph_shape *shape, const struct avro_type *type)
{
    ph_shape *next = shape_tree_add_children(tree, shape, count_parts(type));
    if (type->logical == AVRO_DURATION)
        for (size_t i = 0; i < AVRO_DURATION_PARTS; i++)
            *next++ = (ph_shape){
                .kind = PH_SHAPE_UINT32, .name = avro_duration_parts[i], .type_name = "uint32"};
    if (type->kind == AVRO_MAP)
        *next++ = (ph_shape){.kind = PH_SHAPE_TEXT, .type_name = "string"};
    if (type->item)
        defer(tree, next++, type->item);
    for (size_t i = 0; i < type->member_count; i++) {
        const struct avro_member *member = &type->members[i];
        if (type->kind == AVRO_RECORD)
            next->name = member->name.data;
        else if (member->type->kind == AVRO_NULL)
            continue;
        else
            next->branch_name = member->type->name;
        defer(tree, next++, member->type);
    }
}

static void fill(struct shape_tree *tree, ph_shape *shape, const void *deferred, void *context)
{
    (void)context;
    const struct avro_type *type = deferred;
    shape->kind = type->logical ? logical_kinds[type->logical] : plain_kinds[type->kind];
    shape->type_name = avro_label(type);
    shape->precision = type->precision;
    shape->scale = type->scale;
    shape->keeps_count = type->keeps_count;
    shape->size = shape->kind == PH_SHAPE_BYTES ? type->size : 0;

    size_t parts = count_parts(type);
    if (parts == 0) {
        if (type->kind == AVRO_UNION) /* it has no value at all */
            shape->kind = PH_SHAPE_NULL;
    } else if (!shape_tree_has_room(tree, parts)) {
        shape->kind = type->kind == AVRO_ENUM ? PH_SHAPE_TEXT : PH_SHAPE_ANY;
    } else if (type->kind == AVRO_ENUM) {
        shape_tree_add_symbols(tree, shape, type->symbols, type->member_count);
    } else {
        add_children(tree, shape, type);
    }
}

/* ---- The format ---- */

static void free_schema(void *schema)
{
    struct avro_schema *self = schema;
    avro_types_done(&self->types);
    avro_json_memory_done(&self->json_memory);
    free(self);
}

static void *compile(const struct schema_source *source, ph_shape *root, size_t *memory,
                     ph_error *error)
{
    struct avro_schema *self = PH_NEW(struct avro_schema);
    if (!avro_types_parse(&self->types, source->definition, error)) {
        free_schema(self);
        return NULL;
    }
    struct shape_tree *tree = shape_tree_new(MAX_SHAPE_DEPTH);
    defer(tree, root, self->types.root);
    shape_tree_finish(tree, fill, NULL);
    *memory = sizeof *self + avro_types_memory(&self->types);
    return self;
}

static bool read_binary(void *schema, ph_str *input, size_t limit, ph_document *out,
                        ph_error *error)
{
    const struct avro_schema *self = schema;
    return avro_read_binary(&self->types, input, limit, out, error);
}

static bool read_json(void *schema, ph_json *json, const char *at, size_t limit, ph_document *out,
                      ph_error *error)
{
    struct avro_schema *self = schema;
    return avro_read_json(&self->types, &self->json_memory, json, at, limit, out, error);
}

const struct schema_format avro_format = {
    .compile = compile,
    .free = free_schema,
    .read_binary = read_binary,
    .read_json = read_json,
};
