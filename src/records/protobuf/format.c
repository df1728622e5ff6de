#include "format.h"

#include "binary.h"
#include "descriptor_set.h"
#include "imports.h"
#include "json.h"
#include "link.h"
#include "pubhouse/values/calendar.h"
#include "well_known.h"

#include <stdlib.h>

#define MAX_SHAPE_DEPTH 32 /* of records, which alone are deferred */
#define MAX_NAMES_SHOWN 10

struct proto_schema {
    struct proto_model model;
    const struct proto_type *message;
    struct proto_binary_reader binary;
    struct proto_json_reader json;
};

/* ---- The shape ---- */

struct builder {
    struct shape_tree *tree;
    struct proto_model *model; /* keeps the names that are made */
};

static void describe_field(struct builder *b, const struct proto_field *field, ph_shape *shape);

static void describe_type(struct builder *b, const struct proto_type *type, ph_shape *shape)
{
    shape->kind = PH_SHAPE_ANY;
    switch (type->form) {
    case PROTO_AS_SYMBOL:
        shape->kind = PH_SHAPE_ENUM;
        shape->symbols = type->symbol_names;
        shape->symbol_count = type->symbol_count;
        break;
    case PROTO_AS_NULL:
        shape->kind = PH_SHAPE_NULL;
        shape->is_optional = true;
        break;
    case PROTO_AS_VALUE:
        shape->is_optional = true;
        break;
    case PROTO_AS_TIMESTAMP:
    case PROTO_AS_DURATION:
        shape->kind = type->form == PROTO_AS_TIMESTAMP ? PH_SHAPE_TIMESTAMP : PH_SHAPE_SECONDS;
        shape->scale = PH_NANOSECOND_DIGITS;
        break;
    case PROTO_AS_WRAPPER:
        if (!proto_is_map(type->fields)) /* a Struct is any JSON object */
            describe_field(b, type->fields, shape);
        break;
    default:
        shape_tree_defer(b->tree, shape, type);
    }
    shape->type_name = type->name.data;
}

static ph_shape_kind scalar_kind(enum proto_kind kind)
{
    const struct proto_kind_info *info = &proto_kinds[kind];
    if (info->is_integer && info->is_signed)
        return info->bits == 32 ? PH_SHAPE_INT32 : PH_SHAPE_INT64;
    if (info->is_integer)
        return info->bits == 32 ? PH_SHAPE_UINT32 : PH_SHAPE_UINT64;
    if (info->bits)
        return info->bits == 32 ? PH_SHAPE_FLOAT32 : PH_SHAPE_FLOAT64;
    if (kind == PROTO_BOOL)
        return PH_SHAPE_BOOLEAN;
    return kind == PROTO_STRING ? PH_SHAPE_TEXT : PH_SHAPE_BYTES;
}

static void describe_value(struct builder *b, const struct proto_field *field, ph_shape *shape)
{
    if (field->type) {
        describe_type(b, field->type, shape);
    } else {
        shape->kind = scalar_kind(field->kind);
        shape->type_name = proto_kinds[field->kind].name;
    }
}

static void describe_field(struct builder *b, const struct proto_field *field, ph_shape *shape)
{
    if (field->label != PROTO_REPEATED) {
        describe_value(b, field, shape);
        return;
    }
    char *type_name;
    if (proto_is_map(field)) {
        shape->kind = PH_SHAPE_MAP;
        ph_shape *pair = shape_tree_add_children(b->tree, shape, 2);
        describe_value(b, &field->type->fields[0], &pair[0]);
        describe_value(b, &field->type->fields[1], &pair[1]);
        type_name = ph_format("map<%s, %s>", pair[0].type_name, pair[1].type_name);
    } else {
        shape->kind = PH_SHAPE_ARRAY;
        ph_shape *element = shape_tree_add_children(b->tree, shape, 1);
        describe_value(b, field, element);
        type_name = ph_format("repeated %s", element->type_name);
    }
    shape->type_name = proto_keep(b->model, ph_str_of(type_name)).data;
    free(type_name);
}

