#include "binary_reader.h"
#include "descriptor_set.h"
#include "json_reader.h"
#include "link.h"
#include "proto_text.h"
#include "shape.h"
#include "well_known.h"

#include <stdlib.h>

#define MAX_NAMES_SHOWN 10

typedef struct {
    ph_message_schema base;
    ph_pb_model model;
    const ph_pb_type *message;
    ph_pb_binary_reader binary;
    ph_pb_json_reader json;
} protobuf_schema;

static bool read_binary(ph_message_schema *base, ph_str *input, size_t limit, ph_document *out,
                        ph_error *error)
{
    protobuf_schema *self = (protobuf_schema *)base;
    ph_str bytes = *input;
    if (bytes.size)
        *input = (ph_str){bytes.data + bytes.size, 0};
    return ph_pb_read_binary(&self->binary, self->message, bytes, limit, out, error) ||
           ph_note_summary(base, error);
}

static bool read_json(ph_message_schema *base, ph_str input, size_t limit, ph_document *out,
                      ph_error *error)
{
    protobuf_schema *self = (protobuf_schema *)base;
    return ph_pb_read_json(&self->json, self->message, input, limit, out, error) ||
           ph_note_summary(base, error);
}

static void free_schema(ph_message_schema *base)
{
    protobuf_schema *self = (protobuf_schema *)base;
    if (!self)
        return;
    ph_pb_binary_reader_done(&self->binary);
    ph_pb_json_reader_done(&self->json);
    ph_pb_model_done(&self->model);
    free(self);
}

static bool is_own_message(const ph_pb_type *type)
{
    return type->form == PH_PB_AS_RECORD && !type->is_built_in;
}

static void refuse_name(const ph_pb_model *model, const char *name, ph_error *error)
{
    ph_buf names = {0};
    size_t count = 0;
    for (size_t i = 0; i < model->name_count; i++)
        if (is_own_message(model->names[i].item) && count++ < MAX_NAMES_SHOWN)
            ph_buf_printf(&names, "%s%s", names.size ? ", " : "", model->names[i].name.data);
    ph_fail(error, "the schema has no message with the full name %.200s; it has %s%s", name,
            count ? ph_buf_text(&names) : "none", count > MAX_NAMES_SHOWN ? " and more" : "");
    ph_buf_done(&names);
}

static const ph_pb_type *choose_message(const ph_pb_model *model, const char *name, ph_error *error)
{
    if (!name) {
        if (!model->first)
            ph_fail(error, "the schema defines no message");
        return model->first;
    }
    const ph_pb_type *type =
        ph_pb_find_name(model->names, model->name_count, ph_str_of(name + (*name == '.')));
    if (type && !ph_pb_is_enum(type))
        return type;
    refuse_name(model, name, error);
    return NULL;
}

ph_message_schema *ph_protobuf_schema_new(ph_str definition, const char *message, ph_error *error)
{
    protobuf_schema *self = PH_NEW(protobuf_schema);
    ph_pb_model *model = &self->model;
    ph_pb_add_well_known(model);
    bool parsed = ph_pb_is_descriptor_set(definition)
                      ? ph_pb_parse_descriptor_set(model, definition, error)
                      : ph_pb_parse_text(model, definition, error);
    if (parsed && ph_pb_link(model, error))
        self->message = choose_message(model, message, error);
    if (!self->message) {
        free_schema(&self->base);
        return NULL;
    }
    self->binary = ph_pb_binary_reader_of(model);
    self->json = ph_pb_json_reader_of(model);
    const ph_shape *shape = ph_pb_shape_of(model, self->message);
    self->base = (ph_message_schema){
        .shape = shape,
        .memory = sizeof *self + model->memory,
        .read_binary = read_binary,
        .read_json = read_json,
        .free = free_schema,
    };
    return &self->base;
}
