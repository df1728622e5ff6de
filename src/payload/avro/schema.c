/* Avro as a ph_message_schema. */
#include "binary.h"
#include "json_encoding.h"
#include "shape.h"

#include <stdlib.h>

typedef struct {
    ph_message_schema base;
    ph_avro_types types;
    ph_avro_json_memory json_memory;
} avro_schema;

static bool read_binary(ph_message_schema *base, ph_str *input, size_t limit, ph_document *out,
                        ph_error *error)
{
    return ph_avro_read_binary(((avro_schema *)base)->types.root, input, limit, out, error);
}

static bool read_json(ph_message_schema *base, ph_str input, size_t limit, ph_document *out,
                      ph_error *error)
{
    avro_schema *self = (avro_schema *)base;
    return ph_avro_read_json(&self->types, &self->json_memory, input, limit, out, error);
}

static void free_schema(ph_message_schema *base)
{
    avro_schema *self = (avro_schema *)base;
    ph_avro_shape_free(base->shape);
    ph_avro_types_done(&self->types);
    ph_avro_json_memory_done(&self->json_memory);
    free(self);
}

ph_message_schema *ph_avro_schema_new(ph_str text, ph_error *error)
{
    ph_avro_types types = {0};
    if (!ph_avro_types_parse(&types, text, error)) {
        ph_avro_types_done(&types);
        return NULL;
    }
    avro_schema *self = PH_NEW(avro_schema);
    self->types = types;
    self->base = (ph_message_schema){
        .shape = ph_avro_shape_new(types.root),
        .read_binary = read_binary,
        .read_json = read_json,
        .free = free_schema,
    };
    return &self->base;
}