static void describe_record(struct shape_tree *tree, ph_shape *shape, const void *deferred,
                            void *builder)
{
    const struct proto_type *type = deferred;
    if (!shape_tree_has_room(tree, type->field_count))
        return;
    shape->kind = PH_SHAPE_RECORD;
    ph_shape *children = shape_tree_add_children(tree, shape, type->field_count);
    for (size_t i = 0; i < type->field_count; i++) {
        const struct proto_field *field = &type->fields[i];
        children[i].name = field->name.data;
        children[i].is_optional = field->label == PROTO_OPTIONAL && !field->is_filled_in;
        describe_field(builder, field, &children[i]);
    }
}

/* ---- The format ---- */

static void free_schema(void *schema)
{
    struct proto_schema *self = schema;
    proto_binary_reader_done(&self->binary);
    proto_json_reader_done(&self->json);
    proto_model_done(&self->model);
    free(self);
}

static bool is_own_message(const struct proto_type *type)
{
    return type->form == PROTO_AS_RECORD && !type->is_built_in;
}

static void refuse_name(const struct proto_model *model, const char *name, ph_error *error)
{
    ph_buf names = {0};
    size_t count = 0;
    for (size_t i = 0; i < model->name_count; i++) {
        if (is_own_message(model->names[i].item) && count++ < MAX_NAMES_SHOWN) {
            ph_buf_separate(&names, ", ");
            ph_buf_add_text(&names, model->names[i].name.data);
        }
    }
    ph_fail(error, "the schema has no message with the full name %.200s; it has %s%s", name,
            count ? ph_buf_text(&names) : "none", count > MAX_NAMES_SHOWN ? " and more" : "");
    ph_buf_done(&names);
}

static const struct proto_type *choose_message(const struct proto_model *model, const char *name,
                                               ph_error *error)
{
    if (!name) {
        if (!model->first)
            ph_fail(error, "the schema defines no message");
        return model->first;
    }
    const struct proto_type *type = proto_find_type(model, ph_str_of(name + (*name == '.')));
    if (type && !proto_is_enum(type))
        return type;
    refuse_name(model, name, error);
    return NULL;
}

static bool parse(struct proto_model *model, const struct schema_source *source, uint64_t *digest,
                  ph_error *error)
{
    proto_add_well_known(model);
    return proto_is_descriptor_set(source->definition)
               ? proto_parse_descriptor_set(model, source->definition, error)
               : proto_load_text(model, source->definition, source->path, digest, error);
}

static uint64_t digest_imports(const struct schema_source *source, uint64_t digest)
{
    struct proto_model model = {0};
    ph_error error;
    bool is_parsed = parse(&model, source, &digest, &error);
    proto_model_done(&model);
    return digest + is_parsed;
}

static void *compile(const struct schema_source *source, ph_shape *root, size_t *memory,
                     ph_error *error)
{
    struct proto_schema *self = PH_NEW(struct proto_schema);
    struct proto_model *model = &self->model;
    if (parse(model, source, &(uint64_t){0}, error) && proto_link(model, error))
        self->message = choose_message(model, source->message, error);
    if (!self->message || !proto_check_complete(model, self->message, error)) {
        free_schema(self);
        return NULL;
    }
    self->binary = proto_binary_reader_of(model);
    self->json = proto_json_reader_of(model);
    struct builder b = {.tree = shape_tree_new(MAX_SHAPE_DEPTH), .model = model};
    describe_type(&b, self->message, root);
    shape_tree_finish(b.tree, describe_record, &b);
    *memory = sizeof *self + model->memory;
    return self;
}

static bool read_binary(void *schema, ph_str *input, size_t limit, ph_document *out,
                        ph_error *error)
{
    struct proto_schema *self = schema;
    ph_str bytes = *input;
    *input = ph_str_after(bytes, bytes.size);
    return proto_read_binary(&self->binary, self->message, bytes, limit, out, error);
}

static bool read_json(void *schema, ph_json *json, const char *at, size_t limit, ph_document *out,
                      ph_error *error)
{
    struct proto_schema *self = schema;
    return proto_read_json(&self->json, self->message, json, at, limit, out, error);
}

const struct schema_format proto_format = {
    .compile = compile,
    .digest_imports = digest_imports,
    .free = free_schema,
    .read_binary = read_binary,
    .read_json = read_json,
};
